"""Searching for the rank: from below, by adding the residual's terms, and from above, by pruning."""

import math

import numpy as np

from tensorsmooth.cp._budget import Budget
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._prune import CLOSE, pruned
from tensorsmooth.cp._refine import LOOSE, Fit, refine
from tensorsmooth.cp._repair import (
    is_exact,
    noise_level,
    noise_weight,
    removal_costs,
    residual_terms,
    significant,
)
from tensorsmooth.cp._scan import COLLAPSE
from tensorsmooth.cp._search import fit_afresh
from tensorsmooth.cp._settle import clearance
from tensorsmooth.cp._terms import joined, select
from tensorsmooth.multilinear._model import Model
from tensorsmooth.multilinear._tangent import parameter_count

SMALL_ENTRIES = 1500
MODEST_ENTRIES = 50_000
MODEST_RANK = 40

_TINY_ENTRIES = 64
_ROUNDS = 12


def identifiable_rank(problem: Problem) -> int:
    """The largest rank at which a model still has fewer parameters than there are observations."""
    sizes = sorted(problem.shape)
    counted = (problem.observations - 1) // parameter_count(problem.shape, problem.ties, 1)
    # One long mode cannot help beyond the rank at which the others' span holds further rank-one tensors.
    return max(1, min(counted, max(sizes[-2], math.prod(sizes[:-1]) - sum(sizes[:-1]) + len(sizes) - 1)))


def leftovers(problem: Problem, fit: Fit, count: int, rng: np.random.Generator, budget: Budget) -> Model:
    return significant(problem, fit, residual_terms(problem, fit, count, rng, budget))


def grow(problem: Problem, fit: Fit, signal: int, rng: np.random.Generator, budget: Budget) -> Fit | None:
    """Add the residual's terms until it holds none, then prune; None if that takes too many.

    Noise of uneven size gives an endless supply of faint terms. They are left out once they keep coming.
    """
    limit = min(identifiable_rank(problem), max(3 * fit.rank, signal, MODEST_RANK))
    before_faint = None
    for _ in budget.steps(_ROUNDS, "growing the rank"):
        if is_exact(problem, fit) or fit.loss < CLOSE * problem.energy:
            fit = pruned(problem, fit, rng, budget)
            if is_exact(problem, fit):
                return fit
        count = max(fit.rank, signal if problem.observed is not None else 0) // 3
        strong = leftovers(problem, fit, max(2, min(count, 32)), rng, budget)
        if before_faint and fit.loss < 0.7 * before_faint.loss:  # they explained too much to be noise
            before_faint = None
        is_faint = strong.rank > 0 and _is_faint(problem, before_faint or fit, strong)
        if strong.rank == 0 or (is_faint and before_faint):
            lean = pruned(problem, before_faint if is_faint and before_faint else fit, rng, budget)
            lean = refine(problem, lean.model, budget, max_steps=60)
            if before_faint and lean.rank > before_faint.rank and clearance(problem, lean) < 1.5:
                return refine(problem, before_faint.model, budget, max_steps=60)
            return lean
        if fit.rank >= limit:
            return None
        before_faint = fit if is_faint else None
        strong = select(strong, np.arange(min(strong.rank, limit - fit.rank)))
        fit = refine(problem, joined(fit.model, strong), budget, tolerance=LOOSE, max_steps=12)
    return fit if budget.expired else None


def _is_faint(problem: Problem, fit: Fit, terms: Model) -> bool:
    """Whether the terms are near the noise, and far below the fit's own."""
    if fit.rank == 0:
        return False
    strongest = removal_costs(problem, terms).max()
    return strongest < min(3 * noise_weight(problem, fit), removal_costs(problem, fit.model).min() / COLLAPSE)


def from_above(
    problem: Problem, fit: Fit | None, floor: int, rng: np.random.Generator, budget: Budget
) -> Fit | None:
    """Many terms in a small tensor look like noise, until a model with enough of them leaves far less.

    `floor`, unless 0, is the exact dimension of a mode's span, and so a likely rank.
    """
    top, level = identifiable_rank(problem), noise_level(problem, fit) if fit is not None else 0.0
    ranks = [floor, floor, floor + 1, floor + 2] if floor else []
    if problem.observations <= SMALL_ENTRIES:
        ranks += [math.ceil(share * top) for share in (0.4, 0.6, 0.75, 0.9, 1)]
    elif problem.observations < MODEST_ENTRIES:
        ranks.append(min(math.ceil(0.5 * top), 4 * sorted(problem.shape)[-2]))
    if problem.observations <= _TINY_ENTRIES and (floor or fit is None or fit.rank == 0):
        # No term could stand out from noise in so small a tensor, so it gets as many as it takes.
        ranks += 3 * list(range(top + 1, math.prod(problem.shape) // max(problem.shape) + 1))
    ranks.sort()
    found = None
    for step in budget.steps(len(ranks), "trying high ranks"):
        high = fit_afresh(
            problem, ranks[step], rng, budget, whitened=step % 3 != 1, tolerance=1e-4, max_steps=40
        )
        if high.loss < 1e-5 * problem.energy or noise_level(problem, high) < 0.2 * level:
            # The second pruning judges by the noise level that the first one reached.
            lean = pruned(problem, pruned(problem, high, rng, budget), rng, budget)
            has_room = problem.spare_observations(lean.rank) > 0.4 * problem.observations
            if is_exact(problem, lean):
                return lean
            if has_room and noise_level(problem, lean) < 0.3 * level:
                found, level = lean, noise_level(problem, lean)
        if found is not None and (clearance(problem, found) > 100 or (ranks[step] >= top and not floor)):
            break
    return found
