"""The residual of a finished fit: its size in each slice, and whether another loss would suit it."""

import math
from typing import NamedTuple

import numpy as np

from tensorsmooth._base.arrays import is_complex, to_host
from tensorsmooth.cp._outliers import distances
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._refine import Fit
from tensorsmooth.cp._search.noise import noise_level
from tensorsmooth.multilinear._model import Model

_HEAVY = 0.2
"""Outliers matter once they hold this share of the squared residual."""
_SHOT_NOISE = 0.3
"""Counts have a variance of at least their mean. Whole numbers with under this share of it are not counts."""
_SAMPLE = 10_000


class Survey(NamedTuple):
    residuals: list[np.ndarray]
    """As `slice_residuals`, for every mode."""
    better_loss: str | None


def survey(problem: Problem, fit: Fit) -> Survey | None:
    """None if the tensor no longer leaves the fit's loss, because its owner has changed it."""
    if not problem.data.leaves(fit.model, fit.loss):
        return None
    return Survey(slice_residuals(problem, fit.model), _better_loss(problem, fit))


def slice_residuals(problem: Problem, model: Model) -> list[np.ndarray]:
    """The root mean square in each slice: in the tensor's units, or in those of the stated noise."""
    unit = problem.stated_noise or problem.data.scale
    with np.errstate(invalid="ignore", divide="ignore"):
        return [
            np.sqrt(np.where(sums > 0, sums / counts, 0)) / unit
            for sums, counts in problem.data.slice_squares(model)
        ]


def _better_loss(problem: Problem, fit: Fit) -> str | None:
    data = problem.data
    if problem.loss != "squared" or (data.has_core and not data.in_memory()):
        return None
    if problem.sigma is None and _looks_like_counts(problem, fit):
        return "poisson"
    if not data.has_core:
        return None
    far = distances(problem, fit.model)
    return "robust" if np.sum(far.sizes[far.are_outliers] ** 2) > _HEAVY * fit.loss else None


def _looks_like_counts(problem: Problem, fit: Fit) -> bool:
    data = problem.data
    values = to_host(data.tensor.array).ravel()
    sample = values[:: 1 + len(values) // _SAMPLE]
    if is_complex(values) or np.any(sample != np.abs(np.round(sample))) or values.min() < 0:
        return False
    mean = values.sum(dtype=float) / (math.prod(problem.shape) * data.coverage)
    return bool((noise_level(problem, fit) / data.scale) ** 2 > _SHOT_NOISE * mean)
