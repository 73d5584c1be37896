"""Moving between array libraries, so that one code path serves NumPy and PyTorch on any device."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeAlias

import array_api_compat
import numpy as np

Array: TypeAlias = Any
"""A NumPy or PyTorch array, used through the Array API standard."""


def namespace(array: Array) -> Any:
    """The Array API namespace of an array. NumPy's own conforms, and is faster than a wrapper."""
    return np if isinstance(array, np.ndarray | np.generic) else array_api_compat.array_namespace(array)


def is_dask(array: object) -> bool:
    return bool(array_api_compat.is_dask_array(array))


@contextmanager
def full_precision() -> Iterator[None]:
    """Suspend a caller's ``torch.autocast``, under which matrix products would keep three digits."""
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            for device in filter(torch.is_autocast_enabled, ("cpu", "cuda")):
                stack.enter_context(torch.autocast(device, enabled=False))
        yield


def to_host(array: Array) -> np.ndarray:
    """The same values as a NumPy array, copied only when they live on another device."""
    if array_api_compat.is_torch_array(array):
        return array.detach().cpu().resolve_conj().numpy()
    if hasattr(array, "to_device") and not isinstance(array, np.ndarray | np.generic):
        array = array.to_device(namespace(array).__array_namespace_info__().default_device())
    return np.asarray(array)


def like(values: Any, reference: Array, dtype: Any = None) -> Array:
    """Host values in the library and on the device of `reference`, by default in its precision too."""
    dtype = reference.dtype if dtype is None else dtype
    return namespace(reference).asarray(values, dtype=dtype, device=reference.device)


def indices_like(indices: Any, reference: Array) -> Array:
    return like(np.ascontiguousarray(indices), reference, namespace(reference).int64)


def take(array: Array, indices: Any, axis: int = -1) -> Array:
    """Select along an axis (by default, columns) with host indices."""
    return namespace(array).take(array, indices_like(indices, array), axis=axis % array.ndim)


def eye_like(size: int, reference: Array) -> Array:
    return namespace(reference).eye(size, dtype=reference.dtype, device=reference.device)


def is_complex(array: Array) -> bool:
    if isinstance(array, np.ndarray):
        return array.dtype.kind == "c"
    return bool(namespace(array).isdtype(array.dtype, "complex floating"))


def epsilon(array: Array) -> float:
    """The rounding unit of the array's precision."""
    return float(namespace(array).finfo(array.dtype).eps)


def item_bytes(array: Array) -> int:
    return int(namespace(array).finfo(array.dtype).bits) // 8 * (2 if is_complex(array) else 1)


def single(array: Array) -> Array:
    """The array in single precision, real or complex as it was."""
    xp = namespace(array)
    return xp.astype(array, xp.complex64 if is_complex(array) else xp.float32, copy=False)


def double(array: Array) -> Array:
    """The array in double precision, real or complex as it was."""
    xp = namespace(array)
    return xp.astype(array, xp.complex128 if is_complex(array) else xp.float64, copy=False)


def cast(array: Array, reference: Array) -> Array:
    """The array in the data type of `reference`."""
    return namespace(array).astype(array, reference.dtype, copy=False)


def conj(array: Array) -> Array:
    """The complex conjugate, with no copy of a real array."""
    return namespace(array).conj(array) if is_complex(array) else array


def real(array: Array) -> Array:
    return namespace(array).real(array) if is_complex(array) else array


def adjoint(matrices: Array) -> Array:
    """The conjugate transpose of a matrix, or of each in a stack."""
    return conj(matrices).mT
