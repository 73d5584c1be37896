"""Finding the rank of a tensor that Jennrich's algorithm does not reproduce exactly."""

import math

import numpy as np

from tensorsmooth._base.arrays import Array, adjoint, namespace, to_host
from tensorsmooth.cp._budget import Budget
from tensorsmooth.cp._choice import RankChoice
from tensorsmooth.cp._plan import squarest_rows
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._refine import LOOSE, Fit, refine
from tensorsmooth.cp._repair import is_exact, pruned, residual_terms, significant
from tensorsmooth.cp._scan import COLLAPSE, scan
from tensorsmooth.cp._search import filled, fit_afresh, packed_flattening
from tensorsmooth.cp._settle import CLEAR, Verdict, clearance, first_fit, settle
from tensorsmooth.cp._terms import joined, no_terms
from tensorsmooth.multilinear._flatten import other_modes
from tensorsmooth.multilinear._model import Model
from tensorsmooth.multilinear._tangent import parameter_count

_GRAM_FLOOR = 1e-7
_GROWTH_ROUNDS = 12
_SMALL_ENTRIES = 3000
_FEW = 10


def find_rank(problem: Problem, rng: np.random.Generator, budget: Budget) -> tuple[Verdict, RankChoice]:
    """Read the rank off a flattening's spectrum, else grow the model by its residual, else scan."""
    rows = squarest_rows(problem.shape, problem.ties)
    sides = rows, other_modes(rows, len(problem.shape))
    spectrum, signal, has_gap = read_spectrum(
        packed_flattening(filled(problem, None).load(), sides, problem.ties), problem.precision
    )
    # Measured data has a long, steep tail of singular values; a sum of many terms has a level bulk.
    if has_gap or signal <= _FEW or spectrum[signal // 2] > spectrum[1] / 8:
        verdict = _leanest(problem, signal, has_gap, rng, budget)
        if verdict is not None:
            is_clear = verdict.status == "exact" or clearance(problem, verdict.fit) > CLEAR
            reason = f"the least that leaves only {'rounding' if verdict.status == 'exact' else 'noise'}"
            doubt = "" if is_clear else ", but a component is near the noise"
            return verdict, RankChoice(is_clear, reason + doubt, spectrum)

    falls = spectrum[1 : max(2, signal - 1)] / spectrum[2 : max(3, signal)] if signal > 2 else np.zeros(1)
    if falls.max() > COLLAPSE:
        rank, table = int(np.argmax(falls)) + 2, None
        fit = first_fit(problem, rank, rng, budget)
        reason = f"a flattening's singular values fall {falls.max():.0f}-fold after the first {rank}"
    else:
        table, fit = scan(problem, rng, budget)
        fit, reason = refine(problem, fit.model, budget), "the best supported in a scan of ranks"
    return settle(problem, fit, rng, budget), RankChoice(False, reason, spectrum, table)


def read_spectrum(matrix: Array, precision: float) -> tuple[np.ndarray, int, bool]:
    """A wide matrix's relative singular values, how many exceed white noise, and whether a gap follows them."""
    squares = np.clip(to_host(namespace(matrix).linalg.eigvalsh(matrix @ adjoint(matrix)))[::-1], 0, None)
    spectrum = np.sqrt(squares / squares[0])
    rows, columns = (size - np.arange(len(spectrum)) for size in matrix.shape)
    # If all from the k-th value on is white noise, that value lies at its edge, σ (√rows + √columns).
    tails = np.cumsum(spectrum[::-1] ** 2)[::-1]
    edges = np.sqrt(tails / (rows * columns)) * (np.sqrt(rows) + np.sqrt(columns) + 1)
    edges = np.maximum(edges, max(_GRAM_FLOOR, 2 * precision))
    signal = int(np.argmax(spectrum <= edges))
    return spectrum, signal, bool(signal > 0 and spectrum[signal - 1] > 2 * edges[signal])


def identifiable_rank(problem: Problem) -> int:
    """The largest rank at which a model still has fewer parameters than there are observations."""
    sizes = sorted(problem.shape)
    counted = (problem.observations - 1) // parameter_count(problem.shape, problem.ties, 1)
    # One long mode cannot help beyond the rank at which the others' span holds further rank-one tensors.
    return max(1, min(counted, max(sizes[-2], math.prod(sizes[:-1]) - sum(sizes[:-1]) + len(sizes) - 1)))


def _leanest(
    problem: Problem, signal: int, has_gap: bool, rng: np.random.Generator, budget: Budget
) -> Verdict | None:
    """The least rank that leaves only rounding or white noise, or None if a bounded search finds none."""
    if signal > (limit := min(identifiable_rank(problem), max(3 * signal, 4 * _FEW))) and not has_gap:
        return None
    if has_gap:
        verdict = settle(problem, first_fit(problem, signal, rng, budget), rng, budget)
        if verdict.status == "exact" or not _leftovers(problem, verdict.fit, 2, rng, budget).rank:
            return verdict
        start = verdict.fit
    elif signal > 0:
        start = fit_afresh(problem, signal, rng, budget, tolerance=LOOSE)
    else:
        start = Fit(no_terms(problem.shape, problem.tensor.prototype), problem.energy, stationary=True)
    fit = _grow(problem, start, limit, rng, budget)
    if problem.observations <= _SMALL_ENTRIES and not (fit and is_exact(problem, fit)):
        fit = _exact_from_above(problem, rng, budget) or fit
    if fit is None or not (fit.stationary or budget.expired):
        return None
    if fit.rank == 0:
        raise ValueError(
            "no structure was found in tensor: no rank-one term is stronger than noise would give; "
            "to fit it regardless, pass a rank, as in rank=3"
        )
    return Verdict(fit, "exact") if is_exact(problem, fit) else settle(problem, fit, rng, budget)


def _leftovers(problem: Problem, fit: Fit, count: int, rng: np.random.Generator, budget: Budget) -> Model:
    return significant(problem, fit, residual_terms(problem, fit, count, rng, budget))


def _grow(problem: Problem, fit: Fit, limit: int, rng: np.random.Generator, budget: Budget) -> Fit | None:
    """Add the residual's terms until it holds none, then prune; None if that takes more than `limit` terms."""
    for _ in budget.steps(_GROWTH_ROUNDS, "growing the rank"):
        if is_exact(problem, fit):
            return pruned(problem, fit, rng, budget)
        strong = _leftovers(problem, fit, max(2, min(fit.rank // 3, 32)), rng, budget)
        if strong.rank == 0:
            return refine(problem, pruned(problem, fit, rng, budget).model, budget, max_steps=60)
        if fit.rank >= limit:
            return None
        fit = refine(problem, joined(fit.model, strong), budget, tolerance=LOOSE, max_steps=25)
    return fit if budget.expired else None


def _exact_from_above(problem: Problem, rng: np.random.Generator, budget: Budget) -> Fit | None:
    """Many terms in a small tensor look like noise, until a model with enough of them fits it exactly."""
    for start in budget.steps(3, "trying the largest rank"):
        fit = fit_afresh(
            problem, identifiable_rank(problem), rng, budget, whitened=start != 1, tolerance=1e-4
        )
        if is_exact(problem, fit):
            return pruned(problem, fit, rng, budget)
    return None
