"""Sweeps as a part of refining: they follow a curved valley, which Gauss-Newton's straight steps leave."""

from tensorsmooth._base.budget import Budget
from tensorsmooth.cp._constraints import feasible
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._refine.damping import LEAST_DAMPING
from tensorsmooth.cp._sweeps import Sweeper
from tensorsmooth.cp._terms import normalised, with_weights
from tensorsmooth.multilinear._model import Model

_MOST_SWEEPS = 30


def swept(problem: Problem, model: Model) -> Model:
    """The model after one sweep over its modes."""
    if (sweeper := _sweeper(problem, model)) is None:
        return model
    sweeper.sweep()
    return _model_of(problem, sweeper)


def settled(problem: Problem, model: Model, tolerance: float, budget: Budget) -> tuple[Model, bool]:
    """The model after sweeps with momentum, and whether they came to gain under `tolerance` of the loss."""
    if (sweeper := _sweeper(problem, model)) is None:
        return model, False
    sweeper.run(_MOST_SWEEPS, budget, momentum=0.95, tolerance=tolerance / 3, enough=1e-14, patience=1)
    return _model_of(problem, sweeper), sweeper.has_settled


def _sweeper(problem: Problem, model: Model) -> Sweeper | None:
    if len(problem.ties) < len(problem.shape):  # a sweep would untie the modes
        return None
    return problem.sweeper(with_weights(model), ridge=LEAST_DAMPING * model.rank)


def _model_of(problem: Problem, sweeper: Sweeper) -> Model:
    model = normalised(sweeper.scaled_factors, problem.ties)
    # A term of weight 0 has lost its vectors, which the known ones must not.
    return feasible(model, problem.constraints, problem.ties) if any(problem.known) else model
