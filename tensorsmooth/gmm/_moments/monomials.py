"""Sums of monomials over samples, by matrix products that compute few entries twice.

Each sorted multi-index is cut in the middle into a *head* and a *tail*. Summing head monomials times tail
monomials over the samples is one matrix product, ``heads @ tails.T``. Only the entries whose head ends no
later than their tail begins are needed. With heads ordered by last index and tails by first, those form a
staircase, which is covered by a few rectangular *bands*.
"""

import functools
import itertools
import math

import numpy as np

from tensorsmooth._base.arrays import Array, cast, double, namespace, take
from tensorsmooth.multilinear.packed import multi_indices, packed_size

_BAND_HEADS = 20
"""The least height of a band. Thinner bands waste fewer entries, but make slower matrix products."""


def columns_of(rows: Array, *, lifted: bool = False) -> Array:
    """The rows as contiguous columns, under a row of ones if `lifted`."""
    xp = namespace(rows)
    columns = xp.empty((rows.shape[1] + lifted, rows.shape[0]), dtype=rows.dtype, device=rows.device)
    columns[: int(lifted), :] = 1.0
    columns[int(lifted) :, :] = rows.mT
    return columns


def monomials(columns: Array, degree: int, out: Array) -> Array:
    """One row per sorted multi-index of a degree of at least 1, in packed order. May overwrite `out`."""
    if degree == 1:
        return columns
    dimension = columns.shape[0]
    shorter = monomials(columns, degree - 1, _space(columns, packed_size(dimension, degree - 1)))
    tails = [shorter[_tail_start(dimension, degree - 1, first) :, :] for first in range(dimension)]
    return _extend(columns, tails, out)


def _heads(columns: Array, weights: Array, degree: int, out: Array) -> Array:
    """Weighted monomials, ordered by their last index. May overwrite `out`."""
    if degree == 1:
        return columns * weights
    dimension = columns.shape[0]
    shorter = _heads(columns, weights, degree - 1, _space(columns, packed_size(dimension, degree - 1)))
    return _extend(
        columns, [shorter[: packed_size(last + 1, degree - 1), :] for last in range(dimension)], out
    )


def monomial_sums(columns: Array, weights: Array, order: int) -> Array:
    """Σ w x^⊗order over the columns x, in double precision, band by band; `pack` puts it in order."""
    xp, dimension, degree = namespace(columns), columns.shape[0], order // 2
    if order == 1:
        return double(columns @ cast(weights, columns))
    # One allocation for both: the allocator then reuses it, where it would hand two back to the system.
    space, cut = _space(columns, working_width(dimension, order)), packed_size(dimension, degree)
    heads = _heads(columns, cast(weights, columns), degree, space[:cut, :])
    tails = monomials(columns, order - degree, space[cut:, :])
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
    return packed_size(dimension, order // 2) + packed_size(dimension, order - order // 2)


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
    """The packed position of the first multi-index that begins with `first`."""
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


def _space(columns: Array, height: int) -> Array:
    return namespace(columns).empty((height, columns.shape[1]), dtype=columns.dtype, device=columns.device)


def _extend(columns: Array, blocks: list[Array], out: Array) -> Array:
    """Block i times coordinate i, for every i, stacked in `out`."""
    stop = 0
    for index, block in enumerate(blocks):
        start, stop = stop, stop + block.shape[0]
        if isinstance(out, np.ndarray):  # saves a copy of every block
            np.multiply(block, columns[index], out=out[start:stop])
        else:
            out[start:stop, :] = block * columns[index, :]
    return out
