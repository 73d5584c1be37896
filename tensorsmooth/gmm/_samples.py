"""Weighted samples in any array library, and the chunked pass that sums a statistic over them."""

import functools
import operator
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from tensorsmooth._base.arrays import Array, is_dask, like, namespace, take, to_host
from tensorsmooth._base.checks import as_floating

Statistic: TypeAlias = Callable[[Array, Array], Array]
"""Maps a chunk of rows and their weights to an array that adds up across chunks."""

_CACHE_ENTRIES = 2**17
_DEVICE_ENTRIES = 2**25
_LEAST_CHUNK_ROWS = 256
_CHUNKS_PER_THREAD = 2
_FAN_IN = 8
_THREADS_IN_USE = threading.Lock()


@dataclass(frozen=True, eq=False)
class Samples:
    """Rows of an array, with their weights (None for equal ones) and the sum of the weights."""

    rows: Array
    weights: Array | None
    total_weight: float

    @property
    def dimension(self) -> int:
        return int(self.rows.shape[1])

    @property
    def count(self) -> float:
        """How many draws the rows stand for: weights count repeats, unless they average below 1."""
        weighted = self.rows.shape[0] if self.weights is None else self.weights > 0
        return max(self.total_weight, float(weighted if self.weights is None else to_host(weighted).sum()))

    def average(self, statistic: Statistic, width: int) -> Array:
        """The weighted mean of a statistic that needs `width` numbers of working space per row."""
        if is_dask(self.rows):
            total = _sum_tasks(self._tasks(functools.partial(_sum_chunks, statistic, width)))
        else:
            total = _sum_in_threads(statistic, width, self.rows, self.weights)
        if not bool(namespace(total).all(namespace(total).isfinite(total))):
            raise ValueError(
                "samples holds NaN or infinite entries, or entries whose powers overflow; "
                "remove those rows, or rescale the samples"
            )
        return total / self.total_weight

    def subset(self, size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Host rows and weights that stand for the samples: all of them, or `size` stratified draws."""
        weights = None if self.weights is None else to_host(self.weights).astype(np.float64)
        if self.rows.shape[0] <= size:
            return to_host(self.rows), np.ones(self.rows.shape[0]) if weights is None else weights
        marks = (np.arange(size) + rng.random(size)) * (self.total_weight / size)
        chosen = marks.astype(np.intp) if weights is None else np.cumsum(weights).searchsorted(marks, "right")
        return self._take(np.minimum(chosen, self.rows.shape[0] - 1)), np.ones(size)

    def _take(self, chosen: np.ndarray) -> np.ndarray:
        if not is_dask(self.rows):
            return to_host(take(self.rows, chosen, axis=0))
        import dask

        starts = np.cumsum((0, *self.rows.chunks[0]))
        parts = np.split(chosen, chosen.searchsorted(starts[1:-1]))
        blocks = zip(self.rows.to_delayed().ravel(), parts, starts, strict=False)
        return np.concatenate(
            dask.compute(*(block[part - start] for block, part, start in blocks if len(part)))
        )

    def _tasks(self, function: Callable[..., Array]) -> list[Any]:
        import dask

        blocks = self.rows.to_delayed().ravel()
        weights = [None] * len(blocks) if self.weights is None else self.weights.to_delayed()
        task = dask.delayed(dask.delayed(function, traverse=False))
        return [task(*pair) for *pair, size in zip(blocks, weights, self.rows.chunks[0], strict=True) if size]


def as_samples(samples: Any, sample_weight: Any = None) -> Samples:
    """Check shapes and weights. Entries are checked by the passes, so this reads no row."""
    rows = as_rows(samples)
    if sample_weight is None:
        return Samples(rows, None, float(rows.shape[0]))
    weights = _as_weights(sample_weight, rows)
    xp = namespace(weights)
    total = float(xp.sum(weights))
    if not np.isfinite(total) or float(xp.min(weights)) < 0:
        raise ValueError("sample_weight holds negative, NaN or infinite entries; give numbers of at least 0")
    if total == 0:
        raise ValueError("every sample_weight is zero; give at least one weight above zero")
    return Samples(rows, weights, total)


def as_rows(samples: Any) -> Array:
    """A real matrix with a row per sample. A Dask array gets known chunks that hold whole rows."""
    if isinstance(samples, np.ma.MaskedArray) and np.ma.is_masked(samples):
        raise ValueError("samples has masked entries; remove those rows, or fill them")
    rows = as_floating(samples, "samples")
    if is_dask(rows) and np.isnan(rows.shape).any():
        rows = rows.copy().compute_chunk_sizes()
    if rows.ndim != 2 or 0 in rows.shape:
        raise ValueError(
            f"samples has shape {tuple(rows.shape)}; give a matrix with one row per sample, "
            "such as samples.reshape(-1, 1) for a single feature"
        )
    if not namespace(rows).isdtype(rows.dtype, "real floating"):
        raise TypeError("samples is complex; give the real and imaginary parts as separate columns")
    return rows.rechunk({1: -1}) if is_dask(rows) else rows


def _as_weights(sample_weight: Any, rows: Array) -> Array:
    weights = as_floating(sample_weight, "sample_weight")
    if is_dask(weights) and np.isnan(weights.shape).any():
        weights = weights.copy().compute_chunk_sizes()
    if tuple(weights.shape) != (rows.shape[0],):
        raise ValueError(
            f"sample_weight has shape {tuple(weights.shape)}; give one weight for each of the "
            f"{rows.shape[0]} samples"
        )
    if not namespace(weights).isdtype(weights.dtype, "real floating"):
        raise TypeError("sample_weight is complex; give real numbers of at least 0")
    if not is_dask(rows):
        return like(to_host(weights), rows, namespace(rows).float64)
    import dask.array

    return dask.array.asarray(weights).astype(np.float64).rechunk((rows.chunks[0],))


def chunk_rows(rows: Array, width: int) -> int:
    """How many rows to take at a time: enough to fill a core's cache, or to keep a GPU busy."""
    on_gpu = getattr(rows, "is_cuda", False)
    return max(_LEAST_CHUNK_ROWS, (_DEVICE_ENTRIES if on_gpu else _CACHE_ENTRIES) // width)


def _sum_chunks(statistic: Statistic, width: int, rows: Array, weights: Array | None) -> Array:
    xp, step, size = namespace(rows), chunk_rows(rows, width), rows.shape[0]
    ones = xp.ones(min(step, size), dtype=xp.float64, device=rows.device)
    total: Array = 0.0
    with np.errstate(over="ignore", invalid="ignore"):  # the caller checks the sum
        for start in range(0, size, step):
            stop = min(start + step, size)
            total += statistic(
                rows[start:stop, :], ones[: stop - start] if weights is None else weights[start:stop]
            )
    return total


@functools.cache
def _blas() -> Any:
    import threadpoolctl

    return threadpoolctl.ThreadpoolController().select(user_api="blas")


def _sum_in_threads(statistic: Statistic, width: int, rows: Array, weights: Array | None) -> Array:
    """NumPy threads only its matrix products, so lend BLAS's threads to whole chunks instead."""
    size = rows.shape[0]
    threads = size // (_CHUNKS_PER_THREAD * chunk_rows(rows, width)) if isinstance(rows, np.ndarray) else 1
    if threads > 1:
        threads = min(threads, max((pool.num_threads for pool in _blas().lib_controllers), default=1))
    if threads <= 1:
        return _sum_chunks(statistic, width, rows, weights)
    shares = [None] * threads if weights is None else np.array_split(weights, threads)
    with _THREADS_IN_USE, _blas().limit(limits=1), ThreadPoolExecutor(threads) as pool:
        return sum(
            pool.map(functools.partial(_sum_chunks, statistic, width), np.array_split(rows, threads), shares)
        )


def _sum_tasks(tasks: list[Any]) -> Array:
    """Add Dask tasks up a fixed tree, so that the sum does not depend on which worker ends first."""
    import dask

    add = dask.delayed(functools.partial(functools.reduce, operator.add))
    while len(tasks) > 1:
        tasks = [add(tasks[start : start + _FAN_IN]) for start in range(0, len(tasks), _FAN_IN)]
    return tasks[0].compute()
