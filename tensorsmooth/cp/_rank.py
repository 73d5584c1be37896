"""Finding the rank of a tensor that Jennrich's algorithm does not reproduce exactly."""

import math

import numpy as np

from tensorsmooth.cp._budget import Budget
from tensorsmooth.cp._choice import RankChoice
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._prune import pruned
from tensorsmooth.cp._refine import LOOSE, Fit, refine
from tensorsmooth.cp._repair import is_exact, noise_level, noise_reach, residual_terms, significant
from tensorsmooth.cp._scan import COLLAPSE, scan
from tensorsmooth.cp._search import fit_afresh
from tensorsmooth.cp._settle import CLEAR, Verdict, clearance, first_fit, settle
from tensorsmooth.cp._spectrum import Spectrum, spectrum_of
from tensorsmooth.cp._terms import joined, no_terms, select
from tensorsmooth.multilinear._model import Model
from tensorsmooth.multilinear._tangent import parameter_count

_GROWTH_ROUNDS = 12
_SMALL_ENTRIES = 1500
_MODEST_ENTRIES = 50_000
_MODEST_RANK = 40


def find_rank(problem: Problem, rng: np.random.Generator, budget: Budget) -> tuple[Verdict, RankChoice]:
    """Read the rank off a flattening's spectrum, else grow the model by its residual, else choose one."""
    spectrum = spectrum_of(problem)
    verdict = _from_gap(problem, spectrum, rng, budget)
    if verdict is None or (
        problem.observations <= _SMALL_ENTRIES and not _is_convincing(problem, verdict.fit)
    ):
        verdict = _by_search(problem, spectrum, rng, budget, verdict.fit if verdict else None) or verdict
    if verdict is None:
        verdict, choice = _choose(problem, spectrum, rng, budget)
        if verdict.status != "exact":
            return verdict, choice
    if verdict.status == "exact":
        is_clear = problem.spare_observations(verdict.fit.rank) > 0
        doubt = ", but any tensor of this shape would be fitted so"
    else:
        is_clear, doubt = clearance(problem, verdict.fit) > CLEAR, ", but a component is near the noise"
    reason = f"the least that leaves only {'rounding' if verdict.status == 'exact' else 'noise'}"
    if budget.expired:
        is_clear, reason, doubt = False, "as far as the search came in time", ""
    return verdict, RankChoice(is_clear, reason if is_clear else reason + doubt, spectrum.values)


def identifiable_rank(problem: Problem) -> int:
    """The largest rank at which a model still has fewer parameters than there are observations."""
    sizes = sorted(problem.shape)
    counted = (problem.observations - 1) // parameter_count(problem.shape, problem.ties, 1)
    # One long mode cannot help beyond the rank at which the others' span holds further rank-one tensors.
    return max(1, min(counted, max(sizes[-2], math.prod(sizes[:-1]) - sum(sizes[:-1]) + len(sizes) - 1)))


def _from_gap(
    problem: Problem, spectrum: Spectrum, rng: np.random.Generator, budget: Budget
) -> Verdict | None:
    """The rank at the spectrum's gap, or a little above it, if a fit bears that out."""
    gap = spectrum.gap
    if gap is None or gap > identifiable_rank(problem) or problem.observed is not None:
        return None
    fit = first_fit(problem, gap, rng, budget)
    # Centred modes and empty slices make a gap too, far above the rank that measured data supports.
    if (
        gap > _MODEST_RANK
        and not spectrum.is_level(gap)
        and not _leaves_the_tail(problem, spectrum, fit, 100)
    ):
        return Verdict(fit, "unconfirmed") if budget.expired else None
    verdict = settle(problem, fit, rng, budget)
    if verdict.status == "exact" or budget.expired:
        return verdict
    # Terms can hide from a flattening: they are dependent there, or too weak for it to show.
    is_borne_out = verdict.fit.stationary and _leaves_the_tail(problem, spectrum, verdict.fit, 2)
    if is_borne_out and not _leftovers(problem, verdict.fit, 2, rng, budget).rank:
        return verdict
    if spectrum.is_noiseless:
        for rank in range(gap + 1, gap + 3):
            larger = settle(problem, first_fit(problem, rank, rng, budget), rng, budget)
            if larger.status == "exact":
                return larger
    if not spectrum.is_noiseless or spectrum.is_level(gap) or gap <= _MODEST_RANK:
        grown = _grow(problem, verdict.fit, gap, rng, budget)
        if grown is not None and _leaves_the_tail(problem, spectrum, grown, 2):
            return _settled(problem, grown, rng, budget)
    return None


def _leaves_the_tail(problem: Problem, spectrum: Spectrum, fit: Fit, slack: float) -> bool:
    """Whether the fit's residual is no larger than the noise that the spectrum shows after its gap."""
    expected = spectrum.noise_share * problem.observations
    return fit.loss <= slack * problem.energy * max(expected, 1e-12, 10 * problem.precision**2)


def _by_search(
    problem: Problem, spectrum: Spectrum, rng: np.random.Generator, budget: Budget, known: Fit | None
) -> Verdict | None:
    """The least rank that leaves only rounding or white noise, or None if a bounded search finds none."""
    # Filled-in entries veil the spectrum, so the search starts from nothing, and always runs if small.
    is_level = spectrum.is_level(spectrum.signal)
    is_veiled = problem.observed is not None and problem.observations < _MODEST_ENTRIES
    start = spectrum.signal if problem.observed is None else 0
    if not (is_level or is_veiled) or start > identifiable_rank(problem):
        return None
    first = Fit(no_terms(problem.shape, problem.tensor.prototype), problem.energy, stationary=True)
    if known is None and start > 0:
        first = fit_afresh(problem, start, rng, budget, tolerance=LOOSE, max_steps=5)
    fit = known or _grow(problem, first, spectrum.signal, rng, budget)
    if fit is None or not _is_convincing(problem, fit):
        fit = _from_above(problem, fit, rng, budget) or fit
    if fit is not None and not (is_level or is_exact(problem, fit) or clearance(problem, fit) > CLEAR):
        return None
    if fit is not None and fit.rank == 0:
        raise ValueError(
            "no structure was found in tensor: no rank-one term is stronger than noise would give; "
            "to fit it regardless, pass a rank, as in rank=3"
        )
    return None if fit is None else _settled(problem, fit, rng, budget)


def _is_convincing(problem: Problem, fit: Fit) -> bool:
    return is_exact(problem, fit) or clearance(problem, fit) > 5 * CLEAR


def _choose(
    problem: Problem, spectrum: Spectrum, rng: np.random.Generator, budget: Budget
) -> tuple[Verdict, RankChoice]:
    """The best-supported rank of data whose noise has structure of its own."""
    rank, fall = spectrum.steepest_fall()
    if fall > COLLAPSE:
        table, fit = None, first_fit(problem, rank, rng, budget)
        reason = f"a flattening's singular values fall {fall:.0f}-fold after the first {rank}"
    else:
        table, fit = scan(problem, rng, budget, at_least=rank + 1 if fall > 2 else 1)
        fit, reason = refine(problem, fit.model, budget), "the best supported in a scan of ranks"
    return settle(problem, fit, rng, budget), RankChoice(False, reason, spectrum.values, table)


def _settled(problem: Problem, fit: Fit, rng: np.random.Generator, budget: Budget) -> Verdict | None:
    if is_exact(problem, fit):
        return Verdict(fit, "exact")
    return settle(problem, fit, rng, budget) if fit.rank and (fit.stationary or budget.expired) else None


def _leftovers(problem: Problem, fit: Fit, count: int, rng: np.random.Generator, budget: Budget) -> Model:
    return significant(problem, fit, residual_terms(problem, fit, count, rng, budget))


def _grow(problem: Problem, fit: Fit, signal: int, rng: np.random.Generator, budget: Budget) -> Fit | None:
    """Add the residual's terms until it holds none, then prune; None if that takes too many."""
    limit = min(identifiable_rank(problem), max(3 * fit.rank, signal, _MODEST_RANK))
    for _ in budget.steps(_GROWTH_ROUNDS, "growing the rank"):
        if is_exact(problem, fit):
            return pruned(problem, fit, rng, budget)
        strong = _leftovers(problem, fit, max(2, min(max(fit.rank, signal) // 3, 32)), rng, budget)
        if strong.rank == 0:
            return refine(problem, pruned(problem, fit, rng, budget).model, budget, max_steps=60)
        if fit.rank >= limit:
            return None
        strong = select(strong, np.arange(min(strong.rank, limit - fit.rank)))
        fit = refine(problem, joined(fit.model, strong), budget, tolerance=LOOSE, max_steps=12)
    return fit if budget.expired else None


def _from_above(problem: Problem, fit: Fit | None, rng: np.random.Generator, budget: Budget) -> Fit | None:
    """Many terms in a small tensor look like noise, until a model with enough of them leaves far less."""
    top, level = identifiable_rank(problem), noise_level(problem, fit) if fit is not None else 0.0
    if problem.observations <= _SMALL_ENTRIES:
        ranks = [math.ceil(share * top) for share in (0.4, 0.6, 0.75, 0.9, 1)]
    else:
        ranks = [min(math.ceil(0.5 * top), 4 * sorted(problem.shape)[-2])] * (
            problem.observations < _MODEST_ENTRIES
        )
    if fit is not None and fit.rank == 0 and problem.observations < noise_reach(problem) ** 2:
        # No term could stand out from noise in so small a tensor, so it gets as many as it takes.
        ranks += sorted(3 * list(range(top + 1, math.prod(problem.shape) // max(problem.shape) + 2)))
    for step in budget.steps(len(ranks), "trying high ranks"):
        high = fit_afresh(
            problem, ranks[step], rng, budget, whitened=step % 3 != 1, tolerance=1e-4, max_steps=40
        )
        if high.loss < 1e-5 * problem.energy or noise_level(problem, high) < 0.2 * level:
            lean = pruned(problem, pruned(problem, high, rng, budget), rng, budget)
            has_room = problem.spare_observations(lean.rank) > 0.4 * problem.observations
            if is_exact(problem, lean) or (has_room and noise_level(problem, lean) < 0.3 * level):
                return lean
    return None
