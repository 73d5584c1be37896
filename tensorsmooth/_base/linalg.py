"""Linear algebra that the Array API standard lacks, built from what it has.

Nothing here calls SciPy: its wheels carry a second BLAS thread pool, and alternating between two
pools stalls both.
"""

import math
import sys

import numpy as np

from tensorsmooth._base.arrays import Array, adjoint, conj, namespace, real

_TRIANGULAR_LEAF = 32


def squared_column_norms(matrices: Array) -> Array:
    if isinstance(matrices, np.ndarray):  # einsum avoids the temporary
        return real(np.einsum("...ij,...ij->...j", conj(matrices), matrices))
    return namespace(matrices).sum(real(conj(matrices) * matrices), axis=-2)


def column_norms(matrices: Array) -> Array:
    return namespace(matrices).sqrt(squared_column_norms(matrices))


def unit_columns(matrix: Array) -> Array:
    """The matrix with each column scaled to length 1; zero columns stay zero."""
    xp = namespace(matrix)
    norms = column_norms(matrix)
    return matrix / xp.where(norms > 0, norms, xp.ones_like(norms))[..., None, :]


def inner_on_device(left: Array, right: Array) -> Array:
    """The real part of the inner product of two arrays of one shape. Unlike `inner`, it waits for no GPU."""
    if isinstance(left, np.ndarray):
        return np.vdot(left, right).real
    xp = namespace(left)
    return real(conj(xp.reshape(left, (-1,))) @ xp.reshape(right, (-1,)))


def inner(left: Array, right: Array) -> float:
    """The same as a number."""
    return float(inner_on_device(left, right))


def norm(array: Array) -> float:
    """The Frobenius norm."""
    return math.sqrt(inner(array, array))


def linalg_errors() -> tuple[type[Exception], ...]:
    """What NumPy and PyTorch raise for a singular matrix. Running out of memory is not among them."""
    torch = sys.modules.get("torch")
    return (np.linalg.LinAlgError, *([torch.linalg.LinAlgError] if torch else []))


def cholesky(matrices: Array) -> Array | None:
    """The lower Cholesky factor of a matrix or a stack, or None if one is not positive definite."""
    try:
        return namespace(matrices).linalg.cholesky(matrices)
    except linalg_errors():
        return None


def invert_lower(lower: Array) -> Array:
    """The inverse of a lower triangular matrix, or of each in a stack, by halving into matrix products."""
    xp = namespace(lower)
    size = lower.shape[-1]
    if size <= _TRIANGULAR_LEAF:
        # The transpose is upper triangular, so LU does not pivot and the zeros stay exact.
        return xp.linalg.inv(lower.mT).mT
    half = size // 2
    top, bottom = invert_lower(lower[..., :half, :half]), invert_lower(lower[..., half:, half:])
    inverse = xp.zeros_like(lower)
    inverse[..., :half, :half] = top
    inverse[..., half:, half:] = bottom
    inverse[..., half:, :half] = -(bottom @ (lower[..., half:, :half] @ top))
    return inverse


def gram(matrices: Array) -> Array:
    """The inner products of the columns, MᴴM."""
    return adjoint(matrices) @ matrices
