"""The start for counts and sparse tensors: sweeps from random terms, with some to spare.

Without spare terms, two often share one component while another term covers two components.
"""

import math
from dataclasses import replace

import numpy as np

from tensorsmooth._base.arrays import Array, double, single
from tensorsmooth._base.budget import Budget
from tensorsmooth.cp._constraints import NONNEGATIVE, feasible
from tensorsmooth.cp._data import Counts, Sparse
from tensorsmooth.cp._elimination import eliminated
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._starts.start import Start
from tensorsmooth.cp._sweeps import random_factors
from tensorsmooth.cp._terms import normalised, with_weights
from tensorsmooth.multilinear._model import Model
from tensorsmooth.multilinear._symmetry import untied

_SPARE = 0.3
"""Spare terms, as a share of the rank."""
_SWEEPS, _SETTLED, _PATIENCE = 40, 2e-4, 2
_PLATEAU = 10
"""In a sparse tensor's long modes random terms are nearly alike, and take this many sweeps to part."""
_SINGLE_ORDER = 5
"""Up to this order, products of small loadings stay within the range of single precision."""


def as_counts(problem: Problem) -> Problem:
    """A sparse tensor with positive entries under the Poisson loss, and any other problem as it is.

    Least squares would spend spare terms on the noise of the strongest components.
    """
    data, order = problem.data, len(problem.shape)
    if not isinstance(data, Sparse) or any(problem.known) or data.values.min() < 0:
        return problem
    counts = Counts.of(data.cells, data.tensor, data.precision)
    bounds, noise = (NONNEGATIVE,) * order, counts.noise_level
    return replace(
        problem, data=counts, ties=untied(order), constraints=bounds, loss="poisson", stated_noise=noise
    )


def overshot(problem: Problem, rank: int, rng: np.random.Generator, budget: Budget) -> Start:
    data, first = problem.data, as_counts(problem)
    factors = random_factors(problem.shape, rank + math.ceil(_SPARE * rank), rng, data.prototype)
    factors = [each.start(f) for each, f in zip(first.constraints, factors, strict=True)]
    model = _swept(first, factors, budget, patience=_PATIENCE if data.in_memory() else _PLATEAU)
    model = eliminated(model, first.ties, to=rank, visibility=first.data.visibility(model))
    factors = with_weights(feasible(model, first.constraints, first.ties))
    return Start("a random start", _swept(problem, factors, budget, patience=_PATIENCE))


def _swept(problem: Problem, factors: list[Array], budget: Budget, *, patience: int) -> Model:
    is_single = len(factors) <= _SINGLE_ORDER and 1e-6 < problem.data.energy < 1e20
    sweeper = problem.sweeper(list(map(single, factors)) if is_single else factors, ridge=1e-6)
    assert sweeper is not None
    sweeper.run(_SWEEPS, budget, momentum=0.95, tolerance=_SETTLED, enough=1e-6, patience=patience)
    return normalised(list(map(double, sweeper.scaled_factors)), problem.ties)
