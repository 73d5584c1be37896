"""How large a term noise can give, and the terms in a residual that are larger."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tensorsmooth._base.arrays import Array, eye_like, namespace, single, to_host
from tensorsmooth._base.budget import Budget
from tensorsmooth._base.linalg import gram, norm
from tensorsmooth._base.random import normal_like
from tensorsmooth.cp._data.compress import leading_basis
from tensorsmooth.cp._elimination import eliminated
from tensorsmooth.cp._plan import squarest_sides
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._refine import Fit, Stop
from tensorsmooth.cp._sweeps import Sweeper
from tensorsmooth.cp._terms import joined, no_terms, normalised, select, weighted
from tensorsmooth.multilinear._blocks import Blocked
from tensorsmooth.multilinear._contract import Operand
from tensorsmooth.multilinear._flatten import other_modes, unfold
from tensorsmooth.multilinear._model import Model
from tensorsmooth.multilinear._symmetry import untied

_SWEEPS = 10
_SHORT = 40
"""Up to this length, a mode's spectrum costs far less than a search."""
_BENT = 0.3
"""In a residual, terms below this share of the strongest are often side effects of its absence."""


class Further(NamedTuple):
    """What a search of the residual found."""

    terms: Model
    """Strongest first."""
    gain: float
    """What the strongest would take from the residual, as a norm."""
    strong: Model
    """Those that are stronger than white noise."""


def noise_level(problem: Problem, fit: Fit) -> float:
    """The deviation of each independent entry, if the residual is all noise."""
    return math.sqrt(
        (fit.loss if fit.scatter is None else fit.scatter) / max(1, problem.spare_observations(fit.rank))
    )


def noise_weight(problem: Problem, fit: Fit) -> float:
    """The size of a term that the fit's residual could account for, were it all white noise or rounding."""
    has_freedom = problem.spare_observations(fit.rank) > 0  # a model with none could fit any noise
    return max(noise_level(problem, fit) * problem.noise_reach * has_freedom, problem.rounding_weight)


def can_hide_terms(problem: Problem, rank: int) -> bool:
    """Whether so few observations are to spare that a term of half the residual's norm passes for noise."""
    return problem.spare_observations(rank) < (2 * problem.noise_reach) ** 2


def quick_bound(problem: Problem, fit: Fit, enough: float, rng: np.random.Generator, budget: Budget) -> float:
    """How large a term the residual may hold, or infinity where only a search of all of it can tell.

    No term exceeds a flattening's spectral norm. Where that is not below `enough`, a thinned copy is
    searched. Thinning can halve a term, so `enough` must leave a margin.
    """
    data, (rows, _) = problem.data, squarest_sides(problem.shape, problem.ties)
    if data.has_core and math.prod(problem.shape[mode] for mode in rows) <= 4 * fit.rank:
        residual = data.residual(fit.model, problem.ties, rng).tensor
        return _spectral_norm(residual, rows) * math.sqrt(data.coverage)
    if (thinned := data.thinned) is None:
        mode = int(np.argmin(problem.shape))
        if problem.shape[mode] > _SHORT or not (data.has_core and data.evenness == 1 and data.in_memory()):
            return math.inf
        return _spectral_norm(data.residual(fit.model, problem.ties, rng).tensor, [mode])
    residual = thinned.tensor - thinned.of(fit.model).to_tensor()
    mode = max(other_modes([thinned.mode], residual.ndim), key=lambda mode: (residual.shape[mode], mode))
    if (bound := _spectral_norm(residual, [mode])) < enough:
        return bound
    thin = replace(problem.on(residual), ties=untied(residual.ndim))
    empty = Fit(no_terms(thin.shape, residual), thin.data.energy, Stop.STATIONARY)
    return further_terms(thin, empty, 3, rng, budget).gain


def _spectral_norm(tensor: Array, rows: Sequence[int]) -> float:
    matrix = unfold(tensor, rows)
    products = gram(matrix.mT if matrix.shape[0] <= matrix.shape[1] else matrix)
    return math.sqrt(abs(float(namespace(products).linalg.eigvalsh(products)[-1])))


def further_terms(
    problem: Problem, fit: Fit, count: int, rng: np.random.Generator, budget: Budget
) -> Further:
    """The `count` strongest rank-one terms that can be found in the residual."""
    terms, data, ties = _strongest(problem, fit, count, rng, budget), problem.data, problem.ties
    visibility, level = data.further_visibility(terms, fit.model), noise_weight(problem, fit)
    gain = float(np.max(np.abs(to_host(terms.weights)) * visibility))
    strong = eliminated(terms, ties, below=max(level, _BENT * gain), visibility=visibility)
    return Further(terms, gain, strong)


def beyond_local_noise(problem: Problem, fit: Fit, terms: Model) -> Model:
    """Those of the residual's terms that exceed the noise on their own entries, where noise is uneven."""
    if terms.rank == 0:
        return terms
    sizes = np.abs(to_host(terms.weights)) * problem.data.further_visibility(terms, fit.model)
    return select(terms, np.flatnonzero(sizes > local_noise_weights(problem, fit, terms)))


def local_noise_weights(problem: Problem, fit: Fit, terms: Model) -> np.ndarray:
    """For each of the residual's terms, `noise_weight` for noise as large as that on its own entries.

    A weight divided by that local noise has Gaussian tails, even where the variances are uneven.
    """
    data, level = problem.data, np.full(terms.rank, noise_weight(problem, fit))
    variances = data.local_variances(joined(fit.model, terms), terms)
    mean_square = fit.loss / (math.prod(data.shape) * data.coverage)
    return level if variances is None else level * np.sqrt(variances / mean_square)


def _strongest(problem: Problem, fit: Fit, count: int, rng: np.random.Generator, budget: Budget) -> Model:
    frame = problem.data.residual(fit.model, problem.ties, rng)
    search = _in_operand if isinstance(frame.tensor, Operand) else _in_array
    weights, factors = frame.lifted(search(problem, frame.tensor, count, rng, budget))
    terms = Model(weights, factors) if problem.data.has_core else normalised(factors, problem.ties, weights)
    return select(terms, np.argsort(-np.abs(to_host(terms.weights))))


def _in_array(
    problem: Problem, residual: Array, count: int, rng: np.random.Generator, budget: Budget
) -> Model:
    residual = problem.tied_part(residual)
    scale, shape = norm(residual) or 1.0, residual.shape
    residual /= scale
    # Random starts drown in noise at high order; these lie near each mode's leading directions.
    starts = []
    for mode, length in enumerate(shape):
        size = min(length, math.prod(shape) // length, count)
        basis = leading_basis(Blocked(residual), mode, size, rng)
        jitter = normal_like(rng, (size, count), basis) * (0.3 / math.sqrt(size))
        starts.append(single(basis @ (eye_like(count, basis)[:size, :] + jitter)))
    sweeper = Sweeper(single(residual), starts, ridge=1e-3)
    sweeper.run(_SWEEPS, budget, momentum=0.5, tolerance=0.1 * problem.noise_reach**2 / problem.observations)
    weights, factors = weighted(residual, sweeper.factors, problem.ties, ridge=1e-2)
    return Model(weights * scale, factors)


def _in_operand(
    problem: Problem, residual: Operand, count: int, rng: np.random.Generator, budget: Budget
) -> Model:
    """For a sparse tensor. Its terms are mostly of one sign, so the starts lean to the positive."""
    starts = [rng.normal(1, 1, (size, count)) for size in problem.shape]
    sweeper = Sweeper(residual, starts, ridge=1e-3)
    sweeper.run(_SWEEPS, budget, momentum=0.5, tolerance=0)
    return normalised(sweeper.scaled_factors, problem.ties)
