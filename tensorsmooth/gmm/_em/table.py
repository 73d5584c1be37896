"""The rows on which starts are compared and repaired: few enough that an E step is cheap."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from tensorsmooth._base.budget import Budget
from tensorsmooth._base.random import solver_generator
from tensorsmooth.gmm._em.driver import Goal, noise_gain, run_em
from tensorsmooth.gmm._em.expect import expect, relative_densities
from tensorsmooth.gmm._em.families import Family, Spherical
from tensorsmooth.gmm._em.features import Features

LEAST_SHARE = 1e-80
"""The share of each row that every component starts with, so that none is empty."""
_EMPTY_SHARE = 1e-3
_CACHE_ENTRIES = 2**17
_LEAST_CHUNK = 1024
_EXPONENTIAL_WORK = 20
"""One exponential costs about as much as this many multiplications."""
_COARSE = 1e-4
"""A column whose blur exceeds this share of its variance is jittered before starts are computed."""
_RACE_STEPS = 100
_RACE_TOLERANCE = 3e-4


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


@dataclass(frozen=True, eq=False)
class Table:
    """Distinct weighted rows with their features."""

    family: Family
    rows: np.ndarray
    weights: np.ndarray
    """They sum to 1."""
    count: float
    """How many independent draws the rows stand for."""
    is_whole: bool
    """Whether the table holds all of the samples."""
    budget: Budget

    @functools.cached_property
    def features(self) -> Features:
        return self.family.features(self.rows)

    @property
    def component_parameters(self) -> int:
        return self.family.parameters(2) - self.family.parameters(1)

    @property
    def least_gain(self) -> float:
        """The gain by which one fit must beat another. Fitting noise alone gains half a nat per parameter."""
        return max(self.component_parameters / (2 * self.count), 2 * _RACE_TOLERANCE)

    @functools.cached_property
    def _centred(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows less the first anchor, and each column's variance.

        Coarse values are moved at random within their steps, so that no start takes them for clusters.
        """
        centred, blur = self.rows - self.family.anchors[0], self.family.blur.of(self.rows)
        squares = np.einsum("n,ni,ni->i", self.weights, centred, centred)
        variances = np.maximum(squares - (self.weights @ centred) ** 2, 0)
        if (coarse := np.flatnonzero(blur.max(axis=0) > _COARSE * variances)).size:
            draws = solver_generator(0).uniform(-0.5, 0.5, (len(centred), len(coarse)))
            centred[:, coarse] += draws * np.sqrt(12 * blur[:, coarse])
        return centred, variances + blur.mean(axis=0) + self.family.floor

    @property
    def centred(self) -> np.ndarray:
        return self._centred[0]

    @functools.cached_property
    def units(self) -> np.ndarray:
        """Each column's standard deviation. Spheres must not be stretched, so they get one value for all."""
        variances = self._centred[1]
        return np.sqrt(
            np.full_like(variances, variances.mean()) if isinstance(self.family, Spherical) else variances
        )

    @functools.cached_property
    def standardised(self) -> np.ndarray:
        return self.centred / self.units

    def collect(self, members: np.ndarray) -> np.ndarray:
        """The statistics of components that hold these shares of each row."""
        return self.features.collect((members + LEAST_SHARE) * self.weights)

    def one_component(self) -> np.ndarray:
        """The statistics of a single Gaussian that holds all rows."""
        return self.features.collect(self.weights[None])

    def responsibilities(self, statistics: np.ndarray) -> np.ndarray:
        densities, sums, _ = relative_densities(self.features, self.family.maximise(statistics))
        return np.divide(densities, sums, out=densities)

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
        """Whether each component weighs far less than even the lightest row."""
        return self.family.weights(statistics) < _EMPTY_SHARE * self.weights.min()

    def collapse(self, statistics: np.ndarray) -> np.ndarray:
        """Each component's undeserved log-likelihood, which is subtracted when fits are compared.

        A component with too few rows for a covariance shrinks onto them and looks very good. For it, this is
        the gain from shrinking from the data's spread to the least allowed. For all others it is 0.
        """
        weights = self.family.weights(statistics)
        return (weights * self.count < self.family.least_rows - 0.5) * weights * self._collapse_nats

    @functools.cached_property
    def _collapse_nats(self) -> float:
        least = self.family.blur.variances + self.family.floor
        return float(
            np.log(self.units**2 / (least.mean() if isinstance(self.family, Spherical) else least)).sum() / 2
        )

    def race(self, starts: np.ndarray, to_beat: float) -> tuple[np.ndarray, np.ndarray]:
        """EM from a stack of starts: their statistics, and their mean log-likelihoods less any collapse."""

        def step(coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            statistics, likelihoods = self.step(coefficients)
            return statistics, likelihoods - self.collapse(statistics).sum(axis=-1)

        tolerance = max(_RACE_TOLERANCE, noise_gain(self.family.parameters(starts.shape[1]), self.count) / 10)
        goal = Goal(tolerance, tolerance, _RACE_STEPS, is_rough=True, to_beat=to_beat)
        statistics, history, _ = run_em(step, self.family, starts, goal, self.budget)
        return statistics, history[-1]
