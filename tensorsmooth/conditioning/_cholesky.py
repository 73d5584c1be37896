"""The fast route: the inverse Cholesky factor of a Khatri-Rao product's Gram matrix.

That matrix is the entrywise product of the factors' Gram matrices, so neither it nor the product is
ever held whole. With unit columns, rounding changes each result by about ε/σ_min² of itself, and
this route is kept only where that is small.
"""

import math
from collections.abc import Sequence

import numpy as np

from tensorsmooth._base.arrays import Array, adjoint, namespace, take, to_host
from tensorsmooth._base.linalg import cholesky, invert_lower, squared_column_norms
from tensorsmooth.conditioning._lanczos import squared_norms

_WIDEST_BLOCK = 192
_LARGEST_INVERSE = 1e-8 / math.ulp(1.0)
"""The largest 1/σ_min² at which the Gram matrix still gives seven or eight digits."""


def _gram_panel(stacks: Sequence[Array], start: int, stop: int) -> Array:
    """Columns `start` to `stop` of the product's Gram matrix, from the diagonal down."""
    panel = adjoint(stacks[0][..., start:]) @ stacks[0][..., start:stop]
    for stack in stacks[1:]:
        panel *= adjoint(stack[..., start:]) @ stack[..., start:stop]
    return panel


def inverse_cholesky(stacks: Sequence[Array]) -> tuple[Array, np.ndarray]:
    """L⁻¹, where LLᴴ is the Gram matrix of each product of unit columns, and whether each is accurate.

    It goes through the columns in blocks, in one buffer. Rows below the current block hold L, and rows above
    it already hold L⁻¹.
    """
    xp = namespace(stacks[0])
    count, _, size = stacks[0].shape
    buffer = xp.zeros((count, size, size), dtype=stacks[0].dtype, device=stacks[0].device)
    for start, stop in _blocks(size):
        panel = _gram_panel(stacks, start, stop)
        if start:
            panel -= buffer[:, start:, :start] @ adjoint(buffer[:, start:stop, :start])
        pivot = cholesky(panel[:, : stop - start, :])
        if pivot is None or _are_all_hopeless(pivot):
            return buffer, np.zeros(count, dtype=bool)
        pivot_inverse = invert_lower(pivot)
        if stop < size:
            buffer[:, stop:, start:stop] = panel[:, stop - start :, :] @ adjoint(pivot_inverse)
        _invert_block_row(buffer, pivot_inverse, start, stop)
    return buffer, _is_accurate(buffer)


def invert_in_place(lower: Array) -> None:
    """Overwrite each lower triangular matrix in a stack with its inverse."""
    for start, stop in _blocks(lower.shape[-1]):
        _invert_block_row(lower, invert_lower(lower[:, start:stop, start:stop]), start, stop)


def _invert_block_row(buffer: Array, pivot_inverse: Array, start: int, stop: int) -> None:
    """Turn one block row of L into that of L⁻¹, the rows above being done."""
    row = -pivot_inverse @ buffer[:, start:stop, :start]
    for left in range(0, start, _WIDEST_BLOCK):  # in strips, to skip the zeros above the diagonal
        right = min(left + _WIDEST_BLOCK, start)
        buffer[:, start:stop, left:right] = row[..., left:] @ buffer[:, left:start, left:right]
    buffer[:, start:stop, start:stop] = pivot_inverse


def _blocks(size: int) -> list[tuple[int, int]]:
    width = min(max(size // 144 * 16, 25), _WIDEST_BLOCK)
    return [(start, min(start + width, size)) for start in range(0, size, width)]


def _are_all_hopeless(pivots: Array) -> bool:
    """Whether every product is already known to be too ill-conditioned: σ_min is at most any entry Lᵢᵢ."""
    xp = namespace(pivots)
    least_entries = xp.min(xp.abs(xp.linalg.diagonal(pivots)), axis=1)
    return float(xp.max(least_entries)) ** 2 * _LARGEST_INVERSE < 1


def _is_accurate(inverse: Array) -> np.ndarray:
    """Whether ‖L⁻¹‖₂² is within the limit. Bounds from the column norms usually decide, and Lanczos
    otherwise."""
    squares = to_host(squared_column_norms(inverse))
    accurate = squares.sum(axis=1) <= _LARGEST_INVERSE
    # Where many singular values are small, equal rounding errors can add up across them.
    is_possible = np.maximum(squares.max(axis=1), squares.sum(axis=1) / 50) <= _LARGEST_INVERSE
    unsure = np.flatnonzero(is_possible & ~accurate)
    if unsure.size:
        chosen = inverse if unsure.size == len(accurate) else take(inverse, unsure, 0)
        accurate[unsure] = squared_norms(chosen, tolerance=0.1) <= _LARGEST_INVERSE
    return accurate
