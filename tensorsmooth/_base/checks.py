"""Input checks for the public boundary. Each error names the argument, the fault and the cure."""

import math
import numbers
from collections.abc import Collection
from typing import Any

import array_api_compat
import numpy as np

from tensorsmooth._base.arrays import Array, is_complex, is_dask, namespace, to_host
from tensorsmooth._base.names import named


def as_floating(values: Any, name: str) -> Array:
    """`values` as a single- or double-precision array of its own library, copied only if it must be."""
    if isinstance(values, np.ndarray) or not array_api_compat.is_array_api_obj(values):
        return _as_floating_numpy(values, name)
    if array_api_compat.is_torch_array(values):
        if str(values.layout) != "torch.strided":
            raise TypeError(f"{name} is a sparse tensor; convert it with to_dense()")
        values = values.detach()
    if is_dask(values) and isinstance(values._meta, np.ma.MaskedArray):
        empty = _as_floating_numpy(np.empty((0,) * values.ndim, values.dtype), name)
        return values.map_blocks(_as_floating_numpy, name, meta=empty)
    xp = namespace(values)
    if values.dtype in (xp.float32, xp.float64, xp.complex64, xp.complex128):
        return values
    return xp.astype(values, xp.float32 if xp.isdtype(values.dtype, "real floating") else xp.float64)


def _holds_mask(values: Any) -> bool:
    if isinstance(values, list | tuple):
        return any(map(np.ma.is_masked, values)) if values and isinstance(values[0], np.ndarray) else False
    return bool(np.ma.is_masked(values))


def _as_floating_numpy(values: Any, name: str) -> np.ndarray:
    if _holds_mask(values):  # a masked entry becomes NaN, so that its stand-in is never taken for data
        masked = np.ma.array(values)
        return np.where(np.ma.getmaskarray(masked), np.nan, _as_floating_numpy(masked.data, name))
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} is ragged; give nested lists of equal lengths, or an array") from error
    if array.dtype == object and all(isinstance(entry, numbers.Real) for entry in array.flat):
        return array.astype(np.float64)  # huge integers, fractions, or a data frame of mixed types
    if array.dtype.kind not in "biufc":
        raise TypeError(
            f"{name} must hold numbers, but is a {type(values).__name__} with dtype {array.dtype}; "
            "convert it to a dense numeric array"
        )
    if array.dtype.kind == "c":
        return array.astype(np.complex64 if array.itemsize <= 8 else np.complex128, copy=False)
    is_single = array.dtype.kind == "f" and array.itemsize <= 4
    return array.astype(np.float32 if is_single else np.float64, copy=False)


def as_real(values: Any, name: str) -> Array:
    array = as_floating(values, name)
    if is_complex(array):
        raise TypeError(f"{name} is complex; give real numbers")
    return array


def as_host_real(values: Any, name: str) -> np.ndarray:
    """`values` as a real, double-precision NumPy array, copied only if it must be."""
    return to_host(as_real(values, name)).astype(np.float64, copy=False)


def require_finite(array: Array, name: str) -> None:
    xp = namespace(array)
    if not bool(xp.all(xp.isfinite(array))):
        raise ValueError(f"{name} holds NaN or infinite entries; remove or replace them")


def as_matrix(values: Any, name: str) -> Array:
    """`values` as a finite, non-empty floating-point matrix."""
    matrix = as_floating(values, name)
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise ValueError(
            f"{name} has shape {tuple(matrix.shape)}; give a matrix with at least one row and one column"
        )
    require_finite(matrix, name)
    return matrix


def as_count(value: Any, name: str, *, minimum: int = 1) -> int:
    """`value` as an int of at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{named(name)} is {value!r}; give a whole number of at least {minimum}")
    if int(value) < minimum:
        raise ValueError(f"{named(name)} is {value}; give a whole number of at least {minimum}")
    return int(value)


def as_nonnegative(value: Any, name: str, *, allow_zero: bool = True) -> float:
    """`value` as a finite float that is not negative."""
    wanted = "a finite number of at least 0" if allow_zero else "a finite number above 0"
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{named(name)} is {value!r}; give {wanted}")
    number = float(value)
    if not math.isfinite(number) or number < 0 or (number == 0 and not allow_zero):
        raise ValueError(f"{named(name)} is {value}; give {wanted}")
    return number


def require_choice(value: Any, name: str, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{named(name)} is {value!r}; choose one of {', '.join(map(repr, choices))}")
