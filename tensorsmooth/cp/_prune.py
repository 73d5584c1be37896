"""Making a fit as lean as the data allows."""

import math
from collections.abc import Iterator

import numpy as np

from tensorsmooth._base.arrays import namespace, to_host
from tensorsmooth.cp._budget import Budget
from tensorsmooth.cp._elimination import redundant_term, without_weakest
from tensorsmooth.cp._plan import squarest_rows
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._refine import Fit, refine
from tensorsmooth.cp._repair import is_exact, noise_weight, removal_costs
from tensorsmooth.cp._search import fit_afresh
from tensorsmooth.cp._terms import select, term_gram
from tensorsmooth.multilinear._flatten import other_modes
from tensorsmooth.multilinear._model import Model


def pruned(problem: Problem, fit: Fit, rng: np.random.Generator, budget: Budget) -> Fit:
    """The fit less the terms without which it is as good, up to the noise."""
    lean = fit
    while lean.rank > 0 and not budget.expired:
        level = noise_weight(problem, lean)
        for smaller in _reductions(problem, lean, level, rng, budget):
            allowed = lean.loss + (lean.rank - smaller.rank) * level**2
            allowed = problem.rounding_loss if is_exact(problem, lean) else allowed
            trial = refine(problem, smaller, budget, max_steps=40, goal=allowed)
            if trial.loss <= allowed and not (trial.degenerate and is_exact(problem, lean)):
                lean = trial
                break
        else:
            break
    return fit if lean is fit else refine(problem, lean.model, budget, max_steps=60)


def _reductions(
    problem: Problem, fit: Fit, level: float, rng: np.random.Generator, budget: Budget
) -> Iterator[Model]:
    """Smaller models that may fit as well once they are refined, the likeliest first."""
    model, weakest = fit.model, removal_costs(problem, fit.model).min()
    if weakest < level:
        below = level / math.sqrt(problem.observed_fraction)
        yield without_weakest(model, problem.ties, model.rank, below=below)
    if level <= weakest < 3 * level:  # all modes together may make up for it, where one alone cannot
        yield without_weakest(model, problem.ties, 1)
    least = _flattening_rank(problem, model) if is_exact(problem, fit) else 0
    if (least == model.rank and problem.observed is None) or model.rank == 1:
        return  # no model has fewer terms than a flattening has dimensions
    if (term := redundant_term(model, problem.ties, rng)) is not None:
        yield select(model, np.delete(np.arange(model.rank), term))
        if is_exact(problem, fit):  # the leaner model need not lie near this one
            for rank in dict.fromkeys(
                (min(least, model.rank - 1), model.rank - 1, max(least, model.rank - 2))
            ):
                if 0 < rank < model.rank:
                    yield fit_afresh(problem, rank, rng, budget, guess=model, max_steps=15).model


def _flattening_rank(problem: Problem, model: Model) -> int:
    """The number of independent terms on the poorer side of the squarest flattening."""
    rows = squarest_rows(problem.shape, problem.ties)
    eigvalsh = namespace(model.weights).linalg.eigvalsh
    sides = rows, other_modes(rows, len(problem.shape))
    return min(
        int(np.sum(to_host(eigvalsh(term_gram([model.factors[m] for m in side]))) > 1e-11)) for side in sides
    )
