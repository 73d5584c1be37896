"""Judging a fit against the noise, and mending it: terms that are missing, doubled or idle."""

import math

import numpy as np

from tensorsmooth._base.arrays import Array, cast, eye_like, single, to_host
from tensorsmooth._base.linalg import cholesky, gram, norm
from tensorsmooth._base.random import normal_like
from tensorsmooth.cp._budget import Budget
from tensorsmooth.cp._compress import leading_basis
from tensorsmooth.cp._elimination import term_costs, without_weakest
from tensorsmooth.cp._plan import squarest_sides
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._refine import LOOSE, Fit, refine
from tensorsmooth.cp._search import weighted
from tensorsmooth.cp._sweeps import Sweeper
from tensorsmooth.cp._terms import joined, select
from tensorsmooth.multilinear._blocks import Blocked
from tensorsmooth.multilinear._flatten import unfold
from tensorsmooth.multilinear._model import Model
from tensorsmooth.multilinear._symmetry import symmetrised


def is_exact(problem: Problem, fit: Fit) -> bool:
    return fit.loss <= problem.exact_loss and not fit.degenerate


def noise_level(problem: Problem, fit: Fit) -> float:
    """The deviation of each independent entry, if the residual is all noise."""
    return math.sqrt(fit.loss / max(1, problem.spare_observations(fit.rank)))


def noise_reach(problem: Problem) -> float:
    """The largest weight of a rank-one term that noise of deviation 1 gives, but for rare draws.

    Σ √d bounds the expected spectral norm of a Gaussian tensor, and its deviation is below 1. A group of p
    tied modes adds √(p d).
    """
    return 1 + sum(math.sqrt(len(group) * problem.shape[group[0]]) for group in problem.ties)


def noise_weight(problem: Problem, fit: Fit) -> float:
    """The size of a term that the fit's residual could account for, were it all noise."""
    return max(noise_level(problem, fit) * noise_reach(problem), math.sqrt(problem.rounding_loss))


def removal_costs(problem: Problem, model: Model) -> np.ndarray:
    """For each term, the norm that its loss adds to the observed residual."""
    return term_costs(model, problem.ties, problem.observed)


def dropped(problem: Problem, model: Model, count: int, *, below: float = math.inf) -> Model:
    """The model less up to `count` of its cheapest terms, as long as they cost less than `below`."""
    return without_weakest(model, problem.ties, count, observed=problem.observed, below=below)


def _residual(problem: Problem, fit: Fit) -> Array:
    """The tensor less the model, with the observed entries scaled up to stand for the missing ones."""
    residual = Model(-fit.model.weights, fit.model.factors).to_tensor()
    residual += problem.tensor.load()
    if problem.observed is not None:
        residual *= problem.observed
        residual /= problem.observed_fraction
    return residual


def residual_is_below(problem: Problem, fit: Fit, weight: float) -> bool:
    """Whether no rank-one term in the residual can reach `weight`: its norm, or a flattening's, is less."""
    if math.sqrt(fit.loss) < weight:
        return True
    rows, _ = squarest_sides(problem.shape, problem.ties)
    size = math.prod(problem.shape[mode] for mode in rows)
    if fit.loss > size * weight**2 or size > 4 * fit.rank:  # it cannot hold, or costs more than it saves
        return False
    products = gram(unfold(_residual(problem, fit), rows).mT) * problem.observed_fraction
    return cholesky(weight**2 * eye_like(size, products) - products) is not None


def residual_terms(problem: Problem, fit: Fit, count: int, rng: np.random.Generator, budget: Budget) -> Model:
    """The `count` strongest rank-one terms that can be found in the residual, strongest first."""
    residual = _residual(problem, fit)
    if not problem.is_symmetric:
        residual = symmetrised(residual, problem.ties)
    scale = norm(residual) or 1.0
    residual /= scale
    # Random starts drown in noise at high order; these lie in each mode's leading directions.
    sizes = [min(size, math.prod(problem.shape) // size, count) for size in problem.shape]
    starts = []
    for mode, size in enumerate(sizes):
        basis = leading_basis(Blocked(residual), mode, size, rng)
        mixing = eye_like(count, basis)[:size, :] + normal_like(rng, (size, count), basis) * (
            0.3 / math.sqrt(size)
        )
        starts.append(single(basis @ mixing))
    sweeper = Sweeper(single(residual), starts, ridge=1e-3)
    sweeper.run(10, budget, momentum=0.5, tolerance=0.1 * noise_reach(problem) ** 2 / problem.observations)
    terms = weighted(
        residual, [cast(factor, residual) for factor in sweeper.factors], problem.ties, ridge=1e-2
    )
    order = np.argsort(-np.abs(to_host(terms.weights)))
    return select(Model(terms.weights * scale, terms.factors), order)


def significant(problem: Problem, fit: Fit, terms: Model) -> Model:
    """Those of the residual's terms that are too strong to be noise."""
    distinct = dropped(problem, terms, terms.rank, below=noise_weight(problem, fit))
    if distinct.rank == 0:
        return distinct
    # Far weaker ones are often just how the fit bent to make up for the strong ones.
    return dropped(problem, distinct, distinct.rank, below=0.3 * removal_costs(problem, distinct).max())


def exchanged(problem: Problem, fit: Fit, terms: Model, budget: Budget) -> Fit:
    """A fit of the same rank in which `terms` had the chance to displace the weakest."""
    larger = refine(problem, joined(fit.model, terms), budget, tolerance=10 * LOOSE, max_steps=8)
    return refine(problem, dropped(problem, larger.model, terms.rank), budget, max_steps=60)
