"""The best way to cut each component in two, and what the cut gains."""

import math

import numpy as np

from tensorsmooth.gmm._em.driver import LEAST_EXPONENT
from tensorsmooth.gmm._em.families import Features, Spherical
from tensorsmooth.gmm._em.table import LEAST_SHARE, Table

_POWER_STEPS = 4
_SPLIT_STEPS = 3
_GROUP_WORK = 6e5
_NEGLIGIBLE = 1e-3


def best_splits(
    table: Table, responsibilities: np.ndarray, coefficients: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The statistics of each component's two halves, shape (k, 2, features), and the gains.

    Components are split a few at a time, each group on its own rows only, so that all the splits
    together cost about as much as a few E steps.
    """
    components = len(coefficients)
    groups = min(components, math.ceil(math.sqrt(table.work(components) / _GROUP_WORK)))
    found = []
    for group in np.array_split(np.arange(components), groups):
        shares = responsibilities[group]
        own = (
            (shares >= _NEGLIGIBLE * shares.max(axis=1, keepdims=True)).any(axis=0)
            if groups > 1
            else slice(None)
        )
        shares, features = shares[:, own] * table.weights[own], table.features.select(own)
        sides = _cuts(table.standardised[own], shares, not isinstance(table.family, Spherical), rng)
        trials = [_split(table, features, shares, side, coefficients[group]) for side in sides]
        halves, gains = (np.array(part) for part in zip(*trials, strict=True))
        best = gains.argmax(axis=0), np.arange(len(group))
        found.append((halves[best], gains[best]))
    return np.concatenate([halves for halves, _ in found]), np.concatenate([gains for _, gains in found])


def _cuts(
    points: np.ndarray, shares: np.ndarray, by_column: bool, rng: np.random.Generator
) -> list[np.ndarray]:
    """Which side each row is on: across each component's longest axis, and its most bimodal column."""
    shares = shares / shares.sum(axis=1, keepdims=True)
    means = shares @ points
    axes = rng.standard_normal(means.shape)
    for _ in range(_POWER_STEPS):
        offsets = axes @ points.T
        offsets -= np.vecdot(axes, means)[:, None]
        axes = np.multiply(offsets, shares, out=offsets) @ points
        axes /= np.abs(axes).max(axis=1, keepdims=True) + LEAST_SHARE
    cuts = [axes @ points.T > np.vecdot(axes, means)[:, None]]
    if by_column:
        columns = _most_bimodal(points, shares, means)
        cuts.append(points.T[columns] > np.take_along_axis(means, columns[:, None], 1))
    return cuts


def _split(
    table: Table, features: Features, shares: np.ndarray, side: np.ndarray, parents: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A few steps of EM between the two halves of each component."""
    family, parts = table.family.untied(), np.empty((2, *shares.shape))
    np.multiply(shares, side + LEAST_SHARE, out=parts[0])
    np.multiply(shares, ~side + LEAST_SHARE, out=parts[1])
    for _ in range(_SPLIT_STEPS):
        halves = features.collect(parts)
        first, second = family.maximise(halves)
        log_odds = features.combine(second - first)
        odds = np.exp(np.clip(log_odds, LEAST_EXPONENT, -LEAST_EXPONENT))
        np.divide(shares, 1 + odds, out=parts[0])
        np.multiply(parts[0], odds, out=parts[1])
    gains = np.vecdot(first - parents, halves.sum(axis=0)) + np.vecdot(
        shares, np.maximum(np.log(1 + odds), log_odds)
    )
    return halves.swapaxes(0, 1), gains - table.collapse(halves).sum(axis=0)


def _most_bimodal(points: np.ndarray, shares: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Each component's column of least kurtosis - skewness²: that is 3 for a Gaussian, 1 for two points."""
    squares = points * points
    second, third, fourth = shares @ squares, shares @ (squares * points), shares @ (squares * squares)
    variances = second - means**2
    skews = third - means * (3 * variances + means**2)
    tails = fourth - means * (4 * skews + means * (6 * variances + means**2))
    varies = variances > 1e-6 * second + 1e-30
    variances = np.where(varies, variances, 1)
    return np.where(varies, tails / variances**2 - skews**2 / variances**3, np.inf).argmin(axis=1)
