"""Where to cut a component in two: across its longest axis, or where it looks least like one Gaussian.

Along any direction, kurtosis minus squared skewness is 3 for a Gaussian and 1 for two distant groups of any
sizes. Minimising it in whitened coordinates finds groups even if they differ only along a direction of low
variance (Peña and Prieto, JASA 96, 2001). This search is known as projection pursuit.
"""

import numpy as np

from tensorsmooth._base.linalg import unit_columns
from tensorsmooth.gmm._em.families import Diagonal, Family, Full

_POWER_STEPS = 4
_LEAST_ROWS = 400
_PURSUIT_STEPS = 5
_RANDOM_STARTS = 2
_BINS, _SPAN = 48, 4.0
"""A cut is sought on a histogram of this many bins, which reaches this many deviations to each side."""


def cuts(
    points: np.ndarray, shares: np.ndarray, family: Family, rng: np.random.Generator
) -> list[np.ndarray]:
    """Candidate cuts, each a Boolean array (components, rows) that says on which side each row falls.

    `shares` has the same shape, and holds the weight of each row in each component.
    """
    shares = shares / shares.sum(axis=1, keepdims=True)
    points = points - shares[0] @ points
    means = shares @ points
    sides = [_across_longest_axis(points, shares, means, rng)]
    if isinstance(family, Diagonal | Full):
        # A subsample is enough to estimate the fourth moments that the directions depend on.
        step = max(1, len(points) // (len(shares) * max(_LEAST_ROWS, 10 * points.shape[1] ** 2)))
        own = shares[:, ::step] + 1e-300
        own /= own.sum(axis=1, keepdims=True)
        offsets = points[::step].T - (own @ points[::step])[:, :, None]
        directions = np.eye(points.shape[1]) / (np.sqrt(offsets**2 @ own[:, :, None]) + 1e-150)
        if isinstance(family, Full):
            directions = np.concatenate([directions, _pursued(offsets, own, rng)], axis=1)
        direction, threshold = _best_cut(directions @ offsets, own)
        normals = directions[np.arange(len(shares)), direction]
        sides.append(normals @ points.T > (np.vecdot(normals, own @ points[::step]) + threshold)[:, None])
    return sides


def _across_longest_axis(
    points: np.ndarray, shares: np.ndarray, means: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Cut each component at its mean, across its first principal axis, which power iteration finds."""
    axes = rng.standard_normal(means.shape)
    for _ in range(_POWER_STEPS):
        offsets = axes @ points.T
        offsets -= np.vecdot(axes, means)[:, None]
        axes = np.multiply(offsets, shares, out=offsets) @ points
        axes /= np.abs(axes).max(axis=1, keepdims=True) + 1e-300  # a squared length could underflow
    return axes @ points.T > np.vecdot(axes, means)[:, None]


def _pursued(offsets: np.ndarray, shares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Directions along which each component may split, scaled so that its rows have variance 1 along each.

    One is the principal axis of least variance. The others come from gradient descent on kurtosis minus
    squared skewness, started at random and at directions that the whitened third and fourth moments suggest.
    """
    shares, roots = shares[:, None, :], np.sqrt(shares)[:, None, :]
    scaled = offsets * roots
    variances, axes = np.linalg.eigh(scaled @ scaled.mT)
    whitening = (axes / np.sqrt(np.abs(variances) + 1e-12 * variances[:, -1:] + 1e-300)[:, None, :]).mT
    white = whitening @ offsets
    weighted = white * (shares * np.einsum("cin,cin->cn", white, white)[:, None, :])
    lightest = np.linalg.eigh(weighted @ white.mT)[1].mT[:, :3]
    drawn = rng.standard_normal((len(white), _RANDOM_STARTS, white.shape[1]))
    directions = np.concatenate([lightest, weighted.sum(axis=2)[:, None, :], drawn], axis=1)
    for _ in range(_PURSUIT_STEPS + white.shape[1] // 2):
        directions = unit_columns(directions.mT).mT
        values = directions @ white
        squares = values * values * shares
        skewness = np.vecdot(squares, values)[..., None]
        kurtosis = np.vecdot(squares * values, values)[..., None]
        gradients = (squares * (values - 1.5 * skewness)) @ white.mT
        # The step is Newton's for two equal groups, and shorter where the tails are heavy.
        directions -= (gradients - (kurtosis - 1.5 * skewness**2) * directions) / np.maximum(2, kurtosis)
    return np.concatenate([whitening[:, :1], unit_columns(directions.mT).mT @ whitening], axis=1)


def _best_cut(values: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each component, the direction and threshold that best divide it into two equally wide Gaussians.

    This is the minimum-error threshold of Kittler and Illingworth, Pattern Recognition 19, 1986.
    """
    components, directions, _ = values.shape
    bins = np.clip((values + _SPAN) * (_BINS / (2 * _SPAN)), 0, _BINS - 1).astype(np.intp)
    codes = bins + _BINS * np.arange(components * directions).reshape(components, directions, 1)
    weights = np.broadcast_to(shares[:, None, :], values.shape).ravel()
    masses = np.bincount(codes.ravel(), weights, components * directions * _BINS).reshape(
        components, -1, _BINS
    )
    centres = np.arange(_BINS) - (masses @ np.arange(_BINS))[..., None]
    variances = np.vecdot(masses, centres**2)[..., None] + 1 / 12
    below, sums = np.cumsum(masses, axis=2).clip(1e-9, 1 - 1e-9), np.cumsum(masses * centres, axis=2)
    within = np.maximum(variances - sums**2 / (below * (1 - below)), 1 / 12)
    entropy = -below * np.log(below) - (1 - below) * np.log(1 - below)
    gains = np.where(np.minimum(below, 1 - below) > 0.01, np.log(variances / within) / 2 - entropy, -np.inf)
    direction, last = np.divmod(gains.reshape(components, -1).argmax(axis=1), _BINS)
    return direction, (last + 1) * (2 * _SPAN / _BINS) - _SPAN
