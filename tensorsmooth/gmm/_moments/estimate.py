"""A mixture that was estimated from moments, and the signs that it cannot be right."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorsmooth._base.names import named
from tensorsmooth._base.results import Result, format_summary, plural

LEAST_WEIGHT = 1e-12
TIMED_OUT = "the time ran out before the fit was finished; raise max_seconds"
CURE = "use more samples, fewer components or a higher order"

_WEIGHT_SUM_TOLERANCE = 0.2
_BEYOND_CHANCE = 2.0
"""A residual above this multiple of the sampling error rejects the model. The true mixture leaves about 1."""
_DRAWS = 2000


@dataclass(frozen=True, eq=False, repr=False)
class MomentEstimate(Result):
    """A mixture found from moments. ``weights, means = result`` unpacks it.

    Attributes
    ----------
    weights : ndarray of shape (k,)
        Positive, with sum 1, largest first.
    means : ndarray of shape (k, d)
    variances : ndarray of shape (k,), or (k, d) for axis-aligned components
    order : int
        The order of the moment that was decomposed.
    relative_error : float
        The share of that moment's norm that the mixture leaves unexplained.
    problem : str or None
        Why the estimate cannot be trusted, if anything shows that it cannot.
    """

    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray
    order: int
    relative_error: float
    problem: str | None

    @property
    def covariance_type(self) -> str:
        return "spherical" if self.variances.ndim == 1 else "diag"

    def __iter__(self) -> Any:
        return iter((self.weights, self.means))

    def summary(self) -> str:
        facts = {
            "moment order": self.order,
            "weights": f"{self.weights.min():.3g} to {self.weights.max():.3g}",
            "variances": f"{self.variances.min():.3g} to {self.variances.max():.3g}",
            "relative error": self.relative_error,
            "problem": self.problem,
        }
        count, dimension = self.means.shape
        return format_summary(f"Mixture of {plural(count, 'Gaussian')} in dimension {dimension}", facts)


def ranked(
    weights: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
    order: int,
    error: float,
    problem: str | None,
) -> MomentEstimate:
    """The estimate with its components sorted by falling weight, and its weights scaled to sum to 1."""
    ranking = np.argsort(-weights)
    shares = np.maximum(weights[ranking], LEAST_WEIGHT)
    return MomentEstimate(shares / shares.sum(), means[ranking], variances[ranking], order, error, problem)


def unlift(weights: np.ndarray, vectors: np.ndarray, order: int) -> tuple[np.ndarray, np.ndarray]:
    """From the terms w v^⊗l of Σ λ (1, μ)^⊗l: the weights λ, and the means μ, one per row."""
    heads = np.where(np.abs(vectors[0]) > LEAST_WEIGHT, vectors[0], LEAST_WEIGHT)
    return weights * heads**order, (vectors[1:] / heads).T


def weights_problem(weights: np.ndarray, components: int) -> str | None:
    if len(weights) < components:
        return f"{plural(len(weights), 'component')} fit the moment; ask for that many, or raise the order"
    if weights.min() <= 0:
        return f"a weight came out negative; {CURE}"
    if abs(weights.sum() - 1) > _WEIGHT_SUM_TOLERANCE:
        return f"the weights came out with sum {weights.sum():.3g}; {CURE}"
    return None


def draws(weights: np.ndarray, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Simulated rows from an estimated mixture, from which the sampling error of its moments is measured."""
    rng, shares = np.random.default_rng(0), np.maximum(weights, LEAST_WEIGHT)
    labels = rng.choice(len(shares), _DRAWS, p=shares / shares.sum())
    return rng.normal(means[labels], np.sqrt(np.abs(np.broadcast_to(variances, means.shape)[labels])))


def misfit_problem(residual: float, squares: np.ndarray, count: float, assumed: str) -> str | None:
    """A message if the norm `residual` is too large to be sampling error in `count` rows, else None.

    `squares` holds, for each simulated row, the squared norm of its contribution to the moment.
    """
    if math.isinf(count) or (ratio := residual / math.sqrt(squares.mean() / count)) <= _BEYOND_CHANCE:
        return None
    return f"it misses the moments by {ratio:.2g} times their sampling error, so {not_of_the_model(assumed)}"


def undetermined(order: int) -> str:
    return f"the moment of order {order} does not determine every component; {CURE}"


def not_of_the_model(assumed: str) -> str:
    other = (named("covariance_type='diag'") + " or ") * (assumed == "spherical")
    return f"the samples are no mixture of this many {assumed} Gaussians; try more components, {other}EM"
