"""Components with a variance of their own along each axis.

The coordinates of a component are independent, so the entries of a moment with no repeated index do not
depend on the variances. Those are fitted as a symmetric tensor with the rest missing, and the variances then
follow linearly (Guo, Nie and Yang, arXiv 2102.04500).
"""

import math

import numpy as np

from tensorsmooth._base.budget import Budget
from tensorsmooth._base.names import named
from tensorsmooth._base.random import Seed
from tensorsmooth.gmm._moments import hermite
from tensorsmooth.gmm._moments.estimate import (
    CURE,
    TIMED_OUT,
    MomentEstimate,
    draws,
    misfit_problem,
    ranked,
    unlift,
    weights_problem,
)
from tensorsmooth.gmm._moments.formed import convergence_problem, decompose_moment
from tensorsmooth.gmm._moments.monomials import packed_rank
from tensorsmooth.gmm._moments.packed import require_room, unpack
from tensorsmooth.gmm._moments.plan import BeyondReach, allowed_orders
from tensorsmooth.gmm._moments.sources import Source
from tensorsmooth.multilinear.packed import multi_indices

_AMPLE = 2
"""The default order has this many equations for each unknown, if any order has."""


def axis_aligned_estimate(
    source: Source, components: int, order: int | None, rng: Seed, budget: Budget
) -> MomentEstimate:
    spreads = np.sqrt(np.abs(source.covariance.diagonal()))
    if components == 1:
        return _single(source, spreads)
    varying = np.flatnonzero(spreads > 1e-12 * np.abs(source.mean))
    size, axes = len(varying), np.eye(len(spreads))[:, varying]
    order = _order(size, components, allowed_orders(source, order))
    require_room(size + 1, order, packed=False, cure="lower the order, or use fewer columns")
    entries = source.lifted(axes / spreads[varying], 1.0, order)
    is_free = _has_no_repeat(multi_indices(size + 1, order))
    moment = unpack(np.where(is_free, entries, np.nan), size + 1, order)
    correlations = axes.T @ source.covariance @ axes / np.outer(spreads[varying], spreads[varying])
    start = decompose_moment(
        _roughly_noiseless(entries, correlations, order), components, rng, budget, quick=True
    )
    found = decompose_moment(moment, components, rng, budget, init=start)
    weights, means = unlift(found.weights, found.factors[0], order)
    variances = _variances(entries, weights, means, order)
    residual = found.relative_error * math.sqrt(np.nansum(moment**2))
    problem = (
        (TIMED_OUT if budget.expired else None)
        or weights_problem(weights, components)
        or convergence_problem(found, order)
        or misfit_problem(
            residual, _free_squares(draws(weights, means, variances), order), source.count, "axis-aligned"
        )
        or (f"a variance came out negative; {CURE}" if variances.min() < -1e-8 else None)
    )
    stretch = (axes * spreads[varying]).T
    variances = np.maximum(variances, 0) @ stretch**2
    return ranked(weights, source.mean + means @ stretch, variances, order, found.relative_error, problem)


def _single(source: Source, spreads: np.ndarray) -> MomentEstimate:
    """The estimate for one component. It fits the model only if the coordinates are uncorrelated."""
    covariance = source.covariance - np.diag(spreads**2)
    correlations = np.divide(
        covariance, np.outer(spreads, spreads), out=0 * covariance, where=np.outer(spreads, spreads) > 0
    )
    residual, squares = float(np.linalg.norm(correlations)), np.array([(len(spreads) + 2.0) ** 2])
    problem = misfit_problem(residual, squares, source.count, "axis-aligned")
    return MomentEstimate(
        np.ones(1), source.mean[None], spreads[None] ** 2, 2, residual / len(spreads) ** 0.5, problem
    )


def _order(dimension: int, components: int, orders: range) -> int:
    """The least order with `_AMPLE` equations per unknown mean and variance, or else the order with the
    most."""

    def margin(order: int) -> float:
        for_means = sum(math.comb(dimension, degree) for degree in range(order + 1)) / (dimension + 1)
        for_variances = sum(math.comb(max(dimension - 1, 0), degree) for degree in range(order - 1))
        return min((for_means - 1) / components, for_variances / components, _AMPLE)

    if margin(order := max(orders, key=margin)) < 1:
        raise BeyondReach(
            f"{named('n_components')} is {components}, but in dimension {dimension}, moments up to order "
            f"{orders[-1]} fix only {max(1, int(margin(order) * components + 1e-9))} axis-aligned "
            f"components; ask for fewer, or {named('use MomentGaussianMixture(refine=True)')}"
        )
    return order


def _has_no_repeat(indices: np.ndarray) -> np.ndarray:
    """Whether each sorted multi-index is free of repeats. Index 0, the constant 1, may repeat."""
    return ((indices[:, 1:] > indices[:, :-1]) | (indices[:, 1:] == 0)).all(axis=1)


def _roughly_noiseless(entries: np.ndarray, correlations: np.ndarray, order: int) -> np.ndarray:
    """The Hermite moment for guessed variances. It has no missing entries, so a start is easy to find.

    The guess for each axis is its residual variance after regression on the other axes. All guesses are then
    scaled by the largest factor that leaves the covariance minus them positive semidefinite.
    """
    size = len(correlations)
    precisions = np.sqrt(np.linalg.inv(correlations + 1e-9 * np.eye(size)).diagonal())
    variance = np.linalg.eigvalsh(correlations * np.outer(precisions, precisions))[0]
    stretch = hermite.entry_scales(precisions, order)
    terms = hermite.gaussian_terms(entries * stretch, size, order)
    return unpack(hermite.add_noise(terms, -variance) / stretch, size + 1, order)


def _variances(entries: np.ndarray, weights: np.ndarray, means: np.ndarray, order: int) -> np.ndarray:
    """Solve E[xⱼ² m(x)] = Σ λ (μⱼ² + σⱼ²) m(μ) for σⱼ², over all products m of distinct other coordinates."""
    size, others = means.shape[1] + 1, multi_indices(means.shape[1] + 1, order - 2)
    others = others[_has_no_repeat(others)]
    design = np.vstack([np.ones(len(means)), means.T])[others].prod(axis=1) * weights
    squares = []
    for axis in range(1, size):
        kept = (others != axis).all(axis=1)
        indices = np.sort(np.column_stack([others[kept], np.full((kept.sum(), 2), axis)]), axis=1)
        squares.append(np.linalg.lstsq(design[kept], entries[packed_rank(indices, size)])[0])
    return np.transpose(squares) - means**2


def _free_squares(rows: np.ndarray, order: int) -> np.ndarray:
    """The squared norm of each row's (1, x)^⊗order, over the entries with no repeated index."""
    sums = np.zeros((order + 1, len(rows)))  # the elementary symmetric polynomials of the squares
    sums[0] = 1
    for squares in rows.T**2:
        sums[1:] += squares * sums[:-1]
    return np.array([math.perm(order, degree) for degree in range(order + 1)]) @ sums
