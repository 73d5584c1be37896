"""The rank scan: the evidence for a rank, as a table."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from tensorsmooth._base.arrays import full_precision
from tensorsmooth._base.budget import Budget, budgeted
from tensorsmooth._base.checks import as_count
from tensorsmooth._base.random import Seed, solver_generator
from tensorsmooth.cp._levelling import levelled
from tensorsmooth.cp._prepare import prepare
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._rank.choice import RankScan
from tensorsmooth.cp._rank.choose import checked
from tensorsmooth.cp._rank.find import NoStructure, find_rank
from tensorsmooth.cp._rank.table import tabulate
from tensorsmooth.cp._rank.walk import HORIZON, MOST_RANKS, Walk
from tensorsmooth.cp._solve import solve, threads_for
from tensorsmooth.cp._starts.jennrich import jennrich_start


@full_precision()
def scan_ranks(
    tensor: Any,
    max_rank: int | None = None,
    *,
    starts: int = 3,
    symmetric: Any = None,
    nonnegative: bool | Sequence[int | str] = False,
    mask: Any = None,
    sigma: Any = None,
    loss: Literal["squared", "poisson", "robust"] = "squared",
    max_seconds: float | None = None,
    rng: Seed = 0,
    progress: bool | None = None,
) -> RankScan:
    """Fit ranks 1, 2, ... and report the evidence for each, with the rank that `decompose` chooses.

    Each rank gets its explained variance, held-out error, split-half agreement and core consistency.

    Parameters
    ----------
    tensor, symmetric, nonnegative, mask, sigma, loss, max_seconds, rng, progress
        As for `decompose`.
    max_rank
        The last rank to fit. By default the scan goes at least two ranks past the chosen one. Where that
        exceeds 30, it has only the first few ranks and those from the chosen one on.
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
            tensor,
            generator,
            rank=max_rank,
            symmetric=symmetric,
            nonnegative=nonnegative,
            mask=mask,
            sigma=sigma,
            loss=loss,
        )
        if problem.data.energy == 0:
            raise ValueError("tensor is all zeros, so its rank is 0 and there is nothing to scan")
        with threads_for(problem):
            if loss == "robust":  # every rank is fitted to the same entries
                problem = solve(problem, None, None, generator, budget).problem
            return _scan(levelled(problem).problem, max_rank, starts, generator, budget)


def _scan(
    problem: Problem, max_rank: int | None, starts: int, rng: np.random.Generator, budget: Budget
) -> RankScan:
    """The table around the rank that is found, or the best up to `max_rank` if that one is higher."""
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
