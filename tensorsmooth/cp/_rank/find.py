"""Finding the rank: search from one first fit after another, until one leaves only noise."""

from dataclasses import replace

import numpy as np

from tensorsmooth._base.budget import Budget
from tensorsmooth._base.names import named
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._rank.choice import RankChoice
from tensorsmooth.cp._rank.choose import best_knee, checked, choose
from tensorsmooth.cp._rank.doubling import doubling_fits
from tensorsmooth.cp._rank.first_fits import FirstFits, around, is_short, is_small
from tensorsmooth.cp._rank.spectrum import crowd_in, spectrum_of
from tensorsmooth.cp._rank.walk import Walk
from tensorsmooth.cp._refine import TIGHT, Fit, refine
from tensorsmooth.cp._search.compare import Ranks, is_better
from tensorsmooth.cp._search.evidence import status
from tensorsmooth.cp._search.loop import Outcome, improve
from tensorsmooth.cp._search.noise import can_hide_terms
from tensorsmooth.cp._starts.jennrich import Pencil
from tensorsmooth.cp._terms import select, spikes

_SPIKED = "only noise is left, apart from single entries that stand out from it"


class NoStructure(ValueError):
    """The tensor cannot be told from noise."""


def find_rank(
    walk: Walk, pencil: Pencil, given: Fit | None, rng: np.random.Generator
) -> tuple[Outcome, RankChoice]:
    """The checked fit of the best-supported rank, and the evidence for that rank."""
    problem, budget = walk.problem, walk.budget
    if pencil.fit is not None and not _fits_anything(problem, pencil.fit, rng):
        outcome = improve(problem, pencil.fit, around(problem, pencil.fit.rank), rng, budget)
        if outcome.evidence.is_exact:
            return outcome, _found(outcome, pencil.spectrum)
    spectrum, outcomes = spectrum_of(problem, rng), list[Outcome]()
    found = None
    if problem.data.has_core:
        candidates = FirstFits(problem, spectrum, rng, budget).in_turn(given, outcomes)
    else:
        candidates = doubling_fits(problem, given, rng, budget)
    for first, ranks in candidates:
        fit, evidence, _ = outcome = improve(problem, first, ranks, rng, budget)
        outcomes.append(outcome)
        if evidence.is_found and (found is None or is_better(problem, fit, found.fit, Ranks(0))):
            found = outcome
        is_final = evidence.is_exact or not can_hide_terms(problem, fit.rank)
        is_knee = evidence.is_noise_uneven and fit.rank > 1 and best_knee([outcome]) is not None
        if budget.expired or ((found is outcome or is_knee) and is_final):
            break
    is_shown = found is not None and spectrum.is_gap_above_noise and spectrum.gap == found.fit.rank
    if found is not None and (is_shown or walk.bears_out(found.fit, found.evidence)):
        if not found.evidence.is_exact and spikes(found.fit.model).any():
            return _without_weak_spikes(problem, found, rng, budget), RankChoice(
                False, _SPIKED, spectrum.values
            )
        return found, _found(
            found, spectrum.values, is_open=can_hide_terms(problem, found.fit.rank) and not is_shown
        )
    if not budget.expired:
        _require_structure(problem, outcomes, rng)
    (fit, evidence, _), reason = outcome, _ = choose(walk, outcomes, rng)
    if reason is None:
        return outcome, _found(outcome, spectrum.values, is_open=can_hide_terms(problem, fit.rank))
    is_over = evidence.is_exact or evidence.is_out_of_time or not is_short(problem, fit)
    if not (is_over or is_small(problem)) and (crowd := crowd_in(problem, fit.model, rng)):
        reason = f"the search ended while the residual still looked like {crowd} or more further terms"
        evidence = replace(evidence, is_out_of_work=True)
    return Outcome(fit, evidence), RankChoice(False, reason, spectrum.values)


def _found(outcome: Outcome, singular_values: np.ndarray, *, is_open: bool = False) -> RankChoice:
    """For a fit that leaves only rounding, or only noise that every term stands clear of."""
    fit, evidence, _ = outcome
    reason, doubt = (
        f"it is the lowest rank that was found to leave only {'rounding' if evidence.is_exact else 'noise'}",
        None,
    )
    if status(evidence) not in ("exact", "optimal"):
        doubt = "the fit is not confirmed"
    elif evidence.freedom == 0 and not fit.is_minimal:
        doubt = "any tensor like this one would be fitted so"
    elif is_open and not evidence.is_exact:
        doubt = "there are too few entries to rule out a further term"
    elif evidence.is_exact and evidence.is_loose:
        doubt = "the components are not fixed, so fewer may do"
    return RankChoice(not doubt, f"{reason}, but {doubt}" if doubt else reason, singular_values)


def _without_weak_spikes(
    problem: Problem, found: Outcome, rng: np.random.Generator, budget: Budget
) -> Outcome:
    """A term that rests on one entry is kept only if least squares would give up a component for it."""
    model, worths, is_spike = found.fit.model, found.evidence.worths, spikes(found.fit.model)
    kept = np.flatnonzero(~is_spike | (worths >= worths[~is_spike].min(initial=worths.max())))
    fit = replace(refine(problem, select(model, kept), budget), route=found.fit.route)
    return checked(problem, fit, rng, budget)


def _fits_anything(problem: Problem, fit: Fit, rng: np.random.Generator) -> bool:
    """Whether an exact fit shows nothing of the rank, as for two square slices, which always have one."""
    is_saturated = fit.rank > 2 and problem.spare_observations(fit.rank) <= 0
    return is_saturated and spectrum_of(problem, rng).gap is not None


def _require_structure(problem: Problem, outcomes: list[Outcome], rng: np.random.Generator) -> None:
    is_empty = bool(outcomes) and all(each.fit.loss > (1 - TIGHT) * problem.data.energy for each in outcomes)
    if is_empty and not crowd_in(problem, outcomes[0].fit.model, rng):
        raise NoStructure(
            "no structure was found in tensor: no rank-one term is stronger than noise would give; "
            f"to fit it regardless, pass a rank, as in {named('rank=3')}"
        )
