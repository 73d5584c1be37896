"""One fit from scratch: compress, whiten, search a flattening's row space, and refine."""

import math
from dataclasses import replace

import numpy as np

from tensorsmooth._base.arrays import Array, adjoint, cast, conj, namespace, single, take
from tensorsmooth._base.linalg import norm, unit_columns
from tensorsmooth._base.random import normal_like
from tensorsmooth.cp._alternate import alternate
from tensorsmooth.cp._budget import Budget
from tensorsmooth.cp._compress import compress, core_shape, leading_directions, lifted, whiten
from tensorsmooth.cp._plan import CROWDED, Plan, capacity, make_plan
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._refine import LOOSE, TIGHT, Fit, refine
from tensorsmooth.cp._subspace import rank_one_members
from tensorsmooth.cp._sweeps import Sweeper, random_factors
from tensorsmooth.cp._terms import normalised, term_gram
from tensorsmooth.multilinear._blocks import Blocked
from tensorsmooth.multilinear._contract import mode_product, term_products
from tensorsmooth.multilinear._flatten import Groups, regroup
from tensorsmooth.multilinear._model import Model
from tensorsmooth.multilinear._products import column_products, split_columns
from tensorsmooth.multilinear._symmetry import Packing, symmetrised, ties_within, untied

_THIN_SLICES = 16


def fit_afresh(
    problem: Problem,
    rank: int,
    rng: np.random.Generator,
    budget: Budget,
    *,
    guess: Model | None = None,
    whitened: bool = True,
    thin: bool = False,
    tolerance: float = TIGHT,
    max_steps: int = 60,
) -> Fit:
    """A refined fit from a new random start. Missing entries are first filled from `guess`.

    With `thin`, a large core of order 3 is searched on a few random slices: faster, but noisier.
    """
    core, bases = compress(filled(problem, guess), core_shape(problem.shape, rank), problem.ties, rng)
    if not problem.is_symmetric:
        core = symmetrised(core, problem.ties)
    if norm(core) < 1e-8 * math.sqrt(problem.energy):  # no direction leads, so any start is as good
        core = symmetrised(normal_like(rng, tuple(core.shape), core), problem.ties)
    if thin and problem.is_plain and core.ndim == 3 and min(core.shape) >= rank >= 4 * _THIN_SLICES:
        model = _search_slices(core, rank, rng, budget)
    else:
        model = _search(core, rank, problem.ties, rng, budget, whitened)
    if 4 * math.prod(core.shape) <= math.prod(problem.shape):
        on_core = replace(problem.with_tensor(core), nonnegative=False)
        model = refine(on_core, model, budget, tolerance=LOOSE, max_steps=min(15, max_steps)).model
    del core
    return refine(problem, lifted(model, bases), budget, tolerance=tolerance, max_steps=max_steps)


def race(problem: Problem, rank: int, rng: np.random.Generator, budget: Budget) -> list[Model]:
    """Models from random starts that are swept side by side, best first. Ties are imposed only after."""
    starts = racers(problem, rank)
    lossless = [min(size, math.prod(problem.shape) // size) for size in problem.shape]
    core, bases = compress(problem.tensor, lossless, problem.ties, rng)
    sweeper = Sweeper(core, random_factors(core.shape, rank * starts, rng, core), ridge=1e-10, starts=starts)
    losses = sweeper.run(100, budget, momentum=0.95, enough=1e-12, tolerance=1e-4, patience=8)
    models = []
    for start in np.argsort(losses):
        factors = [take(factor, start * rank + np.arange(rank)) for factor in sweeper.scaled_factors]
        models.append(lifted(normalised(factors, problem.ties), bases))
    return models


def racers(problem: Problem, rank: int) -> int:
    """How many starts to sweep side by side, or 0 where that would cost as much as one after another."""
    is_free = problem.observed is None and not (problem.nonnegative or problem.tensor.is_large)
    return min(10, 64 // rank) if is_free and rank <= 12 else 0


def filled(problem: Problem, guess: Model | None) -> Blocked:
    """The tensor with its missing entries taken from `guess`, or else at the mean of the others."""
    if problem.observed is None:
        return problem.tensor
    array = problem.tensor.load()
    mean = namespace(array).mean(array) / problem.observed_fraction
    stand_in = mean if guess is None else guess.to_tensor()
    return Blocked(namespace(array).where(problem.observed != 0, array, stand_in))


def packed_flattening(tensor: Array, sides: Groups, ties: Groups) -> Array:
    """The matrix with two groups of modes down and across, less what symmetry repeats."""
    rows, columns = (ties_within(side, ties) for side in sides)
    matrix = regroup(tensor, (sum(rows, ()), sum(columns, ())))
    return Packing(tensor.shape, rows).pack(Packing(tensor.shape, columns).pack(matrix).mT).mT


def route_name(shape: tuple[int, ...], ties: Groups, rank: int) -> str:
    reach = make_plan(shape, ties, rank).subspace_reach
    return "subspace search" if rank <= reach else "alternating search"


def _search(
    core: Array, rank: int, ties: Groups, rng: np.random.Generator, budget: Budget, whitened: bool
) -> Model:
    white, inverses = whiten(core, rank, ties) if whitened else (core, [])
    if not whitened or norm(white) < 1e-8 * norm(core):
        directions = alternate(single(core / norm(core)), rank, rng, budget)
        return weighted(core, [cast(factor, core) for factor in directions], ties)
    white /= norm(white)
    plan = make_plan(tuple(white.shape), ties, rank)
    crowded = rank <= plan.subspace_reach and CROWDED < rank / capacity(white.shape, ties, plan.columns) < 1
    if rank > plan.subspace_reach or not (crowded or len(plan.rows) > 1):
        white = single(white)
        found = dict(enumerate(alternate(white, rank, rng, budget)))
    else:
        found = dict(
            zip(plan.columns, _search_rows(white, rank, ties, plan, crowded, rng, budget), strict=True)
        )
    del white
    factors = {mode: unit_columns(inverses[mode] @ cast(factor, core)) for mode, factor in found.items()}
    factors |= {mode: factors[known] for group in ties for known in group if known in found for mode in group}
    ridge = 1e-15 if crowded else 1e-10  # only the subspace search never finds a term twice
    if len(factors) < core.ndim:
        factors = _solve_rows(core, factors, (plan.rows, plan.columns), ridge) | factors
    return weighted(core, [factors[mode] for mode in range(core.ndim)], ties, ridge=ridge)


def _search_slices(core: Array, rank: int, rng: np.random.Generator, budget: Budget) -> Model:
    """Two factors from random slices along the first mode, and the first factor from those."""
    mixing = normal_like(rng, (max(_THIN_SLICES, rank // 8), core.shape[0]), core)
    white, inverses = whiten(mode_product(core, mixing, 0), rank, untied(3))
    found = alternate(single(white / norm(white)), rank, rng, budget)
    factors = {mode: unit_columns(inverses[mode] @ cast(found[mode], core)) for mode in (1, 2)}
    factors |= _solve_rows(core, factors, ((0,), (1, 2)), 1e-6)
    return normalised([factors[mode] for mode in range(3)], untied(3))


def _solve_rows(core: Array, factors: dict[int, Array], sides: Groups, ridge: float) -> dict[int, Array]:
    """The factors of a flattening's row modes, by least squares from those of its column modes."""
    rows, known = sides[0], [factors[mode] for mode in sides[1]]
    overlaps = regroup(core, sides) @ conj(column_products(known))
    products = namespace(core).linalg.solve(term_gram(known, ridge), overlaps.mT).mT
    return dict(zip(rows, split_columns(products, [core.shape[mode] for mode in rows]), strict=True))


def _search_rows(
    white: Array, rank: int, ties: Groups, plan: Plan, crowded: bool, rng: np.random.Generator, budget: Budget
) -> list[Array]:
    """The factors of the column modes, from the flattening's row space, which their products span."""
    xp, shape = namespace(white), tuple(white.shape[mode] for mode in plan.columns)
    column_ties = ties_within(plan.columns, ties)
    across, matrix = (
        Packing(white.shape, column_ties),
        packed_flattening(white, (plan.rows, plan.columns), ties),
    )
    if not crowded:
        directions, squares = leading_directions(matrix, matrix.shape[0])
        kept = squares[:rank] + 1e-12 * squares[0]
        basis = single(adjoint(directions[:, :rank] / xp.sqrt(kept)) @ matrix)
        # Each direction holds as much noise as one of those that were left out.
        noise = float(xp.mean(squares[rank:]) * xp.mean(1 / kept)) if rank < matrix.shape[0] else 0.0
        subspace = xp.reshape(across.unpack(basis), (rank, *shape))
        return alternate(subspace, rank, rng, budget, noise=min(noise, 0.5 / rank))[1:]
    rows = across.unpack(leading_directions(matrix.mT, matrix.shape[1])[0].mT)
    local_ties = tuple(tuple(plan.columns.index(mode) for mode in group) for group in column_ties)
    return rank_one_members(rows[:rank, :], rows[rank:, :], shape, local_ties, rng, budget)


def weighted(core: Array, factors: list[Array], ties: Groups, *, ridge: float = 1e-10) -> Model:
    """The tied terms with their least-squares weights."""
    units = normalised(factors, ties).factors
    (overlaps,) = Blocked(core).sums([term_products(units)])
    weights = namespace(core).linalg.solve(term_gram(units, ridge), overlaps[:, None])[:, 0]
    return normalised(units, ties, weights)
