"""Passes over a tensor, block by block: the one place that knows whether it is in memory, mapped or lazy."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from tensorsmooth._base.arrays import Array, double, is_complex, is_dask, namespace
from tensorsmooth.multilinear._model import balanced_split

LARGE_ENTRIES = 2**26
"""A tensor with more entries than this is only ever read in passes, never copied."""

_BLOCK_ENTRIES = 2**23
_BATCH_ENTRIES = 2**24

Window: TypeAlias = tuple[slice, ...]


@dataclass(frozen=True)
class Sum:
    """A sum over blocks. ``part(block, window)`` has one axis per mode in `kept`, then `width` columns."""

    part: Callable[[Array, Window], Array]
    kept: tuple[int, ...]
    width: int


@dataclass(frozen=True)
class Blocked:
    """A tensor whose blocks are read in double precision and multiplied by `scale`."""

    array: Any
    scale: float = 1.0

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.array.shape)

    @property
    def is_large(self) -> bool:
        return math.prod(self.shape) > LARGE_ENTRIES

    @functools.cached_property
    def prototype(self) -> Array:
        """An empty array in the library, device and precision of the blocks."""
        if is_dask(self.array):
            return double(np.empty(0, self.array.dtype))
        xp = namespace(self.array)
        dtype = xp.complex128 if is_complex(self.array) else xp.float64
        return xp.empty(0, dtype=dtype, device=self.array.device)

    def load(self) -> Array:
        """The whole tensor as one block."""
        return _read(self.array.compute() if is_dask(self.array) else self.array, self.scale)

    def sums(self, wanted: Sequence[Sum]) -> list[Array]:
        """Several sums in one pass."""
        outputs = [(each.kept, each.width) for each in wanted]
        return self.accumulate(lambda block, window: [each.part(block, window) for each in wanted], outputs)

    def accumulate(
        self,
        parts: Callable[[Array, Window], list[Array]],
        outputs: Sequence[tuple[tuple[int, ...], int]],
    ) -> list[Array]:
        """One pass that adds up `parts` of every block; `outputs` gives each part's kept modes and width."""
        if not is_dask(self.array):
            return _sum_tiles(self.array, (0,) * len(self.shape), self.scale, parts, outputs)
        return _add_up(self._sum_chunks(parts, outputs), self.shape, outputs)

    def _sum_chunks(self, parts: Any, outputs: Any) -> Iterator[tuple[Window, list[Array]]]:
        import dask

        windows = list(_windows(self.array.chunks))
        summed = dask.delayed(functools.partial(_sum_tiles, scale=self.scale, parts=parts, outputs=outputs))
        tasks = [
            summed(chunk, tuple(axis.start for axis in window))
            for chunk, window in zip(self.array.to_delayed().ravel(), windows, strict=True)
        ]
        result_entries = sum(
            width * math.prod(self.array.chunksize[mode] for mode in kept) for kept, width in outputs
        )
        batch = max(1, _BATCH_ENTRIES // result_entries)
        for start in range(0, len(tasks), batch):
            yield from zip(windows[start:], dask.compute(*tasks[start : start + batch]), strict=False)


def _read(block: Array, scale: float) -> Array:
    block = double(np.asarray(block) if isinstance(block, np.ndarray) else block)
    return block if scale == 1 else block * scale


def _sum_tiles(array: Array, corner: tuple[int, ...], scale: float, parts: Any, outputs: Any) -> list[Array]:
    """The sums over an array whose first entry lies at `corner` of the whole tensor."""
    shape = tuple(array.shape)
    tiles = _tiles(shape, max(width for _, width in outputs), _BLOCK_ENTRIES)

    def visit(tile: Window) -> list[Array]:
        window = tuple(slice(at + axis.start, at + axis.stop) for at, axis in zip(corner, tile, strict=True))
        return parts(_read(array[tile], scale), window)

    return visit(tiles[0]) if len(tiles) == 1 else _add_up(((t, visit(t)) for t in tiles), shape, outputs)


def _add_up(pieces: Iterator[tuple[Window, list[Array]]], shape: Sequence[int], outputs: Any) -> list[Array]:
    totals: list[Array] = []
    for window, parts in pieces:
        totals = totals or [
            namespace(part).zeros((*(shape[m] for m in kept), width), dtype=part.dtype, device=part.device)
            for part, (kept, width) in zip(parts, outputs, strict=True)
        ]
        for total, part, (kept, _) in zip(totals, parts, outputs, strict=True):
            total[(*(window[mode] for mode in kept), ...)] += part
    return totals


@functools.lru_cache(maxsize=64)
def _tiles(shape: tuple[int, ...], width: int, limit: int) -> list[Window]:
    """Windows so small that a block, and each half's Khatri-Rao product, has at most `limit` entries."""
    cut, sizes = balanced_split(shape), list(shape)
    while True:
        left, right = math.prod(sizes[:cut]), math.prod(sizes[cut:])
        if max(left * right, max(left, right) * width) <= limit or left * right == 1:
            break
        # Halving the slowest axis of a half keeps the block a strided matrix, which BLAS reads in place.
        axis = next(a for a in (range(cut) if left >= right else range(cut, len(shape))) if sizes[a] > 1)
        sizes[axis] = -(-sizes[axis] // 2)
    chunks = [
        [min(step, size - at) for at in range(0, size, step)] for size, step in zip(shape, sizes, strict=True)
    ]
    return list(_windows(chunks))


def _windows(chunks: Sequence[Sequence[int]]) -> Iterator[Window]:
    edges = [itertools.pairwise(itertools.accumulate(lengths, initial=0)) for lengths in chunks]
    return itertools.product(*([slice(*pair) for pair in axis] for axis in edges))
