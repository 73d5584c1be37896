"""The best way to cut each component in two, and what the cut gains."""

import math

import numpy as np

from tensorsmooth.gmm._em.cuts import cuts
from tensorsmooth.gmm._em.expect import LEAST_EXPONENT
from tensorsmooth.gmm._em.features import Features
from tensorsmooth.gmm._em.table import LEAST_SHARE, Table

_SPLIT_STEPS = 3
_GROUP_WORK = 6e5
"""Components are split in one group if an E step takes fewer operations than this."""
_NEGLIGIBLE = 1e-3
"""A group ignores the rows whose responsibilities are below this share of each component's largest."""


def best_splits(
    table: Table, responsibilities: np.ndarray, coefficients: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The statistics of each component's two halves, shape (k, 2, features), and the gains.

    Components are split a few at a time, each group on its own rows only, so that all the splits
    together cost about as much as a few E steps.
    """
    components = len(coefficients)
    groups = min(components, math.ceil(math.sqrt(table.work(components) / _GROUP_WORK)))
    if len(table.family.anchors) > 1:  # distant components cannot share the coordinates of their cuts
        groups = components
    found = []
    for group in np.array_split(np.arange(components), groups):
        shares = responsibilities[group]
        own = (
            (shares >= _NEGLIGIBLE * shares.max(axis=1, keepdims=True)).any(axis=0)
            if groups > 1
            else slice(None)
        )
        shares, features = shares[:, own] * table.weights[own], table.features.select(own)
        sides = cuts(table.standardised[own], shares, table.family, rng)
        trials = [_split(table, features, shares, side, coefficients[group]) for side in sides]
        halves, gains = (np.array(part) for part in zip(*trials, strict=True))
        best = gains.argmax(axis=0), np.arange(len(group))
        found.append((halves[best], gains[best]))
    return np.concatenate([halves for halves, _ in found]), np.concatenate([gains for _, gains in found])


def _split(
    table: Table, features: Features, shares: np.ndarray, side: np.ndarray, parents: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The two halves of each component after a few EM steps from the cut `side`, and the gain."""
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
