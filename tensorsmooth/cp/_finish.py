"""Turning a fit into the result that the caller sees, in the caller's scale and precision."""

import math

import numpy as np

from tensorsmooth._base.arrays import single, to_host
from tensorsmooth.cp._choice import RankChoice
from tensorsmooth.cp._misfit import misfit
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._refine import Fit
from tensorsmooth.cp._repair import noise_level, noise_weight, removal_costs
from tensorsmooth.cp._result import Decomposition
from tensorsmooth.cp._terms import canonical, no_terms


def finish(problem: Problem, fit: Fit, status: str, route: str, choice: RankChoice | None) -> Decomposition:
    model = canonical(fit.model, problem.ties)
    supported = np.ones(model.rank, dtype=bool)
    if status != "exact" and model.rank > 0:
        supported = removal_costs(problem, model) > noise_weight(problem, fit)
    narrow = single if problem.precision > 1e-10 else lambda array: array
    with np.errstate(over="ignore"):
        weights = narrow(model.weights / problem.tensor.scale)
    if not np.isfinite(to_host(weights)).all():
        raise ValueError("the weights of tensor overflow its floating-point type; scale the tensor down")
    return Decomposition(
        weights=weights,
        factors=[narrow(factor) for factor in model.factors],
        relative_error=math.sqrt(fit.loss / problem.energy) if problem.energy else 0.0,
        status=status,
        route=route,
        noise_level=noise_level(problem, fit) / problem.tensor.scale,
        supported=supported,
        ties=problem.ties,
        nonnegative=problem.nonnegative,
        observed=None if problem.observed is None else problem.observed != 0,
        rank_choice=choice,
        labels=problem.labels,
        misfit=misfit(problem, fit, status) / problem.tensor.scale,
    )


def zero_decomposition(problem: Problem) -> Decomposition:
    empty = Fit(no_terms(problem.shape, problem.tensor.prototype), 0.0)
    return finish(problem, empty, "exact", "none: the tensor is zero", None)
