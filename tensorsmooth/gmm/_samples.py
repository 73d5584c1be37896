"""Weighted samples in any array library: checking them, passing over them, and picking rows."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorsmooth._base.arrays import Array, is_dask, like, namespace, take, to_host
from tensorsmooth._base.checks import as_real
from tensorsmooth.gmm._passes import Statistic, map_chunks, sum_chunks, sum_in_threads, sum_tasks

NOT_FINITE = (
    "samples holds NaN, masked or infinite entries, or entries whose powers overflow; "
    "remove those rows, or rescale the samples"
)


@dataclass(frozen=True, eq=False)
class Samples:
    """The rows of an array, and their weights (None for equal ones)."""

    rows: Array
    weights: Array | None
    total_weight: float
    count: float
    """How many draws the rows stand for: weights count repeats, unless they average below 1."""

    @property
    def dimension(self) -> int:
        return int(self.rows.shape[1])

    def average(self, statistic: Statistic, width: int) -> Array:
        """The weighted mean of a statistic that needs `width` numbers of working space per row."""
        if is_dask(self.rows):
            total = sum_tasks([task(sum_chunks, statistic, width, *block) for block in self._blocks()])
        else:
            total = sum_in_threads(statistic, width, self.rows, self.weights)
        if not bool(namespace(total).all(namespace(total).isfinite(total))):
            raise ValueError(NOT_FINITE)
        return total / self.total_weight

    def subset(self, size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """All rows, or a stratified draw of `size` rows, on the host and with weights of the same total.

        The draw is the same for any chunking, and whether a row is repeated or given a weight.
        """
        length = self.rows.shape[0]
        if length <= size:
            return to_host(self.rows), np.ones(length) if self.weights is None else to_host(self.weights)
        spacing = self.total_weight / size
        marks, blocks = (np.arange(size) + rng.random(size)) * spacing, self._blocks()
        if self.weights is None:
            totals = self.rows.chunks[0] if is_dask(self.rows) else (length,)
        else:
            totals = self._run(lambda weights: float(to_host(weights).sum()), [block[1:] for block in blocks])
        starts = np.cumsum([0, *(total for total in totals if total or self.weights is not None)])
        shares = np.split(marks, marks.searchsorted(starts[1:-1]))
        jobs = [(*block, share - start) for block, share, start in zip(blocks, shares, starts, strict=False)]
        rows = np.concatenate(self._run(_rows_at, [job for job in jobs if len(job[2])]))
        return rows, np.full(size, spacing)

    def first_where(self, test: Callable[[np.ndarray], np.ndarray], width: int, limit: int) -> np.ndarray:
        """The first `limit` rows that have weight and pass a test, with the weights as a last column."""
        found = self._run(functools.partial(_rows_where, test, width, limit), self._blocks())
        return np.concatenate(found)[:limit]

    def _blocks(self) -> list[tuple[Any, Any]]:
        """The rows and weights of each Dask block that is not empty; any other array is one block."""
        if not is_dask(self.rows):
            return [(self.rows, self.weights)]
        rows = self.rows.to_delayed().ravel()
        weights = [None] * len(rows) if self.weights is None else self.weights.to_delayed()
        return [block[:2] for block in zip(rows, weights, self.rows.chunks[0], strict=True) if block[2]]

    def _run(self, function: Callable[..., Any], jobs: list[tuple[Any, ...]]) -> list[Any]:
        if not is_dask(self.rows):
            return [function(*job) for job in jobs]
        import dask

        return list(dask.compute(*(task(function, *job) for job in jobs)))


def task(function: Callable[..., Any], *arguments: Any) -> Any:
    """The call as a Dask task."""
    import dask

    return dask.delayed(function)(*arguments)


def _rows_at(rows: Array, weights: Array | None, marks: np.ndarray) -> np.ndarray:
    """The rows at which the running total of the weights passes each mark."""
    chosen = (
        marks.astype(np.intp) if weights is None else to_host(weights).cumsum().searchsorted(marks, "right")
    )
    return to_host(take(rows, np.minimum(chosen, rows.shape[0] - 1), axis=0))


def _rows_where(
    test: Callable[[np.ndarray], np.ndarray],
    width: int,
    limit: int,
    rows: np.ndarray,
    weights: np.ndarray | None,
) -> np.ndarray:
    weights = np.ones(len(rows)) if weights is None else weights
    chosen = np.flatnonzero(map_chunks(test, width, rows) & (weights > 0))[:limit]
    return np.column_stack([rows[chosen], weights[chosen]])


def as_samples(samples: Any, sample_weight: Any = None) -> Samples:
    """Check shapes and weights. Entries are checked by the passes, so this reads no row."""
    rows = as_rows(samples)
    if sample_weight is None:
        return Samples(rows, None, float(rows.shape[0]), float(rows.shape[0]))
    weights = _as_weights(sample_weight, rows)
    xp = namespace(weights)
    facts = [xp.sum(weights), xp.min(weights), xp.sum(xp.sign(weights))]
    total, least, weighted_rows = to_host(xp.stack(facts)).tolist()
    if not np.isfinite(total) or least < 0:
        raise ValueError("sample_weight holds negative, NaN or infinite entries; give numbers of at least 0")
    if total == 0:
        raise ValueError("every sample_weight is zero; give at least one weight above zero")
    return Samples(rows, weights, total, max(total, weighted_rows))


def as_rows(samples: Any) -> Array:
    """A real matrix with a row per sample. A Dask array gets known chunks that hold whole rows."""
    if isinstance(samples, np.ma.MaskedArray) and np.ma.is_masked(samples):
        raise ValueError("samples has masked entries; remove those rows, or fill them")
    rows = _with_known_shape(samples, "samples")
    if rows.ndim != 2 or 0 in rows.shape:
        raise ValueError(
            f"samples has shape {tuple(rows.shape)}; give a matrix with one row per sample, "
            "such as samples.reshape(-1, 1) for a single feature"
        )
    return rows.rechunk({1: -1}) if is_dask(rows) else rows


def _as_weights(sample_weight: Any, rows: Array) -> Array:
    weights = _with_known_shape(sample_weight, "sample_weight")
    if tuple(weights.shape) != (rows.shape[0],):
        raise ValueError(
            f"sample_weight has shape {tuple(weights.shape)}; give one weight for each of the "
            f"{rows.shape[0]} samples"
        )
    if not is_dask(rows):
        return like(to_host(weights), rows, namespace(rows).float64)
    import dask.array

    return dask.array.asarray(weights).astype(np.float64).rechunk((rows.chunks[0],))


def _with_known_shape(values: Any, name: str) -> Array:
    array = as_real(values, name)
    return array.copy().compute_chunk_sizes() if is_dask(array) and np.isnan(array.shape).any() else array
