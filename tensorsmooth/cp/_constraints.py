"""What a mode's factor may be. The refiner asks each mode's constraint, and knows none of them by name."""

import math
from collections.abc import Sequence
from typing import Protocol

from tensorsmooth._base.arrays import Array, namespace
from tensorsmooth.cp._terms import normalised
from tensorsmooth.multilinear._flatten import Groups
from tensorsmooth.multilinear._model import Model


class Constraint(Protocol):
    def nearest(self, factor: Array) -> tuple[Array, Array]:
        """The allowed factor whose columns are nearest to these up to sign, and the signs."""

    def least_change(self, factor: Array) -> Array:
        """How far down each entry may move."""


class Free:
    def nearest(self, factor: Array) -> tuple[Array, Array]:
        return factor, namespace(factor).ones_like(factor[0, :])

    def least_change(self, factor: Array) -> Array:
        return namespace(factor).full_like(factor, -math.inf)


class NonNegative:
    def nearest(self, factor: Array) -> tuple[Array, Array]:
        xp = namespace(factor)
        signs = xp.where(xp.sum(factor * xp.abs(factor), axis=0) < 0, -1.0, xp.ones_like(factor[0, :]))
        return xp.clip(factor * signs, min=0.0), signs

    def least_change(self, factor: Array) -> Array:
        return -factor


FREE, NONNEGATIVE = Free(), NonNegative()


def feasible(model: Model, constraints: Sequence[Constraint], ties: Groups) -> Model:
    """The nearest model that meets the constraints. Its weights are positive if any mode is constrained."""
    free = [group for group in ties if constraints[group[0]] is FREE]
    if len(free) == len(ties):
        return model
    xp = namespace(model.weights)
    factors, signs = zip(
        *(c.nearest(f) for c, f in zip(constraints, model.factors, strict=True)), strict=True
    )
    turned = list(factors)
    if takers := [group for group in free if len(group) % 2]:  # modes that can take each term's sign
        sign = xp.where(math.prod(signs, start=model.weights) < 0, -1.0, xp.ones_like(model.weights))
        for mode in takers[0]:
            turned[mode] = turned[mode] * sign
    return normalised(turned, ties, xp.abs(model.weights))
