"""Dense arrays from the compact forms that files use: coordinates with values, and factors."""

from pathlib import Path

import numpy as np

from tensorsmooth.io._stored import format_shape, require_room

MAX_ORDER = 32


def as_whole_numbers(path: Path, values: np.ndarray, what: str) -> np.ndarray:
    is_whole = (values >= 0) & (values < 2**53) & (values == np.floor(values))
    if not is_whole.all():
        raise ValueError(f"{path} has {values[~is_whole][0]:g} as {what}; give a whole number of at least 0")
    return values.astype(np.int64)


def require_shape(path: Path, shape: tuple[int, ...]) -> None:
    """Refuse a shape that no array can have here, before anything is allocated."""
    if not 1 <= len(shape) <= MAX_ORDER or 0 in shape:
        raise ValueError(
            f"{path} describes {len(shape)} modes, the shortest of size {min(shape, default=0)}; "
            f"give at most {MAX_ORDER} modes, none of them empty"
        )
    require_room(path, shape)


def repeated_cell(indices: np.ndarray, shape: tuple[int, ...]) -> tuple[int, int] | None:
    """Two rows of `indices` that are equal, if there are any."""
    cells = np.ravel_multi_index(tuple(indices.T), shape)
    order = np.argsort(cells, kind="stable")
    repeats = np.flatnonzero(np.diff(cells[order]) == 0)
    return (int(order[repeats[0]]), int(order[repeats[0] + 1])) if repeats.size else None


def from_coordinates(
    path: Path, indices: np.ndarray, values: np.ndarray, shape: tuple[int, ...], base: int | np.ndarray
) -> np.ndarray:
    """The tensor with `values` at the rows of `indices`, which count from `base`, and zeros elsewhere."""
    require_shape(path, shape)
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
    tensor = np.zeros(shape, dtype=np.result_type(values, np.float64))
    tensor[tuple(offsets.T)] = values
    return tensor


def from_factors(path: Path, weights: np.ndarray, factors: list[np.ndarray]) -> np.ndarray:
    from tensorsmooth.multilinear import Model

    shape = tuple(len(factor) for factor in factors)
    require_shape(path, shape)
    return Model(weights, factors).to_tensor()
