"""Starts of other kinds than the first, and the order in which a search tries them."""

import math

import numpy as np

from tensorsmooth._base.arrays import like, take, to_host
from tensorsmooth._base.budget import Budget
from tensorsmooth.cp._data.compress import Frame, core_shape
from tensorsmooth.cp._data.dense import FEW_MISSING
from tensorsmooth.cp._elimination import eliminated
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._refine import LOOSE, Fit, refine
from tensorsmooth.cp._row_sweeps import RowSweeper
from tensorsmooth.cp._starts.flattening import flattening_start, thin_start
from tensorsmooth.cp._starts.known import known_start
from tensorsmooth.cp._starts.leading import leading_start
from tensorsmooth.cp._starts.overshoot import overshot
from tensorsmooth.cp._starts.start import Start
from tensorsmooth.cp._sweeps import random_factors
from tensorsmooth.cp._terms import normalised, select
from tensorsmooth.multilinear._model import Model
from tensorsmooth.multilinear._symmetry import tie_of_mode

_RACERS, _RACE_COLUMNS = 10, 64
"""A race sweeps up to this many starts, with this many columns in all, for little more than one costs."""
_ROOM = 3
"""A race runs on a core with this many directions per term, which leaves room for every rival optimum."""
_FIRST_RIDGE = 0.3
"""Under a mask, sweeps begin with a ridge of this share of a unit term's squared norm."""
_MINOR = 0.4
"""A term worth less than this share of the median weight only corrects a cluster of components."""
_JITTER = 0.02
"""How far apart the copies of a split term begin."""


def first_start(problem: Problem, rank: int, rng: np.random.Generator, budget: Budget) -> Start:
    if not problem.data.has_core:
        return overshot(problem, rank, rng, budget)
    return (
        known_start(problem, rank, budget)
        or leading_start(problem, rank, budget)
        or thin_start(problem, rank, rng, budget)
        or flattening_start(problem, rank, rng, budget)
    )


def fresh_start(
    problem: Problem, rank: int, rng: np.random.Generator, budget: Budget, guess: Model | None = None
) -> Start:
    """One start in the problem's own coordinates. It takes from `guess` only the entries that are missing."""
    if not problem.data.has_core:
        return overshot(problem, rank, rng, budget)
    return flattening_start(problem, rank, rng, budget, guess, may_detour=False)


def restart(
    problem: Problem,
    rank: int,
    attempt: int,
    best: Fit,
    rng: np.random.Generator,
    budget: Budget,
    *,
    may_detour: bool = True,
) -> Start:
    """The start for this attempt, counted from 1. Kinds take turns, since each has a bias of its own."""
    guess = None if best.is_degenerate else best.model
    if not problem.data.has_core:
        return overshot(problem, rank, rng, budget)
    if attempt % 2 and racers(problem, rank):
        return race(problem, rank, racers(problem, rank), rng, budget, guess)
    if (
        attempt % 4 == 1
        and not best.is_stationary
        and (start := split(problem, best.model, rank, rng, budget))
    ):
        return start
    if attempt % 2 == 0 and not racers(problem, rank):
        is_blind = problem.is_plain or problem.data.in_memory() is None
        return blind(problem, rank, rng) if is_blind else race(problem, rank, 1, rng, budget, guess)
    return flattening_start(problem, rank, rng, budget, guess, may_detour=may_detour)


def racers(problem: Problem, rank: int) -> int:
    """How many starts to sweep side by side, or 0 where too few would share the products."""
    count = min(_RACERS, _RACE_COLUMNS // rank)
    if 2 * count < _RACERS or not problem.data.has_core or problem.data.in_memory() is None:
        return 0
    return count if problem.data.evenness > 1 - FEW_MISSING else _RACERS // 2


def race(
    problem: Problem,
    rank: int,
    starts: int,
    rng: np.random.Generator,
    budget: Budget,
    guess: Model | None = None,
    sweeps: int = 100,
) -> Start:
    """The best of several random starts of alternating least squares. Ties are imposed only after."""
    own, frame = problem, Frame(None, [None] * len(problem.shape))
    is_whole = problem.data.evenness == 1 or (guess is not None and problem.data.evenness > 1 - FEW_MISSING)
    if is_whole and not problem.is_constrained:
        sizes = core_shape(problem.shape, _ROOM * (rank + 1))
        frame = problem.data.core(sizes, problem.ties, rng, guess)
        own = problem.on(frame.tensor)
    factors = random_factors(own.shape, rank * starts, rng, own.data.prototype)
    factors = [each.start(f, starts) for f, each in zip(factors, own.constraints, strict=True)]
    sweeper = own.sweeper(factors, ridge=1e-10, starts=starts, guess=guess)
    assert sweeper is not None
    if isinstance(sweeper, RowSweeper) and sweeper.pattern is not None:
        sweeper.anneal(_FIRST_RIDGE * own.data.coverage, budget)
    losses = sweeper.run(sweeps, budget, momentum=0.95, tolerance=1e-4, enough=1e-12, patience=8)
    columns = (start * rank + np.arange(rank) for start in np.argsort(losses))
    models = [normalised([take(f, each) for f in sweeper.scaled_factors], problem.ties) for each in columns]
    if starts > 1 and 4 * math.prod(own.shape) <= math.prod(problem.shape):  # steps on the core are cheaper
        models[0] = refine(own, models[0], budget, max_steps=30).model
    best, *rivals = map(frame.lifted, models)
    name = f"the best of {starts} random starts" if rivals else "a random start"
    return Start(name, best, rivals=tuple(rivals))


def blind(problem: Problem, rank: int, rng: np.random.Generator) -> Start:
    """Purely random terms. The other starts all begin from the leading directions, and could share a bias."""
    factors = random_factors(problem.shape, rank, rng, problem.data.prototype)
    units = normalised([factors[problem.ties[tie][0]] for tie in tie_of_mode(problem.ties)], problem.ties)
    return Start(
        "a random start", Model(units.weights * math.sqrt(problem.data.energy / (10 * rank)), units.factors)
    )


def split(
    problem: Problem, model: Model, rank: int, rng: np.random.Generator, budget: Budget
) -> Start | None:
    """For components in tight clusters: fit one term to each cluster, and then split it into copies."""
    weights = np.abs(to_host(model.weights))
    if not weights.any():
        return None
    centres = eliminated(model, problem.ties, below=_MINOR * np.quantile(weights, 0.75))
    if not 0 < centres.rank < rank:
        return None
    centres = refine(problem, centres, budget, tolerance=LOOSE, max_steps=10).model
    sizes, copies = np.abs(to_host(centres.weights)), np.ones(centres.rank, dtype=int)
    for _ in range(rank - centres.rank):  # in proportion to the weights, by the method of Sainte-Laguë
        copies[np.argmax(sizes / (2 * copies + 1))] += 1
    parents = np.repeat(np.arange(centres.rank), copies)
    weights, factors = select(centres, parents)
    jitter = random_factors(problem.shape, rank, rng, factors[0])
    moved = [factor + _JITTER * move for factor, move in zip(factors, jitter, strict=True)]
    model = normalised(moved, problem.ties, weights / like(copies[parents], weights))
    return Start("clusters split into components", model, is_independent=False)
