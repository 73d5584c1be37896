"""The trust figures for a model that was fitted elsewhere."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, cast

import numpy as np

from tensorsmooth._base.arrays import Array, epsilon, full_precision, to_host
from tensorsmooth._base.budget import Budget, budgeted
from tensorsmooth._base.random import solver_generator
from tensorsmooth.cp._constraints import FREE
from tensorsmooth.cp._finish import as_result, zero_decomposition
from tensorsmooth.cp._levelling import levelled
from tensorsmooth.cp._outliers import distances, without
from tensorsmooth.cp._prepare import as_start, prepare
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._refine import Fit, Stop, refine
from tensorsmooth.cp._result import Decomposition
from tensorsmooth.cp._search.evidence import Evidence, weigh
from tensorsmooth.cp._search.noise import further_terms
from tensorsmooth.cp._terms import normalised
from tensorsmooth.multilinear._flatten import Groups
from tensorsmooth.multilinear._model import Model, as_model
from tensorsmooth.multilinear._symmetry import distinct_entries

_STEPS = 50
_SAME = 1 - 1e-6
"""The cosine from which a column counts as the fixed one."""


@full_precision()
def diagnose(
    tensor: Any,
    model: Any,
    *,
    nonnegative: bool | Sequence[int | str] = False,
    fixed: Mapping[int | str, Any] | None = None,
    mask: Any = None,
    sigma: Any = None,
    loss: Literal["squared", "poisson", "robust"] | None = None,
) -> Decomposition:
    """Say how far to trust anyone's decomposition of a tensor.

    A copy of the model is refined to the nearest optimum. The distance to it counts
    towards `component_errors`, along with what resampling the residual shows. The cost is that of up to 50
    Gauss-Newton steps.

    Parameters
    ----------
    tensor
        As for `decompose`.
    model
        A pair ``(weights, factors)`` of the tensor's shape, such as TensorLy's ``CPTensor``. Modes are tied
        where the tensor is symmetric and the factors are equal.
    nonnegative, fixed, mask, sigma, loss
        As for `decompose`: the options that the model was fitted with. Fixed columns must be its first.
        For a result of `decompose`, `fixed`, `sigma` and `loss` default to its own.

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
    if isinstance(model, Decomposition):
        sigma, loss = model.sigma if sigma is None else sigma, loss or cast(Any, model.loss)
        fixed = fixed if fixed is not None else {m: model.factors[m][:, :n] for m, n in model.fixed.items()}
    problem = prepare(
        tensor,
        rng,
        rank=given.rank or None,
        symmetric=None,
        nonnegative=nonnegative,
        fixed=fixed,
        mask=mask,
        sigma=sigma,
        loss=loss or "squared",
    )
    weights, factors = as_start(problem, given, "model")
    _require_constraints(problem, given, factors)
    if problem.data.energy == 0:
        if given.rank > 0:
            raise ValueError(
                "tensor is zero, so it has no components; give the tensor that model was fitted to"
            )
        return zero_decomposition(problem)
    precision = max(problem.data.precision, *(epsilon(factor) for factor in given.factors))
    ties = _shared_ties(problem.ties, [to_host(factor) for factor in factors], precision)
    # Symmetric noise pulls an untied model harder than its deviation suggests.
    pull = math.sqrt(distinct_entries(problem.shape, ties) / distinct_entries(problem.shape, problem.ties))
    problem = replace(problem, ties=ties, data=replace(problem.data, precision=precision))
    if not float(np.abs(to_host(weights)).max(initial=0)) * problem.data.scale < 1e100:
        raise ValueError("model is larger than tensor by far; give the tensor that it was fitted to")
    units = normalised(factors, ties, weights * problem.data.scale)
    level = levelled(problem)
    own, start = level.problem, level.into(units)
    if loss == "robust" and given.rank:
        own = without(own, distances(own, start).are_outliers)
    with budgeted("diagnose", None, None) as budget:
        fit = refine(replace(own, constraints=(FREE,) * len(factors)), start, budget, max_steps=0)
        evidence, unexplained = _weighed(own, fit, refine(own, start, budget, max_steps=_STEPS), rng, budget)
    problem, fit = level.back(own, start)[0], replace(fit, model=units)
    evidence = replace(evidence, noise_level=pull * evidence.noise_level)
    is_single = precision > 1e-10 and problem.data.scale == 1
    return as_result(problem, replace(fit, route=("given",)), evidence, unexplained, is_single=is_single)


def _require_constraints(problem: Problem, given: Model, units: list[Array]) -> None:
    for mode, constraint in enumerate(problem.constraints):
        factor, count = to_host(given.factors[mode]), constraint.count
        if constraint.is_nonnegative and (
            (factor[:, count:] < 0).any() or (to_host(given.weights) < 0).any()
        ):
            option = "loss is 'poisson'" if problem.loss == "poisson" else "nonnegative is True"
            raise ValueError(f"{option}, but model has negative entries in mode {mode}; leave the option out")
        if (
            count
            and np.abs(np.sum(to_host(constraint.known).conj() * to_host(units[mode])[:, :count], 0)).min()
            < _SAME
        ):
            raise ValueError(
                f"the first columns of model in mode {mode} are not those of fixed; put those first"
            )


def _shared_ties(ties: Groups, factors: list[np.ndarray], precision: float) -> Groups:
    """The tensor's groups of symmetric modes, split wherever the factors differ by more than signs."""

    def are_equal(first: int, second: int) -> bool:
        phases = np.sum(factors[first].conj() * factors[second], axis=0)
        return np.allclose(factors[first] * phases, factors[second], rtol=0, atol=100 * precision)

    groups = {tuple(mode for mode in tie if are_equal(first, mode)) for tie in ties for first in tie}
    is_partition = sum(map(len, groups)) == len(factors)
    return tuple(sorted(groups if is_partition else ((mode,) for mode in range(len(factors)))))


def _weighed(
    problem: Problem, fit: Fit, best: Fit, rng: np.random.Generator, budget: Budget
) -> tuple[Evidence, float]:
    """The evidence for `fit`, which refining turned into `best`, and its misfit."""
    own = replace(weigh(problem, fit), leaves_only_noise=True)
    if own.is_exact:
        return own, math.sqrt(fit.loss)
    evidence = replace(weigh(problem, best), worths=own.worths, is_at_rounding=False)
    if fit.rank == 0 or not best.is_stationary:
        return replace(evidence, stop=best.stop if best.is_degenerate else Stop.UNREFINED), math.sqrt(
            fit.loss
        )
    has_more = best.loss > problem.exact_loss and further_terms(problem, best, 4, rng, budget).strong.rank > 0
    shortfall = math.sqrt(max(0.0, fit.loss - best.loss))
    is_short = shortfall > max(evidence.noise_level, math.sqrt(problem.exact_loss))
    return replace(
        evidence,
        stop=Stop.UNREFINED if is_short else best.stop,
        leaves_only_noise=not has_more,
        spare_terms=int(np.sum(evidence.worths <= evidence.noise_weight)),
    ), shortfall
