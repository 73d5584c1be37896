"""Decomposing a moment that has been formed."""

import math
import warnings
from typing import Any

import numpy as np

from tensorsmooth import cp
from tensorsmooth._base.budget import Budget
from tensorsmooth._base.random import Seed
from tensorsmooth.gmm._moments.estimate import CURE, undetermined

_UNDETERMINED_ANGLE = 1.0
"""A component is undetermined if noise could turn its vector by this many radians."""


def decompose_moment(
    moment: np.ndarray, rank: int, rng: Seed, budget: Budget, **options: Any
) -> cp.Decomposition:
    """`decompose` without its warnings, which speak of tensors and not of mixtures."""
    seconds = None if math.isinf(budget.deadline) else max(budget.seconds_left, 1e-9)
    budget.advance(note="decomposing the moment")
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return cp.decompose(
            moment, rank, symmetric=True, max_seconds=seconds, rng=rng, progress=budget.is_shown, **options
        )


def convergence_problem(found: cp.Decomposition, order: int) -> str | None:
    if not found.converged:
        return f"the decomposition did not converge; {CURE}"
    if found.noise_errors.max() > _UNDETERMINED_ANGLE:
        return undetermined(order)
    return None
