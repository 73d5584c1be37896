"""Monte Carlo estimators for the quantities in the lecture's Theorem 2 and its proof."""

import functools
import math
from typing import Any

import numpy as np

from tensorsmooth._base.arrays import Array, adjoint, double, to_host
from tensorsmooth._base.checks import as_count, as_nonnegative
from tensorsmooth._base.linalg import column_norms
from tensorsmooth._base.random import Seed
from tensorsmooth._base.sweep import Workers
from tensorsmooth.conditioning._inputs import as_finite_factors, real_like
from tensorsmooth.conditioning._measure import Products, require_room
from tensorsmooth.conditioning._subspaces import subspace_and_factors
from tensorsmooth.multilinear import khatri_rao
from tensorsmooth.smoothing._distribution import Distribution, SmoothedSigmaMin
from tensorsmooth.smoothing._trials import require_shareable, run_trials


def smoothed_sigma_min(
    *base_matrices: Any,
    rho: float,
    trials: int = 1000,
    shared: bool = False,
    rng: Seed = None,
    executor: Workers = None,
    progress: bool | None = None,
) -> SmoothedSigmaMin:
    """The distribution of σ_min(Ũ ⊙ Ṽ ⊙ ⋯) and of the leave-one-out distance, where Ũ = U + (ρ/√d) G.

    Each trial costs one `sigma_min`, and small ones are computed in batches.

    Parameters
    ----------
    *base_matrices : arrays of shape (dⱼ, k)
        The base points of each factor, as columns; see `base_points`.
    rho : float
        The root-mean-square length of each perturbation.
    trials : int
        The number of independent draws.
    shared : bool
        Give every factor the same noise, as in a symmetric tensor.
    rng : seed or Generator
        One seed gives the same draws on any workers and any device.
    executor : concurrent.futures.Executor or distributed.Client, optional
        Where to run the trials; by default, in this process.
    progress : bool, optional
        Show a progress bar; by default, on long runs in a terminal or notebook.

    Examples
    --------
    >>> equal = np.outer([1, 0, 0, 0, 0, 0], np.ones(18))
    >>> result = smoothed_sigma_min(equal, equal, rho=0.1, trials=200, rng=0)
    >>> result.median.low > result.bound
    True
    """
    bases = as_finite_factors(base_matrices, "base_matrices")
    rho, trials = as_nonnegative(rho, "rho"), as_count(trials, "trials")
    require_shareable(bases, shared)
    dimensions, rank = tuple(base.shape[0] for base in bases), bases[0].shape[1]
    if math.prod(dimensions) >= rank:
        require_room(bases)
    values = run_trials(
        _sigma_min_and_distance,
        bases,
        rho=rho,
        shared=shared,
        trials=trials,
        entries_per_trial=rank**2,
        rng=rng,
        executor=executor,
        progress=progress,
    )
    sigmas, distances = (real_like(column.copy(), bases[0]) for column in values.T)
    return SmoothedSigmaMin(sigmas, Distribution(distances), dimensions, rank, rho, bool(shared))


def _sigma_min_and_distance(stacks: list[Array]) -> np.ndarray:
    products = Products(stacks)
    return np.column_stack([products.sigma_min(), products.least_distance()])


def smoothed_projection(
    subspace: Any,
    *base_vectors: Any,
    rho: float,
    trials: int = 1000,
    shared: bool = False,
    rng: Seed = None,
    executor: Workers = None,
    progress: bool | None = None,
) -> Distribution:
    """The distribution of ‖P(ũ ⊗ ṽ ⊗ ⋯)‖, where P projects on a fixed subspace and ũ = u + (ρ/√d) g.

    For two factors and a subspace of dimension D, it is rarely far below ρ²√D/d. Each trial costs
    one product with a basis of the subspace. The options are those of `smoothed_sigma_min`.

    Parameters
    ----------
    subspace : array of shape (d₁·d₂⋯, n)
        Columns that span the subspace; a matrix is flattened row by row.
    *base_vectors : arrays of shape (dⱼ,)

    Examples
    --------
    >>> antisymmetric = [[0], [1], [-1], [0]]
    >>> lengths = smoothed_projection(antisymmetric, [1, 0], [1, 0], rho=0.1, shared=True, rng=0)
    >>> bool(lengths.samples.max() < 1e-15)
    True
    """
    basis, bases = subspace_and_factors(subspace, base_vectors, "base_vectors")
    if bases[0].shape[1] != 1:
        raise ValueError(f"base_vectors have {bases[0].shape[1]} columns; give one vector for each factor")
    rho, trials = as_nonnegative(rho, "rho"), as_count(trials, "trials")
    require_shareable(bases, shared)
    lengths = run_trials(
        functools.partial(_projected_lengths, double(basis)),
        bases,
        rho=rho,
        shared=shared,
        trials=trials,
        entries_per_trial=basis.shape[0],
        rng=rng,
        executor=executor,
        progress=progress,
    )
    return Distribution(real_like(lengths, bases[0]))


def _projected_lengths(basis: Array, stacks: list[Array]) -> np.ndarray:
    return to_host(column_norms(adjoint(basis) @ khatri_rao(*(stack[:, :, 0].mT for stack in stacks))))
