"""Counts, dense or sparse, whose loss is the Poisson deviance 2 Σ (x log(x / μ) - x + μ).

Its Gauss-Newton step is one of weighted least squares, with the weights x / μ². Zero counts have no weight,
and enter only through Σ μ, so a sparse tensor stays sparse.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from tensorsmooth._base.arrays import Array, like, namespace, to_host
from tensorsmooth._base.linalg import inner
from tensorsmooth.cp._data.base import DOUBLE_EPSILON, Data, Linearised, Slope
from tensorsmooth.cp._data.compress import Frame
from tensorsmooth.cp._data.sparse import Cellwise
from tensorsmooth.cp._terms import with_weights
from tensorsmooth.multilinear._blocks import Blocked
from tensorsmooth.multilinear._cells import Cells, Grid
from tensorsmooth.multilinear._contract import less
from tensorsmooth.multilinear._flatten import Groups
from tensorsmooth.multilinear._model import Model, compose
from tensorsmooth.multilinear._products import pair_products
from tensorsmooth.multilinear._tangent import Tangent

_LEAST_RATE = 1e-50
"""As a share of a typical count. It keeps the loss of a count that the model rules out finite."""
_DENSE_COST = 10
"""A step on dense counts costs as much as this many under squared loss."""


@dataclass(frozen=True, kw_only=True)
class Counts(Cellwise):
    """The loss is the deviance times `unit`. That gives it the units, and about the size, of squared loss."""

    total: float
    unit: float
    """Σ x² / Σ x: the size of the entry that a typical event lies in."""

    needs_sweeps: ClassVar[bool] = True

    @classmethod
    def of(cls, cells: Cells, values: Blocked, precision: float) -> "Counts":
        """No model of rank 0 has a finite deviance, so `energy` stands in: Σ x² above the loss at rank 1."""
        counts, observed = values.load(), cells.observed
        xp = namespace(counts)
        total, squares = float(xp.sum(counts)), inner(counts, counts)
        coverage = 1.0 if observed is None else int(xp.count_nonzero(observed)) / math.prod(cells.shape)
        unit = squares / total if total else 1.0
        data = cls(values, squares, precision, observed, coverage, cells=cells, total=total, unit=unit)
        if not total:
            return data
        margins = [each[:, None] ** 2 for each in data._deviations]
        expected = float(xp.sum(cells.totals(margins, 0) * margins[0]))
        return replace(data, energy=squares + data.loss(data.ratios(margins), expected))

    def in_memory(self, guess: Model | None = None) -> tuple[Array, Array | None] | None:
        return (self.values, self.observed) if isinstance(self.cells, Grid) else None

    def with_entries(self, array: Array, observed: Array | None) -> Data:
        return self.of(Grid(tuple(array.shape), observed), Blocked(array), self.precision)

    def work(self, rank: int) -> float:
        return _DENSE_COST * math.prod(self.shape) * rank if self.in_memory() else super().work(rank)

    @property
    def noise_level(self) -> float:
        """That of Poisson counts, in the units of the loss."""
        return math.sqrt(self.unit * self.scale)

    def confinement(self, model: Model, tangent: Tangent) -> Array:
        """A ridge for resampling. It keeps a loading from moving by more than all the counts in its slice."""
        parts = []
        for mode in range(len(self.shape)):
            room = like(self.slice_sums(self.values, mode)[:, None], self.values) + 2 * self.least_count
            parts.append(self.unit * self.least_count * (self.cells.totals(model.factors, mode) / room) ** 2)
        return tangent.gather(parts)

    @functools.cached_property
    def least_count(self) -> float:
        """The least entry above 0: for true counts, one event."""
        xp, values = namespace(self.values), self.values
        return float(xp.min(xp.where(values > 0, values, xp.full_like(values, self.total))))

    def rates(self, factors: Sequence[Array]) -> Array:
        """μ at each cell, for factors that hold the weights."""
        rates = self.cells.at(factors)
        rates += _LEAST_RATE * self.unit
        return rates

    def ratios(self, factors: Sequence[Array]) -> Array:
        """x / μ at each cell."""
        return self.values / self.rates(factors)

    def loss(self, ratios: Array, expected: float) -> float:
        """From x / μ and the `expected` total, Σ μ."""
        logarithms = namespace(ratios).log(ratios + 1e-35)
        return max(0.0, 2 * self.unit * (inner(self.values_like(ratios), logarithms) - self.total + expected))

    def tangent(self, factors: Sequence[Array], ties: Groups, *, is_hard: bool = False) -> Tangent:
        """That of squared loss on the same entries, which has the same flat directions."""
        return Tangent(factors, ties, self.observed)

    def linearised(self, model: Model, ties: Groups, expected_loss: float, *, is_hard: bool) -> Linearised:
        factors, rates = model.factors, self.rates(with_weights(model))
        ratios, expected = self.values / rates, self._expected(model)
        weights, squares = ratios / rates, [factor * factor for factor in factors]
        weights *= self.unit
        tangent = self.cells.tangent(factors, ties, weights)
        descent = tangent.gather(self._scores(ratios, factors))
        diagonal = tangent.gather(self.cells.correlations(weights, squares))
        diagonal += (
            1e-9 * float(tangent.xp.mean(tangent.xp.clip(diagonal, max=1.0))) + 1e-100
        )  # rows of zeros
        # Missing terms pass for dispersion too, so no more of it counts as noise than the Poisson law gives.
        scatter = (
            min(self._dispersion(model, rates), self.scale)
            * self.unit
            * math.prod(self.shape)
            * self.coverage
        )
        rounding = 20 * DOUBLE_EPSILON * self.energy
        return Linearised(tangent, diagonal, Slope(self.loss(ratios, expected), descent, rounding, scatter))

    def residual_products(self, model: Model, factors: Sequence[Array]) -> tuple[list[Array], float]:
        ratios = self.ratios(with_weights(model))
        return self._scores(ratios, factors), self.loss(ratios, self._expected(model))

    def row_normals(self, model: Model, mode: int) -> Array:
        weights = self.unit * self.values / self.rates(with_weights(model)) ** 2
        pairs = [pair_products(factor, 0) for factor in model.factors]
        return namespace(weights).reshape(
            self.cells.contract(weights, pairs, mode), (-1, model.rank, model.rank)
        )

    def slice_squares(self, model: Model) -> list[tuple[np.ndarray, np.ndarray]]:
        """The variance of a count is its rate."""
        return [
            (squares, self.unit**-1 * to_host(self.cells.contract_model(model, self._ones, mode))[:, 0])
            for mode, (squares, _) in enumerate(super().slice_squares(model))
        ]

    def relative_error(self, model: Model, loss: float) -> float:
        return math.sqrt(super().slice_squares(model)[0][0].sum() / (self.unit * self.total or 1))

    def visibility(self, model: Model) -> np.ndarray:
        """What a term is worth in deviance, per unit of weight, where its share of each rate is q.

        That is Σ x q² for a small share. Where a term stands alone, merging it with another costs about 4 x.
        """
        squares, inverse = (
            [factor * factor for factor in with_weights(model)],
            1 / self.rates(with_weights(model)),
        )
        inverse *= inverse
        weights = self.values * inverse
        worths = self._sums(weights, squares) + 3 * self._sums(weights * inverse, [s * s for s in squares])
        return np.sqrt(self.unit * worths) / np.maximum(np.abs(to_host(model.weights)), 1e-100)

    def hidden_terms(self, model: Model) -> np.ndarray:
        squares = [factor * factor for factor in model.factors]
        return np.flatnonzero(
            self._column_sums(self.cells.totals(squares, 0) * squares[0]) < self.coverage / 2
        )

    def residual(self, model: Model, ties: Groups, rng: np.random.Generator) -> Frame:
        """Each slice is divided by the root of its mean count, which evens out the noise."""
        if not isinstance(self.cells, Grid):
            return self._scaled_residual(model, self._deviations, math.prod(self.shape))
        residual = less(self.values, model, self.observed)
        residual /= compose([each[:, None] for each in self._deviations]) * self.coverage
        return Frame(residual, self._deviations)

    def further_visibility(self, terms: Model, model: Model) -> np.ndarray:
        """One over the deviation of a term's weight: a sum of residuals of variance near (x + μ) / 2."""
        probes = [f / each[:, None] ** 2 for f, each in zip(terms.factors, self._deviations, strict=True)]
        squares, overlaps = (
            [p * p for p in probes],
            [p * f for p, f in zip(probes, terms.factors, strict=True)],
        )
        expected = self._column_sums(self.cells.contract_model(model, squares, 0) * squares[0])
        variances = (self._sums(self.values, squares) + expected) / 2
        norms = math.prod(map(self._column_sums, overlaps)) * self.coverage
        return norms * np.sqrt(self.unit / (variances + 1e-300))

    def local_variances(self, model: Model, terms: Model) -> None:
        return None

    @functools.cached_property
    def _deviations(self) -> list[Array]:
        """For each mode, such that their squares multiply to the rates of the model of rank 1."""
        mean, order = self.total / (math.prod(self.shape) * self.coverage), len(self.shape)
        means = (
            (self.slice_sums(self.values, mode) + self.unit * 1e-6)
            / (to_host(self.cells.totals(self._ones, mode))[:, 0] + 1e-6)
            for mode in range(order)
        )
        return [like(np.sqrt(each / mean ** (1 - 1 / order)), self.values) for each in means]

    def _scores(self, ratios: Array, vectors: Sequence[Array]) -> list[Array]:
        """The `correlations` of (x / μ - 1) times `unit`."""
        pairs = enumerate(self.cells.correlations(ratios, vectors))
        return [self.unit * (each - self.cells.totals(vectors, mode)) for mode, each in pairs]

    def _expected(self, model: Model) -> float:
        totals = self._column_sums(self.cells.totals(model.factors, 0) * model.factors[0])
        return float(totals @ to_host(model.weights))

    def _dispersion(self, model: Model, rates: Array) -> float:
        """Σ (x - μ)² / Σ x, which is 1 for Poisson counts. Unlike Pearson's χ², it can bear tiny rates."""
        own = inner(self.cells.contract_model(model, model.factors, 0), with_weights(model)[0])
        return max(0.0, self.unit - (2 * inner(self.values, rates) - own) / self.total)

    def _sums(self, values: Array, factors: Sequence[Array]) -> np.ndarray:
        """The inner product of the values with each rank-one term."""
        return self._column_sums(self.cells.contract(values, factors, 0) * factors[0])

    @staticmethod
    def _column_sums(matrix: Array) -> np.ndarray:
        return to_host(namespace(matrix).sum(matrix, axis=0))
