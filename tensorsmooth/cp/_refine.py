"""Damped Gauss-Newton to the least-squares optimum, with ties, missing entries and non-negativity."""

import math
from dataclasses import dataclass

from tensorsmooth._base.arrays import Array, cast, namespace, real
from tensorsmooth._base.linalg import inner
from tensorsmooth.cp._budget import Budget
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._step import StepSolver, row_coverage
from tensorsmooth.cp._sweeps import Sweeper
from tensorsmooth.cp._terms import normalised, term_gram
from tensorsmooth.multilinear._contract import residual_correlations
from tensorsmooth.multilinear._model import Model
from tensorsmooth.multilinear._tangent import Tangent

TIGHT = 1e-6
"""A fit is stationary when all further steps would gain less than this share of the loss."""
LOOSE = 1e-3

_SHORT_STEP = 0.01
_SWEEP_FLOOR = 1e-16  # below this a sweep's own rounding errors undo its gain
_CHEAP_STEP = 1e6
_DIVERGED = 1e3
_CANCELLING = 10.0
_LEAST_DAMPING = 1e-14


@dataclass(frozen=True)
class Fit:
    """A model with unit columns, and its squared residual."""

    model: Model
    loss: float
    stationary: bool = False
    degenerate: bool = False
    """Whether terms grow without bound and cancel, so that no best fit of this rank lies ahead."""

    @property
    def rank(self) -> int:
        return self.model.rank


@dataclass(frozen=True)
class _Point:
    model: Model
    tangent: Tangent
    descent: Array
    """Jᴴ times the residual."""
    loss: float
    blur: float
    """The rounding error of `loss`."""


def refine(
    problem: Problem,
    model: Model,
    budget: Budget,
    *,
    tolerance: float = TIGHT,
    max_steps: int = 200,
    goal: float | None = None,
) -> Fit:
    """Levenberg-Marquardt from `model`, cut short once the loss is below `goal` or not heading there."""
    if model.rank == 0:
        return Fit(model, problem.energy, stationary=True)
    # An overcomplete start is often exact already, and only the residual itself can show that.
    expected = goal or (0.0 if model.rank > max(problem.shape) else math.inf)
    point = _evaluate(problem, _feasible(problem, model), expected)
    is_cheap = math.prod(problem.shape) * model.rank < _CHEAP_STEP  # then even the last digits are worth one
    coverage = row_coverage(point.tangent)
    caution, growth, stationary, is_linear, last_fall = 0.03, 2.0, False, False, math.inf
    for count in budget.steps(max_steps, f"refining rank {model.rank}") if max_steps else ():
        # Rounding is reached once the residual could not turn even the weakest term.
        enough = min(
            0.01 * problem.rounding_loss if count or is_cheap else problem.exact_loss,
            _harmless_loss(problem, point.model),
        )
        is_done = point.loss <= max(goal or 0, enough)
        if is_done or cancellation(problem, point.model) > _DIVERGED:
            break
        # The curvature that Gauss-Newton neglects is about |residual| / |weight| for each term.
        weights = _nonzero(point.model.weights, point.loss)
        damping = caution * math.sqrt(point.loss) / abs(weights) + _LEAST_DAMPING
        solver = StepSolver(point.tangent, damping, coverage, 0.02 if is_linear else 0.1)
        if problem.nonnegative:
            step, promised = solver.bounded(point.descent, -point.tangent.points * weights)
        else:
            step, promised = solver.unconstrained(point.descent)
        del solver
        remaining = promised / (1 - min(promised / last_fall, 0.95))  # as a geometric series
        if promised >= 0 and (remaining <= tolerance * point.loss or promised <= point.blur):
            stationary = growth > 2 or caution < 1e-9 or inner(step, damping * step) <= 0.2 * promised
            if stationary:
                break
            caution /= 100  # the step is short only because it is damped
            continue
        if goal and count > 2 and point.loss - 10 * max(remaining, last_fall) > goal:
            break
        moved = _moved(problem, point, step / weights, weights)
        is_long = count > 0 or _longest(step / weights) > 3 * _SHORT_STEP
        if is_long and not is_linear and growth == 2 and point.loss > _SWEEP_FLOOR * problem.energy:
            moved = _swept(problem, moved)
        trial = _evaluate(problem, moved, point.loss - promised)
        gain = (point.loss - trial.loss) / promised if promised > 0 else -1.0
        is_linear = abs(gain - 1) < 0.1 and _longest(step / weights) < 5 * _SHORT_STEP
        if gain > 0:
            fall, point, growth = point.loss - trial.loss, trial, 2.0
            # Falls that shrink this fast say that the next is negligible, without the cost of solving for it.
            shrinkage, last_fall = fall / last_fall, fall
            if (
                is_linear
                and 0 < shrinkage < 0.03
                and fall * max(shrinkage, 1e-3) < 3 * tolerance * point.loss
            ):
                stationary = True
                break
            caution *= max(0.1 if is_linear else 0.25, 1 - (2 * min(gain, 1) - 1) ** 3)
        else:
            caution, growth = max(caution, 1e-4) * 2 * growth, 2 * growth
        del trial
    is_sharp = stationary and growth == 2 and _longest(step / weights) < 0.3 * _SHORT_STEP
    return _finished(problem, point, stationary, is_sharp)


def _harmless_loss(problem: Problem, model: Model) -> float:
    weakest = float(namespace(model.weights).min(abs(model.weights)))
    return max((1e7 * problem.precision * weakest) ** 2, 1e-6 * problem.rounding_loss)


def _longest(turns: Array) -> float:
    return float(namespace(turns).max(abs(turns)))


def _moved(problem: Problem, point: _Point, turns: Array, weights: Array) -> Model:
    tangent = point.tangent
    return _feasible(problem, normalised(tangent.unstack(tangent.points + turns), problem.ties, weights))


def _swept(problem: Problem, model: Model) -> Model:
    """One sweep of alternating least squares, which brings a straight step back into a curved valley."""
    if not problem.is_plain:
        return model
    sweeper = Sweeper(problem.tensor.load(), model.factors, ridge=_LEAST_DAMPING * model.rank)
    sweeper.sweep()
    return normalised(sweeper.scaled_factors, problem.ties)


def _finished(problem: Problem, point: _Point, stationary: bool, is_sharp: bool) -> Fit:
    """Cancelling terms are degenerate, unless they are exact, or cancel mildly at a sharp optimum."""
    xp, is_exact = point.tangent.xp, point.loss <= problem.exact_loss
    signs = cast(xp.sign(point.model.weights), point.tangent.gram)
    closest = 1 + float(xp.min(real(point.tangent.gram * signs * signs[:, None])))
    # Two opposed terms at cosine -1 + c are 1 / √c times as large as their sum.
    size = max(cancellation(problem, point.model), 1 / math.sqrt(max(closest, 1e-30)))
    limit = math.inf if is_exact else 4 * _CANCELLING if is_sharp else _CANCELLING
    if size > limit or cancellation(problem, point.model) > _DIVERGED:
        return Fit(point.model, point.loss, degenerate=True)
    return Fit(point.model, point.loss, stationary or is_exact)


def solve_mode(problem: Problem, model: Model, mode: int) -> Model:
    """The model with one untied factor replaced by its least-squares solution, given the others."""
    factors = list(model.factors)
    normal = term_gram(factors[:mode] + factors[mode + 1 :], _LEAST_DAMPING)
    factors[mode] = namespace(normal).linalg.solve(normal, _correlations(problem, model, None)[0][mode].mT).mT
    return normalised(factors, problem.ties)


def cancellation(problem: Problem, model: Model) -> float:
    """How many times larger than the tensor the terms are."""
    return math.sqrt(inner(model.weights, model.weights) * problem.observed_fraction / problem.energy)


def _nonzero(weights: Array, loss: float) -> Array:
    xp = namespace(weights)
    return xp.where(weights == 0, 1e-9 * math.sqrt(loss), weights)


def _feasible(problem: Problem, model: Model) -> Model:
    """The model, or under non-negativity the nearest one with each vector turned to its positive side."""
    if not problem.nonnegative:
        return model
    xp = namespace(model.weights)
    signs = [
        xp.where(xp.sum(f * xp.abs(f), axis=0) < 0, -1.0, xp.ones_like(model.weights)) for f in model.factors
    ]
    clipped = [xp.clip(factor * sign, min=0.0) for factor, sign in zip(model.factors, signs, strict=True)]
    return normalised(clipped, problem.ties, xp.abs(model.weights))


def _evaluate(problem: Problem, model: Model, expected_loss: float) -> _Point:
    tangent = Tangent(model.factors, problem.ties, problem.observed)
    weights = cast(model.weights, model.factors[0])
    magnitude = max(problem.energy, inner(weights, weights))
    if problem.observed is None and expected_loss > 1e-7 * magnitude:
        # |T - M|² = |T|² - 2⟨T, M⟩ + |M|² needs no residual, but keeps only the loss's leading digits.
        products = _correlations(problem, model, None)[0]
        overlap = inner(model.factors[0] * weights, products[0])
        loss = problem.energy - 2 * overlap + inner(weights, weights @ tangent.gram)
        if loss > 1e-8 * magnitude:
            own = tangent.powers * ((tangent.points * weights) @ tangent.mode_grams)
            return _Point(model, tangent, tangent.gather(products) - own, loss, 2e-15 * magnitude)
    products, loss = _correlations(problem, model, model)
    blur = 1e-15 * math.sqrt(loss * magnitude / problem.observations) + 1e-31 * magnitude
    return _Point(model, tangent, tangent.gather(products), loss, blur)


def _correlations(problem: Problem, model: Model, minus: Model | None) -> tuple[list[Array], float]:
    return residual_correlations(problem.tensor, model.factors, minus=minus, observed=problem.observed)
