"""The Gauss-Newton iteration."""

import math
from typing import NamedTuple

from tensorsmooth._base.arrays import Array, namespace
from tensorsmooth._base.budget import Budget
from tensorsmooth._base.linalg import inner
from tensorsmooth.cp._constraints import feasible
from tensorsmooth.cp._data.base import DOUBLE_EPSILON
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._refine.damping import Damping
from tensorsmooth.cp._refine.fit import Fit, Stop
from tensorsmooth.cp._refine.step import StepSolver
from tensorsmooth.cp._refine.stopping import (
    DIVERGED,
    LOOSE,
    TIGHT,
    Progress,
    cancellation,
    is_at_rounding,
    is_degenerate,
)
from tensorsmooth.cp._refine.sweeping import settled, swept
from tensorsmooth.cp._terms import normalised
from tensorsmooth.multilinear._formed import FormedTangent
from tensorsmooth.multilinear._model import Model
from tensorsmooth.multilinear._tangent import Tangent

_SHORT_TURN = 0.01
"""The model is nearly linear over a step that changes no entry of a unit vector by much more than this."""
_EASY_STEPS = 4
"""A well-conditioned fit from a good start is over after this many steps."""
_LARGEST_FACTOR = 2**22
"""A step holds sixty arrays of a factor's size. Above this many entries in one, sweeps do all the work."""
_CHEAP_PASS = 1e6
"""Below this work, an exact fit gets one more step just to polish its last digits."""


class _Point(NamedTuple):
    model: Model
    tangent: Tangent
    diagonal: Array
    loss: float
    descent: Array
    rounding_error: float
    scatter: float | None


class _Step(NamedTuple):
    turns: Array
    """The change in the unit vectors."""
    weights: Array
    longest: float
    promised: float
    """The fall in the loss, were the model linear."""
    damped_share: float
    """The share of that fall which the damping accounts for."""


def refine(
    problem: Problem,
    model: Model,
    budget: Budget,
    *,
    tolerance: float = TIGHT,
    max_steps: int = 60,
    goal: float = math.inf,
) -> Fit:
    """Levenberg-Marquardt from `model`. It gives up once the loss is not heading below `goal`."""
    model = feasible(model, problem.constraints, problem.ties)
    if model.rank == 0:
        return Fit(model, problem.data.energy, Stop.STATIONARY)
    # An overcomplete start is often exact already, and only the residual itself can show that.
    expected = min(goal, 0.0 if model.rank > max(problem.shape) else math.inf)
    if max_steps and not problem.data.has_core:  # here sweeps with momentum do more than steps, for less
        are_steps_quick = problem.data.in_memory() is not None
        model, has_settled = settled(problem, model, max(tolerance, LOOSE * are_steps_quick), budget)
        is_huge = max(problem.shape) * model.rank > _LARGEST_FACTOR and not are_steps_quick
        if is_huge and len(problem.ties) == len(problem.shape):
            return _finished(problem, _evaluate(problem, model, expected), None, is_stationary=has_settled)
    point = _evaluate(problem, model, expected)
    is_cheap = math.prod(problem.shape) * model.rank < _CHEAP_PASS
    damping, progress, is_linear = Damping(), Progress(tolerance), False
    for count in budget.steps(max_steps, f"refining rank {model.rank}"):
        is_done = is_at_rounding(problem, point.model, point.loss, polish=count > 0 or is_cheap)
        if is_done or cancellation(problem, point.model) > DIVERGED:
            break
        step = _propose(problem, point, damping, accuracy=0.02 if is_linear else 0.1)
        if progress.is_spent(step.promised, point.loss, point.rounding_error):
            if damping.relax(step.damped_share):
                continue
            return _finished(problem, point, None if damping.rejections else step, is_stationary=True)
        if count > 2 and progress.misses(goal, step.promised, point.loss):
            break
        is_curved = not (is_linear or damping.rejections) and (count > 0 or step.longest > 3 * _SHORT_TURN)
        trial = _evaluate(
            problem,
            _moved(problem, point, step, is_curved),
            point.loss - step.promised,
            is_hard=count >= _EASY_STEPS,
        )
        fall = point.loss - trial.loss
        gain_ratio = fall / step.promised if step.promised > 0 else -1.0
        is_linear = abs(gain_ratio - 1) < 0.1 and step.longest < 5 * _SHORT_TURN
        damping.update(gain_ratio, is_linear)
        if gain_ratio > 0:
            point, progress.last_fall = trial, fall
        del trial
    return _finished(problem, point, None, is_stationary=point.loss <= problem.least_loss)


def _evaluate(problem: Problem, model: Model, expected_loss: float, *, is_hard: bool = False) -> _Point:
    tangent, diagonal, slope = problem.data.linearised(model, problem.ties, expected_loss, is_hard=is_hard)
    return _Point(model, tangent, diagonal, *slope)


def _propose(problem: Problem, point: _Point, damping: Damping, accuracy: float) -> _Step:
    xp, tangent = namespace(point.descent), point.tangent
    weights = xp.where(point.model.weights == 0, 1e-9 * math.sqrt(point.loss), point.model.weights)
    added = damping.of_terms(point.loss, weights)
    solver = StepSolver(tangent, added, point.diagonal, accuracy, problem.movable(tangent))
    if (floor := problem.least_changes(tangent)) is None:
        change, promised = solver.unbounded(point.descent)
    else:
        floor *= weights
        change, promised = solver.bounded(point.descent, floor, is_nearly_diagonal=problem.loss == "poisson")
    share = inner(change, added * change) / promised if promised > 0 else 0.0
    turns = change / weights
    return _Step(turns, weights, float(xp.max(xp.abs(turns))), promised, share)


def _moved(problem: Problem, point: _Point, step: _Step, is_curved: bool) -> Model:
    """The model after a step. A sweep of alternating least squares brings it back into a curved valley."""
    ties, tangent = problem.ties, point.tangent
    model = normalised(tangent.unstack(tangent.points + step.turns), ties, step.weights)
    model = feasible(model, problem.constraints, ties)
    # Near rounding, a sweep's own errors undo its gain.
    is_worth_it = is_curved and point.loss > DOUBLE_EPSILON * problem.data.energy
    is_quick = tangent.observed is None or isinstance(tangent, FormedTangent)
    return swept(problem, model) if (is_worth_it and is_quick) or problem.data.needs_sweeps else model


def _finished(problem: Problem, point: _Point, last: _Step | None, *, is_stationary: bool) -> Fit:
    is_sharp = last is not None and last.longest < 0.3 * _SHORT_TURN
    stop = Stop.STATIONARY if is_stationary else Stop.UNFINISHED
    if is_degenerate(problem, point.model, point.tangent, point.loss, is_sharp=is_sharp):
        stop = Stop.DEGENERATE
    return Fit(point.model, point.loss, stop, scatter=point.scatter)
