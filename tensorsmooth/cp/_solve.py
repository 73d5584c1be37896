"""From a problem to a checked fit: a first fit, then the search around it, with the rank given or free."""

import math
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tensorsmooth._base.threads import one_blas_thread
from tensorsmooth.cp._budget import Budget
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._rank.choice import RankChoice, RankScan
from tensorsmooth.cp._rank.choose import checked
from tensorsmooth.cp._rank.find import NoStructure, find_rank
from tensorsmooth.cp._rank.held_out import HeldOut, best_predictor
from tensorsmooth.cp._rank.table import tabulate
from tensorsmooth.cp._rank.walk import HORIZON, MOST_RANKS, Walk
from tensorsmooth.cp._refine import LOOSE, Fit, Stop, refine
from tensorsmooth.cp._search.compare import Ranks
from tensorsmooth.cp._search.evidence import Evidence, status, weigh
from tensorsmooth.cp._search.loop import Outcome, first_fit, improve
from tensorsmooth.cp._search.moves import resized
from tensorsmooth.cp._starts.flattening import flattening_start
from tensorsmooth.cp._starts.given import given_start
from tensorsmooth.cp._starts.jennrich import Pencil, jennrich_start
from tensorsmooth.multilinear._model import Model
from tensorsmooth.multilinear._symmetry import untied

_SMALL_ENTRIES = 60_000
"""Products this small gain nothing from threads, and stall when another program holds a core."""
_FINAL_STEPS = 12
"""Gauss-Newton steps that take a cross-validated fit from the training entries to all of them."""
_FAR_BETTER = 0.25
"""An untied fit replaces a tied one where it leaves less than this share of its loss."""


class Solution(NamedTuple):
    problem: Problem
    fit: Fit
    evidence: Evidence
    choice: RankChoice | None
    remarks: list[str]


def threads_for(problem: Problem) -> AbstractContextManager:
    return one_blas_thread() if math.prod(problem.shape) <= _SMALL_ENTRIES else nullcontext()


def solve(
    problem: Problem, rank: int | str | None, init: Model | None, rng: np.random.Generator, budget: Budget
) -> Solution:
    if isinstance(rank, str):
        return _by_cross_validation(problem, rng, budget)
    pencil = Pencil() if init is not None else jennrich_start(problem, rank, rng, budget)
    given = None if init is None else _from_given(problem, init, rank, rng, budget)
    choice = None
    if rank is None:
        walk = Walk(problem, budget)
        (fit, evidence, _), choice = find_rank(walk, pencil, given, rng)
        if not choice.clear and (ranks := [each for each in walk.steps if each]):
            walk.known.setdefault(fit.rank, fit.model)
            choice = replace(choice, scan=tabulate(walk, ranks, fit, choice.reason))
    elif budget.is_brief:
        fit, evidence, _ = _quickly(problem, pencil.fit or given, rank, rng, budget)
    else:
        ranks = Ranks.given(rank)
        first = pencil.fit or given or first_fit(problem, rank, ranks, rng, budget)
        fit, evidence, _ = _padded(problem, improve(problem, first, ranks, rng, budget), rank, rng, budget)
    needs_complex = pencil.complex_rank and (evidence.is_exact if rank is None else not evidence.is_exact)
    remark = (
        f"rank {pencil.complex_rank} needs complex factors; for those, pass the tensor as a complex array"
    )
    return Solution(problem, fit, evidence, choice, [remark] if needs_complex else [])


def untied_if_better(
    tied: Solution, rank: int | str | None, init: Model | None, rng: np.random.Generator, budget: Budget
) -> Solution:
    """A tensor that is symmetric in some modes need not have such terms: (a ⊗ b + b ⊗ a) ⊗ c has none."""
    problem, order = tied.problem, len(tied.problem.shape)
    if not 1 < len(problem.ties) < order or budget.expired or budget.is_brief:
        return tied
    if tied.evidence.is_exact and not tied.evidence.is_loose:
        return tied
    try:
        free = solve(replace(problem, ties=untied(order)), rank, init, rng, budget)
    except NoStructure:
        return tied
    if tied.evidence.is_exact:
        return free if free.evidence.is_exact and free.fit.rank < tied.fit.rank else tied
    is_converged = status(free.evidence) in ("exact", "optimal")
    return free if is_converged and free.fit.loss < _FAR_BETTER * tied.fit.loss else tied


def scan(
    problem: Problem, max_rank: int | None, starts: int, rng: np.random.Generator, budget: Budget
) -> RankScan:
    """The table around the rank that `solve` finds, or the best up to `max_rank` if it finds a higher one."""
    walk = Walk(problem, budget)
    try:
        (fit, *_), choice = find_rank(walk, jennrich_start(problem, None, rng, budget), None, rng)
        reason = choice.reason
    except NoStructure:
        fit, reason = walk.refined(problem, walk.model(1)), "no component is stronger than noise would give"
    if max_rank is not None and fit.rank > max_rank:
        rank = max(filter(walk.replicates, range(1, max_rank + 1)), default=1)
        reason = f"it is the last up to max_rank that replicates, but the data supports rank {fit.rank}"
        fit = checked(problem, walk.refined(problem, walk.model(rank)), rng, budget).fit
    walk.known.setdefault(fit.rank, fit.model)
    last = max_rank or max(fit.rank + 2, *walk.steps, 4)
    is_long = max_rank is None and last > MOST_RANKS + 2
    ranks = [*range(1, HORIZON + 1), *range(fit.rank, last + 1)] if is_long else range(1, last + 1)
    return tabulate(walk, ranks, fit, reason, starts)


def _by_cross_validation(problem: Problem, rng: np.random.Generator, budget: Budget) -> Solution:
    if problem.data.in_memory() is None:
        raise ValueError(
            'rank "cv" needs a tensor that fits in memory; give a rank, or fit a part of the tensor'
        )
    lengths = (
        [1] * len(problem.shape)
        if problem.data.observed is not None
        else Walk(problem, budget).evened.run_lengths
    )
    trained, error = best_predictor(HeldOut(problem, lengths, rng), rng, budget)
    fit = replace(refine(problem, trained.model, budget, max_steps=_FINAL_STEPS), route=trained.route)
    if fit.is_stationary:
        fit, evidence, _ = checked(problem, fit, rng, budget)
    else:  # further steps would fit the observed entries better, and the others worse
        evidence = replace(weigh(problem, fit), stop=Stop.UNREFINED, is_out_of_time=budget.expired)
    reason = f"it predicts held-out entries best, with a relative error of {error:.3g}"
    return Solution(problem, fit, evidence, RankChoice(False, reason, np.zeros(0)), [])


def _from_given(
    problem: Problem, init: Model, rank: int | None, rng: np.random.Generator, budget: Budget
) -> Fit:
    start = given_start(problem, init)
    fit = refine(problem, start.model, budget)
    if rank is None:  # a model that could fit any tensor shows nothing of the rank
        rank = fit.rank if fit.rank < problem.identifiable_rank else (problem.identifiable_rank + 1) // 2
    if fit.rank > rank or (fit.rank < rank and fit.loss > problem.exact_loss):
        fit = refine(problem, resized(problem, fit, rank, rng, budget), budget)
    return replace(fit, route=(start.name, "Gauss-Newton"))


def _quickly(
    problem: Problem, fit: Fit | None, rank: int, rng: np.random.Generator, budget: Budget
) -> Outcome:
    """One short fit, with no search around it."""
    if fit is None:
        start = flattening_start(problem, rank, rng, budget, may_detour=False)
        fit = replace(
            refine(problem, start.model, budget, tolerance=LOOSE), route=(start.name, "Gauss-Newton")
        )
    evidence = replace(weigh(problem, fit), stop=Stop.UNREFINED, is_out_of_time=budget.expired)
    return Outcome(
        fit, replace(evidence, leaves_only_noise=evidence.is_at_rounding and not fit.is_degenerate)
    )


def _padded(problem: Problem, lean: Outcome, rank: int, rng: np.random.Generator, budget: Budget) -> Outcome:
    """Spare terms are fitted to the residual alone. Refined with the real ones, they would split those."""
    if lean.fit.rank == rank or lean.evidence.is_exact:
        return lean
    fit = refine(problem, resized(problem, lean.fit, rank, rng, budget), budget, max_steps=0)
    worths = np.append(lean.evidence.worths, np.zeros(rank - lean.fit.rank))
    return Outcome(replace(fit, route=lean.fit.route), replace(lean.evidence, worths=worths))
