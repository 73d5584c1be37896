"""Khatri-Rao products, and the way back from a product to its factors."""

import functools
import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any

from tensorsmooth._base.arrays import Array, adjoint, conj, item_bytes, namespace, take, to_host
from tensorsmooth._base.checks import as_floating
from tensorsmooth._base.linalg import column_norms, squared_column_norms, unit_columns
from tensorsmooth._base.memory import require_memory


def khatri_rao(*matrices: Any) -> Array:
    """The column-wise Kronecker product: column i is vec(uᵢ ⊗ vᵢ ⊗ ...).

    The first matrix's index varies slowest, as in TensorLy.

    Parameters
    ----------
    *matrices
        Shapes (d₁, k), (d₂, k), ...

    Returns
    -------
    Array
        Shape (d₁ d₂ ..., k).

    Examples
    --------
    >>> khatri_rao([[1], [2]], [[1], [10]]).ravel()
    array([ 1., 10.,  2., 20.])
    """
    factors = as_factors(matrices, "matrices")
    entries = math.prod(factor.shape[0] for factor in factors) * factors[0].shape[1]
    require_memory(
        entries * item_bytes(factors[0]),
        "this Khatri-Rao product",
        "use fewer or smaller matrices",
        beside=factors[0],
    )
    return column_products(factors) if len(factors) > 1 else 1 * factors[0]


def as_factors(matrices: Iterable[Any], name: str) -> list[Array]:
    """Floating-point matrices with equally many columns."""
    factors = [as_floating(matrix, name) for matrix in matrices]
    shapes = [tuple(factor.shape) for factor in factors]
    if not shapes or any(len(shape) != 2 or shape[1] != shapes[0][1] for shape in shapes):
        raise ValueError(
            f"{name} have shapes {shapes}; give one or more matrices, each with one column per component"
        )
    return factors


def column_products(factors: Sequence[Array]) -> Array:
    """`khatri_rao` without checks, for matrices or equal stacks of matrices."""
    xp = namespace(factors[0])
    product = factors[-1]
    for factor in reversed(factors[:-1]):
        rows = factor.shape[-2] * product.shape[-2]
        product = factor[..., :, None, :] * product[..., None, :, :]
        product = xp.reshape(product, (*product.shape[:-3], rows, product.shape[-1]))
    return product


def pair_products(factors: Array, size: int) -> Array:
    """Each row's conj(fₚ) f_q for all pairs of columns, of a matrix or a stack; if `size` is 1, their sum."""
    if size == 1:
        pairs = (adjoint(factors) @ factors)[..., None, :, :]
    else:
        pairs = conj(factors)[..., None] * factors[..., None, :]
    return namespace(factors).reshape(pairs, (*pairs.shape[:-2], -1))


def entrywise_product(arrays: Iterable[Array]) -> Array:
    """The Hadamard product. That of the factors' Gram matrices is the Khatri-Rao product's Gram matrix."""
    return functools.reduce(operator.mul, arrays)


def split_columns(product: Array, sizes: Sequence[int]) -> list[Array]:
    """Factors whose Khatri-Rao product is near `product`, and equal to it if each column has rank one.

    All but the last have unit columns. Each mode is peeled off by one round of power iteration, started
    from the longest row of each column's matrix.
    """
    xp = namespace(product)
    count = product.shape[1]
    factors, rest = [], product.mT
    for size in sizes[:-1]:
        stack = xp.reshape(rest, (count, size, rest.shape[1] // size))
        longest = to_host(xp.argmax(squared_column_norms(stack.mT), axis=1))
        rows = take(
            xp.reshape(stack, (count * size, stack.shape[2])), longest + range(0, count * size, size), 0
        )
        left = unit_columns(stack @ conj(rows)[:, :, None])
        left = unit_columns(stack @ adjoint(adjoint(left) @ stack))
        factors.append(left[:, :, 0].mT)
        rest = (adjoint(left) @ stack)[:, 0, :]
    return [*factors, rest.mT]


def component_norms(factors: Sequence[Array]) -> Array:
    """The norm of each rank-one term."""
    return entrywise_product(column_norms(factor) for factor in factors)
