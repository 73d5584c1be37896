"""Which slices do not belong: those that the model fits badly, and those that pull on it alone."""

import statistics
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorsmooth._base.results import Result, format_summary, plural
from tensorsmooth.multilinear._labelled import Label

_FALSE_ALARM = 0.01
"""The chance that any of a mode's slices passes a limit, if their scores and log residuals are Gaussian."""
_MOST_LISTED = 12


@dataclass(frozen=True, eq=False, repr=False)
class Influence(Result):
    """The residual and the leverage of each slice of one mode, such as each sample.

    Attributes
    ----------
    mode
        The name of the mode.
    labels
        One for each slice; its index, if the tensor had no labels.
    scores
        One row for each slice: its loadings times the weights.
    residuals
        The root mean square of each slice's residual. With `sigma` or the Poisson loss it is in units of that
        noise, so that 1 is as expected. A large one marks something that the model lacks.
    leverages
        From 0 to 1: how much of its own fit each slice decides. A large one marks an extreme or unusual
        mixture of the components. A new slice gets the leverage that it would have if it joined the fitted
        ones.
    residual_limit, leverage_limit
        What the fitted slices make unlikely for an ordinary one.
    """

    mode: str
    labels: tuple[Label, ...]
    scores: np.ndarray
    residuals: np.ndarray
    leverages: np.ndarray
    residual_limit: float
    leverage_limit: float

    @property
    def unusual(self) -> np.ndarray:
        """For each slice, whether it is beyond either limit."""
        return (self.residuals > self.residual_limit) | (self.leverages > self.leverage_limit)

    def to_frame(self) -> Any:
        """A pandas table with one row per slice: its scores, residual, leverage and whether it is unusual."""
        import pandas as pd

        columns = {f"score {term}": scores for term, scores in enumerate(self.scores.T)}
        columns |= {"residual": self.residuals, "leverage": self.leverages, "unusual": self.unusual}
        return pd.DataFrame(columns, pd.Index(self.labels, name=self.mode))

    def summary(self) -> str:
        def beyond(values: np.ndarray, limit: float) -> str:
            worst = np.argsort(-np.nan_to_num(values))[: np.sum(values > limit)]
            more = f" and {len(worst) - _MOST_LISTED} more" if len(worst) > _MOST_LISTED else ""
            return (", ".join(repr(self.labels[each]) for each in worst[:_MOST_LISTED]) or "none") + more

        facts = {
            f"residual above {self.residual_limit:.3g}": beyond(self.residuals, self.residual_limit),
            f"leverage above {self.leverage_limit:.3g}": beyond(self.leverages, self.leverage_limit),
        }
        return format_summary(f"Influence of {plural(len(self.labels), 'slice')} of {self.mode}", facts)


def leverages(scores: np.ndarray, new: np.ndarray | None = None) -> np.ndarray:
    """The diagonal of the hat matrix S (SᴴS)⁻¹ Sᴴ, or for each row of `new`, its entry once it joins S."""
    lengths = np.linalg.norm(scores, axis=0) + 1e-300
    _, values, axes = np.linalg.svd(scores / lengths, full_matrices=False)
    kept = values > 1e-10 * values.max(initial=0)
    rows = (scores if new is None else new) / lengths
    squares = np.sum(np.abs(rows @ axes[kept].conj().T / values[kept]) ** 2, axis=1)
    return np.minimum(squares, 1) if new is None else squares / (1 + squares)


def leverage_limit(count: int, rank: int) -> float:
    """Among `count` Gaussian rows, a leverage follows the law Beta(rank / 2, (count - rank) / 2)."""
    from scipy.special import betainccinv

    return float(betainccinv(rank / 2, (count - rank) / 2, _FALSE_ALARM / count)) if 0 < rank < count else 1.0


def residual_limit(residuals: np.ndarray, freedom: float, rounding: float) -> float:
    """From the median and the median deviation of the logarithms, which a few bad slices do not move.

    The spread is at least that of a χ² with the slices' degrees of `freedom`.
    """
    if not (logarithms := np.log(residuals[residuals > rounding])).size:
        return rounding
    normal, centre = statistics.NormalDist(), np.median(logarithms)
    spread = max(np.median(np.abs(logarithms - centre)) / normal.inv_cdf(0.75), (2 * max(freedom, 1)) ** -0.5)
    return float(np.exp(centre + normal.inv_cdf(1 - _FALSE_ALARM / len(residuals)) * spread))
