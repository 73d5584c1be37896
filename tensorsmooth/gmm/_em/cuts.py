"""Where to cut a component in two: across its longest axis, or where it looks least like one Gaussian.

Kurtosis less squared skewness is 3 for a Gaussian, and 1 for two distant groups of any sizes. In whitened
coordinates it finds groups however small the variance is along the direction that parts them (Peña and
Prieto, JASA 96, 2001).
"""

import numpy as np

from tensorsmooth.gmm._em.families import Diagonal, Family, Full

_POWER_STEPS = 4
_PURSUIT_STEPS = 8
_RANDOM_STARTS = 2
_BINS, _SPAN = 48, 4.0
"""A cut is sought on a histogram of this many bins, which reaches this many deviations to each side."""


def cuts(
    points: np.ndarray, shares: np.ndarray, family: Family, rng: np.random.Generator
) -> list[np.ndarray]:
    """Ways to cut, each as the side that every row is on for every component, which holds these `shares`."""
    shares = shares / shares.sum(axis=1, keepdims=True)
    points = points - shares[0] @ points
    means = shares @ points
    sides = [_across_longest_axis(points, shares, means, rng)]
    if isinstance(family, Diagonal | Full):
        offsets = points.T - means[:, :, None]
        if isinstance(family, Full):
            sides.append(_best_cut(_pursued(offsets, shares, rng), shares))
        else:
            deviations = np.sqrt((offsets * offsets) @ shares[:, :, None])
            sides.append(_best_cut(offsets / (deviations + 1e-300), shares))
    return sides


def _across_longest_axis(
    points: np.ndarray, shares: np.ndarray, means: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    axes = rng.standard_normal(means.shape)
    for _ in range(_POWER_STEPS):
        offsets = axes @ points.T
        offsets -= np.vecdot(axes, means)[:, None]
        axes = np.multiply(offsets, shares, out=offsets) @ points
        axes /= np.abs(axes).max(axis=1, keepdims=True) + 1e-300
    return axes @ points.T > np.vecdot(axes, means)[:, None]


def _pursued(offsets: np.ndarray, shares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each component's rows along promising directions, at variance 1: shape (components, directions, rows).

    They are the columns, the thinnest principal axis, and the ends of descents on kurtosis less squared
    skewness. Those start from the contractions of the whitened third and fourth moments with the identity.
    """
    shares, roots = shares[:, None, :], np.sqrt(shares)[:, None, :]
    scaled = offsets * roots
    covariances = scaled @ scaled.mT
    variances, axes = np.linalg.eigh(covariances)
    white = (axes / np.sqrt(np.abs(variances) + 1e-12 * variances[:, -1:] + 1e-300)[:, None, :]).mT @ offsets
    weighted = white * (shares * np.einsum("cin,cin->cn", white, white)[:, None, :])
    lightest = np.linalg.eigh(weighted @ white.mT)[1].mT[:, :3]
    drawn = rng.standard_normal((len(white), _RANDOM_STARTS, white.shape[1]))
    directions = np.concatenate([lightest, weighted.sum(axis=2)[:, None, :], drawn], axis=1)
    for _ in range(_PURSUIT_STEPS * (1 + white.shape[1] // 10) + 1):
        directions /= np.linalg.norm(directions, axis=2, keepdims=True) + 1e-300
        values = directions @ white
        squares = values * values * shares
        skewness, kurtosis = (
            np.vecdot(squares, values)[..., None],
            np.vecdot(squares * values, values)[..., None],
        )
        gradients = (squares * (values - 1.5 * skewness)) @ white.mT
        # The step is Newton's for two equal groups, and shorter where the tails are heavy.
        directions -= (gradients - (kurtosis - 1.5 * skewness**2) * directions) / np.maximum(2, kurtosis)
    columns = offsets / (np.sqrt(np.einsum("cii->ci", covariances))[:, :, None] + 1e-300)
    return np.concatenate([values, white[:, :1], columns], axis=1)


def _best_cut(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Of all directions and thresholds, the one whose two sides two Gaussians of one variance fit best.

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
    return bins[np.arange(components), direction] > last[:, None]
