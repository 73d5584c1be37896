"""Checking the matrices of a Khatri-Rao product, and bringing them to one library and data type."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorsmooth._base.arrays import Array, is_dask, like, namespace
from tensorsmooth._base.checks import as_matrix
from tensorsmooth.multilinear._products import as_factors


def as_finite_factors(matrices: Sequence[Any], name: str = "matrices") -> list[Array]:
    """Finite, non-empty matrices with equal column counts, in one library and one data type."""
    if not matrices:
        raise TypeError(f"no {name} were given; pass one, or several for their Khatri-Rao product")
    factors = [as_matrix(matrix, f"{name}[{index}]") for index, matrix in enumerate(matrices)]
    return in_common_type(as_factors(factors, name))


def in_common_type(arrays: Sequence[Array]) -> list[Array]:
    """The arrays in their widest data type. NumPy arrays join the library and device of any other."""
    arrays = [np.asarray(array) if is_dask(array) else array for array in arrays]
    reference = next((array for array in arrays if not isinstance(array, np.ndarray)), arrays[0])
    xp = namespace(reference)
    if xp is not np:  # copied, as PyTorch takes neither read-only arrays nor negative strides
        arrays = [xp.asarray(array.copy()) if isinstance(array, np.ndarray) else array for array in arrays]
    dtype = xp.result_type(*arrays)
    return [like(array, reference, dtype) for array in arrays]


def real_like(values: Any, reference: Array) -> Array:
    """Real host values in the library, device and precision of `reference`, which may be complex."""
    xp = namespace(reference)
    is_single = xp.finfo(reference.dtype).bits == 32
    return like(values, reference, xp.float32 if is_single else xp.float64)
