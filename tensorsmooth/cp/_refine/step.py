"""The linear problem of one Gauss-Newton step, solved by preconditioned conjugate gradients."""

from collections.abc import Callable
from typing import TypeAlias

from tensorsmooth._base.arrays import Array, cast, conj, eye_like
from tensorsmooth._base.linalg import inner, linalg_errors
from tensorsmooth.multilinear._formed import FormedTangent
from tensorsmooth.multilinear._tangent import Tangent, conjugate_gradients

Operator: TypeAlias = Callable[[Array], Array]

_DIRECT_UNKNOWNS = 200
_MAX_STEPS = 100


class StepSolver:
    """Solves (JᴴJ + damping) x = descent, for the entries where `movable` is 1, or for all if it is None.

    `coverage` is about the diagonal of JᴴJ: under a mask, each row's share of observed entries.
    """

    def __init__(
        self, tangent: Tangent, damping: Array, coverage: Array, accuracy: float, movable: Array | None
    ) -> None:
        self.tangent, self.coverage, self.accuracy, self.movable = tangent, coverage, accuracy, movable
        self.added = damping * coverage
        # Where JᴴJ is singular, an inverse with less damping than this is lost to rounding.
        self._safe_damping = damping + 1e-9

    def unbounded(self, descent: Array) -> tuple[Array, float]:
        """The step, and the fall in the loss that the linear model promises for it."""
        inverse = self._preconditioner(self.movable)
        step = self._solve(descent, inverse if self.movable is None else _restricted(inverse, self.movable))
        return step, inner(step, descent + self.added * step)

    def bounded(self, descent: Array, floor: Array, *, is_nearly_diagonal: bool) -> tuple[Array, float]:
        """The same with no entry below `floor`: pin those that would cross it, and solve again.

        If JᴴJ `is_nearly_diagonal` at the bounds, entries that would cross even on their own start out
        pinned.
        """
        xp, normal = self.tangent.xp, self.tangent.normal
        free = (
            descent > floor * (self.coverage + self.added)
            if is_nearly_diagonal
            else (floor < 0) | (descent > 0)
        )
        if self.movable is not None:
            free &= self.movable != 0
        pinned = xp.where(free, xp.zeros_like(floor), floor)
        target = descent - normal(pinned) if bool(xp.any(pinned != 0)) else descent
        inverse = self._preconditioner(cast(free, floor))
        for _ in range(1 if is_nearly_diagonal else 3):
            step = pinned + self._solve(target, _restricted(inverse, cast(free, floor)))
            if not bool(xp.any(step < floor)):
                break
            free = free & (step >= floor)
            pinned = xp.where(free, xp.zeros_like(floor), floor)
            target = descent - normal(pinned)
        step = xp.maximum(step, floor)
        return step, inner(step, 2 * descent - normal(step))

    def _solve(self, target: Array, precondition: Operator) -> Array:
        def apply(vector: Array) -> Array:
            return self.tangent.normal(vector) + self.added * vector

        return conjugate_gradients(
            apply, precondition, target, tolerance=self.accuracy, max_steps=_MAX_STEPS
        )[0]

    def _preconditioner(self, free: Array | None) -> Operator:
        tangent = self.tangent
        if isinstance(tangent, FormedTangent):
            free = tangent.xp.ones_like(tangent.points) if free is None else free
            if exact := tangent.inverse(self._safe_damping * self.coverage, free):
                return exact
        return _restricted(_approximate_inverse(tangent, self._safe_damping), self.coverage**-0.5)


def _restricted(inverse: Operator, scales: Array) -> Operator:
    """Zeros among the `scales` keep every direction of conjugate gradients off those entries."""
    return lambda vector: scales * inverse(scales * vector)


def _approximate_inverse(tangent: Tangent, damping: Array) -> Operator:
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
    except linalg_errors():  # terms that coincide
        return lambda vector: vector @ blocks

    roots = xp.sqrt(tangent.powers)  # they keep the inverse symmetric where groups differ in size

    def inverse(vector: Array) -> Array:
        separate = (vector / roots) @ blocks
        overlaps = woodbury @ xp.reshape(separate.mT @ conj(points), (size,))
        correction = xp.sum(coupling * xp.reshape(overlaps, (groups, rank, rank)), axis=1) @ blocks
        return (separate - points @ correction) * roots

    return inverse
