"""Checks on the sizes and indices that a file states, and the dense array that its factors describe."""

from pathlib import Path

import numpy as np

from tensorsmooth.io._stored import require_room

MAX_ORDER = 32


def as_whole_numbers(path: Path, values: np.ndarray, what: str) -> np.ndarray:
    is_whole = (values >= 0) & (values < 2**53) & (values == np.floor(values))
    if not is_whole.all():
        raise ValueError(
            f"{path} has {values[~is_whole][0]:g} as {what}; give a whole number from 0 to 2^53 - 1"
        )
    return values.astype(np.int64)


def require_modes(path: Path, shape: tuple[int, ...]) -> None:
    if not 1 <= len(shape) <= MAX_ORDER or 0 in shape:
        raise ValueError(
            f"{path} describes {len(shape)} modes, the shortest of size {min(shape, default=0)}; "
            f"give at most {MAX_ORDER} modes, none of them empty"
        )


def require_shape(path: Path, shape: tuple[int, ...]) -> None:
    """Refuse a shape that is invalid or too large for a dense array, before anything is allocated."""
    require_modes(path, shape)
    require_room(path, shape)


def from_factors(path: Path, weights: np.ndarray, factors: list[np.ndarray]) -> np.ndarray:
    from tensorsmooth.multilinear import Model

    shape = tuple(len(factor) for factor in factors)
    require_shape(path, shape)
    return Model(weights, factors).to_tensor()
