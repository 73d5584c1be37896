"""Error bars from the residual itself, by the wild bootstrap (Wu, Ann. Statist. 14, 1986).

Noise is as likely to have the opposite sign. So the residual with some signs flipped is another draw of the
noise, of the right size in every entry. Each draw goes through the linearised fit: one gradient, one solve.
Signs are flipped entry by entry, and in blocks of slices, which keeps the noise's correlation within a block.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tensorsmooth._base.arrays import Array, cast, conj, full_precision, item_bytes, like, to_host
from tensorsmooth._base.budget import budgeted
from tensorsmooth._base.memory import require_memory
from tensorsmooth._base.random import solver_generator
from tensorsmooth.cp._data import Counts
from tensorsmooth.cp._data.base import Slope
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._refine import Fit, refine
from tensorsmooth.cp._search.moves import rough_tolerance
from tensorsmooth.cp._search.noise import beyond_local_noise, further_terms, local_noise_weights
from tensorsmooth.cp._terms import joined, select
from tensorsmooth.multilinear._formed import FormedTangent
from tensorsmooth.multilinear._match import match
from tensorsmooth.multilinear._model import Model
from tensorsmooth.multilinear._symmetry import tie_of_mode
from tensorsmooth.multilinear._tangent import Tangent, conjugate_gradients

_BLOCKS = 8
"""Longer blocks keep more of the correlation, and fewer make the estimate less certain."""
_FEWEST_DRAWS, _MOST_DRAWS, _DRAWS_WORK = 8, 100, 2e8
"""Draws of the entries' signs: as many as fit in this work."""
_IF_MORE_FOLLOW = 0.4
"""The share of a shift that counts if even more terms are significant, so that the larger model is not the
truth either. A true bias as large as the whole shift is then still within a factor 3 of the estimate."""
_CORRELATED = 1.5
"""At high rank, blocks are solved for only if their gradients are this many times those of single entries."""
_QUICK_WORK = 1e9
_COPIES = 8
"""Arrays of one tangent vector per draw that a solve holds."""
_TOLERANCE, _MAX_STEPS = 2e-3, 500


class Spread(NamedTuple):
    """The uncertainty of each term, on the host. Loadings are those of unit vectors, one matrix per mode."""

    deviations: list[np.ndarray]
    """The standard deviation of every loading over the draws."""
    shifts: list[np.ndarray]
    """How far every loading moves when one more significant term joins the model."""
    weight_errors: np.ndarray
    """The standard deviation of each weight, relative to it."""


def is_quick_to_resample(problem: Problem, rank: int) -> bool:
    """Whether `resample` takes no more than seconds."""
    return problem.data.work(rank) < _QUICK_WORK


@full_precision()
def resample(problem: Problem, fit: Fit) -> Spread | None:
    """None if the tensor no longer leaves the fit's loss, because its owner has changed it."""
    data, model, rng = problem.data, fit.model, solver_generator(0)
    tangent, diagonal, slope = data.linearised(model, problem.ties, 0.0, is_hard=True)
    if not math.isclose(slope.loss, fit.loss, rel_tol=1e-4):
        return None
    solved = _solver(problem, model, tangent, diagonal, slope)
    draws = int(np.clip(_DRAWS_WORK / data.work(model.rank), _FEWEST_DRAWS, _MOST_DRAWS))
    needed = _COPIES * draws * math.prod(tangent.points.shape) * item_bytes(tangent.points)
    require_memory(needed, "resampling the errors", "fit a part of the tensor", beside=tangent.points)
    is_cheap = model.rank <= min(problem.shape)  # overcomplete terms make each solve take many steps
    # Products of one sign per slice are uncorrelated between any two entries, as independent signs are.
    signs = [rng.choice([-1.0, 1.0], (problem.shape[group[0]], draws)) for group in problem.ties]
    by_entry = [signs[tie] for tie in tie_of_mode(problem.ties)]
    gradients = _gradients(problem, model, tangent, by_entry)
    variances, growths = _variances(model, tangent, solved(gradients), draws)
    largest = totals = variances.sum(axis=1, keepdims=True)
    pulls = _pulls(tangent, gradients, draws)
    for mode, *tied in problem.ties:
        size = problem.shape[mode]
        if (count := min(size, _BLOCKS)) > 2 and not tied:
            # The mean square over all signs of the blocks is the sum over the blocks, each taken alone.
            by_block = [np.ones((other, count)) for other in problem.shape]
            by_block[mode] = np.equal.outer(np.arange(size) * count // size, np.arange(count)) * 1.0
            gradients, divisor = _gradients(problem, model, tangent, by_block), 1 - 1 / count
            if is_cheap or np.any(_pulls(tangent, gradients, divisor) > _CORRELATED * pulls):
                own, own_growths = _variances(model, tangent, solved(gradients), divisor)
                largest = np.maximum(largest, own.sum(axis=1, keepdims=True))
                growths = np.maximum(growths, own_growths)
    # The fit has taken its share of the noise from the residual.
    correction = problem.observations / max(1, problem.spare_observations(model.rank))
    # So few blocks say little about single loadings, so they only scale the spread of each whole vector.
    deviations = np.sqrt(correction * largest * (variances / np.maximum(totals, 1e-300)))
    return Spread(tangent.unstack(deviations), _shifts(problem, fit, rng), np.sqrt(correction * growths))


def _gradients(problem: Problem, model: Model, tangent: Tangent, signs: list[np.ndarray]) -> Array:
    """Jᴴ times each draw: the residual times the outer product of one column of each mode's `signs`."""
    xp, data, count = tangent.xp, problem.data, signs[0].shape[1]
    flips = [like(each[:, :, None], tangent.points) for each in signs]
    pairs = zip(flips, model.factors, strict=True)
    flipped = [xp.reshape(flip * factor[:, None, :], (factor.shape[0], -1)) for flip, factor in pairs]
    products, _ = data.residual_products(model, flipped)
    products = [
        flip * xp.reshape(each, (-1, count, model.rank)) for flip, each in zip(flips, products, strict=True)
    ]
    return xp.stack([tangent.gather([each[:, draw, :] for each in products]) for draw in range(count)])


def _pulls(tangent: Tangent, gradients: Array, divisor: float) -> np.ndarray:
    """For each mode, the squared change that the draws would cause in the fit were that mode alone free."""
    moves = gradients @ tangent.inverse_mode_grams(1e-10)
    return np.abs(to_host(tangent.xp.sum(conj(gradients) * moves, axis=(0, 2, 3)))) / divisor


def _variances(model: Model, tangent: Tangent, moves: Array, divisor: float) -> tuple[np.ndarray, np.ndarray]:
    """The squared changes of the unit vectors and the relative weights, summed over draws and divided."""
    xp = tangent.xp
    along = xp.sum(conj(tangent.points) * moves, axis=2, keepdims=True)
    turns, growths = (
        to_host(moves - tangent.points * along),
        to_host(xp.sum(tangent.powers * along, axis=(1, 2))),
    )
    scale = divisor * np.maximum(to_host(model.weights) ** 2, 1e-200)
    return np.sum(np.abs(turns) ** 2, axis=0) / scale, np.sum(np.abs(growths) ** 2, axis=0) / scale


def _solver(
    problem: Problem, model: Model, tangent: Tangent, diagonal: Array, slope: Slope
) -> Callable[[Array], Array]:
    """What takes a batch of gradients to the moves of the linearised fit."""
    movable, added = problem.movable(tangent), 0 * diagonal
    moving = tangent.xp.ones_like(tangent.points) if movable is None else movable
    if isinstance(problem.data, Counts):  # a rate that no count supports stays at 0
        moving = moving * cast(slope.descent > -tangent.points * model.weights * diagonal, moving)
        added = problem.data.confinement(model, tangent)
    blocks, scales = tangent.inverse_mode_grams(1e-10) / tangent.powers, moving / (diagonal + added) ** 0.5
    exact = (
        tangent.inverse((1e-10 * diagonal + added) * moving, moving)
        if isinstance(tangent, FormedTangent)
        else None
    )

    def normal(vector: Array) -> Array:
        return tangent.normal(vector) + added * vector

    def inverse(vector: Array) -> Array:
        return moving * exact(moving * vector) if exact else scales * ((scales * vector) @ blocks)

    return lambda gradients: conjugate_gradients(
        normal, inverse, gradients, tolerance=_TOLERANCE, max_steps=_MAX_STEPS
    )[0]


def _shifts(problem: Problem, fit: Fit, rng: np.random.Generator) -> list[np.ndarray]:
    """How far each loading moves when one more real term joins. This shows biases, such as an offset."""
    none = [np.zeros((size, fit.rank)) for size in problem.shape]
    if fit.rank >= problem.identifiable_rank:
        return none
    with budgeted("error bars", None, False) as budget:
        term = select(further_terms(problem, fit, 3, rng, budget).terms, [0])
        larger = refine(
            problem, joined(fit.model, term), budget, tolerance=rough_tolerance(problem), max_steps=30
        )
        gain = math.sqrt(max(0.0, fit.loss - larger.loss))
        if larger.is_degenerate or gain <= local_noise_weights(problem, fit, term)[0]:
            return none
        more = beyond_local_noise(problem, larger, further_terms(problem, larger, 3, rng, budget).strong)
    share = _IF_MORE_FOLLOW if more.rank and larger.loss > problem.exact_loss else 1.0
    partners = select(larger.model, match(fit.model, larger.model).permutation)
    pairs = (
        (to_host(own), to_host(other)) for own, other in zip(fit.model.factors, partners.factors, strict=True)
    )
    return [share * np.abs(own - other * np.sign(np.sum(other.conj() * own, axis=0))) for own, other in pairs]
