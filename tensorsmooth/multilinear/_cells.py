"""The cells of a tensor that hold values: a full grid, or a list of coordinates.

Both evaluate a model at their cells, and contract an array of one value per cell with rank-one terms. Code
that asks no more than that serves dense and sparse tensors alike.
"""

import copy
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tensorsmooth._base.arrays import Array, cast, namespace, take
from tensorsmooth._base.threads import lent_threads
from tensorsmooth.multilinear._contract import (
    correlations,
    mode_contraction,
    model_contraction,
)
from tensorsmooth.multilinear._flatten import Groups, other_modes
from tensorsmooth.multilinear._formed import FormedTangent, is_worth_forming
from tensorsmooth.multilinear._model import Model, compose
from tensorsmooth.multilinear._products import entrywise_product
from tensorsmooth.multilinear._tangent import Tangent

_CHUNK = 2**15
"""Entries that are handled at once. The rows of the factors that they gather then stay in the cache."""
_CHUNKS_PER_THREAD = 4


@dataclass(frozen=True)
class Grid:
    """Every cell of a dense tensor. `observed` is 0 on those that are missing and 1 elsewhere, or None."""

    shape: tuple[int, ...]
    observed: Array | None = None

    def at(self, factors: Sequence[Array]) -> Array:
        """The sum of the rank-one terms, in a new array with one value per cell."""
        return compose(factors)

    def contract(self, values: Array, vectors: Sequence[Array], mode: int) -> Array:
        """The tensor of these values, contracted with the columns of `vectors` in all the other modes."""
        return mode_contraction(values, vectors, mode)

    def correlations(self, values: Array, vectors: Sequence[Array]) -> list[Array]:
        """`contract` for every mode."""
        return correlations(values, vectors)

    def quotients(self, values: Array, factors: Sequence[Array]) -> Array:
        """The values divided by `at`, which must have no zeros."""
        model = compose(factors)
        return np.divide(values, model, out=model) if isinstance(model, np.ndarray) else values / model

    def totals(self, vectors: Sequence[Array], mode: int) -> Array:
        """`contract` for a tensor that is 1 wherever it is observed. It has one row if all are alike."""
        if self.observed is None:
            return _column_totals(vectors, mode)
        return self.contract(cast(self.observed, vectors[0]), vectors, mode)

    def contract_model(self, model: Model, vectors: Sequence[Array], mode: int) -> Array:
        """`contract` for a model's values on all the observed entries."""
        if self.observed is None:
            return model_contraction(model, vectors, mode)
        return self.contract(model.to_tensor() * self.observed, vectors, mode)

    def tangent(self, factors: Sequence[Array], ties: Groups, weights: Array) -> Tangent:
        """JᵀWJ, for a weight on each cell."""
        if is_worth_forming(self.shape, weights, ties, factors[0].shape[1], is_hard=True):
            return FormedTangent(factors, ties, weights, weights)
        return Tangent(factors, ties, weights)

    def part(self, values: Array, mode: int, rows: np.ndarray) -> tuple["Grid", Array]:
        """The cells and values of some slices, which must be in ascending order."""
        kept = take(values, rows, mode)
        return Grid(
            tuple(kept.shape), None if self.observed is None else take(self.observed, rows, mode)
        ), kept


class _Fibres(NamedTuple):
    """A chunk of the entries, sorted by their slice in one mode and grouped in fibres along another."""

    entries: np.ndarray
    along: Any
    """A CSR matrix with one row per fibre. It lacks its values."""
    across: dict[int, np.ndarray]
    """Each fibre's index in the remaining modes."""
    into_slices: Any
    """A CSR matrix that adds up the fibres of each slice."""
    slices: slice


@dataclass(frozen=True, eq=False)
class Coordinates:
    """Some cells of a sparse tensor, each listed once. The others are zero. The methods are those of `Grid`.

    Time and memory are linear in the number of cells listed, plus the sizes of the modes.
    """

    shape: tuple[int, ...]
    indices: tuple[np.ndarray, ...]
    observed = None

    def at(self, factors: Sequence[Array]) -> np.ndarray:
        factors = list(map(np.ascontiguousarray, factors))

        def chunk(entries: slice) -> np.ndarray:
            first, *middle, last = self._rows(factors, entries)
            for rows in middle:
                first *= rows
            return np.einsum("er,er->e", first, last)

        return self._by_chunks(chunk)

    def derivative(self, factors: Sequence[Array], moves: Sequence[Array]) -> np.ndarray:
        """How `at` changes as the factors move, by the product rule."""
        factors, moves = (list(map(np.ascontiguousarray, each)) for each in (factors, moves))

        def chunk(entries: slice) -> np.ndarray:
            (product, *points, point), (change, *steps, step) = (
                self._rows(f, entries) for f in (factors, moves)
            )
            for rows, moved in zip(points, steps, strict=True):
                change *= rows
                moved *= product
                change += moved
                product *= rows
            return np.einsum("er,er->e", change, point) + np.einsum("er,er->e", product, step)

        return self._by_chunks(chunk)

    def contract(self, values: np.ndarray, vectors: Sequence[Array], mode: int) -> np.ndarray:
        vectors = [v if m == mode else np.ascontiguousarray(v) for m, v in enumerate(vectors)]
        longest, chunks = self._longest_besides(mode), self._fibres[mode]

        def chunk(fibres: _Fibres) -> np.ndarray:
            matrix = copy.copy(fibres.along)
            matrix.data = values.take(fibres.entries)
            sums = matrix @ vectors[longest]
            for other, index in fibres.across.items():
                sums *= vectors[other].take(index, axis=0)
            return fibres.into_slices @ sums

        total = np.zeros((self.shape[mode], vectors[longest].shape[1]), vectors[longest].dtype)
        for fibres, part in zip(chunks, _each(chunk, chunks), strict=True):
            total[fibres.slices] += part
        return total

    def correlations(self, values: np.ndarray, vectors: Sequence[Array]) -> list[np.ndarray]:
        return [self.contract(values, vectors, mode) for mode in range(len(vectors))]

    def quotients(self, values: np.ndarray, factors: Sequence[Array]) -> np.ndarray:
        return values / self.at(factors)

    def totals(self, vectors: Sequence[Array], mode: int) -> np.ndarray:
        return _column_totals(vectors, mode)

    def contract_model(self, model: Model, vectors: Sequence[Array], mode: int) -> np.ndarray:
        return model_contraction(model, vectors, mode)

    def tangent(self, factors: Sequence[Array], ties: Groups, weights: np.ndarray) -> Tangent:
        """The cells that are not listed have weight 0."""
        return _ListedTangent(factors, ties, self, weights)

    def part(self, values: np.ndarray, mode: int, rows: np.ndarray) -> tuple["Coordinates", np.ndarray]:
        places = np.full(self.shape[mode], -1, self.indices[mode].dtype)
        places[rows] = np.arange(len(rows))
        kept = np.flatnonzero(places[self.indices[mode]] >= 0)
        indices = tuple(
            places[index[kept]] if m == mode else index[kept] for m, index in enumerate(self.indices)
        )
        return Coordinates((*self.shape[:mode], len(rows), *self.shape[mode + 1 :]), indices), values[kept]

    def _rows(self, factors: Sequence[Array], entries: slice) -> list[np.ndarray]:
        return [
            factor.take(index[entries], axis=0) for factor, index in zip(factors, self.indices, strict=True)
        ]

    def _by_chunks(self, function: Callable[[slice], np.ndarray]) -> np.ndarray:
        starts = range(0, max(1, len(self.indices[0])), _CHUNK)
        return np.concatenate(list(_each(function, [slice(start, start + _CHUNK) for start in starts])))

    def _longest_besides(self, mode: int) -> int:
        """Fibres along the longest mode are the fewest."""
        return max(other_modes([mode], len(self.shape)), key=self.shape.__getitem__)

    @functools.cached_property
    def _fibres(self) -> list[list[_Fibres]]:
        return [list(self._sorted_by(mode)) for mode in range(len(self.shape))]

    def _sorted_by(self, mode: int) -> Iterator[_Fibres]:
        from scipy.sparse import csr_array

        indices, longest = self.indices, self._longest_besides(mode)
        across = other_modes([mode, longest], len(indices))
        order = np.argsort(indices[mode].astype(np.int64) * self.shape[across[0]] + indices[across[0]])
        order = order.astype(np.int32 if len(order) < 2**31 else np.int64)
        ones, counting = np.ones(_CHUNK, np.float32), np.arange(_CHUNK, dtype=np.int32)
        for entries in np.split(order, range(_CHUNK, len(order), _CHUNK)) if len(order) else ():
            own = [index.take(entries) for index in indices]
            is_first = np.r_[True, np.any([np.diff(own[m]) != 0 for m in (mode, *across)], axis=0)]
            firsts = np.flatnonzero(is_first)
            along = (
                ones[: len(entries)],
                own[longest],
                np.r_[firsts, len(entries)].astype(own[longest].dtype),
            )
            slices = slice(own[mode][0], own[mode][-1] + 1)
            ends = np.searchsorted(own[mode][firsts], np.arange(slices.start, slices.stop + 1))
            yield _Fibres(
                entries,
                csr_array(along, shape=(len(firsts), self.shape[longest])),
                {other: own[other][firsts] for other in across},
                csr_array((ones[: len(firsts)], counting[: len(firsts)], ends.astype(np.int32))),
                slices,
            )


Cells: TypeAlias = Grid | Coordinates


class _ListedTangent(Tangent):
    def __init__(
        self, factors: Sequence[Array], ties: Groups, cells: Coordinates, weights: np.ndarray
    ) -> None:
        super().__init__(list(map(np.ascontiguousarray, factors)), ties, weights)
        self._cells = cells

    def weighted_normal(self, vector: Array) -> Array:
        change = self._cells.derivative(self.factors, self.unstack(vector)) * self.observed
        return self.gather(self._cells.correlations(change, self.factors))


def repeated_cell(indices: np.ndarray, shape: tuple[int, ...]) -> tuple[int, int] | None:
    """The numbers of two equal rows of `indices`, or None if all rows differ.

    Each row is first reduced to the number of its cell, which is quick to sort. Above 2⁶⁴ cells these numbers
    wrap around, so rows that share one are then compared in full.
    """
    cells = np.zeros(len(indices), dtype=np.uint64)
    for column, size in zip(indices.T, shape, strict=True):
        cells *= np.uint64(size)
        cells += column.astype(np.uint64)
    ordered = np.sort(cells)
    suspects = np.flatnonzero(np.isin(cells, ordered[1:][ordered[1:] == ordered[:-1]]))
    order = suspects[np.lexsort(indices[suspects].T[::-1])]
    repeats = np.flatnonzero(~np.diff(indices[order], axis=0).any(axis=1))
    return (int(order[repeats[0]]), int(order[repeats[0] + 1])) if repeats.size else None


def _column_totals(vectors: Sequence[Array], mode: int) -> Array:
    xp, others = namespace(vectors[0]), other_modes([mode], len(vectors))
    return entrywise_product(xp.sum(vectors[other], axis=0, keepdims=True) for other in others)


def _each(function: Callable[[Any], np.ndarray], chunks: Sequence[Any]) -> Iterator[np.ndarray]:
    """The function of every chunk in order, on the threads that BLAS would use."""
    with lent_threads(len(chunks) // _CHUNKS_PER_THREAD) as (executor, count):
        if executor is None:
            yield from map(function, chunks)
            return
        runs = itertools.pairwise(np.linspace(0, len(chunks), count + 1).astype(int))
        for parts in executor.map(lambda run: list(map(function, chunks[slice(*run)])), runs):
            yield from parts
