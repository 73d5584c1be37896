"""The moves that change a fit's terms: drop, add and swap. Each returns a refined trial."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from tensorsmooth._base.arrays import adjoint, cast, conj, eye_like, to_host
from tensorsmooth._base.budget import Budget
from tensorsmooth._base.linalg import cholesky, gram
from tensorsmooth.cp._elimination import eliminated, loose_terms
from tensorsmooth.cp._plan import capacity, squarest_sides
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._refine import LOOSE, Fit, Stop, refine
from tensorsmooth.cp._search.evidence import MARGIN, Evidence
from tensorsmooth.cp._search.noise import further_terms, noise_level
from tensorsmooth.cp._terms import joined, select, term_gram
from tensorsmooth.multilinear._model import Model

_ROUGH = 0.01
"""A rough fit stops once the loss that it could still gain is this share of the noise weight squared."""
_STAGE_STEPS = 12
"""Gauss-Newton steps for a fit that is only a stage on the way."""
_IDLE = 1e3
"""Terms that are worth this many times less than the next may be left over from a fit with too many."""
_COPY = 0.01
"""A term that is worth less than this share of its weight nearly coincides with others."""
_CROWDED_OUT = 0.25
"""A term also nearly coincides with others if its worth over its weight is this far below the median."""
_FLAT, _FLAT_IF_EXACT = 0.02, 3e-3
"""A direction is flat where JᴴJ is below this. It is 1 along every direction for orthogonal terms."""


def drops(problem: Problem, fit: Fit, evidence: Evidence, loose: np.ndarray, budget: Budget) -> Iterator[Fit]:
    """Fits with fewer terms that may be as good, the likeliest first."""
    level, model = evidence.noise_weight, fit.model

    def trial(smaller: Model) -> Fit:
        goal = max(problem.least_loss, fit.loss + (fit.rank - smaller.rank) * level**2)
        return _roughly(problem, fit, smaller, budget, goal=goal)

    ascending = np.sort(evidence.worths)
    weakest, before_gaps = (
        ascending.min(initial=math.inf),
        ascending[:-1][ascending[1:] > _IDLE * ascending[:-1]],
    )
    if before_gaps.size:  # tiny terms that cancel each other must go together
        yield trial(_eliminated(problem, model, below=math.sqrt(_IDLE) * before_gaps[-1]))
    if weakest < level:
        yield trial(_eliminated(problem, model, below=level))
    if evidence.weakest < MARGIN * level:  # all modes together may make up for a term, where one alone cannot
        yield trial(_eliminated(problem, model, to=fit.rank - 1))
    if loose.size:
        yield trial(select(model, np.delete(np.arange(fit.rank), loose[np.argmin(evidence.worths[loose])])))


def untangled(
    problem: Problem, fit: Fit, evidence: Evidence, loose: np.ndarray, budget: Budget
) -> Fit | None:
    """The fit without its tangled terms, or None if it has none. Far weaker terms are distorted, and go too.

    Terms are tangled if three stand for two components, or if two copies of a strong component mimic a weak
    one by their difference.
    """
    sizes = np.abs(to_host(fit.model.weights))
    shares = evidence.worths / np.maximum(sizes, 1e-300)
    is_tangled = shares < max(_COPY, _CROWDED_OUT * np.median(shares) if fit.rank else 0)
    is_tangled[loose] |= is_tangled.any() or evidence.is_at_rounding
    if not is_tangled.any():
        return None
    kept = np.flatnonzero(~is_tangled & (sizes > _COPY * sizes[is_tangled].max()))
    return _after(fit, refine(problem, select(fit.model, kept), budget, max_steps=0))


def add(problem: Problem, fit: Fit, terms: Model, budget: Budget) -> Fit:
    """The fit with these terms too, refined only roughly."""
    return _roughly(problem, fit, joined(fit.model, terms), budget, max_steps=_STAGE_STEPS)


def swap(problem: Problem, fit: Fit, terms: Model, budget: Budget) -> Fit:
    """A fit of the same rank in which `terms` had the chance to displace the weakest."""
    larger = add(problem, fit, terms, budget)
    if 2 * larger.loss < fit.loss:  # the new terms halved the loss, so let them converge before dropping
        larger = _roughly(problem, fit, larger.model, budget)
    return _after(fit, refine(problem, _eliminated(problem, larger.model, to=fit.rank), budget))


def resume(problem: Problem, fit: Fit, budget: Budget) -> Fit:
    return _after(fit, refine(problem, fit.model, budget))


def resized(problem: Problem, fit: Fit, rank: int, rng: np.random.Generator, budget: Budget) -> Model:
    """The model with its weakest terms dropped, or the residual's strongest appended, to reach `rank`."""
    if fit.rank >= rank:
        return _eliminated(problem, fit.model, to=rank)
    return joined(fit.model, further_terms(problem, fit, rank - fit.rank, rng, budget).terms)


def loose_in(problem: Problem, fit: Fit, rng: np.random.Generator, *, is_rank_given: bool) -> np.ndarray:
    """The terms that can move without changing the tensor, so that fewer may do."""
    if fit.rank <= 1:
        return np.zeros(0, dtype=int)
    # The two quick tests below ignore missing entries, where any number of terms could hide. A noisy fit of a
    # given rank relies on them anyway, because the full test would double its time.
    data = problem.data
    hidden = data.hidden_terms(fit.model)
    is_seen_whole = data.coverage == 1 or (is_rank_given and fit.loss > problem.exact_loss)
    if hidden.size or (is_seen_whole and (_fills_a_flattening(problem, fit) or _are_far_apart(fit.model))):
        return hidden
    flat = _FLAT_IF_EXACT if fit.loss <= problem.exact_loss else _FLAT
    return loose_terms(problem.data.tangent(fit.model.factors, problem.ties), rng, flat=flat)


def _are_far_apart(model: Model) -> bool:
    """Three terms that stand for two lie in a plane in each mode, so two of them are within 60 degrees."""
    cosines = (to_host(abs(gram(factor))) - np.eye(model.rank) for factor in model.factors)
    return any(each.max() < 0.5 for each in cosines)


def _fills_a_flattening(problem: Problem, fit: Fit) -> bool:
    """Whether a flattening of the model has one singular value per term, at twice the edge of the noise."""
    sides = squarest_sides(problem.shape, problem.ties)
    sizes = [capacity(problem.shape, problem.ties, side) for side in sides]
    if fit.rank > min(sizes):
        return False
    left, right = (term_gram([fit.model.factors[mode] for mode in side]) for side in sides)
    edge = noise_level(problem, fit) * sum(map(math.sqrt, sizes))
    least = max(4 * edge**2, 1e-13 * problem.data.energy) / problem.data.coverage
    if (root := cholesky(left)) is None:
        return False
    scaled = root * cast(fit.model.weights, root)[:, None]
    return cholesky(adjoint(scaled) @ conj(right) @ scaled - least * eye_like(fit.rank, root)) is not None


def _eliminated(problem: Problem, model: Model, *, to: int = 0, below: float = math.inf) -> Model:
    return eliminated(model, problem.ties, to=to, below=below, visibility=problem.data.visibility(model))


def rough_tolerance(problem: Problem) -> float:
    """The tolerance of a fit that only has to be good enough to compare one rank with another."""
    stored = min(problem.observations, math.prod(problem.data.tensor.shape))  # zeros add little to the loss
    return min(LOOSE, _ROUGH * problem.noise_reach**2 / stored)


def _roughly(problem: Problem, fit: Fit, model: Model, budget: Budget, **options: Any) -> Fit:
    trial = refine(problem, model, budget, tolerance=rough_tolerance(problem), **options)
    is_rough = not trial.is_degenerate and trial.loss > problem.least_loss
    return _after(fit, replace(trial, stop=Stop.ROUGH) if is_rough else trial)


def _after(fit: Fit, trial: Fit) -> Fit:
    return replace(trial, route=fit.route)
