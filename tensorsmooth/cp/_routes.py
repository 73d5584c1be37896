"""The routes from a problem to a checked fit, cheapest first."""

import math
from dataclasses import dataclass, replace

import numpy as np

from tensorsmooth._base.arrays import namespace, to_host
from tensorsmooth._base.results import plural
from tensorsmooth.cp._budget import Budget
from tensorsmooth.cp._choice import RankChoice
from tensorsmooth.cp._compress import compress, lifted, streamed_core_shape
from tensorsmooth.cp._jennrich import is_nearly_exact, run_pencil
from tensorsmooth.cp._pencil import PencilFit, sketch
from tensorsmooth.cp._plan import make_plan
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._prune import is_minimal
from tensorsmooth.cp._rank import NoStructure, find_rank
from tensorsmooth.cp._refine import LOOSE, Fit, refine, solve_mode
from tensorsmooth.cp._repair import is_exact, residual_terms
from tensorsmooth.cp._search import fit_afresh, route_name
from tensorsmooth.cp._settle import Verdict, first_fit, settle
from tensorsmooth.cp._spectrum import read_spectrum, spectrum_of
from tensorsmooth.cp._terms import joined
from tensorsmooth.multilinear._symmetry import untied

_STREAMED_RANK = 30


@dataclass(frozen=True)
class Outcome:
    fit: Fit
    status: str
    route: str
    choice: RankChoice | None = None
    remarks: tuple[str, ...] = ()


def solve(problem: Problem, rank: int | None, rng: np.random.Generator, budget: Budget) -> Outcome:
    """Jennrich's algorithm where it is exact, and otherwise a search with refinement and repair."""
    groups = make_plan(problem.shape, problem.ties, rank).groups
    pencil = None
    if groups is not None and problem.observed is None:
        pencil, choice = run_pencil(problem, rank, groups, rng)
        if pencil is not None and rank is None and _fits_anything(problem, pencil):
            pencil = None
        if pencil is not None and is_nearly_exact(problem, pencil):
            outcome = _from_pencil(problem, pencil, f"Jennrich on modes {groups}", budget)
            if outcome is not None:
                return replace(outcome, choice=choice if rank is None else None)
    is_excused = problem.nonnegative or problem.tensor.is_large or budget.is_brief
    if pencil is not None and pencil.needs_complex and not is_excused:
        return _beyond_complex(problem, rank, pencil.model.rank, rng, budget)
    del pencil
    if problem.tensor.is_large and problem.observed is None:
        return _through_core(problem, rank, rng, budget)
    return _by_search(problem, rank, rng, budget)


def _fits_anything(problem: Problem, pencil: PencilFit) -> bool:
    """Two square slices always have a pencil; it shows their rank only if real, and with no gap."""
    if problem.spare_observations(pencil.model.rank) > 0 or pencil.model.rank <= 2 or problem.tensor.is_large:
        return False
    return pencil.complex_pairs > 0 or spectrum_of(problem).gap is not None


def untied_if_better(
    problem: Problem, outcome: Outcome, rank: int | None, rng: np.random.Generator, budget: Budget
) -> tuple[Problem, Outcome]:
    """A tensor that is symmetric in some modes need not have such terms: (a ⊗ b + b ⊗ a) ⊗ c has none."""
    order = len(problem.shape)
    if not 1 < len(problem.ties) < order or budget.expired or budget.is_brief:
        return problem, outcome
    if outcome.status == "exact" and is_minimal(problem, outcome.fit):
        return problem, outcome
    free = replace(problem, ties=untied(order))
    try:
        other = solve(free, rank, rng, budget)
    except NoStructure:
        return problem, outcome
    if outcome.status == "exact":
        is_better = other.status == "exact" and other.fit.rank < outcome.fit.rank
    else:
        is_better = other.status in ("exact", "optimal") and other.fit.loss < 0.25 * outcome.fit.loss
    return (free, other) if is_better else (problem, outcome)


def _from_pencil(problem: Problem, pencil: PencilFit, route: str, budget: Budget) -> Outcome | None:
    fit = Fit(pencil.model, pencil.loss, stationary=True)
    # An ill-conditioned factor leaves more than rounding, but too little to turn even the weakest term.
    is_accurate = math.sqrt(fit.loss) < 1e-10 * np.abs(to_host(fit.model.weights)).min()
    if not problem.nonnegative and (is_accurate or is_exact(problem, fit)):
        return Outcome(fit, "exact", route)
    fit, route = refine(problem, pencil.model, budget, max_steps=20), f"{route}, then Gauss-Newton"
    return Outcome(fit, "exact", route) if is_exact(problem, fit) else None


def _by_search(problem: Problem, rank: int | None, rng: np.random.Generator, budget: Budget) -> Outcome:
    if rank is None:
        verdict, choice = find_rank(problem, rng, budget)
        status = "optimal" if verdict.status == "overfactored" else verdict.status
        return Outcome(verdict.fit, status, _describe(problem, verdict), choice)
    if budget.is_brief:
        fit = fit_afresh(problem, rank, rng, budget, tolerance=LOOSE)
        status = "exact" if is_exact(problem, fit) else "unrefined"
        return Outcome(fit, status, _describe(problem, Verdict(fit, status)))
    verdict = settle(problem, first_fit(problem, rank, rng, budget), rng, budget)
    fit = verdict.fit
    if verdict.status == "overfactored":
        # Refining the spare terms together with the real ones would split those between them.
        model = joined(fit.model, residual_terms(problem, fit, rank - fit.rank, rng, budget))
        fit = refine(problem, model, budget, max_steps=0)
    return Outcome(fit, verdict.status, _describe(problem, verdict))


def _describe(problem: Problem, verdict: Verdict) -> str:
    counts = {"repair": verdict.repairs, "restart": verdict.restarts}
    extras = [plural(count, name) for name, count in counts.items() if count]
    return ", ".join(
        [route_name(problem.shape, problem.ties, max(1, verdict.fit.rank)), "then Gauss-Newton", *extras]
    )


def _beyond_complex(
    problem: Problem, rank: int | None, complex_rank: int, rng: np.random.Generator, budget: Budget
) -> Outcome:
    """Each conjugate pair of terms takes three real ones."""
    remark = f"rank {complex_rank} needs complex factors; for those, pass the tensor as a complex array"
    if rank is not None:
        outcome = _by_search(problem, rank, rng, budget)
        return outcome if outcome.status == "exact" else replace(outcome, remarks=(remark,))
    for real_rank in range(complex_rank + 1, complex_rank * 3 // 2 + 1):
        outcome = _by_search(problem, real_rank, rng, budget)
        if outcome.status == "exact" or budget.expired:
            break
    reason = f"the least real rank found, where complex factors would need {complex_rank}"
    choice = RankChoice(
        outcome.status == "exact" and outcome.fit.rank == complex_rank + 1,
        reason,
        spectrum_of(problem).values,
    )
    return replace(outcome, choice=choice, remarks=(remark,))


def _through_core(problem: Problem, rank: int | None, rng: np.random.Generator, budget: Budget) -> Outcome:
    """For a tensor that is only read in passes: solve a compressed copy, then refine on the whole."""
    sizes = streamed_core_shape(problem.shape, problem.ties, rank or _streamed_rank_bound(problem, rng))
    core, bases = compress(problem.tensor, sizes, problem.ties, rng)
    outcome = _by_search(replace(problem.with_tensor(core), nonnegative=False), rank, rng, budget)
    del core
    model = lifted(outcome.fit.model, bases)
    for mode, *tied in problem.ties:
        if not tied and sizes[mode] < min(model.rank, problem.shape[mode]):
            model = solve_mode(problem, model, mode)
    fit = refine(problem, model, budget, max_steps=0 if outcome.status == "overfactored" else 50)
    status = outcome.status
    if status in ("exact", "optimal"):
        status = "exact" if is_exact(problem, fit) else "optimal" if fit.stationary else "unconfirmed"
    return replace(outcome, fit=fit, status=status, route=f"compression, {outcome.route}")


def _streamed_rank_bound(problem: Problem, rng: np.random.Generator) -> int:
    """A rank that the core should hold, from the spectrum of a few slices."""
    groups = make_plan(problem.shape, problem.ties, None).groups
    if groups is None:
        return _STREAMED_RANK
    slices = sketch(problem, groups, rng).slices
    wide = [matrix if matrix.shape[0] <= matrix.shape[1] else matrix.mT for matrix in slices]
    gap = read_spectrum(namespace(wide[0]).concat(wide, axis=1), problem.precision).gap
    return _STREAMED_RANK if gap is None else gap + 8
