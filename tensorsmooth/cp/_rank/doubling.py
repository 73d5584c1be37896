"""The rank of counts and sparse tensors, which have no spectrum: double it, and then bisect."""

import math
from dataclasses import replace

import numpy as np

from tensorsmooth._base.budget import Budget
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._rank.first_fits import Candidates
from tensorsmooth.cp._rank.ladder import best_rank
from tensorsmooth.cp._refine import Fit, refine
from tensorsmooth.cp._search.compare import Ranks
from tensorsmooth.cp._search.noise import noise_weight
from tensorsmooth.cp._starts.overshoot import as_counts, overshot
from tensorsmooth.multilinear._model import Model

_MOST, _MOST_IF_CHEAP, _CHEAP = 64, 128, 1e8
"""The highest rank that is tried: a higher one where the work of a step is below `_CHEAP`."""
_FURTHER = 3
"""Terms that the search may add to those of the start."""


def doubling_fits(
    problem: Problem, given: Fit | None, rng: np.random.Generator, budget: Budget
) -> Candidates:
    """As `FirstFits.in_turn`."""
    if (fit := given) is None and (model := _best_start(as_counts(problem), rng, budget)):
        fit = replace(
            refine(problem, model, budget), route=("random starts of doubling rank", "Gauss-Newton")
        )
    if fit is not None:
        yield fit, Ranks(max(fit.rank, min(fit.rank + _FURTHER, problem.identifiable_rank)))


def _best_start(problem: Problem, rng: np.random.Generator, budget: Budget) -> Model | None:
    """That of the rank beyond which terms gain no more than they would from noise; None if none is reached.

    The noise is the least that any rank leaves, which for real counts is often more than Poisson's.
    """
    fits: dict[int, Fit] = {}
    prices: list[float] = []

    def best_after(rank: int) -> int:
        fits[rank] = fit = refine(problem, overshot(problem, rank, rng, budget).model, budget, max_steps=0)
        prices.append(noise_weight(problem, fit) ** 2 * max(1, problem.dispersion(fit.model) or 1))
        return min(fits, key=lambda rank: fits[rank].loss + rank * min(prices))

    most = _MOST_IF_CHEAP if problem.data.work(_MOST_IF_CHEAP) < _CHEAP else _MOST
    best = best_rank(best_after, min(most, math.ceil(problem.identifiable_rank / 2)), 2, 1, budget)
    return fits[best].model if best < most else None
