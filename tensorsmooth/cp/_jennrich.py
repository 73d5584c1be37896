"""Jennrich's algorithm on a flattening, with its hypotheses checked."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tensorsmooth._base.arrays import full_precision, to_host
from tensorsmooth._base.random import Seed, solver_generator
from tensorsmooth.cp._finish import finish, zero_decomposition
from tensorsmooth.cp._plan import make_plan
from tensorsmooth.cp._prepare import prepare
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._rank.choice import RankChoice
from tensorsmooth.cp._refine import Fit, Stop
from tensorsmooth.cp._refine.stopping import cancellation
from tensorsmooth.cp._result import Decomposition
from tensorsmooth.cp._search.evidence import weigh
from tensorsmooth.cp._starts.jennrich import DEFECTIVE, run_pencil
from tensorsmooth.cp._starts.pencil import PencilFit
from tensorsmooth.multilinear._flatten import Groups, as_groups, group_sizes
from tensorsmooth.multilinear._products import entrywise_product

_UNUSABLE = 0.05
"""Above this relative error a hypothesis has failed."""
_LOST_DIGITS = 100
"""With no refinement, an exact answer may leave this many times the residual that `decompose` would."""


class HypothesisError(ValueError):
    """A hypothesis of Jennrich's algorithm fails. The message says which."""


@full_precision()
def jennrich(
    tensor: Any, rank: int | None = None, *, groups: Sequence[Sequence[int]] | None = None, rng: Seed = 0
) -> Decomposition:
    """Decompose T = Σ aᵢ ⊗ bᵢ ⊗ cᵢ by diagonalising random mixtures of its slices.

    The aᵢ must be linearly independent, and so must the bᵢ; no two cᵢ may be parallel. Above order 3 these
    are Khatri-Rao products of groups of modes, which reaches rank d^⌊(l - 1)/2⌋. The cost is two passes over
    the tensor and O(rank³). Nothing is fitted to noise: for measured data, use `decompose`.

    Parameters
    ----------
    tensor
        A complete array of order 3 or more.
    rank
        By default, the numerical rank of the slices.
    groups
        The modes of a, b and c, as for `flatten`. By default, a grouping that holds the rank.
    rng
        Seeds the mixtures.

    Returns
    -------
    Decomposition
        With one factor per original mode. It is converged only if it reproduces the tensor to rounding.

    Raises
    ------
    HypothesisError
        Naming the hypothesis that fails.

    Examples
    --------
    >>> from tensorsmooth import match, planted
    >>> tensor, truth = planted((4, 4, 4, 4, 4), 15, rng=0)
    >>> match(truth, jennrich(tensor)).max_error < 1e-10
    True
    """
    generator = solver_generator(rng)
    problem = prepare(tensor, generator, rank=rank)
    if problem.data.observed is not None:
        raise ValueError("tensor has missing entries, which Jennrich's algorithm cannot take; use decompose")
    if not problem.data.has_core:
        raise ValueError(
            "tensor is sparse, which Jennrich's algorithm cannot take; use decompose, or toarray()"
        )
    chosen = _checked_groups(problem, rank, groups)
    if problem.data.energy == 0:
        return zero_decomposition(problem)
    pencil, spectrum = run_pencil(problem, rank, chosen, generator, strict=True)
    if pencil is None:
        raise HypothesisError(f"the slices of the flattening {chosen} are singular; use decompose")
    _require_hypotheses(problem, pencil, rank, chosen)
    fit = Fit(pencil.model, pencil.loss, Stop.UNREFINED, (f"Jennrich on modes {chosen}",), is_minimal=True)
    is_exact = pencil.loss <= _LOST_DIGITS**2 * problem.exact_loss
    evidence = replace(weigh(problem, fit), is_at_rounding=is_exact, leaves_only_noise=is_exact)
    choice = RankChoice(is_exact, "the rank of a flattening's slices", spectrum)
    return finish(problem, fit, evidence, choice if rank is None else None)


def _checked_groups(problem: Problem, rank: int | None, groups: Any) -> Groups:
    shape = problem.shape
    if groups is None:
        plan = make_plan(shape, problem.ties, rank)
        groups = plan.groups or make_plan(shape, problem.ties, None).groups
    checked = as_groups(groups, len(shape))
    first, second, third = group_sizes(shape, checked)
    if third < 2:
        raise HypothesisError(
            f"the third group of modes, {checked[2]}, has size 1, and Jennrich's algorithm needs two slices; "
            "choose other groups, or use decompose"
        )
    if rank is not None and rank > min(first, second):
        raise HypothesisError(
            f"rank is {rank}, but the flattening {checked} has sizes {first} x {second} x {third}, so its "
            f"first two factors can have at most {min(first, second)} linearly independent columns; "
            "use decompose"
        )
    return checked


def _require_hypotheses(problem: Problem, pencil: PencilFit, rank: int | None, groups: Groups) -> None:
    found, error = pencil.model.rank, math.sqrt(pencil.loss / problem.data.energy)
    factors = f"the factors of modes {groups[0]} and of modes {groups[1]}"
    if rank is not None and found < rank:
        raise HypothesisError(
            f"{factors} must each have {rank} linearly independent columns, but the slices span only {found} "
            "dimensions; the rank is lower, or the components are dependent (decompose handles both)"
        )
    if error > _UNUSABLE and pencil.complex_pairs:
        raise HypothesisError(
            f"the pencil of this real tensor has complex eigenvalues: rank {found} needs complex factors, or "
            f"{factors} are not linearly independent, or there is noise; "
            "pass a complex tensor, or use decompose"
        )
    if error > _UNUSABLE or cancellation(problem, pencil.model) > DEFECTIVE:
        raise HypothesisError(
            f"the slices cannot be diagonalised together (relative error {error:.1g}): {factors} are not "
            f"linearly independent, or the rank is above {found}, or there is noise; use decompose"
        )
    third = [to_host(pencil.model.factors[mode]) for mode in groups[2]]
    cosines = np.triu(np.abs(entrywise_product(factor.conj().T @ factor for factor in third)), 1)
    if cosines.max() > 1 - 100 * problem.data.precision:
        raise HypothesisError(
            f"two components are parallel in the third group of modes, {groups[2]}, so the pencil has a "
            "repeated eigenvalue and cannot separate them; choose other groups, or use decompose"
        )
