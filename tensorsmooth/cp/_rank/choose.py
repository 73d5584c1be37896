"""Choosing a rank where none is clear, because terms fade into the noise or keep coming."""

import math
from dataclasses import replace

import numpy as np

from tensorsmooth.cp._budget import Budget
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._rank.choice import RankScan
from tensorsmooth.cp._rank.scan import COLLAPSE, collapse_needed, scan
from tensorsmooth.cp._rank.spectrum import Spectrum
from tensorsmooth.cp._refine import Fit, refine
from tensorsmooth.cp._search.compare import Ranks
from tensorsmooth.cp._search.evidence import CLEAR
from tensorsmooth.cp._search.loop import Outcome, improve
from tensorsmooth.cp._search.moves import resized


def choose(
    problem: Problem, spectrum: Spectrum, outcomes: list[Outcome], rng: np.random.Generator, budget: Budget
) -> tuple[Outcome, str, RankScan | None]:
    """The checked fit of the best-supported rank, the reason for it, and the scan if it took one."""
    knee = best_knee(outcomes)
    # One faint term beyond a knee may be real. Several are more likely to be the shape of the noise.
    most = math.inf if knee is None else knee.fit.rank + 1
    whole = [each for each in outcomes if _explains_all(each) and each.fit.rank <= most]
    table = None
    if whole:
        fit = min(whole, key=lambda each: each.fit.rank).fit
        reason = "the least found that leaves only noise, but a component is near the noise"
    elif knee:
        fit, reason = knee.fit, "further terms exceed the noise, but are far weaker than these"
    elif budget.expired and (seen := _seen(outcomes)):
        fit, reason = (
            _strong_part(problem, max(seen, key=_sharpness), rng, budget),
            "the one that stood out most",
        )
    else:
        rank, fall = spectrum.steepest_fall()
        table, fit = scan(problem, rng, budget, at_least=rank + 1 if fall > CLEAR else 1)
        reason = "the best supported in a scan of ranks"
    fit, evidence, _ = improve(problem, fit, Ranks.given(fit.rank), rng, budget)
    return Outcome(fit, replace(evidence, spare_terms=0)), reason, table


def best_knee(outcomes: list[Outcome]) -> Outcome | None:
    return max(
        (each for each in _seen(outcomes) if _sharpness(each) > 1),
        key=lambda each: (each.fit.rank > 1, _sharpness(each)),
        default=None,
    )


def _seen(outcomes: list[Outcome]) -> list[Outcome]:
    return [each for outcome in outcomes for each in (*outcome.trail, outcome) if each.fit.rank]


def _sharpness(outcome: Outcome) -> float:
    """The weakest term over the best further one, relative to the ratio that makes a knee.

    A lower ratio will do where uneven noise accounts for the further term.
    """
    fit, evidence, _ = outcome
    needed = collapse_needed(fit.rank) * (CLEAR / COLLAPSE if evidence.leaves_uneven_noise else 1)
    return (
        0.0
        if fit.is_degenerate
        else evidence.weakest / (needed * max(evidence.further, evidence.noise_weight))
    )


def _strong_part(problem: Problem, outcome: Outcome, rng: np.random.Generator, budget: Budget) -> Fit:
    """The fit less the terms after its steepest fall in worth, if that is as steep as a knee."""
    fit, worths = outcome.fit, np.sort(outcome.evidence.worths)[::-1]
    falls = worths[:-1] / np.maximum(worths[1:], 1e-300) / [collapse_needed(k) for k in range(1, fit.rank)]
    if not np.any(falls > 1):
        return fit
    model = resized(problem, fit, int(np.argmax(falls)) + 1, rng, budget)
    return replace(refine(problem, model, budget), route=fit.route)


def _explains_all(outcome: Outcome) -> bool:
    """Enough faint terms make any residual look white, so most of the terms must be more than that."""
    fit, evidence, _ = outcome
    is_sound = fit.rank > 0 and not fit.is_degenerate and evidence.leaves_only_noise
    return is_sound and bool(np.median(evidence.worths) > CLEAR * evidence.noise_weight)
