"""The rank scan: the evidence for a rank, as a table."""

from typing import Any

from tensorsmooth._base.checks import as_count
from tensorsmooth._base.random import Seed, solver_generator
from tensorsmooth.cp._budget import budgeted
from tensorsmooth.cp._prepare import prepare
from tensorsmooth.cp._rank.choice import RankScan
from tensorsmooth.cp._solve import scan, threads_for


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
    """Fit ranks 1, 2, ... and report the evidence for each, with the rank that `decompose` chooses.

    Each rank gets its explained variance, held-out error, split-half agreement and core consistency.

    Parameters
    ----------
    tensor, symmetric, nonnegative, mask, max_seconds, rng, progress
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
            tensor, generator, rank=max_rank, symmetric=symmetric, nonnegative=nonnegative, mask=mask
        )
        if problem.data.energy == 0:
            raise ValueError("tensor is all zeros, so its rank is 0 and there is nothing to scan")
        with threads_for(problem):
            return scan(problem, max_rank, starts, generator, budget)
