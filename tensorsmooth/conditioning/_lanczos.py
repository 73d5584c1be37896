"""The largest singular value of each matrix in a stack, or eigenvalue of an operator."""

import math
from collections.abc import Callable

import numpy as np

from tensorsmooth._base.arrays import Array, adjoint, conj, namespace, real, take, to_host
from tensorsmooth._base.linalg import gram, squared_column_norms
from tensorsmooth._base.random import normal_like, solver_generator

_DENSE_BELOW, _DENSE_BELOW_IF_ALONE = 20, 80
"""With fewer columns than this, a full eigendecomposition is quicker: in a stack, and for a lone matrix."""


def squared_norms(stack: Array, weights: Array | None = None, *, tolerance: float = 1e-8) -> np.ndarray:
    """‖A·diag(w)‖₂² for each matrix A and its row w of `weights`, on the host.

    Lanczos iteration stops at a relative residual of `tolerance`, which bounds the relative error;
    away from a cluster the error is about its square. The extreme value needs no reorthogonalisation.
    """
    xp = namespace(stack)
    count, _, size = stack.shape
    scales = xp.ones_like(real(stack[:, :1, :])) if weights is None else weights[:, None, :]
    if size < (_DENSE_BELOW if count > 1 else _DENSE_BELOW_IF_ALONE):
        return _dense_squared_norms(stack * scales)
    values, unsettled = np.zeros(count), np.arange(count)
    start = normal_like(solver_generator(0), (1, size, 1), stack)
    vector, previous = start / xp.linalg.vector_norm(start), xp.zeros_like(start)
    scales, alphas, betas = scales.mT, [], [xp.zeros_like(scales[:, :, :1])]
    next_check = 2 - round(math.log10(tolerance))
    for step in range(1, size + 1):
        image = scales * adjoint(adjoint(stack @ (scales * vector)) @ stack) - betas[-1] * previous
        alphas.append(real(conj(vector).mT @ image))
        image = image - alphas[-1] * vector
        betas.append(xp.sqrt(squared_column_norms(image))[:, None, :])
        previous, vector = vector, image / (betas[-1] + 1e-300)
        if step == next_check:
            diagonal, below = (
                to_host(xp.concat(row, axis=1))[unsettled, :, 0] for row in (alphas, betas[1:])
            )
            values[unsettled], residuals = _top_ritz_values(diagonal, below)
            unsettled = unsettled[residuals > tolerance * values[unsettled]]
            if not unsettled.size:
                return values
            next_check += max(2, step // 3)
    values[unsettled] = _dense_squared_norms(take(stack * scales.mT, unsettled, 0))
    return values


def largest_eigenvalue(apply: Callable[[np.ndarray], np.ndarray], size: int, *, tolerance: float) -> float:
    """The largest eigenvalue of a positive definite operator, to a relative residual of `tolerance`."""
    start = solver_generator(0).standard_normal(size)
    vector, previous, alphas, betas = start / np.linalg.norm(start), np.zeros(size), [], [0.0]
    for _ in range(size):
        image = apply(vector) - betas[-1] * previous
        alphas.append(np.vdot(vector, image).real)
        image -= alphas[-1] * vector
        betas.append(float(np.linalg.norm(image)))
        (value,), (residual,) = _top_ritz_values(np.array([alphas]), np.array([betas[1:]]))
        if residual <= tolerance * value:
            break
        previous, vector = vector, image / betas[-1]
    return float(value)


def _dense_squared_norms(stack: Array) -> np.ndarray:
    return to_host(namespace(stack).linalg.eigvalsh(gram(stack))[:, -1])


def _top_ritz_values(diagonal: np.ndarray, below: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The largest eigenvalue of each tridiagonal matrix, and the residual of its Ritz vector."""
    count, size = diagonal.shape
    index = np.arange(size)
    tridiagonal = np.zeros((count, size, size))
    tridiagonal[:, index, index] = diagonal
    tridiagonal[:, index[1:], index[:-1]] = below[:, :-1]
    values, vectors = np.linalg.eigh(tridiagonal)
    return values[:, -1], np.abs(below[:, -1] * vectors[:, -1, -1])
