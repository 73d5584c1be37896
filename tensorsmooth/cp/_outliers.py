"""The robust loss: which entries are too far from a model to be noise, and the data without them.

The loss is the squared residual up to a cutoff, and constant beyond it. At its optimum the entries beyond
the cutoff have weight 0, so the fit is one of least squares with those entries missing.
"""

import math
import statistics
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tensorsmooth._base.arrays import Array, cast, like, real, to_host
from tensorsmooth._base.linalg import norm
from tensorsmooth._base.random import solver_generator
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._terms import select, spikes
from tensorsmooth.multilinear._flatten import other_modes
from tensorsmooth.multilinear._model import Model

_FALSE_ALARM = 0.01
"""The chance that Gaussian noise puts any entry of the tensor beyond the cutoff."""
_SAMPLE = 256
"""Entries of each slice whose median measures its noise, to about 7%."""
_BORDER = 1.25
"""Entries within this factor of the cutoff may lie on either side of it."""
_HUBER_ROUNDS = 10
_NORMAL = statistics.NormalDist()


class Distances(NamedTuple):
    """How far each entry is from a model, in units of its stated noise, and how far noise would put it."""

    sizes: np.ndarray
    cutoffs: np.ndarray

    @property
    def are_outliers(self) -> np.ndarray:
        return self.sizes > self.cutoffs

    def bear_out(self, set_aside: Array | None) -> bool:
        """Whether these are the outliers, apart from borderline ones."""
        flags = False if set_aside is None else to_host(set_aside)
        differ = self.are_outliers != flags
        ratios = self.sizes[differ] / self.cutoffs[differ]
        return bool(np.all((ratios < _BORDER) & (ratios > 1 / _BORDER)))


def distances(problem: Problem, model: Model) -> Distances:
    """A term that rests on one entry does not count as part of the model: it has fitted an outlier."""
    data = problem.data
    model = select(model, np.flatnonzero(~spikes(model))) if model.rank > 1 else model
    sizes = to_host(abs(model.to_tensor() - data.tensor.load()))
    seen = None if data.observed is None else to_host(data.observed)
    if seen is not None:
        sizes *= np.sqrt(seen)
    freedom = max(1, problem.spare_observations(model.rank)) / problem.observations
    rounding = max(data.resolution, 2 * data.precision) * norm(model.weights)
    return Distances(sizes, _cutoffs(sizes, seen, problem.observations, 1 / math.sqrt(freedom), rounding))


def _cutoffs(
    sizes: np.ndarray, seen: np.ndarray | None, count: int, widening: float, least: float
) -> np.ndarray:
    """Each entry is judged by the noisiest slice that it lies in, so no slice loses most of its entries."""
    rng, medians = solver_generator(0), []
    for mode, length in enumerate(sizes.shape):
        others = other_modes([mode], sizes.ndim)
        shape = [sizes.shape[other] for other in others]
        wanted = min(math.prod(shape), round(_SAMPLE * sizes.size / count))
        sample: Any = (
            slice(None),
            *np.unravel_index(rng.choice(math.prod(shape), wanted, replace=False), shape),
        )
        values = np.moveaxis(sizes, mode, 0)[sample]
        hidden = (
            np.zeros(length, int) if seen is None else np.sum(np.moveaxis(seen, mode, 0)[sample] == 0, axis=1)
        )
        middle = np.minimum((wanted + hidden) // 2, wanted - 1)  # hidden entries hold zeros, and sort first
        medians.append(np.expand_dims(np.sort(values, axis=1)[np.arange(length), middle], others))
    reach = _NORMAL.inv_cdf(1 - _FALSE_ALARM / (2 * count)) / _NORMAL.inv_cdf(0.75) * widening
    cutoffs = np.full((), least)
    for each in medians:
        cutoffs = np.maximum(cutoffs, reach * each)
    return cutoffs


def clipped(problem: Problem) -> Problem:
    """For a start: the data with its largest entries shrunk to the cutoff for a model of zeros."""
    data = problem.data
    tensor = data.tensor.load()
    sizes = to_host(abs(tensor)) * (1 if data.observed is None else np.sqrt(to_host(data.observed)))
    cutoffs = _cutoffs(
        sizes, sizes, int(np.count_nonzero(sizes)), 1.0, float(sizes.min(where=sizes > 0, initial=np.inf))
    )
    return problem.with_entries(tensor * like(cutoffs / np.maximum(sizes, cutoffs), tensor), data.observed)


def huber_fit(
    problem: Problem, model: Model, improved: Callable[[Problem, Model], Model]
) -> tuple[Model, Distances]:
    """The model after rounds in which entries beyond the cutoff have Huber's weight, cutoff / distance.

    Unlike a weight of 0, that lets a term grow into a peak that the start has clipped.
    """
    data, before = problem.data, distances(problem, model)
    for _ in range(_HUBER_ROUNDS):
        weights = like(before.cutoffs / np.maximum(before.sizes, before.cutoffs), real(data.prototype))
        weights = weights if data.observed is None else weights * cast(data.observed, weights)
        model = improved(problem.with_entries(data.tensor.load(), weights), model)
        before, earlier = distances(problem, model), before
        if np.all(np.abs(before.sizes - earlier.sizes) <= earlier.cutoffs):
            break
    return model, before


def without(problem: Problem, outliers: Array) -> Problem:
    """The problem with these entries set aside."""
    data = problem.data
    kept = like(~to_host(outliers), real(data.prototype))
    weights = kept if data.observed is None else kept * cast(data.observed, kept)
    return replace(problem.with_entries(data.tensor.load() * kept, weights), set_aside=to_host(outliers))
