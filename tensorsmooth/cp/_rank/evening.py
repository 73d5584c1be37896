"""Evening out the noise. Scaling a tensor's slices keeps its rank and its components.

Counts, noisy samples and bad entries then look much more like white noise.
"""

from dataclasses import dataclass

import numpy as np

from tensorsmooth._base.arrays import adjoint, like, namespace
from tensorsmooth._base.budget import Budget
from tensorsmooth._base.random import normal_like
from tensorsmooth.cp._data.compress import Frame
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._rank.spectrum import FEW
from tensorsmooth.cp._residual import run_length, slice_deviations
from tensorsmooth.cp._starts.restarts import race
from tensorsmooth.cp._terms import rescaled, resting_places, select
from tensorsmooth.multilinear._contract import mode_product
from tensorsmooth.multilinear._model import Model, compose

_PILOT_SWEEPS = 25


@dataclass(frozen=True)
class Evened:
    """A problem in memory whose slices are divided by their `deviations`."""

    problem: Problem
    deviations: list[np.ndarray]
    run_lengths: list[int]
    """For each mode, the distance over which the noise is correlated."""
    frame: Frame
    """How the copy that was scaled stands for the data."""

    def into(self, model: Model) -> Model:
        return rescaled(
            self.frame.projected(model), [1 / each for each in self.deviations], self.problem.ties
        )

    def back(self, model: Model) -> Model:
        return self.frame.lifted(rescaled(model, self.deviations, self.problem.ties))


def evened(problem: Problem, rank: int, rng: np.random.Generator, budget: Budget) -> Evened:
    """The noise is what a pilot fit of this generous rank leaves, or explains by terms of one slice."""
    if not problem.data.has_core:  # counts have their noise from their loss, and sparse data is left as it is
        order = len(problem.shape)
        return Evened(problem, list(map(np.ones, problem.shape)), [1] * order, Frame(None, [None] * order))
    if (stored := problem.data.in_memory()) is not None:
        frame = Frame.of(stored[0])
    else:
        frame = _mixed_core(problem, rng)
        problem = problem.on(frame.tensor)
    data, ties = problem.data, problem.ties
    pilot = race(problem, rank, 1, rng, budget, sweeps=_PILOT_SWEEPS).model
    pilot = select(pilot, np.flatnonzero([not places for places in resting_places(pilot)]))
    residual = data.residual(pilot, ties, rng).tensor
    deviations = slice_deviations(residual, data.observed, ties)
    scales = compose([like(1 / each[:, None], residual) for each in deviations])
    residual *= scales
    lengths = [run_length(residual, mode) for mode in range(residual.ndim)]
    scales *= frame.tensor
    return Evened(problem.with_entries(scales, data.observed), deviations, lengths, frame)


def _mixed_core(problem: Problem, rng: np.random.Generator) -> Frame:
    """A compressed copy in random orthonormal bases, so that every slice holds a part of every term."""
    core = problem.data.overview(FEW, problem.ties, rng)
    tensor, bases = core.tensor, [None] * core.tensor.ndim
    for group in problem.ties:
        size = tensor.shape[group[0]]
        basis = namespace(tensor).linalg.qr(normal_like(rng, (size, size), tensor))[0]
        for mode in group:
            tensor, bases[mode] = mode_product(tensor, adjoint(basis), mode), basis
    return core.then(Frame(tensor, bases))
