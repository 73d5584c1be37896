"""The careful route: orthogonal factorisations of a Khatri-Rao product, a block of rows at a time."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from tensorsmooth._base.arrays import Array, adjoint, cast, like, namespace, take, to_host
from tensorsmooth._base.linalg import column_norms

_BLOCK_ENTRIES = 2**21


def triangular_factor(stacks: Sequence[Array]) -> Array:
    """R of each product's QR factorisation. As (QR) ⊙ V = (Q ⊗ I)(R ⊙ V), R may stand in for a factor."""
    if len(stacks) == 1:
        return _triangle(stacks[0])
    left, right = (shortened(stack) for stack in stacks[:2])
    xp, triangle = namespace(left), None
    for rows in product_rows(left, right):
        triangle = _triangle(rows if triangle is None else xp.concat([triangle, rows], axis=1))
    return triangular_factor([triangle, *stacks[2:]]) if stacks[2:] else triangle


def _triangle(stack: Array) -> Array:
    if isinstance(stack, np.ndarray):  # unlike the Array API, NumPy can skip computing Q
        return np.linalg.qr(stack, mode="r")
    return namespace(stack).linalg.qr(stack)[1]


def shortened(stack: Array) -> Array:
    """Matrices with the same Gram matrices, and no more rows than columns."""
    return _triangle(stack) if stack.shape[1] > stack.shape[2] else stack


def product_rows(left: Array, right: Array) -> Iterator[Array]:
    """The rows of left ⊙ right, in blocks of bounded size."""
    count, rows, size = right.shape
    step = max(1, max(2 * size, _BLOCK_ENTRIES // (count * size)) // rows)
    for start in range(0, left.shape[1], step):
        block = left[:, start : min(start + step, left.shape[1]), None, :] * right[:, None, :, :]
        yield namespace(left).reshape(block, (count, -1, size))


def rounding_level(heights: Sequence[int], columns: int) -> float:
    """The distance between unit columns that double precision cannot tell from zero: about 2e-15·√rows.

    Columns count as dependent if one of them is this close to the span of the others.
    """
    factorised_rows = min(math.prod(heights), columns * max(heights))
    return 8 * math.ulp(1.0) * math.sqrt(max(factorised_rows, columns))


def dependent_distances(matrix: Array, level: float) -> np.ndarray:
    """The leave-one-out distances of a matrix of unit columns that are known to be dependent.

    A column is at distance 0 if some null vector has a non-zero entry for it. Any other column is at 1/p,
    where p is the norm of its row of the pseudo-inverse. Entries of null vectors up to `level`·p are put down
    to rounding.
    """
    xp, size = namespace(matrix), matrix.shape[1]
    _, values, right = xp.linalg.svd(matrix, full_matrices=False)
    rank = min(int(np.sum(to_host(values) > level)), size - 1)
    distances = np.zeros(size)
    right = right[:rank, :]
    # At most 2·rank columns lie mostly in the row space, so a very wide matrix needs no null basis.
    candidates = np.flatnonzero(to_host(column_norms(right)) ** 2 > 0.5)
    if candidates.size:
        chosen = take(right, candidates)
        axes = like(np.arange(size)[:, None] == candidates, matrix)
        null_parts = to_host(column_norms(axes - adjoint(right) @ chosen))
        inverse_norms = to_host(column_norms(chosen / cast(values[:rank, None], matrix)))
        is_free = null_parts <= np.minimum(level * inverse_norms, 0.5 / math.sqrt(size))
        distances[candidates] = np.where(is_free, 1 / inverse_norms, 0)
    return distances
