"""A given spherical mixture: its samples and its exact moments."""

import math
from typing import Any

import numpy as np

from tensorsmooth._base.checks import as_count, as_host_real, as_matrix, require_finite
from tensorsmooth._base.memory import require_memory
from tensorsmooth._base.random import Seed, generator
from tensorsmooth.gmm._moments import hermite
from tensorsmooth.gmm._moments.monomials import columns_of, monomial_sums, pack
from tensorsmooth.gmm._moments.packed import PackedMoment, require_room

_WEIGHT_SUM_TOLERANCE = 1e-6


def sample(
    weights: Any,
    means: Any,
    n_samples: int,
    *,
    variance: Any = 1.0,
    return_labels: bool = False,
    rng: Seed = None,
) -> Any:
    """Independent draws from the mixture Σ λ N(μ, variance I).

    Parameters
    ----------
    weights : array of shape (k,)
        Non-negative, with sum 1.
    means : array of shape (k, d)
        One mean per row.
    n_samples : int
    variance : float or array of shape (k,)
    return_labels : bool
        Also return the component of each draw.
    rng : seed or numpy.random.Generator, optional

    Returns
    -------
    array of shape (n_samples, d), or that and the labels

    Examples
    --------
    >>> sample([0.5, 0.5], [[0, 0], [6, 6]], 100, rng=0).shape
    (100, 2)
    """
    weights, means, variances = as_mixture(weights, means, variance)
    shape = (as_count(n_samples, "n_samples"), means.shape[1])
    require_memory(16 * math.prod(shape), f"a sample of shape {shape}", "draw it in chunks")
    stream = generator(rng)
    labels = stream.choice(len(weights), size=shape[0], p=weights)
    draws = stream.standard_normal(shape)
    draws *= np.sqrt(variances)[labels, None]
    draws += means[labels]
    return (draws, labels) if return_labels else draws


def population_moment(
    weights: Any, means: Any, order: int, *, variance: Any = 1.0, packed: bool = False
) -> Any:
    """The exact raw moment E[x^⊗order] of the mixture Σ λ N(μ, variance I).

    With ``variance=0`` this is Σ λ μ^⊗order, which `hermite_moment` estimates.

    Parameters
    ----------
    weights, means, variance
        As for `sample`.
    order : int
        At least 1.
    packed : bool
        Return a `PackedMoment`.

    Returns
    -------
    array of shape ``(d,) * order``, or PackedMoment

    Examples
    --------
    >>> population_moment([1.0], [[2.0]], 4).item()  # 2⁴ + 6 · 2² + 3
    43.0
    """
    weights, means, variances = as_mixture(weights, means, variance)
    order, dimension = as_count(order, "order"), means.shape[1]
    require_room(dimension, order, packed=packed)
    columns, lifted = columns_of(means, lifted=True), np.zeros(1)
    for power in range(order // 2 + 1):
        point_masses = pack(monomial_sums(columns, weights * variances**power, order), dimension + 1, order)
        lifted = lifted + hermite.gaussian_terms(point_masses, dimension, order)[power]
    result = PackedMoment(hermite.top_order(lifted, dimension, order), dimension, order, math.inf)
    return result if packed else result.to_dense()


def as_mixture(weights: Any, means: Any, variance: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Checked weights, means and one variance per component."""
    means = as_matrix(as_host_real(means, "means"), "means")
    weights, variances = _as_finite(weights, "weights"), _as_finite(variance, "variance")
    count = len(means)
    if weights.shape != (count,):
        raise ValueError(
            f"weights has shape {weights.shape}; give one weight for each of the {count} rows of means"
        )
    if weights.min() < 0 or abs(weights.sum() - 1) > _WEIGHT_SUM_TOLERANCE:
        raise ValueError(
            f"weights has sum {weights.sum():.8g} and least entry {weights.min():.3g}; "
            "give non-negative weights with sum 1, such as weights / weights.sum()"
        )
    if variances.shape not in ((), (count,)) or variances.min() < 0:
        raise ValueError(f"variance is {variance!r}; give one number of at least 0, or {count} of them")
    return weights / weights.sum(), means, np.broadcast_to(variances, (count,))


def _as_finite(values: Any, name: str) -> np.ndarray:
    array = as_host_real(values, name)
    require_finite(array, name)
    return array
