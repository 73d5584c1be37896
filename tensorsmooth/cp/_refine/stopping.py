"""When to stop refining: at rounding, where steps gain no more, or where terms diverge."""

import math
from dataclasses import dataclass

from tensorsmooth._base.arrays import cast, namespace, real
from tensorsmooth._base.linalg import inner
from tensorsmooth.cp._data.base import DOUBLE_EPSILON
from tensorsmooth.cp._problem import Problem
from tensorsmooth.multilinear._model import Model
from tensorsmooth.multilinear._tangent import Tangent

TIGHT = 1e-6
"""A fit is stationary when all further steps would gain less than this share of the loss."""
LOOSE = 1e-3
"""The same, for a fit that is only a stage on the way."""
DIVERGED = 1e3
"""Terms this many times as large as the tensor are not followed further."""

_CANCELLING = 10.0
"""Terms this many times as large as their sum are degenerate."""
_SHARPLY_CANCELLING = 40.0
"""The limit is higher after a tiny last step, which shows that the terms have stopped growing."""
_HARMLESS_TURN = 2e-9
"""An exact fit is finished once its residual could turn the weakest term by no more than this angle."""


@dataclass
class Progress:
    """The falls in the loss, extrapolated as a geometric series."""

    tolerance: float
    last_fall: float = math.inf

    def remaining(self, promised: float) -> float:
        """What the step that promises this fall, and all after it, would gain."""
        return promised / (1 - min(promised / self.last_fall, 0.95))

    def is_spent(self, promised: float, loss: float, rounding_error: float) -> bool:
        return promised >= 0 and (
            self.remaining(promised) <= self.tolerance * loss or promised <= rounding_error
        )

    def misses(self, goal: float, promised: float, loss: float) -> bool:
        """Whether `goal` is out of reach: even ten times the expected fall would not bring the loss to it."""
        return loss - 10 * max(self.remaining(promised), self.last_fall) > goal


def is_at_rounding(problem: Problem, model: Model, loss: float, *, polish: bool) -> bool:
    """Whether the residual is rounding error. To `polish` is to go on for the last two digits."""
    weakest = float(namespace(model.weights).min(abs(model.weights)))
    harmless = max((_HARMLESS_TURN * weakest) ** 2, DOUBLE_EPSILON**2 * problem.data.energy)
    return loss <= min(problem.least_loss * (1e-4 if polish else 1), harmless)


def cancellation(problem: Problem, model: Model) -> float:
    """How many times larger than the tensor the terms are."""
    return math.sqrt(inner(model.weights, model.weights) * problem.data.coverage / problem.data.energy)


def is_degenerate(problem: Problem, model: Model, tangent: Tangent, loss: float, *, is_sharp: bool) -> bool:
    """Cancelling terms are degenerate, unless they are exact, or cancel mildly at a sharp optimum."""
    size = cancellation(problem, model)
    if loss <= problem.exact_loss or size > DIVERGED:
        return size > DIVERGED
    signs = cast(tangent.xp.sign(model.weights), tangent.gram)
    # Two opposed terms at cosine -1 + c are 1 / √c times as large as their sum.
    closest = 1 + float(tangent.xp.min(real(tangent.gram * signs * signs[:, None])))
    limit = _SHARPLY_CANCELLING if is_sharp else _CANCELLING
    return size > limit or closest < limit**-2
