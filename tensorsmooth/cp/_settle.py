"""From a first fit to a verdict: check it, repair it, and start again where the evidence is not enough."""

import math
from dataclasses import dataclass

import numpy as np

from tensorsmooth.cp._budget import Budget
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._refine import Fit, refine
from tensorsmooth.cp._repair import (
    exchanged,
    is_exact,
    noise_reach,
    noise_weight,
    pruned,
    removal_costs,
    residual_terms,
    significant,
)
from tensorsmooth.cp._search import fit_afresh, race, racers
from tensorsmooth.cp._terms import congruences, joined, select

CLEAR = 2.0
"""A term stands clear of the noise at this multiple of the largest term that noise gives."""

_CHEAP_WORK = 3e6
_MAX_ROUNDS = 40
_SAME_LOSS = 1e-5
_SAME_TERMS = 0.98


@dataclass(frozen=True)
class Verdict:
    fit: Fit
    status: str
    repairs: int = 0
    restarts: int = 0


def first_fit(problem: Problem, rank: int, rng: np.random.Generator, budget: Budget) -> Fit:
    """A fit for `settle`, which has better ways than patience to finish one that converges slowly."""
    return fit_afresh(problem, rank, rng, budget, max_steps=5 if racers(problem, rank) else 30)


def settle(problem: Problem, fit: Fit, rng: np.random.Generator, budget: Budget) -> Verdict:
    """The best fit of this rank that can be found, or one of lower rank that leaves only noise."""
    rank, repairs, restarts, agreements, diverged = fit.rank, 0, 0, 0, 0
    is_new = fit.stationary or not racers(problem, rank)
    needed = 2 if _can_tell_noise(problem, rank) else 4
    for _ in budget.steps(_MAX_ROUNDS, "checking"):
        if is_new:
            status, candidate = _examine(problem, fit, rank, rng, budget, mend=agreements < needed)
            if status is not None:
                return Verdict(candidate, status, repairs, restarts)
            if _improves(candidate, fit):
                fit, repairs, agreements = candidate, repairs + 1, 0
                continue
        if agreements >= needed:
            return Verdict(fit, "optimal", repairs, restarts)
        if restarts >= _restart_limit(problem, rank) or diverged >= 3:
            break
        other, arrivals, tried = _restart(problem, fit, restarts, rng, budget)
        if not fit.stationary and not _improves(other, fit):
            other, arrivals = refine(problem, fit.model, budget), 1
        restarts, is_new = restarts + tried, _improves(other, fit)
        diverged += other.degenerate and (is_new or fit.degenerate)
        if is_new:
            fit, agreements = other, (arrivals - 1) * other.stationary
        elif other.loss <= fit.loss * (1 + _SAME_LOSS) and other.stationary and fit.stationary:
            agreements += arrivals
    return Verdict(fit, "degenerate" if fit.degenerate else "unconfirmed", repairs, restarts)


def _restart(
    problem: Problem, fit: Fit, done: int, rng: np.random.Generator, budget: Budget
) -> tuple[Fit, int, int]:
    """The best fit from new starts, how many of them arrived at it, and how many were tried."""
    starts = racers(problem, fit.rank)
    if not starts or done % (starts + 1) == starts:
        return fit_afresh(problem, fit.rank, rng, budget, guess=fit.model, whitened=done % 3 != 1), 1, 1
    models = race(problem, fit.rank, rng, budget)
    best = refine(problem, models[0], budget)
    arrivals = 1 + sum(congruences(best.model, model).min() > _SAME_TERMS for model in models[1:])
    # Where the residual leaves room, to have beaten so many starts is as good as two more that agree.
    return best, arrivals + 2 * _can_tell_noise(problem, fit.rank), starts


def _examine(
    problem: Problem, fit: Fit, rank: int, rng: np.random.Generator, budget: Budget, *, mend: bool
) -> tuple[str | None, Fit]:
    """A status and the fit that earns it, or None and an attempt at a better fit."""
    weakest = removal_costs(problem, fit.model).min()
    if fit.stationary and not is_exact(problem, fit) and math.sqrt(fit.loss) < 0.2 * weakest:
        return "optimal", fit  # the whole residual is too small to hold a term worth exchanging
    if not mend and not is_exact(problem, fit) and stands_clear(problem, fit):
        return None, fit
    lean = pruned(problem, fit, budget)
    if is_exact(problem, lean):
        return "exact", lean
    terms = residual_terms(problem, lean, min(max(2, rank // 8, rank - lean.rank), 32), rng, budget)
    strong = significant(problem, lean, terms)
    if strong.rank == 0 and stands_clear(problem, lean) and _can_tell_noise(problem, lean.rank):
        return "optimal" if lean.rank == rank else "overfactored", lean
    if strong.rank > 0 and lean.rank < rank:
        return None, grown(problem, lean, rank, rng, budget)
    return None, exchanged(problem, fit, strong if strong.rank else select(terms, [0]), budget)


def grown(problem: Problem, fit: Fit, rank: int, rng: np.random.Generator, budget: Budget) -> Fit:
    """The fit brought up to `rank` with terms from its residual."""
    return refine(
        problem, joined(fit.model, residual_terms(problem, fit, rank - fit.rank, rng, budget)), budget
    )


def stands_clear(problem: Problem, fit: Fit) -> bool:
    """Whether the fit is stationary, and none of its terms could be noise."""
    if not fit.stationary or fit.rank == 0:
        return False
    return bool(removal_costs(problem, fit.model).min() > CLEAR * noise_weight(problem, fit))


def _can_tell_noise(problem: Problem, rank: int) -> bool:
    """Whether the residual has enough freedom left for a missing term to show in it."""
    return problem.spare_observations(rank) > max(3 * noise_reach(problem) ** 2, 0.6 * problem.observations)


def _improves(candidate: Fit, fit: Fit) -> bool:
    if candidate.stationary and not fit.stationary:
        return candidate.loss <= fit.loss * (1 + _SAME_LOSS)
    return candidate.loss < fit.loss * (1 - (1e-2 if fit.degenerate else _SAME_LOSS))


def _restart_limit(problem: Problem, rank: int) -> int:
    return max(3 * racers(problem, rank), 12 if math.prod(problem.shape) * rank < _CHEAP_WORK else 4)
