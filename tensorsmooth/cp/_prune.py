"""Making a fit as lean as the data allows."""

import math
from collections.abc import Iterator

import numpy as np

from tensorsmooth._base.arrays import adjoint, cast, conj, eye_like
from tensorsmooth._base.linalg import cholesky
from tensorsmooth.cp._budget import Budget
from tensorsmooth.cp._elimination import redundant_term, visible_norms
from tensorsmooth.cp._plan import capacity, squarest_sides
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._refine import Fit, refine
from tensorsmooth.cp._repair import dropped, is_exact, noise_level, noise_weight, removal_costs
from tensorsmooth.cp._search import fit_afresh
from tensorsmooth.cp._spectrum import spectrum_of
from tensorsmooth.cp._terms import select, term_gram
from tensorsmooth.multilinear._model import Model

CLOSE = 1e-13
"""A fit that leaves less than this share of the squared norm may be exact once its idle terms go."""


def pruned(problem: Problem, fit: Fit, rng: np.random.Generator, budget: Budget) -> Fit:
    """The fit less the terms without which it is as good, up to the noise."""
    lean = best = fit
    level, was_exact = noise_weight(problem, fit), is_exact(problem, fit)
    is_close = was_exact or fit.loss < CLOSE * problem.energy
    while lean.rank > 0 and not budget.expired:
        for smaller in _reductions(problem, lean, level, is_close, rng, budget):
            # Half of a pair of idle terms that cancel leaves a trace until the other half goes too.
            allowed = (
                1e3 * problem.rounding_loss
                if was_exact
                else lean.loss + (lean.rank - smaller.rank) * level**2
            )
            trial = refine(problem, smaller, budget, max_steps=40, goal=allowed)
            if trial.loss <= allowed and not (was_exact and trial.degenerate):
                lean = refine(problem, trial.model, budget, max_steps=8) if was_exact else trial
                break
        else:
            break
        if is_exact(problem, lean) or not was_exact:
            best = lean
    return fit if best is fit else refine(problem, best.model, budget, max_steps=60)


def _reductions(
    problem: Problem, fit: Fit, level: float, exact: bool, rng: np.random.Generator, budget: Budget
) -> Iterator[Model]:
    """Smaller models that may fit as well once they are refined, the likeliest first."""
    model, costs = fit.model, np.sort(removal_costs(problem, fit.model))
    weakest = costs[0]
    if exact and (idle := costs[:-1][costs[1:] > 1e3 * costs[:-1]]).size:  # tiny terms that cancel each other
        yield dropped(problem, model, model.rank, below=30 * idle[-1])
    if weakest < level:
        yield dropped(problem, model, model.rank, below=level)
    # All modes together may make up for a term, where one alone cannot.
    if level <= weakest < (100 if exact else 3) * level:
        yield dropped(problem, model, 1)
    if (term := _hiding_term(problem, model)) is not None:
        yield select(model, np.delete(np.arange(model.rank), term))
    if model.rank == 1 or is_minimal(problem, fit):
        return
    if (term := redundant_term(model, problem.ties, problem.observed, rng)) is not None:
        yield select(model, np.delete(np.arange(model.rank), term))
        if exact and problem.observed is not None:
            yield dropped(problem, model, 1)
        if exact:  # the leaner model need not lie near this one
            for rank in sorted({spectrum_of(problem, model).gap or 0, model.rank - 2, model.rank - 1}):
                if 0 < rank < model.rank:
                    yield fit_afresh(problem, rank, rng, budget, guess=model, max_steps=15).model


def _hiding_term(problem: Problem, model: Model) -> int | None:
    """A term that lives mostly on the missing entries, which can hold any number of them."""
    visible = visible_norms(model, problem.observed)
    return int(np.argmin(visible)) if visible.min() < 0.7 * math.sqrt(problem.observed_fraction) else None


def is_minimal(problem: Problem, fit: Fit) -> bool:
    """Whether a flattening of the model has one singular value per term well above the noise.

    No model with fewer terms can then fit as well.
    """
    if problem.observed is not None and (
        is_exact(problem, fit) or _hiding_term(problem, fit.model) is not None
    ):
        return False  # the flattening counts missing entries too
    sides = squarest_sides(problem.shape, problem.ties)
    left, right = (term_gram([fit.model.factors[mode] for mode in side]) for side in sides)
    edge = noise_level(problem, fit) * sum(math.sqrt(capacity(problem.shape, problem.ties, s)) for s in sides)
    least = max(4 * edge**2, 1e-13 * problem.energy) / problem.observed_fraction
    if (root := cholesky(left)) is None:
        return False
    scaled = root * cast(fit.model.weights, root)[:, None]
    return cholesky(adjoint(scaled) @ conj(right) @ scaled - least * eye_like(fit.rank, root)) is not None
