"""Accelerated EM, for several starts at once.

Plain EM is slow where components overlap. So each step also goes along a quasi-Newton direction: L-BFGS with
the EM step as its preconditioner (Jamshidian and Jennrich, JRSS B 59, 1997). The gain that this direction
predicts is called the *promise*, and a start stops when its promise is small.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from tensorsmooth._base.budget import Budget
from tensorsmooth.gmm._em.families import Family

EStep: TypeAlias = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""Maps a stack of mixtures' coefficients to the statistics that they give, and their mean log-likelihoods."""

_REMEMBERED_STEPS = 10
"""The length of L-BFGS's history."""
_LEAST_DAMPING = 0.02
"""A quasi-Newton step that still fails at this share of its length is replaced by a plain EM step."""
_CAUTION = 10
"""The promise must be this many times below the tolerance, because it can understate the gain to come."""
_STALL_STEPS = 20
"""A start also stops when this many steps together gain less than the tolerance."""
_MOST_SLOWNESS = 5
"""The tolerance is divided by the fourth power of the slowness (see `Goal`), capped at this value."""
_HORIZON = 15
"""A start is given up if even this many times its promise would leave it behind the best one."""


@dataclass(frozen=True)
class Goal:
    """When to stop, as gains in mean log-likelihood.

    Where components overlap, plain EM takes tiny steps that look like convergence. The *slowness*, which is
    the promise divided by the gain of a plain EM step, reveals this. The larger it is, the more `tolerance`
    is tightened, though never below `negligible`.
    """

    tolerance: float
    negligible: float
    most_steps: int
    is_rough: bool = False
    """Whether to stop at the first small promise. That is accurate enough for comparing starts."""
    to_beat: float = -math.inf
    """A known mean log-likelihood. A start that cannot reach it is given up."""


class Runs(NamedTuple):
    statistics: np.ndarray
    history: np.ndarray
    """Each start's mean log-likelihood after each step, one row per step."""
    converged: bool


class _Point(NamedTuple):
    """Statistics, and the result of one EM step from them. Each field has one entry per start."""

    statistics: np.ndarray
    likelihood: np.ndarray
    image: np.ndarray
    """The statistics after the step."""
    coefficients: np.ndarray
    """The coefficients after the step."""
    gradient: np.ndarray
    """The step's change in the coefficients: to first order, the likelihood's gradient in the statistics."""
    move: np.ndarray
    """The EM step, which is the gradient preconditioned by the Fisher information."""


def noise_gain(parameters: int, count: float) -> float:
    """The gain in mean log-likelihood below which further steps only fit noise.

    It is tiny when rows far outnumber parameters, and never above 0.01.
    """
    return min(0.03 * (parameters / count) ** 2, 0.01)


def run_em(step: EStep, family: Family, starts: np.ndarray, goal: Goal, budget: Budget) -> Runs:
    """Run each start until it converges, or falls hopelessly behind the others."""

    def visit(statistics: np.ndarray, coefficients: np.ndarray) -> _Point:
        image, likelihood = step(coefficients)
        after = family.maximise(image)
        return _Point(statistics, likelihood, image, after, after - coefficients, image - statistics)

    path, coarse = [visit(starts, family.maximise(starts))], max(goal.tolerance, goal.negligible)
    results, history, running = path[0].image.copy(), [path[0].likelihood], np.arange(len(starts))
    before, slowness, damping = np.full(len(starts), np.nan), np.ones(len(starts)), 1.0
    for _ in budget.steps(goal.most_steps - 1, "EM"):
        here, direction = path[-1], _ascent(path)
        promise = np.abs(_dot(direction, here.gradient))
        slowness = np.maximum(slowness, promise / (np.abs(_dot(here.move, here.gradient)) + 1e-300))
        fine = np.maximum(goal.tolerance / np.minimum(slowness, _MOST_SLOWNESS) ** 4, goal.negligible)
        goes_on = promise > fine if goal.is_rough else ~_has_settled(promise, before, fine)
        goes_on &= here.likelihood + _HORIZON * promise >= max(goal.to_beat, history[-1].max())
        if len(history) > _STALL_STEPS:
            goes_on &= here.likelihood - history[-_STALL_STEPS][running] >= coarse
        if not goes_on.any():
            return Runs(results, np.array(history), True)
        if not goes_on.all():
            path = [_Point(*(field[goes_on] for field in point)) for point in path]
            running, direction, promise, slowness = (
                a[goes_on] for a in (running, direction, promise, slowness)
            )
        here = path[-1]
        damping, *target = _within_bounds(family, here, direction - here.move, damping * (len(path) > 1))
        there = visit(*target)
        if damping and np.any(there.likelihood < here.likelihood - coarse):
            damping, before = _reduced(damping), np.full(len(running), np.nan)
            continue
        path = [*path[-_REMEMBERED_STEPS:], there] if damping else [here, there]
        damping, before = min(4 * damping, 1.0) or 1.0, promise
        history.append(history[-1].copy())
        results[running], history[-1][running] = there.image, there.likelihood
    return Runs(results, np.array(history), False)


def _dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("skf,skf->s", left, right)


def _has_settled(promise: np.ndarray, before: np.ndarray, tolerance: np.ndarray) -> np.ndarray:
    """Whether the promise is well below the tolerance and has fallen since the step `before`.

    One small promise is not enough, since slow progress in one direction can hide behind fast progress in
    another.
    """
    is_falling = (promise < np.minimum(tolerance / _CAUTION, before)) & (before < _CAUTION * tolerance)
    return is_falling | (promise <= tolerance / _CAUTION**4)


def _ascent(path: list[_Point]) -> np.ndarray:
    """The L-BFGS direction, by the two-loop recursion.

    Where the likelihood was not concave along the last step, it is the EM step plus twice that last step.
    """
    gradient, direction, pairs = path[-1].gradient, path[-1].move, []
    for later, earlier in itertools.pairwise(reversed(path)):
        shift, fall = later.statistics - earlier.statistics, earlier.gradient - later.gradient
        curvature = _dot(shift, fall)
        inverse = np.divide(1, curvature, out=np.zeros_like(curvature), where=curvature > 1e-300)
        share = (inverse * _dot(shift, gradient))[:, None, None]
        gradient, direction = gradient - share * fall, direction - share * (earlier.move - later.move)
        pairs.append((shift, fall, inverse, share))
    for shift, fall, inverse, share in reversed(pairs):
        direction = direction + shift * (share - (inverse * _dot(fall, direction))[:, None, None])
    if not pairs or pairs[0][2].all():
        return direction
    return np.where(pairs[0][2][:, None, None] > 0, direction, path[-1].move + 2 * pairs[0][0])


def _within_bounds(
    family: Family, here: _Point, leap: np.ndarray, damping: float
) -> tuple[float, np.ndarray, np.ndarray]:
    """The damping used, statistics and coefficients after the EM step plus `damping` times `leap`.

    The damping is reduced until all weights and variances are positive.
    """
    while damping:
        statistics = here.image + damping * leap
        try:
            with np.errstate(invalid="raise", divide="raise"):
                return damping, statistics, family.maximise(statistics)
        except (FloatingPointError, np.linalg.LinAlgError):  # a negative weight or variance
            damping = _reduced(damping)
    return 0.0, here.image, here.coefficients


def _reduced(damping: float) -> float:
    return damping / 4 if damping > _LEAST_DAMPING else 0.0
