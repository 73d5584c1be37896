"""A rank that no flattening shows: fit ever more terms, until some of them are to spare.

The ranks that are tried form a *ladder*, and each is a *rung*.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from tensorsmooth._base.budget import Budget
from tensorsmooth.cp._elimination import eliminated, worths
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._rank.spectrum import Spectrum
from tensorsmooth.cp._refine import LOOSE, refine
from tensorsmooth.cp._search.evidence import MARGIN
from tensorsmooth.cp._search.noise import noise_weight
from tensorsmooth.cp._starts.flattening import flattening_start
from tensorsmooth.cp._starts.restarts import first_start
from tensorsmooth.cp._starts.start import Start

STEP = 1.3
"""Each rung has this many times the terms of the last."""
_FEW_MISSING = 2.0
"""A rung whose residual could hold only this many typical terms is near enough, as the loop can add them."""
_FALSE_GAP = 0.15
"""A gap is due to quiet slices if a fit there leaves this share of the energy beyond the noise."""
_STEPS = 30
"""Gauss-Newton steps for a rung that is refined."""


def best_rank(best_after: Callable[[int], int], most: int, step: float, patience: int, budget: Budget) -> int:
    """Ranks grow by `step` until `patience` of them are no better. Those around the best are then bisected.

    `best_after` tries one more rank, and returns the best of all that it has tried.
    """
    tried = [best := best_after(1)]
    while tried[-1] < most and sum(each > best for each in tried) < patience and not budget.expired:
        tried.append(min(most, max(tried[-1] + 1, round(step * tried[-1]))))
        best = best_after(tried[-1])
    while best < max(tried) and not budget.expired:
        below, above = max((r for r in tried if r < best), default=0), min(r for r in tried if r > best)
        if above - below == 2:
            break
        tried.append((best + (below if best - below > 1 else above)) // 2)
        best = best_after(tried[-1])
    return best


def climb(
    problem: Problem,
    first: int,
    last: int,
    rng: np.random.Generator,
    budget: Budget,
    *,
    is_refined: bool,
    spectrum: Spectrum,
) -> Iterator[Start]:
    """The starts from the rungs at which the residual collapses.

    Below the rank, the terms that are left out look like noise, and those that are fitted barely exceed it.
    Above the rank, the real terms stand far above the residual, and the others are idle. The rank at the
    `spectrum`'s gap needs no idle terms. Other rungs are judged as they start, unless `is_refined`.
    """
    known, rungs = spectrum.gap, [min(first, last)]
    while rungs[-1] < last:
        rungs.append(min(last, math.ceil(STEP * rungs[-1])))
    for rung in budget.steps(len(rungs), "climbing to the rank"):
        rank = rungs[rung]
        start = (
            first_start(problem, rank, rng, budget)
            if rank == known
            else flattening_start(problem, rank, rng, budget, or_fewer=True)
        )
        own = problem if start.detour is None else start.detour.problem
        fit = refine(
            own, start.model, budget, tolerance=LOOSE, max_steps=_STEPS * (is_refined or rank == known)
        )
        if fit.loss <= own.exact_loss:
            yield start._replace(model=fit.model)
            continue
        if (
            rank == known
            and own is problem
            and fit.loss > (_FALSE_GAP + 4 * spectrum.noise_share) * own.data.energy
        ):
            return
        level = noise_weight(own, fit)
        lean = eliminated(fit.model, own.ties, below=level, visibility=own.data.visibility(fit.model))
        # With nearly as many parameters as entries, terms fit noise far better than their number suggests.
        freedom = own.spare_observations(fit.rank) / own.observations
        typical = float(np.median(worths(lean, own.ties))) if lean.rank else 0.0
        has_room = lean.rank < rank or rank in (known, last) or fit.loss < _FEW_MISSING * typical**2
        if has_room and freedom * typical > MARGIN * level:
            yield start._replace(model=lean)
            if STEP * lean.rank < rank:  # there was ample room, so more would show nothing new
                return
