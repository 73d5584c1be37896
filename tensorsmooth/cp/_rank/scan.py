"""The rank scan, for measured data, whose noise has structure of its own."""

import math
from typing import Any

import numpy as np

from tensorsmooth._base.arrays import to_host
from tensorsmooth._base.checks import as_count
from tensorsmooth._base.random import Seed, solver_generator
from tensorsmooth.cp._budget import Budget, budgeted
from tensorsmooth.cp._prepare import prepare
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._rank.choice import RankScan
from tensorsmooth.cp._refine import TIGHT, Fit
from tensorsmooth.cp._search.compare import Ranks
from tensorsmooth.cp._search.evidence import weigh
from tensorsmooth.cp._search.loop import fit_from
from tensorsmooth.cp._starts.flattening import flattening_start
from tensorsmooth.cp._starts.restarts import blind
from tensorsmooth.cp._terms import term_gram
from tensorsmooth.multilinear._match import match

COLLAPSE = 5.0
"""A fall by this factor in what the next component explains, as a norm, marks the rank."""

_AGREED = 0.95
_ILL_CONDITIONED = 100.0
_MOST_RANKS = 30


def scan_ranks(
    tensor: Any,
    max_rank: int | None = None,
    *,
    starts: int = 3,
    symmetric: Any = None,
    nonnegative: bool = False,
    mask: Any = None,
    max_seconds: float | None = None,
    rng: Seed = 0,
    progress: bool | None = None,
) -> RankScan:
    """Fit ranks 1, 2, ... and report each one's fit, conditioning and agreement between starts.

    Parameters
    ----------
    tensor, symmetric, nonnegative, mask, max_seconds, rng, progress
        As for `decompose`.
    max_rank
        The last rank to fit. By default the scan ends at the first unsound rank above 3, or at rank 30.
    starts
        Independent fits per rank; at least 2.

    Examples
    --------
    >>> from tensorsmooth import planted
    >>> scan_ranks(planted((9, 10, 11), 3, noise=0.05, rng=0).tensor).rank
    3
    """
    generator, starts = solver_generator(rng), as_count(starts, "starts", minimum=2)
    max_rank = None if max_rank is None else as_count(max_rank, "max_rank")
    with budgeted("scan_ranks", max_seconds, progress) as budget:
        problem = prepare(
            tensor, generator, rank=max_rank, symmetric=symmetric, nonnegative=nonnegative, mask=mask
        )
        if problem.data.energy == 0:
            raise ValueError("tensor is all zeros, so its rank is 0 and there is nothing to scan")
        return scan(problem, generator, budget, max_rank=max_rank, starts=starts)[0]


def scan(
    problem: Problem,
    rng: np.random.Generator,
    budget: Budget,
    *,
    max_rank: int | None = None,
    at_least: int = 1,
    starts: int = 3,
) -> tuple[RankScan, Fit]:
    """The scan, through rank `at_least` even if those before are unsound, and the chosen rank's best fit."""
    fits: list[Fit] = []
    agreement, conditioning, sound = [], [], []
    for step in budget.steps(max_rank or _MOST_RANKS, "scanning ranks"):
        attempts = (
            _fit(problem, step + 1, fits[-1] if fits else None, attempt, rng, budget)
            for attempt in range(starts)
        )
        best, second, *_ = sorted(attempts, key=lambda fit: fit.loss)
        fits.append(best)
        agreement.append(1 - match(best.model, second.model).max_error ** 2 / 2)
        conditioning.append(math.sqrt(np.linalg.cond(to_host(term_gram(best.model.factors)))))
        evidence = weigh(problem, best)
        stands_out = evidence.worths.min() > evidence.noise_weight
        stable = best.is_stationary and agreement[-1] > _AGREED and conditioning[-1] < _ILL_CONDITIONED
        sound.append(bool(stable and stands_out))
        is_past = step + 1 >= at_least and not sound[-1] and step >= 3
        if max_rank is None and (evidence.is_exact or is_past):
            break
    errors = np.sqrt([fit.loss / problem.data.energy for fit in fits])
    rank = _best_supported(errors, np.array(sound))
    table = RankScan(
        np.arange(1, len(fits) + 1),
        errors,
        np.array(agreement),
        np.array(conditioning),
        np.array(sound),
        rank,
    )
    return table, fits[rank - 1]


def _fit(
    problem: Problem, rank: int, last: Fit | None, attempt: int, rng: np.random.Generator, budget: Budget
) -> Fit:
    """One fit of exactly this rank, from the two kinds of start in turn."""
    if attempt % 2:
        start = blind(problem, rank, rng)
    else:
        start = flattening_start(
            problem, rank, rng, budget, None if last is None else last.model, may_detour=False
        )
    return fit_from(problem, start, Ranks.given(rank), rng, budget, tolerance=10 * TIGHT, max_steps=40)


def collapse_needed(rank: int) -> float:
    """The first term also carries the data's mean, so a fall after it must be much steeper to count."""
    return COLLAPSE**2 if rank == 1 else COLLAPSE


def _best_supported(errors: np.ndarray, sound: np.ndarray) -> int:
    gains = np.sqrt(np.clip(-np.diff(errors**2, prepend=1.0), 0, None))
    following = np.append(gains[1:], errors[-1])  # nothing can gain more than what is left
    needed = np.array([collapse_needed(rank + 1) for rank in range(len(gains))])
    marked = np.flatnonzero(sound & (gains > needed * following))
    if marked.size:
        return int(marked[-1]) + 1
    first = int(np.argmax(sound))
    return max(1, first + int(np.argmin(np.append(sound[first:], False))))
