"""Mixtures from moments alone."""

import warnings
from typing import Any

from tensorsmooth._base.budget import Budget, budgeted
from tensorsmooth._base.checks import as_count, as_nonnegative
from tensorsmooth._base.names import named
from tensorsmooth._base.random import Seed
from tensorsmooth.gmm._moments.axis_aligned import axis_aligned_estimate
from tensorsmooth.gmm._moments.estimate import MomentEstimate
from tensorsmooth.gmm._moments.plan import make_plan
from tensorsmooth.gmm._moments.sources import Source, as_source
from tensorsmooth.gmm._moments.spherical import spherical_estimate


def from_moments(
    data: Any,
    n_components: int,
    *,
    covariance_type: str = "spherical",
    variance: float | str | None = None,
    order: int | None = None,
    sample_weight: Any = None,
    max_seconds: float | None = None,
    rng: Seed = 0,
    progress: bool | None = None,
) -> MomentEstimate:
    """Estimate the mixture Σ λ N(μ, σ² I), or one with diagonal covariances, from its moments alone.

    Where the means span r dimensions, order 2p + 1 reaches C(r + p, p) spherical components, so r + 1 at
    order 3, and order 2p reaches r + 1 fewer. The error falls like n^(-1/2). The cost is at most five passes
    over the samples and one `decompose` of a tensor with (r + 1)^order entries, r < k. A spherical moment
    that would be slow to form is never formed, and takes about 20 passes of O(n d k) operations instead.

    Parameters
    ----------
    data : array of shape (n, d), or list of moments
        Samples (NumPy, PyTorch or Dask), or the raw moments of orders 1, 2, 3, ... in turn, dense or
        packed, from `moment` or `population_moment`.
    n_components : int
    covariance_type : {"spherical", "diag"}
        With "diag", each component has its own variance along each axis.
    variance : float, "shared" or None
        The known σ²; "shared" to estimate one for all components; or None to estimate one for each
        where order 3 allows it (k <= d; Hsu and Kakade, arXiv 1206.5766), and a shared one elsewhere.
    order : int, optional
        From 3 to 9. By default the least that reaches `n_components`.
    sample_weight : array of shape (n,), optional
    max_seconds : float, optional
        Return the best estimate so far after about this long, with that as its `problem`.
    rng : seed or numpy.random.Generator
    progress : bool, optional
        Show a progress bar. By default, only on long runs in a terminal or a notebook.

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
    require_moment_type(covariance_type, "MomentGaussianMixture")
    with budgeted("from_moments", max_seconds, progress) as budget:
        source = as_source(data, sample_weight)
        estimate = estimate_mixture(source, n_components, covariance_type, variance, order, rng, budget)
    if estimate.problem:
        warnings.warn(f"the moment estimate is not to be trusted: {estimate.problem}", stacklevel=2)
    return estimate


def as_variance(variance: Any) -> float | str | None:
    if isinstance(variance, str) and variance != "shared":
        raise ValueError(f"{named('variance')} is {variance!r}; give a number above 0, 'shared' or None")
    return (
        variance
        if variance is None or isinstance(variance, str)
        else as_nonnegative(variance, "variance", allow_zero=False)
    )


def require_moment_type(covariance_type: Any, otherwise: str) -> None:
    if not isinstance(covariance_type, str) or covariance_type not in ("spherical", "diag"):
        raise ValueError(
            f"{named('covariance_type')} is {covariance_type!r}, but moments alone give only 'spherical' or "
            f"'diag'; choose one of those, or use {otherwise}"
        )


def estimate_mixture(
    source: Source,
    components: int,
    covariance_type: str,
    variance: float | str | None,
    order: int | None,
    rng: Seed,
    budget: Budget,
) -> MomentEstimate:
    if covariance_type == "spherical":
        return spherical_estimate(source, make_plan(source, components, variance, order), rng, budget)
    if variance is not None:
        raise ValueError(
            f"{named('variance')} is {variance!r}, which is for spherical components; leave it out"
        )
    return axis_aligned_estimate(source, components, order, rng, budget)
