"""Finding the rank of a tensor that Jennrich's algorithm does not reproduce exactly."""

import math
from dataclasses import replace

import numpy as np

from tensorsmooth.cp._budget import Budget
from tensorsmooth.cp._choice import RankChoice
from tensorsmooth.cp._compress import lifted, without_null_directions
from tensorsmooth.cp._elimination import redundant_term
from tensorsmooth.cp._growth import (
    MODEST_ENTRIES,
    MODEST_RANK,
    SMALL_ENTRIES,
    from_above,
    grow,
    identifiable_rank,
    leftovers,
)
from tensorsmooth.cp._misfit import misfit
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._prune import is_minimal
from tensorsmooth.cp._refine import LOOSE, Fit, refine
from tensorsmooth.cp._repair import is_exact
from tensorsmooth.cp._scan import COLLAPSE, scan
from tensorsmooth.cp._search import fit_afresh
from tensorsmooth.cp._settle import CLEAR, Verdict, can_tell_noise, clearance, first_fit, settle
from tensorsmooth.cp._spectrum import Spectrum, spectrum_of
from tensorsmooth.cp._terms import no_terms
from tensorsmooth.multilinear._symmetry import distinct_entries

_FEW = 10


class NoStructure(ValueError):
    """The tensor cannot be told from noise."""


def find_rank(problem: Problem, rng: np.random.Generator, budget: Budget) -> tuple[Verdict, RankChoice]:
    """The checked fit of the best-supported rank, and the evidence."""
    if problem.observed is not None or problem.nonnegative:
        return _find(problem, 0, rng, budget)
    # Empty, repeated or centred slices would make a gap in the spectrum, and the noise uneven.
    core, bases = without_null_directions(problem.tensor.load(), problem.ties, problem.precision, rng)
    if all(basis is None for basis in bases):
        return _find(problem, 0, rng, budget)
    # Centring takes away one direction, and a long mode can span no more than the others' entries.
    spans = (size for size, full in zip(core.shape, problem.shape, strict=True) if size < full - 1)
    floor = max((size for size in spans if size**2 < math.prod(core.shape)), default=0)
    verdict, choice = _find(problem.with_tensor(core), floor, rng, budget)
    return replace(verdict, fit=replace(verdict.fit, model=lifted(verdict.fit.model, bases))), choice


def _find(
    problem: Problem, floor: int, rng: np.random.Generator, budget: Budget
) -> tuple[Verdict, RankChoice]:
    """Read the rank off a flattening's spectrum, else search for it, else choose one."""
    spectrum = spectrum_of(problem)
    verdict = _from_gap(problem, spectrum, rng, budget)
    if verdict is None or (
        problem.observations <= SMALL_ENTRIES and not _is_convincing(problem, verdict.fit)
    ):
        verdict = (
            _by_search(problem, spectrum, floor, verdict.fit if verdict else None, rng, budget) or verdict
        )
    if verdict is None:
        verdict, choice = _choose(problem, spectrum, rng, budget)
        if verdict.status != "exact":
            return verdict, choice
    if budget.expired:
        return verdict, RankChoice(False, "as far as the search came in time", spectrum.values)
    reason = f"the least found that leaves only {'rounding' if verdict.status == 'exact' else 'noise'}"
    is_settled = verdict.status not in ("unconfirmed", "degenerate")
    doubt = _doubt(problem, verdict.fit, rng) if is_settled else "the fit is not confirmed"
    return verdict, RankChoice(not doubt, f"{reason}, but {doubt}" if doubt else reason, spectrum.values)


def _doubt(problem: Problem, fit: Fit, rng: np.random.Generator) -> str | None:
    """What keeps a rank from being clear, if anything does."""
    if not is_exact(problem, fit):
        if clearance(problem, fit) <= CLEAR:
            return "a component is near the noise"
        return "the noise is uneven" if misfit(problem, fit, "optimal") > 0.2 * math.sqrt(fit.loss) else None
    if is_minimal(problem, fit):
        return None
    if problem.spare_observations(fit.rank) <= 0:
        return "any tensor like this one would be fitted so"
    is_loose = redundant_term(fit.model, problem.ties, problem.observed, rng, flatness=3e-3) is not None
    return "the components are not fixed, so fewer may do" if is_loose else None


def _from_gap(
    problem: Problem, spectrum: Spectrum, rng: np.random.Generator, budget: Budget
) -> Verdict | None:
    """The rank at the spectrum's gap, or a little above it, if a fit bears that out."""
    gap = spectrum.gap
    if gap is None or gap > identifiable_rank(problem) or problem.observed is not None:
        return None
    fit = first_fit(problem, gap, rng, budget)
    # Centred modes and empty slices make a gap too, far above the rank that measured data supports.
    if gap > MODEST_RANK and not spectrum.is_level(gap) and not _leaves_the_tail(problem, spectrum, fit, 100):
        return Verdict(fit, "unconfirmed") if budget.expired else None
    verdict = settle(problem, fit, rng, budget)
    if verdict.status == "exact" or budget.expired:
        return verdict
    # Terms can hide from a flattening: they are dependent there, or too weak for it to show.
    is_borne_out = verdict.fit.stationary and _leaves_the_tail(problem, spectrum, verdict.fit, 2)
    if is_borne_out and not leftovers(problem, verdict.fit, 2, rng, budget).rank:
        return verdict
    if spectrum.is_noiseless:
        for rank in range(gap + 1, gap + 3):
            larger = settle(problem, first_fit(problem, rank, rng, budget), rng, budget)
            if larger.status == "exact":
                return larger
    if not spectrum.is_noiseless or spectrum.is_level(gap) or gap <= MODEST_RANK:
        grown = grow(problem, verdict.fit, gap, rng, budget)
        if grown is not None and _leaves_the_tail(problem, spectrum, grown, 2):
            return _settled(problem, grown, rng, budget)
    return None


def _leaves_the_tail(problem: Problem, spectrum: Spectrum, fit: Fit, slack: float) -> bool:
    """Whether the fit's residual is no larger than the noise that the spectrum shows after its gap."""
    # The spectrum sees only the symmetric part of the noise.
    expected = spectrum.noise_share * problem.observations / distinct_entries(problem.shape, problem.ties)
    return fit.loss <= slack * problem.energy * max(expected, 1e-12, 10 * problem.precision**2)


def _by_search(
    problem: Problem,
    spectrum: Spectrum,
    floor: int,
    known: Fit | None,
    rng: np.random.Generator,
    budget: Budget,
) -> Verdict | None:
    """The least rank that leaves only rounding or white noise, or None if a bounded search finds none."""
    is_level, start = spectrum.is_level(spectrum.signal), _first_rank(problem, spectrum, floor)
    if start is None:
        return None
    first = Fit(no_terms(problem.shape, problem.tensor.prototype), problem.energy, stationary=True)
    if known is None and start > 0:
        first = fit_afresh(problem, start, rng, budget, tolerance=LOOSE, max_steps=5)
    fit = known or grow(problem, first, spectrum.signal, rng, budget)
    if fit is None or not _is_convincing(problem, fit):
        fit = from_above(problem, fit, floor, rng, budget) or fit
    if fit is not None and not (is_level or is_exact(problem, fit) or clearance(problem, fit) > CLEAR):
        return None
    if fit is not None and fit.rank == 0:
        raise NoStructure(
            "no structure was found in tensor: no rank-one term is stronger than noise would give; "
            "to fit it regardless, pass a rank, as in rank=3"
        )
    return None if fit is None else _settled(problem, fit, rng, budget)


def _first_rank(problem: Problem, spectrum: Spectrum, floor: int) -> int | None:
    """The rank to search from, or None for what looks like measured data and is too large to try."""
    signal, top, is_level = spectrum.signal, identifiable_rank(problem), spectrum.is_level(spectrum.signal)
    is_modest = problem.observations < MODEST_ENTRIES
    if problem.observed is not None:  # filled-in entries veil the spectrum
        return 0 if is_level or is_modest else None
    if not (is_level or (is_modest and signal <= MODEST_RANK)) or (signal > top > _FEW and not floor):
        return None
    # Uneven noise inflates the signal; a fall well inside it is then the better start.
    rank, fall = spectrum.steepest_fall()
    return min(top, rank if is_level and fall > 1.3 and 2 * rank < signal else signal)


def _is_convincing(problem: Problem, fit: Fit) -> bool:
    needed = (5 if can_tell_noise(problem, fit.rank) else 15) * CLEAR
    return is_exact(problem, fit) or clearance(problem, fit) > needed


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
