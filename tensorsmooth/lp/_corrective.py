"""Perceptrons that correct w by many rows at once. Both aim at ``units @ w <= -1`` for rows of length 1."""

import numpy as np

from tensorsmooth._base.threads import one_blas_thread

EPSILON = float(np.finfo(float).eps)
_NEWTON_STEPS = 30
_RIDGE = 1e-13
_STALLED = 0.99  # a step that leaves this share of the loss ends the descent


def least_squares_perceptron(units: np.ndarray) -> np.ndarray:
    """Newton's method on the sum of max(u·w + 1, 0)² over the rows, until w is feasible or it stalls.

    It works with Gram matrices, so it is quick, but cannot resolve margins much below 1e-7.
    """
    w, residuals = np.zeros(units.shape[1]), np.ones(len(units))
    for turn in range(_NEWTON_STEPS):
        is_active = residuals > 0
        before = residuals[is_active]
        direction = -_ridge_solve(units if is_active.all() else units[is_active], before)
        rates = units @ direction
        step = _line_minimum(residuals, rates)
        w += step * direction
        residuals += step * rates
        after = np.maximum(residuals, 0.0)
        if after.max() < 1 or (turn and after @ after > _STALLED * (before @ before)):
            break
    return w


def _ridge_solve(matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Least squares through the smaller of the two Gram matrices."""
    is_tall = matrix.shape[0] >= matrix.shape[1]
    gram = matrix.T @ matrix if is_tall else matrix @ matrix.T
    gram.flat[:: len(gram) + 1] += _RIDGE * len(matrix)
    return np.linalg.solve(gram, right @ matrix) if is_tall else np.linalg.solve(gram, right) @ matrix


def _line_minimum(residuals: np.ndarray, rates: np.ndarray) -> float:
    """Nearly the t that minimises the sum of max(residual + t rate, 0)², by Newton's method from t = 1."""
    step = 1.0
    for _ in range(3):
        moved = residuals + step * rates
        active_rates = rates * (moved > 0)
        if not (curvature := active_rates @ active_rates):
            break
        step -= (active_rates @ moved) / curvature
    return step


@one_blas_thread()
def fully_corrective_perceptron(
    units: np.ndarray, start: np.ndarray, *, shortest: bool
) -> tuple[np.ndarray | None, np.ndarray]:
    """Find w from the point of the rows' convex hull that is nearest to the origin.

    Each step solves a non-negative least-squares problem on the rows that have weight so far and the 2d + 2
    most violated ones. Returns w, or None if the hull contains the origin, and the rows' weights. It stops at
    the first feasible w. With `shortest`, it goes on to the shortest w with ``units @ w <= -1``, whose length
    is 1 / wiggle room.
    """
    from scipy.optimize import nnls

    m, d = units.shape
    batch, target = min(m, 2 * d + 2), np.eye(1, d + 1, d)[0]
    support, products, nearest = np.empty(0, dtype=int), units @ start, np.inf
    while True:
        working = np.union1d(support, np.argpartition(products, -batch)[-batch:])
        lifted = np.vstack([units[working].T, np.ones(len(working))])
        weights = np.zeros(m)
        weights[working], distance = nnls(lifted, target, maxiter=100 * batch)
        if distance < 10 * EPSILON:
            return None, weights
        # w is a multiple of -weights @ units, but at small margins that sum is lost to cancellation.
        support = np.flatnonzero(weights)
        w = np.linalg.lstsq(units[support], -np.ones(len(support)), rcond=EPSILON)[0]
        products = units @ w
        enough = -1 + 10 * EPSILON / distance if shortest else -0.01
        if products.max() < enough or distance >= nearest:
            return w, weights
        nearest = distance
