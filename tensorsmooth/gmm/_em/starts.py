"""Starts for EM, as statistics: from moments, and from k-means++."""

import math
from dataclasses import replace

import numpy as np

from tensorsmooth.gmm._em.table import LEAST_SHARE, Table
from tensorsmooth.gmm._moments.plan import BeyondReach, make_plan
from tensorsmooth.gmm._moments.sources import LARGEST_ORDER, SampleMoments
from tensorsmooth.gmm._moments.spherical import quick_means
from tensorsmooth.gmm._samples import Samples

_WIDE = 200
"""Above this dimension, the rows are reduced to their leading principal coordinates first."""
_SPARE_AXES = 10
_SUBSPACE_STEPS = 3
_MOST_ENTRIES = 2e6
"""Unless the user gives an order, a start from moments is skipped if it needs a larger tensor than this."""
_START_ORDER = 5
"""It is also skipped if it needs a higher order than this."""
_LLOYD_STEPS = 4
_LEAST_WORK = 5e4
"""It is also skipped if an E step takes fewer operations than this, as on a few hundred rows. Repairs are
then cheaper than a decomposition."""


def moment_start(
    table: Table, components: int, variance: float | str | None, order: int | None, rng: np.random.Generator
) -> np.ndarray | None:
    """Statistics that assign each row to the nearest mean of the moment estimate; None if that is skipped."""
    if components == 1:
        return table.one_component()
    if table.work(components) < _LEAST_WORK and not order:
        return None
    points = table.centred if isinstance(variance, float) else table.standardised
    if table.family.dimension > max(_WIDE, 3 * (components + _SPARE_AXES)):
        points = _leading_coordinates(points, table.weights, components + _SPARE_AXES, rng)
    largest_order, most_entries = (LARGEST_ORDER, math.inf) if order else (_START_ORDER, _MOST_ENTRIES)
    source = SampleMoments(Samples(points, table.weights, 1.0, table.count), largest_order)
    try:
        plan = make_plan(source, components, variance, order, most_entries=most_entries)
        # No restarts: on data that is not a mixture, all of them would run and fail.
        means = quick_means(source, plan, rng, replace(table.budget, is_shown=False))
    except BeyondReach:
        if order:
            raise
        return None
    return table.collect(nearest(points, means)) if len(means) == components else None


def _leading_coordinates(
    points: np.ndarray, weights: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """The points' coordinates on roughly their leading principal axes, without the d by d covariance.

    This and `_seeds` are kept because the benchmarks show them to be faster than scikit-learn's
    `randomized_svd` and `kmeans_plusplus`.
    """
    coordinates = rng.standard_normal((len(points), count))
    for _ in range(_SUBSPACE_STEPS):
        coordinates = (
            points @ np.linalg.qr(points.T @ ((coordinates - weights @ coordinates) * weights[:, None]))[0]
        )
    return coordinates


def kmeans_starts(table: Table, components: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` starts from k-means++ and a few k-means steps.

    Half use standardised columns and half the original units, since either may show the groups better.
    """
    if table.units.min() == table.units.max():
        views = [(table.standardised, count)]
    else:
        views = [(table.standardised, count - count // 2), (table.centred / table.units.max(), count // 2)]
    members = [_kmeans(points, table.weights, components, share, rng) for points, share in views if share]
    return table.collect(np.concatenate(members))


def nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Whether each centre is the nearest to each point; a tie goes to all."""
    closeness = (centres.reshape(-1, points.shape[1]) @ points.T).reshape(*centres.shape[:-1], -1)
    closeness -= np.vecdot(centres, centres)[..., None] / 2
    return closeness == closeness.max(axis=-2, keepdims=True)


def _kmeans(
    points: np.ndarray, weights: np.ndarray, components: int, count: int, rng: np.random.Generator
) -> np.ndarray:
    members = nearest(points, _seeds(points, weights, components, count, rng))
    for _ in range(_LLOYD_STEPS):
        shares = members * weights
        members = nearest(points, shares @ points / (shares.sum(axis=-1, keepdims=True) + LEAST_SHARE))
    return members


def _seeds(
    points: np.ndarray, weights: np.ndarray, components: int, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Each next centre is the best of a few points drawn by their squared distance from the earlier ones.

    This is greedy k-means++ (Arthur and Vassilvitskii, SODA 2007), for `count` starts at once.
    """
    squares, trials, runs = np.vecdot(points, points), 2 + int(math.log(components)), np.arange(count)
    chosen, gaps = np.empty((count, components), dtype=np.intp), np.ones((count, len(points)))
    for index in range(components):
        totals = np.cumsum(gaps * weights, axis=1)
        marks = rng.random((count, trials if index else 1)) * totals[:, -1:]
        drawn = np.array([total[:-1].searchsorted(mark) for total, mark in zip(totals, marks, strict=True)])
        distances = (-2 * points[drawn.ravel()] @ points.T).reshape(*drawn.shape, -1)
        distances += squares
        distances += squares[drawn, None]
        if index:
            np.minimum(distances, gaps[:, None], out=distances)
        best = np.argmin(distances @ weights, axis=1)
        chosen[:, index], gaps = drawn[runs, best], np.abs(distances[runs, best])
    return points[chosen]
