"""Packed storage of symmetric tensors: one entry per sorted multi-index, in lexicographic order."""

import functools
import math

import numpy as np


def packed_size(dimension: int, order: int) -> int:
    """The number of distinct entries of a symmetric tensor, C(d + l - 1, l)."""
    return math.comb(dimension + order - 1, order)


@functools.lru_cache(maxsize=32)
def multi_indices(dimension: int, order: int) -> np.ndarray:
    """The sorted multi-indices i₁ <= ... <= i_l, one per row, in lexicographic order."""
    if order == 0:
        return np.zeros((1, 0), dtype=np.intp)
    tails = multi_indices(dimension, order - 1)
    # The tails that may follow a first index i are the last packed_size(d - i, l - 1) of them.
    counts = [packed_size(dimension - first, order - 1) for first in range(dimension)]
    rows = np.concatenate([tails[len(tails) - count :] for count in counts])
    indices = np.column_stack([np.repeat(np.arange(dimension), counts), rows])
    indices.flags.writeable = False
    return indices


def multiplicities(dimension: int, order: int) -> np.ndarray:
    """How many entries of the dense tensor share each packed entry."""
    indices = multi_indices(dimension, order)
    counts, run = np.ones(len(indices)), np.ones(len(indices))
    for position in range(1, order):
        run = np.where(indices[:, position] == indices[:, position - 1], run + 1, 1)
        counts = counts * (position + 1) / run
    return counts


def dense_positions(dimension: int, order: int) -> np.ndarray:
    """Where each packed entry lies in the raveled dense tensor: ``packed = dense.ravel()[positions]``."""
    return multi_indices(dimension, order) @ dimension ** np.arange(order - 1, -1, -1)


def packed_positions(dimension: int, order: int) -> np.ndarray:
    """Where each entry of the raveled dense tensor lies in packed storage: ``dense = packed[positions]``."""
    positions = np.zeros(1, dtype=np.intp)
    for length in range(1, order + 1):
        # Append every index to every shorter multi-index, and look up where the sorted result lies.
        heads = np.repeat(multi_indices(dimension, length - 1), dimension, axis=0)
        longer = np.sort(np.column_stack([heads, np.resize(np.arange(dimension), len(heads))]), axis=1)
        codes = longer @ dimension ** np.arange(length - 1, -1, -1)
        successors = np.searchsorted(dense_positions(dimension, length), codes).reshape(-1, dimension)
        positions = successors[positions].ravel()
    return positions
