"""Judging a fit against the noise, and mending it: terms that are missing, doubled or idle."""

import math

import numpy as np

from tensorsmooth._base.arrays import cast, eye_like, like, single, to_host
from tensorsmooth._base.linalg import norm
from tensorsmooth._base.random import normal_like
from tensorsmooth.cp._alternate import Sweeper
from tensorsmooth.cp._budget import Budget
from tensorsmooth.cp._compress import leading_basis
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._refine import LOOSE, Fit, refine
from tensorsmooth.cp._search import weighted
from tensorsmooth.cp._terms import joined, normalised, select
from tensorsmooth.multilinear._blocks import Blocked
from tensorsmooth.multilinear._model import Model
from tensorsmooth.multilinear._symmetry import symmetrised
from tensorsmooth.multilinear._tangent import Tangent

_RIDGE = 1e-12


def is_exact(problem: Problem, fit: Fit) -> bool:
    return fit.loss <= problem.rounding_loss and not fit.degenerate


def noise_level(problem: Problem, fit: Fit) -> float:
    """The deviation of each independent entry, if the residual is all noise."""
    return math.sqrt(fit.loss / max(1, problem.spare_observations(fit.rank)))


def noise_reach(problem: Problem) -> float:
    """The largest weight of a rank-one term that noise of deviation 1 gives, but for rare draws.

    Σ √d bounds the expected spectral norm of a Gaussian tensor, which has deviation below 1.
    """
    return 1 + sum(len(group) * math.sqrt(problem.shape[group[0]]) for group in problem.ties)


def noise_weight(problem: Problem, fit: Fit) -> float:
    """The size of a term that the fit's residual could account for, were it all noise."""
    return max(noise_level(problem, fit) * noise_reach(problem), math.sqrt(problem.rounding_loss))


def removal_costs(problem: Problem, model: Model) -> np.ndarray:
    """For each term, the residual norm that its loss adds once the others have made up for it."""
    return np.min(
        [_costs(problem, loading, inverse) for _, loading, inverse in _solves(problem, model)], axis=0
    )


def _solves(problem: Problem, model: Model) -> list[tuple[int | None, np.ndarray, np.ndarray]]:
    """The linear ways to make up for a term: the mode solved for, its scaled factor, its inverse Gram matrix.

    A tied mode cannot change alone; where all are tied, only the weights do.
    """
    tangent, weights = Tangent(model.factors, problem.ties), to_host(model.weights)
    if all(len(group) > 1 for group in problem.ties):
        inverse = np.linalg.inv(to_host(tangent.gram) + _RIDGE * np.eye(model.rank))
        return [(None, weights[None, :].astype(inverse.dtype), inverse)]
    inverses = to_host(tangent.inverse_mode_grams(_RIDGE))
    return [
        (group[0], to_host(model.factors[group[0]]) * weights, inverse)
        for group, inverse in zip(problem.ties, inverses, strict=True)
        if len(group) == 1
    ]


def _costs(problem: Problem, loading: np.ndarray, inverse: np.ndarray) -> np.ndarray:
    return np.linalg.norm(loading, axis=0) * np.sqrt(problem.observed_fraction / np.abs(inverse.diagonal()))


def without_weakest(problem: Problem, model: Model, count: int, *, below: float = math.inf) -> Model:
    """The model less up to `count` terms that cost less than `below`, dropped one by one, cheapest first."""
    while count > 0 and model.rank > 0:
        solves = _solves(problem, model)
        mode, loading, inverse = min(solves, key=lambda solve: _costs(problem, *solve[1:]).min())
        kept, costs = np.arange(model.rank), _costs(problem, loading, inverse)
        if costs.min() >= below:
            break
        ceiling = min(below, 3 * costs.min() + 1e-300)  # past this, another mode may do better
        while count > 0 and costs.size and costs.min() < ceiling:
            term = np.argmin(costs)
            rest, row = np.arange(len(kept)) != term, inverse[term] / inverse[term, term]
            loading = (loading - np.outer(loading[:, term], row))[:, rest]
            inverse = (inverse - np.outer(inverse[:, term], row))[np.ix_(rest, rest)]
            kept, costs, count = kept[rest], _costs(problem, loading, inverse), count - 1
        factors = select(model, kept).factors
        solved = like(loading, factors[0])
        if mode is not None:
            factors[mode] = solved
        model = normalised(factors, problem.ties, solved[0, :] if mode is None else None)
    return model


def residual_terms(problem: Problem, fit: Fit, count: int, rng: np.random.Generator, budget: Budget) -> Model:
    """The `count` strongest rank-one terms that can be found in the residual, strongest first."""
    residual = problem.tensor.load() - fit.model.to_tensor()
    if problem.observed is not None:
        residual *= problem.observed / problem.observed_fraction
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
    sweeper = Sweeper(single(residual), starts)
    sweeper.run(12, budget)
    terms = weighted(
        residual, [cast(factor, residual) for factor in sweeper.factors], problem.ties, ridge=1e-2
    )
    order = np.argsort(-np.abs(to_host(terms.weights)))
    return select(Model(terms.weights * scale, terms.factors), order)


def significant(problem: Problem, fit: Fit, terms: Model) -> Model:
    """Those of the residual's terms that are too strong to be noise."""
    sizes = np.abs(to_host(terms.weights)) * math.sqrt(problem.observed_fraction)
    return select(terms, np.flatnonzero(sizes > noise_weight(problem, fit)))


def exchanged(problem: Problem, fit: Fit, terms: Model, budget: Budget) -> Fit:
    """A fit of the same rank in which `terms` had the chance to displace the weakest."""
    larger = refine(problem, joined(fit.model, terms), budget, tolerance=10 * LOOSE, max_steps=8)
    return refine(problem, without_weakest(problem, larger.model, terms.rank), budget)


def pruned(problem: Problem, fit: Fit, budget: Budget) -> Fit:
    """The fit less the terms without which it is as good, up to the noise."""
    while fit.rank > 0 and not budget.expired:
        level, costs = noise_weight(problem, fit), removal_costs(problem, fit.model)
        if costs.min() < level:
            smaller = without_weakest(problem, fit.model, fit.rank, below=level)
        elif costs.min() < 5 * level or fit.degenerate or _overlapping(problem, fit, costs):
            smaller = without_weakest(problem, fit.model, 1)  # all modes together may still make up for it
        else:
            break
        trial = refine(problem, smaller, budget, max_steps=40)
        if trial.loss - fit.loss > (fit.rank - trial.rank) * level**2:
            break
        fit = trial
    return fit


def _overlapping(problem: Problem, fit: Fit, costs: np.ndarray) -> bool:
    """Whether an exact fit has a term that the others nearly span, as when three terms stand for two."""
    return is_exact(problem, fit) and bool(np.any(costs < 0.5 * np.abs(to_host(fit.model.weights))))
