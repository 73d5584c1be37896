"""Tensors that a file gives as a list of entries, and their conversion to dense or sparse arrays."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tensorsmooth._base.checks import as_floating
from tensorsmooth.io._dense import require_modes
from tensorsmooth.io._stored import format_shape, require_room
from tensorsmooth.multilinear._cells import repeated_cell

if TYPE_CHECKING:
    from scipy.sparse import coo_array

_SMALL_CELLS = 2**20
_CELLS_PER_ENTRY = 10


@dataclass(frozen=True)
class ListedEntries:
    """The tensor in `path`. It has `values` at the rows of `indices`, counted from 0, and zeros elsewhere."""

    path: Path
    indices: np.ndarray
    values: np.ndarray
    shape: tuple[int, ...]

    @property
    def is_better_sparse(self) -> bool:
        """Whether the tensor is large and mostly zero, and has no missing entries to keep it dense."""
        is_thin = math.prod(self.shape) > max(_SMALL_CELLS, _CELLS_PER_ENTRY * len(self.values))
        return is_thin and not np.isnan(self.values).any()

    def to_dense(self) -> np.ndarray:
        require_room(self.path, self.shape, "keep only its listed entries with sparse=True (--sparse)")
        tensor = np.zeros(self.shape, dtype=self.values.dtype)
        tensor[tuple(self.indices.T)] = self.values
        return tensor

    def to_sparse(self) -> "coo_array":
        from scipy.sparse import coo_array

        if missing := np.count_nonzero(np.isnan(self.values)):
            raise ValueError(
                f"{self.path} has missing entries ({missing} NaN), and a sparse array cannot mark an entry "
                "as missing; give them values, or read the file with sparse=False (--no-sparse)"
            )
        kept = self.values != 0
        return coo_array((self.values[kept], tuple(mode[kept] for mode in self.indices.T)), shape=self.shape)


def listed_entries(
    path: Path, indices: np.ndarray, values: np.ndarray, shape: tuple[int, ...], base: int | np.ndarray
) -> ListedEntries:
    """Check the entries that a file lists. Its `indices` count from `base`."""
    require_modes(path, shape)
    offsets = indices - base
    outside = ((offsets < 0) | (offsets >= shape)).any(axis=1)
    if outside.any():
        raise ValueError(
            f"{path} has an entry at {tuple(indices[outside][0].tolist())}, outside its shape "
            f"{format_shape(shape)} counted from {base}; correct the shape or the entry"
        )
    if rows := repeated_cell(offsets, shape):
        raise ValueError(
            f"{path} gives the entry at {tuple(indices[rows[0]].tolist())} twice; add the two, or keep one"
        )
    return ListedEntries(path, offsets, values.astype(np.result_type(values, np.float64)), shape)


def nonzero_entries(path: Path, array: np.ndarray) -> ListedEntries:
    require_modes(path, array.shape)
    indices = np.argwhere(array)
    return ListedEntries(path, indices, as_floating(array[tuple(indices.T)], str(path)), array.shape)
