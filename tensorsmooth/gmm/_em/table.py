"""The rows on which starts are compared and repaired: few enough that an E step is cheap."""

import functools
import math

import numpy as np

from tensorsmooth.gmm._em.driver import expect, noise_gain
from tensorsmooth.gmm._em.families import Family, Spherical

LEAST_SHARE = 1e-80
"""The share of each row that every component starts with, so that none is empty."""
_EMPTY_SHARE = 1e-3
_CACHE_ENTRIES = 2**17
_LEAST_CHUNK = 1024
_EXPONENTIAL_WORK = 20
_SLICES = 64
_RELATIVE_FLOOR = 1e-6
_COLLAPSE_NATS = -math.log(_RELATIVE_FLOOR) / 2
_RACE_STEPS = 100
_RACE_TOLERANCE = 3e-4
_HORIZON = 15


def distinct_rows(rows: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row that has weight, once, with its total weight, in an order that ignores the order given."""
    rows = rows.astype(np.float64, copy=False)
    # Sorting by one generic projection is much quicker than sorting by every column.
    keys = np.einsum("ni,i->n", rows, np.sqrt(np.arange(rows.shape[1]) + math.pi))
    order = np.argsort(keys)
    order = order[weights[order] > 0]
    is_new = np.r_[True, np.diff(keys[order]) != 0]
    ties = np.flatnonzero(~is_new)
    is_new[ties] = (rows[order[ties]] != rows[order[ties - 1]]).any(axis=1)
    return rows[order[is_new]], np.add.reduceat(weights[order], np.flatnonzero(is_new))


def _variances(centred: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of each column, for rows whose origin lies among them."""
    return np.maximum(np.einsum("n,ni,ni->i", weights, centred, centred) - (weights @ centred) ** 2, 0)


def centre_and_floor(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's median, and a millionth of its squared local scale.

    That scale comes from the typical gap between quantiles, which outliers and the distances between
    clusters do not widen. A constant column takes the least scale of the others.
    """
    ordered = np.sort(rows[:: max(1, len(rows) // (8 * _SLICES))], axis=0)
    gaps = np.sort(
        np.diff(ordered[np.linspace(0, len(ordered) - 1, _SLICES + 1).astype(int)], axis=0), axis=0
    )
    middle = np.minimum((_SLICES + np.sum(gaps == 0, axis=0)) // 2, _SLICES - 1)
    typical = gaps[middle, np.arange(rows.shape[1])] * min(len(rows), _SLICES) / 3
    centre = ordered[len(ordered) // 2]
    spread = np.sqrt(_variances(rows - centre, np.full(len(rows), 1 / len(rows))))
    scale = np.where(typical > 0, np.minimum(typical, spread), spread)
    scale[scale == 0] = scale[scale > 0].min() if scale.any() else 1
    return centre, _RELATIVE_FLOOR * scale**2


class Table:
    """Distinct weighted rows with their features. `count` is how many independent draws they are."""

    def __init__(
        self, family: Family, rows: np.ndarray, weights: np.ndarray, count: float, *, is_whole: bool
    ) -> None:
        self.family, self.rows, self.weights, self.count = family, rows, weights / weights.sum(), count
        self.is_whole = is_whole
        self.features = family.features(rows)
        self.component_parameters = family.parameters(2) - family.parameters(1)
        # Fitting noise gains half a nat per parameter; a rival that wins by less is not a better answer.
        self.least_gain = max(self.component_parameters / (2 * count), 2 * _RACE_TOLERANCE)

    @property
    def centred(self) -> np.ndarray:
        """The rows less the family's centre, which the features already hold."""
        return self.features.columns[1 : self.family.dimension + 1].T

    @functools.cached_property
    def units(self) -> np.ndarray:
        """The columns' deviations; one value for all where the family is bound to the units given."""
        variances = _variances(self.centred, self.weights) + self.family.floor
        return np.sqrt(
            np.full_like(variances, variances.mean()) if isinstance(self.family, Spherical) else variances
        )

    @functools.cached_property
    def standardised(self) -> np.ndarray:
        return self.centred / self.units

    def step(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The E step, on as many rows at a time as the cache holds densities for."""
        statistics, likelihood = np.zeros_like(coefficients), np.zeros(coefficients.shape[:-2])
        size = max(_LEAST_CHUNK, _CACHE_ENTRIES // coefficients[..., 0].size)
        for start in range(0, len(self.rows), size):
            chunk = slice(start, start + size)
            sums, likelihoods = expect(self.features.select(chunk), self.weights[chunk], coefficients)
            statistics += sums
            likelihood += likelihoods @ self.weights[chunk]
        return statistics, likelihood

    def work(self, components: int) -> int:
        """About how many operations an E step takes."""
        features = self.family.untied().parameters(1)
        return len(self.rows) * components * (features + _EXPONENTIAL_WORK)

    def is_empty(self, statistics: np.ndarray) -> np.ndarray:
        """Whether each component holds next to nothing of even the lightest row."""
        return statistics[..., 0] < _EMPTY_SHARE * self.weights.min()

    def collapse(self, statistics: np.ndarray) -> np.ndarray:
        """For each component with too few rows for a covariance, the likelihood that it owes to the floor."""
        weights = statistics[..., 0]
        collapsed = weights * self.count < self.family.least_rows - 0.5
        return collapsed * weights * (self.family.dimension * _COLLAPSE_NATS)

    def race(self, starts: np.ndarray, to_beat: float) -> tuple[np.ndarray, np.ndarray]:
        """EM from a stack of starts side by side, each until it settles or falls hopelessly behind.

        Returns their statistics, and their mean log-likelihoods less what they owe to collapse.
        """
        statistics, scores, running = starts.copy(), np.full(len(starts), -np.inf), np.arange(len(starts))
        parameters = self.family.parameters(starts.shape[1])
        tolerance = max(_RACE_TOLERANCE, noise_gain(parameters, self.count) / 10)
        for _ in range(_RACE_STEPS):
            moved, likelihoods = self.step(self.family.maximise(statistics[running]))
            likelihoods -= self.collapse(moved).sum(axis=-1)
            gains = np.abs(likelihoods - scores[running])
            statistics[running], scores[running] = moved, likelihoods
            running = running[
                (gains > tolerance) & (likelihoods + _HORIZON * gains > max(to_beat, scores.max()))
            ]
            if not len(running):
                break
        return statistics, scores
