"""Weights, means and variances from moments, by one symmetric decomposition.

The samples are centred, projected onto the span of the means and lifted to (1, x). With the Gaussian
terms removed, the moment is Σ λ (1, μ)^⊗l, and a component's first coordinate separates λ from μ.
"""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorsmooth import cp
from tensorsmooth._base.checks import as_count, as_nonnegative
from tensorsmooth._base.random import Seed
from tensorsmooth._base.results import Result, format_summary, plural
from tensorsmooth.gmm._moments import hermite
from tensorsmooth.gmm._moments.packed import unpack
from tensorsmooth.gmm._moments.plan import Plan, make_plan
from tensorsmooth.gmm._moments.sources import Source, as_source
from tensorsmooth.multilinear.packed import multi_indices

_LEAST_WEIGHT = 1e-12
_UNDETERMINED_ANGLE = 1.0
_UNDETERMINED_SHARE = 0.45
_WEIGHT_SUM_TOLERANCE = 0.2


@dataclass(frozen=True, eq=False, repr=False)
class MomentEstimate(Result):
    """A spherical mixture found from moments. ``weights, means = result`` unpacks it.

    Attributes
    ----------
    weights : ndarray of shape (k,)
        Positive, with sum 1, largest first.
    means : ndarray of shape (k, d)
    variances : ndarray of shape (k,)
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


def from_moments(
    data: Any,
    n_components: int,
    *,
    variance: float | str | None = None,
    order: int | None = None,
    sample_weight: Any = None,
    rng: Seed = 0,
) -> MomentEstimate:
    """Estimate the mixture Σ λ N(μ, σ² I) from its moments alone.

    Where the means span r dimensions, order 2p + 1 reaches C(r + p, p) components, so r + 1 at order
    3, and order 2p reaches r + 1 fewer. The error falls like n^(-1/2). The cost is at most five passes
    over the samples and one `decompose` of a tensor with (r + 1)^order entries, r < k.

    Parameters
    ----------
    data : array of shape (n, d), or list of moments
        Samples (NumPy, PyTorch or Dask), or the raw moments of orders 1, 2, 3, ... in turn, dense or
        packed, from `moment` or `population_moment`.
    n_components : int
    variance : float, "shared" or None
        The known σ²; "shared" to estimate one for all components; or None to estimate one for each
        where order 3 allows it (k <= d; Hsu and Kakade, arXiv 1206.5766), and a shared one elsewhere.
    order : int, optional
        From 3 to 9. By default the least that reaches `n_components`.
    sample_weight : array of shape (n,), optional
    rng : seed or numpy.random.Generator

    Returns
    -------
    MomentEstimate
        Its `problem`, if any, is also given as a warning.

    Examples
    --------
    >>> from tensorsmooth.gmm import population_moment
    >>> moments = [population_moment([0.75, 0.25], [[1, 2], [5, -2]], order) for order in (1, 2, 3)]
    >>> weights, means = from_moments(moments, 2)
    >>> weights.round(8).tolist(), means.round(8).tolist()
    ([0.75, 0.25], [[1.0, 2.0], [5.0, -2.0]])
    """
    n_components, variance = as_count(n_components, "n_components"), as_variance(variance)
    source = as_source(data, sample_weight)
    estimate = recover(source, make_plan(source, n_components, variance, order), rng)
    if estimate.problem:
        warnings.warn(f"the moment estimate is not to be trusted: {estimate.problem}", stacklevel=2)
    return estimate


def as_variance(variance: Any) -> float | str | None:
    if isinstance(variance, str) and variance != "shared":
        raise ValueError(f"variance is {variance!r}; give a number above 0, 'shared' or None")
    return (
        variance
        if variance is None or isinstance(variance, str)
        else as_nonnegative(variance, "variance", allow_zero=False)
    )


def recover(source: Source, plan: Plan, rng: Seed) -> MomentEstimate:
    if plan.components == 1:
        return MomentEstimate(np.ones(1), source.mean[None], np.array([plan.variance]), 2, 0.0, None)
    moment, weighted_variances = noiseless_moment(source, plan)
    found = decompose_moment(moment, plan.components, rng)
    heads, offsets = unlift(found.factors[0], plan)
    weights, variances = found.weights * heads**plan.order, np.full(found.rank, plan.variance)
    if weighted_variances is not None:  # they are Σ λ σ² (1, μ), which is linear in the λ σ²
        products = np.linalg.lstsq(np.vstack([np.ones(found.rank), offsets.T]), weighted_variances)[0]
        variances = np.where(products * weights > 0, products / weights, variances)
    problem, ranking = _problem(found, weights, plan, source.count), np.argsort(-weights)
    weights, means = (
        np.maximum(weights[ranking], _LEAST_WEIGHT),
        source.mean + offsets[ranking] @ plan.basis.T,
    )
    return MomentEstimate(
        weights / weights.sum(), means, variances[ranking], plan.order, found.relative_error, problem
    )


def decompose_moment(moment: np.ndarray, rank: int, rng: Seed, *, quick: bool = False) -> cp.Decomposition:
    """`decompose` without its warnings, which speak of tensors; `_problem` words them for mixtures."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return cp.decompose(moment, rank, symmetric=True, quick=quick, rng=rng)


def unlift(vectors: np.ndarray, plan: Plan) -> tuple[np.ndarray, np.ndarray]:
    """Each column as h (1, μ): the factors h, and the centred means μ in the plan's basis, one per row."""
    heads = np.where(np.abs(vectors[0]) > _LEAST_WEIGHT, vectors[0], _LEAST_WEIGHT)
    return heads, (vectors[1:] / heads).T * plan.deviations


def noiseless_moment(source: Source, plan: Plan) -> tuple[np.ndarray, np.ndarray | None]:
    """Σ λ (1, μ)^⊗l in whitened coordinates, and Σ λ σ² (1, μ) where the variances may differ."""
    span, order, scale = plan.span, plan.order, float(plan.deviations[0])
    raw = source.lifted(plan.basis, scale, order)
    if plan.separate_variances:
        # Outside the span there is only noise, whose squared length measures each component's σ².
        weighted_variances = source.remainder(plan.basis) / (len(plan.basis) - span)
        in_scale = weighted_variances / scale**2 / np.r_[1, np.full(span, scale)]
        moment = raw - hermite.place_identity(in_scale, span, order)
    else:
        weighted_variances = None
        moment = hermite.add_noise(hermite.gaussian_terms(raw, span, order), -plan.variance / scale**2)
    stretch = np.r_[1, scale / plan.deviations]
    whitened = moment * stretch[multi_indices(span + 1, order)].prod(axis=1)
    return unpack(whitened, span + 1, order), weighted_variances


def _problem(found: cp.Decomposition, weights: np.ndarray, plan: Plan, count: float) -> str | None:
    cure = "use more samples, fewer components or a higher order"
    if len(weights) < plan.components:
        return f"{plural(len(weights), 'component')} fit the moment; ask for that many, or raise the order"
    if weights.min() <= 0:
        return f"a weight came out negative; {cure}"
    if abs(weights.sum() - 1) > _WEIGHT_SUM_TOLERANCE:
        return f"the weights came out with sum {weights.sum():.3g}; {cure}"
    if not found.converged:
        return f"the decomposition did not converge; {cure}"
    if not _is_determined(found, plan, count):
        return f"the moment of order {plan.order} does not determine every component; {cure}"
    return None


def _is_determined(found: cp.Decomposition, plan: Plan, count: float) -> bool:
    """Whether the noise leaves every component standing; an exact fit has no residual to measure it by."""
    if found.component_errors.max() > _UNDETERMINED_ANGLE:
        return False
    if found.status != "exact" or math.isinf(count):
        return True
    noise = math.sqrt(plan.variance / count) / plan.deviations.min()
    return found.condition_number * noise < _UNDETERMINED_SHARE * np.abs(found.weights).min()
