"""Sums of monomials over samples, by matrix products that compute few entries twice.

A sorted multi-index splits into a head and a tail, and the head's last index is at most the tail's
first. With heads listed by last index and tails by first, the entries wanted are a staircase in
``heads @ tails.T``, which a few bands cover.
"""

import functools
import itertools
import math

import numpy as np

from tensorsmooth._base.arrays import Array, cast, double, namespace, take
from tensorsmooth.multilinear.packed import multi_indices, packed_size

_BAND_HEADS = 24


def columns_of(rows: Array, *, lifted: bool = False) -> Array:
    """The rows as contiguous columns, under a row of ones if `lifted`."""
    xp = namespace(rows)
    columns = xp.empty((rows.shape[1] + lifted, rows.shape[0]), dtype=rows.dtype, device=rows.device)
    columns[: int(lifted), :] = 1.0
    columns[int(lifted) :, :] = rows.mT
    return columns


def monomials(columns: Array, degree: int) -> Array:
    """One row per sorted multi-index of a degree of at least 1, in the order of packed storage."""
    dimension, products = columns.shape[0], columns
    for length in range(1, degree):
        starts = [_tail_start(dimension, length, first) for first in range(dimension)]
        products = _extend(columns, [products[start:, :] for start in starts])
    return products


def monomial_sums(columns: Array, weights: Array, order: int) -> Array:
    """Σ w x^⊗order over the columns x, in double precision, band by band; `pack` puts it in order."""
    xp, dimension, degree = namespace(columns), columns.shape[0], order // 2
    if order == 1:
        return double(columns @ cast(weights, columns))
    heads, tails = columns * cast(weights, columns), monomials(columns, order - degree)
    for length in range(1, degree):
        heads = _extend(columns, [heads[: packed_size(last + 1, length), :] for last in range(dimension)])
    bands = [heads[first:last, :] @ tails[start:, :].mT for first, last, start in _bands(dimension, order)]
    return double(xp.concat([xp.reshape(band, (-1,)) for band in bands]))


def pack(sums: Array, dimension: int, order: int) -> Array:
    """The output of `monomial_sums` in packed storage."""
    if order == 1:
        return sums
    indices, degree = multi_indices(dimension, order), order // 2
    heads, tails = _rank_by_last(indices[:, :degree]), packed_rank(indices[:, degree:], dimension)
    first, last, start = np.array(_bands(dimension, order)).T
    widths = packed_size(dimension, order - degree) - start
    offsets = np.cumsum((last - first) * widths) - (last - first) * widths
    band = last.searchsorted(heads, "right")
    return take(sums, offsets[band] + (heads - first[band]) * widths[band] + tails - start[band])


def working_width(dimension: int, order: int) -> int:
    """The numbers that `monomial_sums` holds for each sample."""
    return dimension + packed_size(dimension, order // 2) + packed_size(dimension, order - order // 2)


def packed_rank(indices: np.ndarray, dimension: int) -> np.ndarray:
    """Where sorted multi-indices, one per row, lie in packed storage."""
    return packed_size(dimension, indices.shape[1]) - 1 - _rank_by_last(dimension - 1 - indices[:, ::-1])


def _rank_by_last(indices: np.ndarray) -> np.ndarray:
    """The places of sorted multi-indices in a list ordered by the last index, then the one before."""
    ranks, values = np.zeros(len(indices), dtype=np.intp), range(indices.max(initial=0) + 1)
    for place, column in enumerate(indices.T):
        ranks += np.array([math.comb(value + place, place + 1) for value in values])[column]
    return ranks


def _tail_start(dimension: int, degree: int, first: int) -> int:
    return packed_size(dimension, degree) - packed_size(dimension - first, degree)


@functools.lru_cache(maxsize=32)
def _bands(dimension: int, order: int) -> list[tuple[int, int, int]]:
    """For each band, its range of heads and its first tail."""
    degree, edges = order // 2, [0]
    for index in range(1, dimension + 1):
        heads = packed_size(index, degree) - packed_size(edges[-1], degree)
        if heads >= _BAND_HEADS or index == dimension:
            edges.append(index)
    return [
        (packed_size(low, degree), packed_size(high, degree), _tail_start(dimension, order - degree, low))
        for low, high in itertools.pairwise(edges)
    ]


def _extend(columns: Array, blocks: list[Array]) -> Array:
    """Block i times coordinate i, for every i, stacked."""
    xp = namespace(columns)
    if xp is not np:
        return xp.concat([block * columns[index, :] for index, block in enumerate(blocks)])
    stack, start = np.empty((sum(map(len, blocks)), columns.shape[1]), columns.dtype), 0
    for block, coordinate in zip(blocks, columns, strict=True):  # `out` saves a copy of every block
        np.multiply(block, coordinate, out=stack[start : start + len(block)])
        start += len(block)
    return stack
