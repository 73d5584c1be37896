"""The draws of a Monte Carlo experiment, and what can be said of their distribution."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from tensorsmooth._base.arrays import Array, to_host
from tensorsmooth._base.checks import as_nonnegative
from tensorsmooth._base.results import Result, format_summary, plural
from tensorsmooth._base.statistics import Estimate, clopper_pearson, quantile_interval


@dataclass(frozen=True, eq=False, repr=False)
class Distribution(Result):
    """Independent draws of a length.

    Attributes
    ----------
    samples : array of shape (trials,)
        In the library, device and precision of the base points.
    """

    samples: Array

    @property
    def trials(self) -> int:
        return int(self.samples.shape[0])

    @property
    def median(self) -> Estimate:
        """The median, with its 95% interval."""
        return self.quantile(0.5)

    def quantile(self, level: float, *, confidence: float = 0.95) -> Estimate:
        """The value that a fraction `level` of all draws fall below, with a distribution-free interval."""
        estimate = quantile_interval(to_host(self.samples), level, confidence=confidence)
        return dataclasses.replace(estimate, low=max(estimate.low, 0.0))

    def probability_below(self, threshold: float, *, confidence: float = 0.95) -> Estimate:
        """P[draw < threshold], with its exact (Clopper-Pearson) interval."""
        below = to_host(self.samples) < np.float64(as_nonnegative(threshold, "threshold"))
        return clopper_pearson(int(below.sum()), self.trials, confidence=confidence)

    def _facts(self) -> dict[str, object]:
        return {
            "median": self.median,
            "5% quantile": self.quantile(0.05),
            "least": float(to_host(self.samples).min()),
        }

    def summary(self) -> str:
        return format_summary(plural(self.trials, "trial"), self._facts())


@dataclass(frozen=True, eq=False, repr=False)
class SmoothedSigmaMin(Distribution):
    """The distribution of σ_min of a smoothed Khatri-Rao product.

    Attributes
    ----------
    samples : array of shape (trials,)
        σ_min in each trial.
    leave_one_out : Distribution
        The leave-one-out distance in the same trials.
    dimensions, rank, rho, shared
        The model that was drawn from.
    """

    leave_one_out: Distribution
    dimensions: tuple[int, ...]
    rank: int
    rho: float
    shared: bool

    @property
    def bound(self) -> float:
        """Theorem 2's scale ρ²/d², without its unstated constant; for any factors, the product of ρ/dⱼ."""
        return math.prod(self.rho / dimension for dimension in self.dimensions)

    @property
    def theorem_applies(self) -> bool:
        """Whether ρ > 0, the factors' noise is independent, and k <= 0.99 d₁d₂⋯."""
        is_independent = not self.shared or len(self.dimensions) == 1
        return self.rho > 0 and is_independent and 100 * self.rank <= 99 * math.prod(self.dimensions)

    def failure_probability(self, threshold: float | None = None, *, confidence: float = 0.95) -> Estimate:
        """P[σ_min < threshold] with its exact interval. The threshold is by default `bound`."""
        return self.probability_below(self.bound if threshold is None else threshold, confidence=confidence)

    def summary(self) -> str:
        title = (
            f"Smoothed sigma_min of {plural(self.rank, 'column')} in {' x '.join(map(str, self.dimensions))} "
            f"dimensions: rho {self.rho:g}, {'shared' if self.shared else 'independent'} noise, "
            f"{plural(self.trials, 'trial')}"
        )
        caveat = "" if self.theorem_applies else " (its hypotheses do not hold here)"
        facts = {
            **self._facts(),
            "median leave-one-out": self.leave_one_out.median,
            "Theorem 2's scale": f"{self.bound:.4g}{caveat}",
            "probability below it": self.failure_probability(),
        }
        return format_summary(title, facts)
