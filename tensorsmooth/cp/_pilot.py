"""The first guess at the outliers: those of a fit that they cannot pull far."""

import math
from dataclasses import replace

import numpy as np

from tensorsmooth._base.budget import Budget
from tensorsmooth.cp._outliers import Distances, clipped, huber_fit
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._refine import LOOSE, refine, swept
from tensorsmooth.cp._search.noise import further_terms
from tensorsmooth.cp._starts.given import given_start
from tensorsmooth.cp._starts.restarts import fresh_start
from tensorsmooth.cp._terms import joined
from tensorsmooth.multilinear._model import Model

_FIRST_CLIP = 0.25
"""The share of the cutoff that the first start sees. With more, a term often settles on a few outliers."""
_RUNGS = (8, 16, 32, 64)
_WORTH_DOUBLING = 0.9
"""The rank is doubled again if the cutoff has fallen below this share of the last one."""


def pilot_fit(
    problem: Problem, rank: int | None, init: Model | None, rng: np.random.Generator, budget: Budget
) -> tuple[Model, Distances]:
    """With no rank, it is doubled until the residual holds no further term, or no longer shrinks."""
    near, brief, last = clipped(problem, to=_FIRST_CLIP), replace(budget, is_brief=True), np.inf
    rungs = sorted({min(rung, math.ceil(problem.identifiable_rank / 3)) for rung in _RUNGS})
    for count in [rank] if rank else rungs:
        if init is not None and init.rank and near.data.energy:
            model, init = given_start(near, init).model, None
        else:
            model = refine(near, fresh_start(near, count, rng, brief).model, brief, tolerance=LOOSE).model
        model, far = huber_fit(problem, model, swept)
        if not far.are_outliers.any():
            break
        # Outliers that lie in a pattern are a component that the start has missed.
        near = clipped(problem, far)
        missed = further_terms(near, refine(near, model, budget, max_steps=0), 3, rng, budget).strong
        if missed.rank:
            model, far = huber_fit(problem, joined(model, missed), swept)
        if not missed.rank or far.cutoffs.mean() > _WORTH_DOUBLING * last or budget.expired:
            break
        last = far.cutoffs.mean()
    return model, far
