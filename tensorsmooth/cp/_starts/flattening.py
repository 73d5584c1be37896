"""The main start: compress, scale, and search the scaled tensor or the row space of its flattening."""

import math

import numpy as np

from tensorsmooth._base.arrays import Array, adjoint, cast, conj, namespace, single, to_host
from tensorsmooth._base.budget import Budget
from tensorsmooth._base.linalg import norm
from tensorsmooth._base.random import normal_like
from tensorsmooth.cp._data.compress import Frame, core_shape, leading_directions
from tensorsmooth.cp._plan import CROWDED, Plan, capacity, make_plan
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._refine import LOOSE, Fit, refine
from tensorsmooth.cp._starts.als import alternate
from tensorsmooth.cp._starts.members import rank_one_members
from tensorsmooth.cp._starts.scaling import scaled, unscaled
from tensorsmooth.cp._starts.start import Detour, Start
from tensorsmooth.cp._terms import normalised, term_gram, weighted
from tensorsmooth.multilinear._contract import mode_product
from tensorsmooth.multilinear._flatten import Groups, regroup
from tensorsmooth.multilinear._model import Model
from tensorsmooth.multilinear._products import column_products, split_columns
from tensorsmooth.multilinear._symmetry import Packing, packed_flattening, symmetrised, ties_within

_SLICES = 16
"""A thin search reads this many random slices, where the core has four times as many."""
_EASIER, _FAR_EASIER = 1.5, 5.0
"""The scaled frame is worth a detour where it moves the terms this many times further apart."""
_SETTLED = 0.015
"""The tolerance of `unscaled`, per unit of separation: steps are slow to mend close terms later."""
_RIDGE, _LEAST_RIDGE = 1e-10, 1e-15
"""The first copes with a term that was found twice. `rank_one_members` finds none twice, and needs less."""


def flattening_start(
    problem: Problem,
    rank: int,
    rng: np.random.Generator,
    budget: Budget,
    guess: Model | None = None,
    *,
    may_detour: bool = True,
    or_fewer: bool = False,
) -> Start:
    """What the data does not hold is taken from `guess`. With `or_fewer`, idle terms are left out."""
    core, ties = _core(problem, rank, rng, guess), problem.ties
    frame = scaled(core.tensor, rank, ties)
    white = frame.tensor
    plan = make_plan(tuple(white.shape), ties, rank)
    is_crowded = CROWDED < rank / capacity(white.shape, ties, plan.columns) < 1
    is_inside = rank <= plan.subspace_reach and (is_crowded or len(plan.rows) > 1) and not or_fewer
    if is_inside:
        name, factors = "subspace search", _search_rows(white, rank, ties, plan, is_crowded, rng, budget)
    else:
        name, factors = "alternating search", alternate(white, rank, rng, budget, or_fewer=or_fewer)
    ridge = _LEAST_RIDGE if is_inside and is_crowded else _RIDGE
    model = weighted(white, factors, ties, ridge)

    def lifted(model: Model) -> Model:
        weights, factors = frame.lifted(model)
        return normalised(factors, ties, weights)

    apart = _separation(lifted(model)) if may_detour else 1.0
    needed = apart * (_FAR_EASIER if is_inside else _EASIER)  # a subspace search leaves less to mend
    if needed > 1 or needed > _separation(model):
        return Start(name, _landed(problem, core, lifted(model), budget))
    easier = problem.on(white)

    def back(fit: Fit) -> Model:
        if fit.loss <= easier.least_loss or fit.rank == 0:
            return core.lifted(lifted(fit.model))
        return _landed(
            problem, core, unscaled(core.tensor, frame, fit.model, ties, _SETTLED * apart, budget), budget
        )

    return Start(f"{name} with tensor scaling", model, Detour(easier, back))


def thin_start(problem: Problem, rank: int, rng: np.random.Generator, budget: Budget) -> Start | None:
    """At order 3, where all modes hold a high rank: two factors from a few random slices, then the third."""
    ties = problem.ties
    if not (len(ties) == len(problem.shape) == 3 and min(problem.shape) >= rank >= 4 * _SLICES):
        return None
    core = _core(problem, rank, rng, None)
    mixing = normal_like(rng, (max(_SLICES, rank // 8), core.tensor.shape[0]), core.tensor)
    white = scaled(mode_product(core.tensor, mixing, 0), rank, ties)
    found = [cast(factor, mixing) for factor in alternate(white.tensor, rank, rng, budget)]
    known = dict(enumerate(normalised(white.lifted(normalised(found, ties)).factors, ties).factors))
    factors = known | _solve_rows(core.tensor, known, ((0,), (1, 2)))
    model = normalised([factors[mode] for mode in range(3)], ties)
    return Start("alternating search of a few slices", _landed(problem, core, model, budget))


def _core(problem: Problem, rank: int, rng: np.random.Generator, guess: Model | None) -> Frame:
    core = problem.data.core(core_shape(problem.shape, rank), problem.ties, rng, guess)
    tensor = problem.tied_part(core.tensor)
    if norm(tensor) < 1e-8 * math.sqrt(problem.data.energy):  # no direction leads, so any start is as good
        tensor = symmetrised(normal_like(rng, tuple(tensor.shape), tensor), problem.ties)
    return Frame(tensor, core.maps)


def _separation(model: Model) -> float:
    """The median distance of a unit term from the span of the others, once the first mode is left out."""
    inverse = namespace(model.weights).linalg.inv(term_gram(model.factors[1:], _RIDGE))
    return float(np.median(np.abs(to_host(inverse).diagonal()))) ** -0.5


def _landed(problem: Problem, core: Frame, model: Model, budget: Budget) -> Model:
    """A model of the core as one of the data, refined first where steps on the core are far cheaper."""
    ties, sizes = problem.ties, core.tensor.shape
    if 4 * math.prod(sizes) <= math.prod(problem.shape):
        model = refine(problem.on(core.tensor), model, budget, tolerance=LOOSE, max_steps=5).model
    model = core.lifted(model)
    for mode, *tied in ties:
        if not tied and sizes[mode] < min(model.rank, core_shape(problem.shape, model.rank)[mode]):
            factors = list(model.factors)  # the core was too small for this mode's vectors
            normal = term_gram(factors[:mode] + factors[mode + 1 :], _RIDGE)
            factors[mode] = (
                namespace(normal).linalg.solve(normal, problem.data.correlations(factors)[mode].mT).mT
            )
            model = normalised(factors, ties)
    return model


def _search_rows(
    white: Array,
    rank: int,
    ties: Groups,
    plan: Plan,
    is_crowded: bool,
    rng: np.random.Generator,
    budget: Budget,
) -> list[Array]:
    """The products of the column modes' factors span the flattening's row space. The other factors follow."""
    xp, shape = namespace(white), tuple(white.shape[mode] for mode in plan.columns)
    column_ties, sides = ties_within(plan.columns, ties), (plan.rows, plan.columns)
    across, matrix = Packing(white.shape, column_ties), packed_flattening(white, sides, ties)
    if is_crowded:
        rows = across.unpack(leading_directions(matrix.mT, matrix.shape[1])[0].mT)
        local_ties = tuple(tuple(plan.columns.index(mode) for mode in group) for group in column_ties)
        del matrix
        found = rank_one_members(rows[:rank, :], rows[rank:, :], shape, local_ties, rng, budget)
    else:
        directions, squares = leading_directions(matrix, rank)
        basis = single(adjoint(directions / xp.sqrt(squares + 1e-12 * squares[0])) @ matrix)
        found = alternate(xp.reshape(across.unpack(basis), (rank, *shape)), rank, rng, budget)[1:]
    known = {mode: cast(factor, white) for mode, factor in zip(plan.columns, found, strict=True)}
    factors = {mode: known[other] for group in ties for other in group if other in known for mode in group}
    if len(factors) < white.ndim:
        factors = _solve_rows(white, factors, sides, _LEAST_RIDGE if is_crowded else _RIDGE) | factors
    return [factors[mode] for mode in range(white.ndim)]


def _solve_rows(
    tensor: Array, factors: dict[int, Array], sides: Groups, ridge: float = _RIDGE
) -> dict[int, Array]:
    """The factors of a flattening's row modes, by least squares from those of its column modes."""
    rows, known = sides[0], [factors[mode] for mode in sides[1]]
    overlaps = regroup(tensor, sides) @ conj(column_products(known))
    products = namespace(tensor).linalg.solve(term_gram(known, ridge), overlaps.mT).mT
    return dict(zip(rows, split_columns(products, [tensor.shape[mode] for mode in rows]), strict=True))
