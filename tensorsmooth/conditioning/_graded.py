"""The route for lightly smoothed factors, where the base points are far larger than the noise.

A plain Gram matrix would lose the noise to rounding. So each factor is rotated to its singular vectors, and
its rows are split into a few *strong* ones (the base points) and many *weak* ones (the noise).

The products of weak rows form a Khatri-Rao product of their own. It is well conditioned, so its Gram matrix
LLᴴ is accurate. Let A be the product's other rows and Z = L⁻¹Aᴴ. The whole Gram matrix is then L(I + ZZᴴ)Lᴴ,
and a thin SVD of Z gives the inverse square root of I + ZZᴴ.
"""

import numpy as np

from tensorsmooth._base.arrays import Array, adjoint, namespace, to_host
from tensorsmooth._base.linalg import column_norms, gram
from tensorsmooth.conditioning._cholesky import inverse_cholesky
from tensorsmooth.conditioning._orthogonal import product_rows, shortened
from tensorsmooth.conditioning._units import split_lengths

_FEWEST_COLUMNS = 128  # below this, QR is as fast
_LARGEST_AMPLIFICATION = 1e6
"""The route is abandoned if it could enlarge rounding errors by more than this."""


def graded_inverse(left: Array, right: Array) -> Array | None:
    """W with WᴴW = (MᴴM)⁻¹ for each product M = left ⊙ right, or None where this route does not suit."""
    xp, size = namespace(left), left.shape[2]
    if size < _FEWEST_COLUMNS or min(left.shape[1], right.shape[1]) < 2:
        return None
    left, right = shortened(left), shortened(right)
    (left_strong, left_weak), (right_strong, right_weak) = _split_at_gap(left), _split_at_gap(right)
    weak_rows = left_weak.shape[1] * right_weak.shape[1]
    if not left.shape[1] * right.shape[1] - weak_rows < size <= weak_rows:
        return None
    (left_units, left_logs), (right_units, right_logs) = split_lengths(left_weak), split_lengths(right_weak)
    log_lengths = left_logs + right_logs
    inverse, accurate = inverse_cholesky([left_units, right_units])
    if not accurate.all() or float(xp.min(log_lengths)) < -100:
        return None
    inverse *= xp.exp(-log_lengths)[:, None, :]
    right = xp.concat([right_strong, right_weak], axis=1)
    strong = xp.concat([*product_rows(left_strong, right), *product_rows(left_weak, right_strong)], axis=1)
    basis, values, _ = xp.linalg.svd(inverse @ adjoint(strong), full_matrices=False)
    stretches, weak_norms = xp.sqrt(1 + values**2), column_norms(inverse)
    inverse -= (basis * (1 - 1 / stretches)[:, None, :]) @ (adjoint(basis) @ inverse)
    is_accurate = xp.all(stretches[:, 0] < _LARGEST_AMPLIFICATION * stretches[:, -1]) & xp.all(
        weak_norms < _LARGEST_AMPLIFICATION * column_norms(inverse)
    )
    return inverse if bool(is_accurate) else None


def _split_at_gap(stack: Array) -> tuple[Array, Array]:
    """The rows in the basis of singular vectors: those above the spectrum's widest gap, and the rest."""
    squares, vectors = namespace(stack).linalg.eigh(gram(adjoint(stack)))
    rising = to_host(squares[0, :])
    rising = np.maximum(rising, 1e-14 * rising[-1] + 1e-300)
    half = len(rising) // 2
    weak = half + int(np.argmax(rising[half:] / rising[half - 1 : -1]))
    rotated = adjoint(vectors) @ stack
    return rotated[:, weak:, :], rotated[:, :weak, :]
