"""The trust figures for a model that was fitted elsewhere."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from tensorsmooth._base.arrays import epsilon, is_complex, like, single, to_host
from tensorsmooth._base.linalg import norm
from tensorsmooth._base.random import solver_generator
from tensorsmooth.conditioning._units import unit_terms
from tensorsmooth.cp._budget import Budget, budgeted
from tensorsmooth.cp._finish import zero_decomposition
from tensorsmooth.cp._misfit import misfit
from tensorsmooth.cp._problem import Problem, prepare
from tensorsmooth.cp._refine import Fit, refine
from tensorsmooth.cp._repair import noise_level, noise_weight, removal_costs, residual_terms, significant
from tensorsmooth.cp._result import Decomposition
from tensorsmooth.cp._terms import normalised
from tensorsmooth.multilinear._flatten import Groups
from tensorsmooth.multilinear._model import Model, as_model
from tensorsmooth.multilinear._symmetry import distinct_entries

_STEPS = 50


def diagnose(tensor: Any, model: Any, *, nonnegative: bool = False, mask: Any = None) -> Decomposition:
    """Say how far to trust anyone's decomposition of a tensor.

    A copy of the model is refined to the nearest least-squares optimum. The distance to it, and any pattern
    left in its residual, count towards `component_errors` along with the noise. The cost is that of up to 50
    Gauss-Newton steps.

    Parameters
    ----------
    tensor
        As for `decompose`.
    model
        A pair ``(weights, factors)`` of the tensor's shape, such as TensorLy's ``CPTensor``. Modes are tied
        where the tensor is symmetric and the factors are equal.
    nonnegative
        Whether the model was fitted under that constraint.
    mask
        True or 1 where an entry is observed.

    Returns
    -------
    Decomposition
        The same components in the same order, with unit columns. The status is ``"optimal"`` at an optimum
        that leaves only noise, ``"unconfirmed"`` at one that leaves more, and ``"unrefined"`` short of one.

    Examples
    --------
    >>> from tensorsmooth import planted
    >>> tensor, (weights, factors) = planted((6, 7, 8), 3, rng=0)
    >>> diagnose(tensor, (weights, factors)).status, diagnose(tensor, (1.1 * weights, factors)).status
    ('exact', 'unrefined')
    """
    rng, given = solver_generator(0), as_model(model, "model")
    problem = prepare(
        tensor, rng, rank=given.rank or None, symmetric=None, nonnegative=nonnegative, mask=mask
    )
    _require_comparable(problem, given)
    if problem.energy == 0:
        return zero_decomposition(problem)
    precision = max(problem.precision, *(epsilon(factor) for factor in given.factors))
    weights, factors = unit_terms(given, "model")
    ties = _shared_ties(problem.ties, [to_host(factor) for factor in factors], precision)
    # Symmetric noise pulls an untied model harder than its deviation suggests.
    pull = math.sqrt(distinct_entries(problem.shape, ties) / distinct_entries(problem.shape, problem.ties))
    problem = replace(problem, ties=ties, precision=precision)
    scale, prototype = problem.tensor.scale, problem.tensor.prototype
    with np.errstate(over="ignore"):
        weights = weights * scale
    if not np.abs(weights).max(initial=0) < 1e100:
        raise ValueError("model is larger than tensor by far; give the tensor that it was fitted to")
    units = normalised([like(to_host(f).copy(), prototype) for f in factors], ties, like(weights, prototype))
    with budgeted("diagnose", None, None) as budget:
        start = refine(replace(problem, nonnegative=False), units, budget, max_steps=0)
        best = refine(problem, units, budget, max_steps=_STEPS)
        status, unexplained, supported = _verdict(problem, start, best, rng, budget)
    narrow = single if precision > 1e-10 and scale == 1 else lambda array: array
    return Decomposition(
        weights=narrow(units.weights / scale),
        factors=[narrow(factor) for factor in units.factors],
        relative_error=math.sqrt(start.loss / problem.energy),
        status=status,
        route="given",
        noise_level=pull * noise_level(problem, best) / scale,
        supported=supported,
        ties=ties,
        nonnegative=problem.nonnegative,
        observed=None if problem.observed is None else problem.observed != 0,
        labels=problem.labels,
        misfit=unexplained / scale,
    )


def _require_comparable(problem: Problem, model: Model) -> None:
    if model.shape != problem.shape:
        raise ValueError(
            f"model has shape {model.shape} and tensor {problem.shape}; give one factor of shape (size, "
            "rank) for each mode, in the tensor's order"
        )
    if any(map(is_complex, (model.weights, *model.factors))) and not is_complex(problem.tensor.prototype):
        raise ValueError("model is complex and tensor is real; convert tensor to a complex type")
    if problem.nonnegative and any((to_host(array) < 0).any() for array in (model.weights, *model.factors)):
        raise ValueError("nonnegative is True, but model has negative entries; leave the option out")
    if model.rank > 0 and problem.energy == 0:
        raise ValueError("tensor is zero, so it has no components; give the tensor that model was fitted to")


def _shared_ties(ties: Groups, factors: list[np.ndarray], precision: float) -> Groups:
    """The tensor's groups of symmetric modes, split wherever the factors differ by more than signs."""

    def are_equal(first: int, second: int) -> bool:
        phases = np.sum(factors[first].conj() * factors[second], axis=0)
        return np.allclose(factors[first] * phases, factors[second], rtol=0, atol=100 * precision)

    groups = {tuple(mode for mode in tie if are_equal(first, mode)) for tie in ties for first in tie}
    is_partition = sum(map(len, groups)) == len(factors)
    return tuple(sorted(groups if is_partition else ((mode,) for mode in range(len(factors)))))


def _verdict(
    problem: Problem, start: Fit, best: Fit, rng: np.random.Generator, budget: Budget
) -> tuple[str, float, np.ndarray]:
    """The status, the misfit and the supported terms of `start`, which refining turned into `best`."""
    if start.rank == 0:
        return "unrefined", math.sqrt(start.loss), np.ones(0, dtype=bool)
    if start.loss <= problem.exact_loss and not start.degenerate:
        return "exact", math.sqrt(start.loss), to_host(start.model.weights) != 0
    supported = removal_costs(problem, start.model) > noise_weight(problem, best)
    if not best.stationary:
        return "degenerate" if best.degenerate else "unrefined", math.sqrt(start.loss), supported
    pattern = misfit(problem, best, "optimal") if best.loss > problem.rounding_loss else 0.0
    if best.loss > problem.rounding_loss and not problem.tensor.is_large:
        missed = significant(problem, best, residual_terms(problem, best, 4, rng, budget))
        pattern = max(pattern, min(norm(missed.weights), math.sqrt(best.loss)))
    shortfall = math.sqrt(max(0.0, start.loss - best.loss))
    if shortfall > max(noise_level(problem, best), math.sqrt(problem.rounding_loss)):
        status = "unrefined"
    else:
        status = "unconfirmed" if pattern else "optimal" if supported.all() else "overfactored"
    return status, shortfall + pattern, supported
