"""The linear problem of one Gauss-Newton step, solved by preconditioned conjugate gradients."""

from collections.abc import Callable

from tensorsmooth._base.arrays import Array, cast, conj, eye_like
from tensorsmooth._base.linalg import LINALG_ERRORS, inner
from tensorsmooth.multilinear._tangent import Tangent, conjugate_gradients

_DIRECT_UNKNOWNS = 200
_MAX_STEPS = 100


class StepSolver:
    """Solves (JᴴJ + damping) x = descent. `coverage` is each row's share of observed entries."""

    def __init__(self, tangent: Tangent, damping: Array, coverage: Array, accuracy: float) -> None:
        self.tangent, self.accuracy = tangent, accuracy
        self.added, self.row_scales = damping * coverage, coverage**-0.5
        # Where JᴴJ is singular, an inverse with less damping than this is lost to rounding.
        self.inverse = _approximate_inverse(tangent, damping + 1e-9)

    def unconstrained(self, descent: Array) -> tuple[Array, float]:
        """The step, and the fall in the loss that the linear model promises for it."""
        step = self._solve(descent, None)
        return step, inner(step, descent + self.added * step)

    def bounded(self, descent: Array, floor: Array) -> tuple[Array, float]:
        """The same with no entry below `floor`: pin those that would cross it, and solve again."""
        xp, normal = self.tangent.xp, self.tangent.normal
        free, pinned, target = (floor < 0) | (descent > 0), xp.zeros_like(floor), descent
        for _ in range(3):
            step = pinned + self._solve(target, cast(free, floor))
            if not bool(xp.any(step < floor)):
                break
            free = free & (step >= floor)
            pinned = xp.where(free, xp.zeros_like(floor), floor)
            target = descent - normal(pinned)
        step = xp.maximum(step, floor)
        return step, inner(step, 2 * descent - normal(step))

    def _solve(self, target: Array, free: Array | None) -> Array:
        scales = self.row_scales if free is None else self.row_scales * free

        def apply(vector: Array) -> Array:
            return self.tangent.normal(vector) + self.added * vector

        def precondition(vector: Array) -> Array:  # its zeros keep every direction on the free entries
            return scales * self.inverse(scales * vector)

        return conjugate_gradients(
            apply, precondition, target, tolerance=self.accuracy, max_steps=_MAX_STEPS
        )[0]


def _approximate_inverse(tangent: Tangent, damping: Array) -> Callable[[Array], Array]:
    """The inverse of the diagonal blocks of JᴴJ, or at low rank of all of it, as if nothing were missing.

    The modes are coupled only through the l r² numbers XₘᵀAₘ, so Woodbury's identity gives the whole inverse.
    """
    xp, points, blocks = tangent.xp, tangent.points, tangent.inverse_mode_grams(damping)
    groups, _, rank = points.shape
    if groups * rank**2 > _DIRECT_UNKNOWNS:
        return lambda vector: vector @ blocks
    itself, powers = eye_like(groups, points)[:, :, None, None], tangent.powers[None, ...]
    coupling = (powers - itself) * tangent.mode_grams[:, None, ...] * (tangent.mode_grams / tangent.gram)
    # Trading length between the modes of a term changes nothing; a penalty on it keeps the inverse bounded.
    coupling = coupling + (itself - powers / len(tangent.shape)) * eye_like(rank, points)
    cosines = points.mT @ conj(points)
    response = blocks.mT[:, :, None, None, None, :] * cosines.mT[:, None, :, None, :, None]
    size = groups * rank**2
    feedback = xp.reshape(response * coupling[:, None, None, ...], (size, size))
    try:
        woodbury = xp.linalg.inv(eye_like(size, points) + feedback)
    except LINALG_ERRORS:  # terms that coincide
        return lambda vector: vector @ blocks

    roots = xp.sqrt(tangent.powers)  # they keep the inverse symmetric where groups differ in size

    def inverse(vector: Array) -> Array:
        separate = (vector / roots) @ blocks
        overlaps = woodbury @ xp.reshape(separate.mT @ conj(points), (size,))
        correction = xp.sum(coupling * xp.reshape(overlaps, (groups, rank, rank)), axis=1) @ blocks
        return (separate - points @ correction) * roots

    return inverse
