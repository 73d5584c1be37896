"""Passes over rows, a chunk at a time: in one thread, in several, or as Dask tasks."""

import functools
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from tensorsmooth._base.arrays import Array, namespace
from tensorsmooth._base.threads import lent_threads

Statistic: TypeAlias = Callable[[Array, Array], Array]
"""Maps a chunk of rows and their weights to an array that adds up across chunks."""

_CACHE_ENTRIES = 2**20
_DEVICE_ENTRIES = 2**26
_CHUNK_ROWS = (256, 4096)
"""The least and the most rows in a chunk on the CPU."""
_UFUNC_BUFFER = 256
_FAN_IN = 8


def _chunk_rows(rows: Array, width: int) -> int:
    """How many rows to take at a time: enough to fill the cache, or to keep a GPU busy."""
    least, most = _CHUNK_ROWS
    if getattr(rows, "is_cuda", False):
        return max(least, _DEVICE_ENTRIES // width)
    return min(max(least, _CACHE_ENTRIES // width), most)


def sum_chunks(statistic: Statistic, width: int, rows: Array, weights: Array | None) -> Array:
    """The sum of a statistic over all chunks. `width` is its working space, in numbers per row."""
    xp, step, size = namespace(rows), _chunk_rows(rows, width), rows.shape[0]
    ones = xp.ones(min(step, size), dtype=xp.float64, device=rows.device)
    total: Array = 0.0
    with np.errstate(over="ignore", invalid="ignore"):  # the caller checks the sum
        np.setbufsize(_UFUNC_BUFFER)  # NumPy copies broadcast rows shorter than this; errstate restores it
        for start in range(0, size, step):
            stop = min(start + step, size)
            total += statistic(
                rows[start:stop, :], ones[: stop - start] if weights is None else weights[start:stop]
            )
    return total


def map_chunks(function: Callable[[np.ndarray], np.ndarray], width: int, rows: np.ndarray) -> np.ndarray:
    """One result for each row, joined from those of the chunks."""
    step = _chunk_rows(rows, width)
    return np.concatenate([function(rows[start : start + step]) for start in range(0, len(rows) or 1, step)])


def sum_in_threads(statistic: Statistic, width: int, rows: Array, weights: Array | None) -> Array:
    """`sum_chunks` with the rows shared among threads, since NumPy parallelises only its matrix products."""
    most = rows.shape[0] // (2 * _chunk_rows(rows, width)) if isinstance(rows, np.ndarray) else 1
    with lent_threads(most) as (pool, count):
        if pool is None:
            return sum_chunks(statistic, width, rows, weights)
        shares = [None] * count if weights is None else np.array_split(weights, count)
        return sum(
            pool.map(functools.partial(sum_chunks, statistic, width), np.array_split(rows, count), shares)
        )


def sum_tasks(tasks: list[Any]) -> Array:
    """Add Dask tasks up a fixed tree, so that the sum does not depend on which worker ends first."""
    import dask

    add = dask.delayed(functools.partial(functools.reduce, operator.add))
    while len(tasks) > 1:
        tasks = [add(tasks[start : start + _FAN_IN]) for start in range(0, len(tasks), _FAN_IN)]
    return tasks[0].compute()
