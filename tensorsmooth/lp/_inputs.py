"""Checks and scalings of the real, dense arrays that this part works on."""

from typing import Any

import numpy as np

from tensorsmooth._base.checks import as_host_real, as_matrix, require_finite


def as_rows(values: Any, name: str = "rows") -> np.ndarray:
    return as_matrix(as_host_real(values, name), name)


def as_vector(values: Any, name: str, size: int, one_per: str) -> np.ndarray:
    vector = np.atleast_1d(as_host_real(values, name).squeeze())
    if vector.shape != (size,):
        raise ValueError(f"{name} has shape {vector.shape}; give {size} numbers, one per {one_per}")
    require_finite(vector, name)
    return vector


def as_number(value: Any, name: str) -> float:
    number = as_host_real(value, name)
    if number.ndim or not np.isfinite(number):
        raise ValueError(f"{name} is {value!r}; give one finite number")
    return float(number)


def as_inequalities(c: Any, A: Any, b: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The data of max c·x with A x <= b."""
    A = as_rows(A, "A")
    return as_vector(c, "c", A.shape[1], "column of A"), A, as_vector(b, "b", len(A), "row of A")
