"""Turning a fit into the result that the caller sees, in the caller's scale and precision."""

import math
from dataclasses import replace

import numpy as np

from tensorsmooth._base.arrays import single, to_host
from tensorsmooth.cp._constraints import sign_taker
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._rank.choice import RankChoice
from tensorsmooth.cp._refine import Fit, Stop
from tensorsmooth.cp._result import Decomposition
from tensorsmooth.cp._search.evidence import Evidence, status, weigh
from tensorsmooth.cp._terms import canonical, no_terms, select
from tensorsmooth.multilinear._blocks import Blocked

_COPIED_ENTRIES = 2**20
"""Error bars read the tensor on first use. One this small is copied, so that its owner may change it."""


def finish(problem: Problem, fit: Fit, evidence: Evidence, choice: RankChoice | None) -> Decomposition:
    """The result with fixed signs. The known terms come first, and then the others, largest first."""
    sizes, count = np.abs(to_host(fit.model.weights)), max(problem.known)
    order = np.argsort(np.where(np.arange(fit.rank) < count, -math.inf, -sizes), kind="stable")
    taker = sign_taker(problem.constraints, problem.ties)
    fit = replace(fit, model=canonical(select(fit.model, order), problem.ties, taker, problem.known))
    unexplained = 0.0 if status(evidence) in ("optimal", "overfactored") else math.sqrt(fit.loss)
    evidence = replace(evidence, worths=evidence.worths[order])
    return as_result(problem, fit, evidence, unexplained, choice, is_single=problem.data.precision > 1e-10)


def as_result(
    problem: Problem,
    fit: Fit,
    evidence: Evidence,
    unexplained: float,
    choice: RankChoice | None = None,
    *,
    is_single: bool,
) -> Decomposition:
    data, narrow = problem.data, single if is_single else lambda array: array
    with np.errstate(over="ignore"):
        weights = narrow(fit.model.weights / data.scale)
    if not np.isfinite(to_host(weights)).all():
        raise ValueError("the weights of tensor overflow its floating-point type; scale the tensor down")
    bounded = tuple(mode for mode, each in enumerate(problem.constraints) if each.is_nonnegative)
    is_weighted, has_gaps = problem.stated_noise is not None, data.coverage < 1
    # With weights, each term meets noise of its own size: that of the entries which it lies on.
    local = (
        math.sqrt(data.coverage) / (data.visibility(fit.model) + 1e-150) if is_weighted and fit.rank else None
    )
    result = Decomposition(
        weights=weights,
        factors=[narrow(factor) for factor in fit.model.factors],
        relative_error=data.relative_error(fit.model, fit.loss) if fit.rank else float(data.energy > 0),
        status=status(evidence),
        route=", then ".join(fit.route),
        noise_level=evidence.noise_level / data.scale,
        supported=evidence.worths > (0 if evidence.is_exact else evidence.noise_weight),
        ties=problem.ties,
        nonnegative=len(bounded) == len(problem.shape) or bounded or False,
        observed=data.observed != 0 if has_gaps else None,
        rank_choice=choice,
        labels=problem.labels,
        misfit=unexplained / data.scale,
        fixed={mode: count for mode, count in enumerate(problem.known) if count and fit.rank},
        loss=problem.loss,
        sigma=problem.sigma,
        dispersion=problem.dispersion(fit.model),
        outliers=problem.set_aside,
        _local_noise=local,
    )
    if fit.rank and fit.loss and not evidence.is_at_rounding:
        if math.prod(problem.shape) <= _COPIED_ENTRIES and data.in_memory():
            problem = replace(problem, data=replace(data, tensor=Blocked(1 * data.tensor.array, data.scale)))
        result._keep(problem, fit)
    return result


def zero_decomposition(problem: Problem) -> Decomposition:
    empty = Fit(
        no_terms(problem.shape, problem.data.prototype), 0.0, Stop.STATIONARY, ("none: the tensor is zero",)
    )
    return finish(problem, empty, weigh(problem, empty), None)
