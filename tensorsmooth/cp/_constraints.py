"""What a mode's factor may be: anything, non-negative, or known in its first columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tensorsmooth._base.arrays import Array, adjoint, cast, is_complex, like, namespace, to_host
from tensorsmooth.cp._terms import joined, normalised, select
from tensorsmooth.multilinear._flatten import Groups
from tensorsmooth.multilinear._model import Model


@dataclass(frozen=True, eq=False)
class Constraint:
    is_nonnegative: bool = False
    """Whether the columns that are not known must be."""
    known: Array | None = None
    """Unit columns, which the first terms must have."""

    @property
    def count(self) -> int:
        """The number of known columns."""
        return 0 if self.known is None else self.known.shape[1]

    def imposed(self, factor: Array) -> Array:
        """The nearest allowed factor, or stack of factors."""
        xp = namespace(factor)
        factor = xp.clip(factor, min=0.0) if self.is_nonnegative else 1 * factor
        if self.known is not None:
            factor[..., : self.count] = cast(self.known, factor)
        return factor

    def start(self, factor: Array, starts: int = 1) -> Array:
        """Random columns for one start, or several side by side, made to meet the constraint."""
        if self is FREE:
            return factor
        xp, factor = namespace(factor), abs(factor) if self.is_nonnegative else factor
        by_start = xp.permute_dims(xp.reshape(factor, (factor.shape[0], starts, -1)), (1, 0, 2))
        return xp.reshape(xp.permute_dims(self.imposed(by_start), (1, 0, 2)), factor.shape)

    def movable(self, factor: Array) -> Array:
        """1 on the entries that a step may change, and 0 on the others."""
        flags = namespace(factor).ones_like(factor)
        flags[:, : self.count] = 0
        return flags

    def least_change(self, factor: Array) -> Array:
        """How far down each entry may move."""
        floor = -factor if self.is_nonnegative else namespace(factor).full_like(factor, -math.inf)
        floor[:, : self.count] = 0
        return floor


FREE, NONNEGATIVE = Constraint(), Constraint(is_nonnegative=True)


def feasible(model: Model, constraints: Sequence[Constraint], ties: Groups) -> Model:
    """A nearby model that meets the constraints. Its weights are positive if any mode is constrained."""
    if all(constraint is FREE for constraint in constraints):
        return model
    weights, factors = _known_first(model, constraints, ties)
    xp, signs = namespace(weights), weights
    for mode, constraint in enumerate(constraints):
        if constraint.is_nonnegative:  # each vector is turned to its more positive side
            leaning = xp.sum(factors[mode] * xp.abs(factors[mode]), axis=0)
            leaning[: constraint.count] = 1
            turns = xp.where(leaning < 0, -1.0, xp.ones_like(leaning))
            factors[mode], signs = factors[mode] * turns, signs * turns
    if (taker := sign_taker(constraints, ties)) and not constraints[taker[0]].is_nonnegative:
        for mode in taker:
            factors[mode] = factors[mode] * xp.where(signs == 0, xp.ones_like(signs), xp.sign(signs))
    return normalised(
        [each.imposed(f) for each, f in zip(constraints, factors, strict=True)], ties, abs(weights)
    )


def _known_first(model: Model, constraints: Sequence[Constraint], ties: Groups) -> Model:
    """The terms that are nearest to the known columns come first, with weights for those columns."""
    if not (count := max(constraint.count for constraint in constraints)):
        return model
    nearest, overlaps = nearest_to_known(model, constraints)
    if model.rank < count:
        missing = [like(np.zeros((size, count - model.rank)), model.factors[0]) for size in model.shape]
        model = joined(model, normalised(missing, ties))
    weights, factors = select(model, np.r_[nearest, np.delete(np.arange(model.rank), nearest)])
    return Model(weights * like(np.r_[overlaps, np.ones(model.rank - count)], factors[0]), factors)


def nearest_to_known(model: Model, constraints: Sequence[Constraint]) -> tuple[np.ndarray, np.ndarray]:
    """A term for each known component, and their cosine. Terms beyond the model's rank count as zero."""
    from scipy.optimize import linear_sum_assignment

    count = max(constraint.count for constraint in constraints)
    cosines = np.zeros((count, max(count, model.rank)), complex if is_complex(model.factors[0]) else float)
    cosines[:, : model.rank] = 1
    for constraint, factor in zip(constraints, model.factors, strict=True):
        if constraint.known is not None:
            cosines[: constraint.count, : model.rank] *= to_host(adjoint(constraint.known) @ factor)
    # A term that is in its place already keeps it, even if another has the same column.
    _, nearest = linear_sum_assignment(np.abs(cosines) + 1e-9 * np.eye(*cosines.shape), maximize=True)
    return nearest, cosines[np.arange(count), nearest]


def sign_taker(constraints: Sequence[Constraint], ties: Groups) -> tuple[int, ...] | None:
    """The group of modes that is freest to take each term's sign, among those of odd size."""
    odd = [group for group in reversed(ties) if len(group) % 2]
    return min(
        odd, key=lambda g: (constraints[g[0]].is_nonnegative, constraints[g[0]].count, len(g)), default=None
    )
