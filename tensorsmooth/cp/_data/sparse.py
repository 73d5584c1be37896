"""Data that is read cell by cell and never compressed, and its simplest kind: a sparse tensor."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NoReturn, Self

import numpy as np

from tensorsmooth._base.arrays import Array, like, single, to_host
from tensorsmooth._base.linalg import gram, inner
from tensorsmooth.cp._data.base import DOUBLE_EPSILON, Data, Slope
from tensorsmooth.cp._data.compress import Frame
from tensorsmooth.cp._terms import with_weights
from tensorsmooth.multilinear._blocks import Blocked
from tensorsmooth.multilinear._cells import Cells, Coordinates
from tensorsmooth.multilinear._contract import Operand
from tensorsmooth.multilinear._flatten import Groups
from tensorsmooth.multilinear._model import Model
from tensorsmooth.multilinear._products import entrywise_product
from tensorsmooth.multilinear._tangent import Tangent

_LISTED_COST = 100
"""A listed entry, or a row of a factor, costs a step as much as this many entries of a dense tensor."""


@dataclass(frozen=True, kw_only=True)
class Cellwise(Data):
    """`tensor` holds one value for each of the `cells`."""

    cells: Cells

    has_core: ClassVar[bool] = False
    resolution: ClassVar[float] = 5e-7
    """The loss is a difference of sums, which loses half of the digits of its square root."""

    @classmethod
    def of(cls, cells: Cells, values: Blocked, precision: float) -> Self:
        return cls(values, inner(values.load(), values.load()), precision, cells=cells)

    def part(self, mode: int, rows: np.ndarray) -> Data:
        cells, values = self.cells.part(self.values, mode, rows)
        return self.of(cells, Blocked(values), self.precision)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.cells.shape

    @property
    def values(self) -> Array:
        return self.tensor.load()

    def values_like(self, reference: Array) -> Array:
        """In that array's precision. Starts and searches make do with single, which is twice as fast."""
        return self.values if reference.dtype == self.prototype.dtype else self._single_values

    @functools.cached_property
    def _single_values(self) -> Array:
        return single(self.values)

    def core(self, *_: Any) -> NoReturn:
        raise TypeError("this kind of data is never compressed")

    def overview(self, *_: Any) -> NoReturn:
        self.core()

    def sketch(self, *_: Any) -> None:
        return None

    def work(self, rank: int) -> float:
        return _LISTED_COST * (math.prod(self.tensor.shape) + sum(self.shape)) * rank

    def correlations(self, factors: Sequence[Array]) -> list[Array]:
        return self.cells.correlations(self.values, factors)

    def slice_squares(self, model: Model) -> list[tuple[np.ndarray, np.ndarray]]:
        """Σ x² - 2 Σ x m + Σ m², of which only the last involves the cells that are not listed."""
        squares = []
        for mode, factor in enumerate(model.factors):
            own = self.cells.contract_model(model, model.factors, mode)
            own -= 2 * self.cells.contract(self.values, model.factors, mode)
            sums = self.slice_sums(self.values**2, mode) + to_host(own * factor) @ to_host(model.weights)
            squares.append((np.maximum(sums, 0), np.full(len(sums), math.prod(self.shape) / len(sums))))
        return squares

    def slice_sums(self, values: Array, mode: int) -> np.ndarray:
        return to_host(self.cells.contract(values, self._ones, mode))[:, 0]

    @property
    def _ones(self) -> list[Array]:
        """Contracting with these vectors adds up each slice."""
        return [like(np.ones((size, 1)), self.prototype) for size in self.shape]

    def _scaled_residual(self, model: Model, deviations: Sequence[Array], energy: float) -> Frame:
        """The residual with its slices divided by their `deviations`, as an operand: it is never formed."""

        def contractions(vectors: Sequence[Array]) -> Iterator[Array]:
            for mode, own in enumerate(deviations):
                scaled = [vector / each[:, None] for vector, each in zip(vectors, deviations, strict=True)]
                products = self.cells.contract(self.values, scaled, mode)
                yield (products - self.cells.contract_model(model, scaled, mode)) / own[:, None]

        return Frame(Operand(contractions, lambda: energy), deviations)


class Sparse(Cellwise):
    """A sparse tensor under squared loss. The zeros count, so JᵀJ is that of a complete tensor."""

    cells: Coordinates

    def operand(self, guess: Model | None = None) -> tuple[Operand, None]:
        def contractions(vectors: Sequence[Array]) -> Iterator[Array]:
            return (self.cells.contract(self.values_like(v), vectors, mode) for mode, v in enumerate(vectors))

        return Operand(contractions, lambda: self.energy), None

    def residual(self, model: Model, ties: Groups, rng: np.random.Generator) -> Frame:
        return self._scaled_residual(model, [np.ones(size) for size in self.shape], self.energy)

    def residual_products(self, model: Model, factors: Sequence[Array]) -> tuple[list[Array], float]:
        pairs = enumerate(self.correlations(factors))
        products = [each - self.cells.contract_model(model, factors, mode) for mode, each in pairs]
        return products, float(self.slice_squares(model)[0][0].sum())

    def slope(self, model: Model, tangent: Tangent, expected_loss: float) -> Slope:
        products, weights = self.correlations(model.factors), model.weights
        own = weights @ entrywise_product(map(gram, model.factors)) @ weights
        loss = self.energy - 2 * inner(model.factors[0] * weights, products[0]) + own
        descent = tangent.gather(products)
        descent -= tangent.of_terms(weights)
        return Slope(max(loss, 0.0), descent, 10 * DOUBLE_EPSILON * max(self.energy, inner(weights, weights)))

    def local_variances(self, model: Model, terms: Model) -> np.ndarray:
        """On the cells that are not listed the residual is the model, whose square is a sum over pairs."""
        fitted = self.cells.at(with_weights(model))
        squares = [factor**2 for factor in terms.factors]
        listed = np.sum(
            self.cells.contract(self.values * (self.values - 2 * fitted), squares, 0) * squares[0], 0
        )
        grams = (
            entrywise_product((f * s[:, [term]]).T @ f for f, s in zip(model.factors, squares, strict=True))
            for term in range(terms.rank)
        )
        return np.abs(listed + [model.weights @ each @ model.weights for each in grams])
