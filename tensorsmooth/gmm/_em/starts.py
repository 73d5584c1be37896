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
_SPARE_AXES = 10
_SUBSPACE_STEPS = 3
_MOST_ENTRIES = 2e6
_START_ORDER = 5
_LLOYD_STEPS = 4
_LEAST_WORK = 5e4
"""With an E step this cheap, repairs cost less than a decomposition."""


def moment_start(
    table: Table, components: int, variance: float | str | None, order: int | None, rng: np.random.Generator
) -> np.ndarray | None:
    """The rows nearest to each mean of the moment estimate; None if that is out of reach or not worth it."""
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
        # Restarts are left out: data that is no mixture would use them all up.
        means = quick_means(source, plan, rng, replace(table.budget, is_shown=False))
    except BeyondReach:
        if order:
            raise
        return None
    return table.collect(nearest(points, means)) if len(means) == components else None


def _leading_coordinates(
    points: np.ndarray, weights: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """The points on about their leading principal axes, found without the d by d covariance.

    This and `_seeds` are faster than scikit-learn's `randomized_svd` and `kmeans_plusplus` (benchmark G11).
    """
    coordinates = rng.standard_normal((len(points), count))
    for _ in range(_SUBSPACE_STEPS):
        coordinates = (
            points @ np.linalg.qr(points.T @ ((coordinates - weights @ coordinates) * weights[:, None]))[0]
        )
    return coordinates


def kmeans_starts(table: Table, components: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Greedy k-means++ and a few of Lloyd's steps; by turns in standard units and in those given."""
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
