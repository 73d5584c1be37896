"""Choosing a rank where none is clear, because terms fade into the noise or keep coming.

A *knee* is a rank whose weakest term is worth far more than the best one left in the residual.
"""

import math
from dataclasses import replace

import numpy as np

from tensorsmooth._base.arrays import like, to_host
from tensorsmooth._base.budget import Budget
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._rank.replicate import STANDS_OUT, collapse_needed, replicated_rank
from tensorsmooth.cp._rank.spectrum import spectrum_of
from tensorsmooth.cp._rank.walk import COLLAPSE, Walk
from tensorsmooth.cp._refine import Fit, refine
from tensorsmooth.cp._search.compare import Ranks
from tensorsmooth.cp._search.evidence import CLEAR, Tally, weigh
from tensorsmooth.cp._search.loop import Outcome, improve
from tensorsmooth.cp._search.moves import resized
from tensorsmooth.cp._terms import joined, resting_places
from tensorsmooth.multilinear._model import Model

TIMED_OUT = "it was the best supported when the time ran out"


def choose(walk: Walk, outcomes: list[Outcome], rng: np.random.Generator) -> tuple[Outcome, str | None]:
    """The checked fit of the best-supported rank, and the reason for it; None if it is clear after all."""
    problem, budget, seen = walk.problem, walk.budget, _seen(outcomes)
    knee = best_knee(outcomes)
    # The rank is no higher than the first whose residual holds no term above the local noise.
    most = min((each.fit.rank for each in seen if each.evidence.leaves_uneven_noise), default=math.inf)
    most = min(most, knee.fit.rank + 1 if knee else math.inf)
    whole = [each for each in outcomes if _explains_all(each) and each.fit.rank <= most]
    if whole and walk.bears_out(*(least := min(whole, key=lambda each: each.fit.rank))[:2]):
        return checked(
            problem, least.fit, rng, budget
        ), "only noise is left, but a component is close to the noise"
    strong = knee.fit if knee else _strong_part(problem, seen[-1], rng, budget) if seen else None
    if budget.expired and seen:
        return checked(problem, strong or max(seen, key=_sharpness).fit, rng, budget), TIMED_OUT
    if strong:
        walk.known[strong.rank] = strong.model
    steepest, fall = spectrum_of(walk.evened.problem, walk.rng).steepest_fall()
    while True:
        rank, reason = replicated_rank(walk, strong.rank if strong else steepest * (fall > CLEAR))
        outcome, is_found = _in_plain_scale(walk, rank, rng)
        if (
            not outcome.fit.is_degenerate
            or walk.is_degenerate(rank)
            or walk.fall(rank) > STANDS_OUT
            or budget.expired
        ):
            break
        walk.degenerate.add(rank)
    if outcome.fit.rank > rank:
        reason += f"; {outcome.fit.rank - rank} more for single entries that outweigh a component"
    return outcome, None if is_found else TIMED_OUT if budget.expired else reason


def _in_plain_scale(walk: Walk, rank: int, rng: np.random.Generator) -> tuple[Outcome, bool]:
    """The least-squares fit that holds the walk's components, and whether it leaves only white noise."""
    problem, budget = walk.problem, walk.budget
    start = _with_spikes(problem, walk.model(rank), rng)
    fit = replace(refine(problem, start, budget), route=("terms that replicate", "Gauss-Newton"))
    if fit.rank == rank < problem.identifiable_rank and walk.leaves_only_noise(rank):
        free = improve(problem, fit, Ranks(rank + 1), rng, budget)
        if free.fit.rank == rank and free.evidence.is_found:
            return free, True
    best = checked(problem, fit, rng, budget)
    if _resting(best.fit.model) > _resting(fit.model):  # least squares gave a component up for a noisy slice
        best = Outcome(fit, replace(weigh(problem, fit), starts=Tally(), is_out_of_time=budget.expired))
    return best, False


def checked(problem: Problem, fit: Fit, rng: np.random.Generator, budget: Budget) -> Outcome:
    """The best fit of this rank, or of a lower one where some terms prove to be noise."""
    fit, evidence, _ = improve(problem, fit, Ranks.given(fit.rank), rng, budget)
    if evidence.spare_terms and fit.rank:
        return checked(problem, fit, rng, budget)
    return Outcome(fit, evidence)


def best_knee(outcomes: list[Outcome]) -> Outcome | None:
    return max(
        (each for each in _seen(outcomes) if _sharpness(each) > 1),
        key=lambda each: (each.fit.rank > 1, _sharpness(each)),
        default=None,
    )


def _resting(model: Model) -> int:
    return sum(map(bool, resting_places(model)))


def _with_spikes(problem: Problem, model: Model, rng: np.random.Generator) -> Model:
    """The model and a term for each entry that least squares would fit in place of its weakest term."""
    if not (problem.data.has_core and problem.data.in_memory()) or len(problem.ties) < len(problem.shape):
        return model
    residual = to_host(problem.data.residual(model, problem.ties, rng).tensor) * problem.data.coverage
    heights = residual if problem.is_constrained else np.abs(residual)
    places = np.nonzero(heights > np.min(np.abs(to_host(model.weights)) * problem.data.visibility(model)))
    if not 0 < len(places[0]) <= model.rank:
        return model
    factors = [
        np.equal.outer(np.arange(size), at) * 1.0 for size, at in zip(problem.shape, places, strict=True)
    ]
    factors[0] = factors[0] * np.sign(residual[places])
    return joined(
        model,
        Model(like(np.abs(residual[places]), model.weights), [like(f, model.factors[0]) for f in factors]),
    )


def _seen(outcomes: list[Outcome]) -> list[Outcome]:
    return [each for outcome in outcomes for each in (*outcome.trail, outcome) if each.fit.rank]


def _sharpness(outcome: Outcome) -> float:
    """The weakest term's worth over the best further one's, scaled so that a value above 1 is a knee.

    A lower ratio will do where uneven noise accounts for the further term.
    """
    fit, evidence, _ = outcome
    needed = collapse_needed(fit.rank) * (CLEAR / COLLAPSE if evidence.leaves_uneven_noise else 1)
    return (
        0.0
        if fit.is_degenerate
        else evidence.weakest / (needed * max(evidence.further, evidence.noise_weight))
    )


def _strong_part(problem: Problem, outcome: Outcome, rng: np.random.Generator, budget: Budget) -> Fit | None:
    """The fit less the terms after its steepest fall in worth, or None if that is not as steep as a knee."""
    fit, worths = outcome.fit, np.sort(outcome.evidence.worths)[::-1]
    falls = worths[:-1] / np.maximum(worths[1:], 1e-300) / [collapse_needed(k) for k in range(1, fit.rank)]
    if not np.any(falls > 1):
        return None
    model = resized(problem, fit, int(np.argmax(falls)) + 1, rng, budget)
    return replace(refine(problem, model, budget), route=fit.route)


def _explains_all(outcome: Outcome) -> bool:
    """Whether only noise is left and most terms are strong. Enough faint terms would whiten any residual."""
    fit, evidence, _ = outcome
    is_sound = fit.rank > 0 and not fit.is_degenerate and evidence.leaves_only_noise
    return is_sound and bool(np.median(evidence.worths) > CLEAR * evidence.noise_weight)
