"""From a problem to a checked fit: a first fit, then the search around it, with the rank given or free."""

import math
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tensorsmooth._base.budget import Budget
from tensorsmooth._base.threads import one_blas_thread
from tensorsmooth.cp._constraints import FREE, NONNEGATIVE, nearest_to_known
from tensorsmooth.cp._levelling import levelled
from tensorsmooth.cp._outliers import ROUNDS, clipped, distances, without
from tensorsmooth.cp._pilot import pilot_fit
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._rank.choice import RankChoice
from tensorsmooth.cp._rank.choose import checked
from tensorsmooth.cp._rank.find import NoStructure, find_rank
from tensorsmooth.cp._rank.held_out import cross_validated
from tensorsmooth.cp._rank.table import tabulate
from tensorsmooth.cp._rank.walk import EQUAL, Walk
from tensorsmooth.cp._refine import LOOSE, Fit, Stop, refine
from tensorsmooth.cp._search.compare import Ranks
from tensorsmooth.cp._search.evidence import Evidence, status, weigh
from tensorsmooth.cp._search.loop import Outcome, first_fit, improve
from tensorsmooth.cp._search.moves import resized
from tensorsmooth.cp._starts.given import GIVEN, given_start
from tensorsmooth.cp._starts.jennrich import Pencil, jennrich_start
from tensorsmooth.cp._starts.restarts import fresh_start
from tensorsmooth.multilinear._model import Model
from tensorsmooth.multilinear._symmetry import untied

_SMALL_ENTRIES, _SMALL_WORK = 60_000, 1e6
"""Tensors this small, or with so few entries times rank, gain nothing from threads.

Threads also stall when another program holds a core.
"""
_FAR_BETTER = 0.25
"""An untied fit replaces a tied one where it leaves less than this share of its loss."""


class Solution(NamedTuple):
    problem: Problem
    fit: Fit
    evidence: Evidence
    choice: RankChoice | None
    remarks: list[str]


def threads_for(problem: Problem, rank: int | None = None) -> AbstractContextManager:
    entries = math.prod(problem.shape)
    is_small = entries <= _SMALL_ENTRIES or entries * (rank or math.inf) <= _SMALL_WORK
    return one_blas_thread() if is_small else nullcontext()


def solve(
    problem: Problem, rank: int | str | None, init: Model | None, rng: np.random.Generator, budget: Budget
) -> Solution:
    level = levelled(problem)
    method = _without_outliers if problem.loss == "robust" else _search
    solution = method(level.problem, rank, init and level.into(init), rng, budget)
    problem, model = level.back(solution.problem, solution.fit.model)
    return solution._replace(problem=problem, fit=replace(solution.fit, model=model))


def _without_outliers(
    problem: Problem, rank: int | str | None, init: Model | None, rng: np.random.Generator, budget: Budget
) -> Solution:
    """Set the outliers aside and fit the rest, until the fit has the outliers that it was made without."""
    start, far = pilot_fit(problem, rank if isinstance(rank, int) else None, init, rng, budget)
    if not isinstance(rank, int):
        # Gaps would hide the spectrum, so the rank is first sought with the outliers filled in.
        start = _search(clipped(problem, far, to=0), None, init, rng, budget).fit.model
    for _ in budget.steps(ROUNDS, "setting outliers aside"):
        solution = _search(without(problem, far.are_outliers), rank, start, rng, budget)
        start, far = solution.fit.model, distances(problem, solution.fit.model)
        if far.bear_out(solution.problem.set_aside):
            break
    else:
        solution = solution._replace(evidence=replace(solution.evidence, is_out_of_work=True))
    route = tuple(
        "a fit to clipped entries" if init is None and each == GIVEN else each for each in solution.fit.route
    )
    return solution._replace(fit=replace(solution.fit, route=route))


def _search(
    problem: Problem, rank: int | str | None, init: Model | None, rng: np.random.Generator, budget: Budget
) -> Solution:
    if any(problem.known) and not isinstance(rank, int):
        return _beside_known(problem, rank, init, rng, budget)
    if isinstance(rank, str):
        (fit, evidence, _), validated = cross_validated(problem, rng, budget)
        return Solution(problem, fit, evidence, validated, [])
    pencil = Pencil() if init is not None else jennrich_start(problem, rank, rng, budget)
    given = None if init is None else _from_given(problem, init, rank, rng, budget)
    choice = None
    if rank is None:
        walk = Walk(problem, budget)
        (fit, evidence, _), choice = find_rank(walk, pencil, given, rng)
        if not choice.clear and (judged := [each for each in walk.steps if each]):
            walk.known.setdefault(fit.rank, fit.model)
            choice = replace(choice, scan=tabulate(walk, judged, fit, choice.reason))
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


def _beside_known(
    problem: Problem, rank: str | None, init: Model | None, rng: np.random.Generator, budget: Budget
) -> Solution:
    """The rank is that of a fit with no fixed columns, plus the known components that this fit lacks."""
    bounds = tuple(NONNEGATIVE if each.is_nonnegative else FREE for each in problem.constraints)
    free = _search(replace(problem, constraints=bounds), rank, init, rng, budget)
    model = free.fit.model
    _, cosines = nearest_to_known(model, problem.constraints)
    wanted = min(
        model.rank + int(np.sum(np.abs(cosines) < EQUAL)), max(problem.identifiable_rank, *problem.known)
    )
    fit, evidence, _ = checked(problem, _from_given(problem, model, wanted, rng, budget), rng, budget)
    choice = free.choice
    if choice is not None and fit.rank != model.rank:
        reason = f"{choice.reason}; that gave rank {model.rank}, and the fixed columns make it {fit.rank}"
        choice = replace(choice, reason=reason, clear=choice.clear and evidence.leaves_only_noise)
    return Solution(problem, replace(fit, route=free.fit.route), evidence, choice, free.remarks)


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
        start = fresh_start(problem, rank, rng, budget)
        fit = replace(
            refine(problem, start.model, budget, tolerance=LOOSE), route=(start.name, "Gauss-Newton")
        )
    evidence = replace(weigh(problem, fit), stop=Stop.UNREFINED, is_out_of_time=budget.expired)
    return Outcome(
        fit, replace(evidence, leaves_only_noise=evidence.is_at_rounding and not fit.is_degenerate)
    )


def _padded(problem: Problem, lean: Outcome, rank: int, rng: np.random.Generator, budget: Budget) -> Outcome:
    """Add spare terms up to `rank`. They are fitted to the residual alone, or they would split real ones."""
    if lean.fit.rank == rank or lean.evidence.is_exact:
        return lean
    fit = refine(problem, resized(problem, lean.fit, rank, rng, budget), budget, max_steps=0)
    worths = np.append(lean.evidence.worths, np.zeros(rank - lean.fit.rank))
    return Outcome(replace(fit, route=lean.fit.route), replace(lean.evidence, worths=worths))
