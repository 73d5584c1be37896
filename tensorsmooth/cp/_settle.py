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
from tensorsmooth.cp._search import fit_afresh
from tensorsmooth.cp._terms import joined, select

CLEAR = 2.0
"""A term stands clear of the noise at this multiple of the largest term that noise gives."""

_CHEAP_WORK = 3e6
_MAX_ROUNDS = 40


@dataclass(frozen=True)
class Verdict:
    fit: Fit
    status: str
    repairs: int = 0
    restarts: int = 0


def settle(problem: Problem, fit: Fit, rng: np.random.Generator, budget: Budget) -> Verdict:
    """The best fit of this rank that can be found, or one of lower rank that leaves only noise."""
    rank, repairs, restarts, agreements, diverged = fit.rank, 0, 0, 0, int(fit.degenerate)
    is_new = True
    for _ in budget.steps(_MAX_ROUNDS, "checking"):
        if is_new:
            status, candidate = _examine(problem, fit, rank, rng, budget)
            if status is not None:
                return Verdict(candidate, status, repairs, restarts)
            if _improves(candidate, fit):
                fit, repairs, agreements = candidate, repairs + 1, 0
                continue
        if restarts >= _restart_limit(problem, rank) or diverged >= 4:
            break
        other = fit_afresh(problem, rank, rng, budget, guess=fit.model, whitened=restarts % 2 == 1)
        restarts, is_new = restarts + 1, _improves(other, fit)
        diverged += other.degenerate and (is_new or fit.degenerate)
        if is_new:
            fit, agreements = other, 0
        elif other.loss <= fit.loss * (1 + 1e-5) and other.stationary and fit.stationary:
            agreements += 1
            if agreements >= (1 if _can_tell_noise(problem, rank) else 3):
                return Verdict(fit, "optimal", repairs, restarts)
    return Verdict(fit, "degenerate" if fit.degenerate else "unconfirmed", repairs, restarts)


def _examine(
    problem: Problem, fit: Fit, rank: int, rng: np.random.Generator, budget: Budget
) -> tuple[str | None, Fit]:
    """A status and the fit that earns it, or None and an attempt at a better fit."""
    weakest = removal_costs(problem, fit.model).min()
    if fit.stationary and not is_exact(problem, fit) and math.sqrt(fit.loss) < 0.2 * weakest:
        return "optimal", fit  # the whole residual is too small to hold a term worth exchanging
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
        return candidate.loss <= fit.loss * (1 + 1e-5)
    return candidate.loss < fit.loss * (1 - (1e-2 if fit.degenerate else 1e-5))


def _restart_limit(problem: Problem, rank: int) -> int:
    return 16 if math.prod(problem.shape) * rank < _CHEAP_WORK else 4
