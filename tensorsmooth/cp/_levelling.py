"""Taking the weights out of a problem by scaling its slices, which keeps its rank and its components.

Where the noise's size is a product of one number per slice, no weights are left. Otherwise every slice is
left with weights of about one size, which is what the starts and the tests for a further term assume.
"""

import math
import warnings
from dataclasses import dataclass, replace

import numpy as np

from tensorsmooth._base.arrays import like, real, to_host
from tensorsmooth._base.linalg import unit_columns
from tensorsmooth.cp._constraints import feasible
from tensorsmooth.cp._outliers import without
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._terms import rescaled
from tensorsmooth.multilinear._flatten import other_modes
from tensorsmooth.multilinear._model import Model, compose

_ROUNDS = 3
"""Of fitting log σ by one number per slice. One is enough unless entries are missing."""


@dataclass(frozen=True)
class Levelled:
    """`problem` is `original` with its slices divided by `scales`. Models have the same loss in both."""

    original: Problem
    problem: Problem
    scales: list[np.ndarray] | None = None

    def into(self, model: Model) -> Model:
        return (
            model if self.scales is None else rescaled(model, [1 / s for s in self.scales], self.problem.ties)
        )

    def back(self, problem: Problem, model: Model) -> tuple[Problem, Model]:
        """For a model of `problem`, which may have had outliers set aside since."""
        if self.scales is None:
            return problem, model
        original = self.original if problem.set_aside is None else without(self.original, problem.set_aside)
        return original, feasible(
            rescaled(model, self.scales, original.ties), original.constraints, original.ties
        )


def levelled(problem: Problem) -> Levelled:
    if problem.sigma is None or problem.stated_noise is None:
        return Levelled(problem, problem)
    data, order = problem.data, len(problem.shape)
    rest = np.log(problem.sigma) - math.log(problem.stated_noise / data.scale)
    logarithms = [np.zeros(size) for size in problem.shape]
    for group in problem.ties * _ROUNDS:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # slices with no entry
            means = sum(np.nan_to_num(np.nanmean(rest, other_modes([mode], order))) for mode in group)
        for mode in group:
            logarithms[mode] += means / len(group)
            rest = rest - np.expand_dims(means / len(group), other_modes([mode], order))
    weights = None if data.observed is None else to_host(data.observed) != 0
    mean = 1.0
    if np.nanmax(np.abs(rest)) > 1e-9:
        weights = np.nan_to_num(np.exp(-2 * rest)) * (np.ones(problem.shape) if weights is None else weights)
        mean = weights.mean() / data.coverage
    scales = [np.exp(each) * mean ** (-0.5 / order) for each in logarithms]
    tensor = data.tensor.load() / compose([like(each[:, None], data.prototype) for each in scales])
    constraints = tuple(
        own
        if own.known is None
        else replace(own, known=unit_columns(own.known / like(scale[:, None], tensor)))
        for own, scale in zip(problem.constraints, scales, strict=True)
    )
    level = problem.with_entries(tensor, None if weights is None else like(weights / mean, real(tensor)))
    return Levelled(problem, replace(level, constraints=constraints, sigma=None), scales)
