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
from tensorsmooth.cp._terms import resting_places, select
from tensorsmooth.multilinear._contract import less
from tensorsmooth.multilinear._flatten import other_modes
from tensorsmooth.multilinear._model import Model

ROUNDS = 8
"""Of setting the outliers aside and fitting the rest."""

_FALSE_ALARM = 0.01
"""The chance that Gaussian noise puts any entry of the tensor beyond the cutoff."""
_SAMPLE = 256
"""Entries of each slice whose median measures its noise, to about 7%."""
_BORDER = 1.25
"""Entries within this factor of the cutoff may lie on either side of it."""
_HUBER = 0.12
"""Huber's weights fall from this share of the cutoff. With more, a fifth of outliers on one side wins."""
_HUBER_ROUNDS, _SETTLED, _SHRINKING = 15, 0.5, 0.85
"""Rounds end once no entry moves by this share of the cutoff, and the cutoff keeps this share of itself."""
_NORMAL = statistics.NormalDist()


class Distances(NamedTuple):
    """How far each entry is from a model, in units of its stated noise, and how far noise would put it."""

    residual: np.ndarray
    sizes: np.ndarray
    cutoffs: np.ndarray

    @property
    def are_outliers(self) -> np.ndarray:
        return self.sizes > self.cutoffs

    def weights(self, share: float = 1.0) -> np.ndarray:
        """Huber's: 1 up to this share of the cutoff, and falling as 1 / distance beyond."""
        return share * self.cutoffs / np.maximum(self.sizes, share * self.cutoffs)

    def bear_out(self, set_aside: Array | None) -> bool:
        """Whether these are the outliers, apart from borderline ones."""
        flags = False if set_aside is None else to_host(set_aside)
        differ = self.are_outliers != flags
        ratios = self.sizes[differ] / self.cutoffs[differ]
        return bool(np.all((ratios < _BORDER) & (ratios > 1 / _BORDER)))


def distances(problem: Problem, model: Model) -> Distances:
    """Terms that only fit outliers do not count as part of the model."""
    far = _distances(problem, model)
    if model.rank <= 1:
        return far
    # Under this loss an entry is worth at most its cutoff, so a term needs this many to exceed the noise.
    needed, roots = (problem.noise_reach / _deviations(problem.observations)) ** 2, _roots(problem)
    spreads = 1 / math.prod(np.sum(np.abs(to_host(factor)) ** 4, axis=0) for factor in model.factors)
    is_kept = np.array([not places for places in resting_places(model)])  # nor is one slice a component
    for term in np.flatnonzero(is_kept & (spreads < needed)):
        heights = to_host(abs(select(model, [term]).to_tensor())) * (1 if roots is None else roots)
        is_kept[term] = np.sum(np.minimum(heights / far.cutoffs, 1) ** 2) > needed
    return far if is_kept.all() else _distances(problem, select(model, np.flatnonzero(is_kept)))


def _distances(problem: Problem, model: Model) -> Distances:
    data, roots = problem.data, _roots(problem)
    residual = to_host(less(data.tensor.load(), model))
    sizes = np.abs(residual) if roots is None else np.abs(residual) * roots
    freedom = max(1, problem.spare_observations(model.rank)) / problem.observations
    rounding = max(data.resolution, 2 * data.precision) * norm(model.weights)
    return Distances(residual, sizes, _cutoffs(sizes, roots, problem.observations, freedom**-0.5, rounding))


def _roots(problem: Problem) -> np.ndarray | None:
    return None if problem.data.observed is None else np.sqrt(to_host(problem.data.observed))


def _deviations(count: int) -> float:
    """How far out the cutoff lies, among so many entries."""
    return _NORMAL.inv_cdf(1 - _FALSE_ALARM / (2 * count))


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
    reach = _deviations(count) / _NORMAL.inv_cdf(0.75) * widening
    cutoffs = np.full((), least)
    for each in medians:
        cutoffs = np.maximum(cutoffs, reach * each)
    return cutoffs


def clipped(problem: Problem, far: Distances | None = None, *, to: float = 1.0) -> Problem:
    """The data with its residuals clipped `to` a share of the cutoff. At 0 the outliers are filled in.

    By default the residuals are those of a model of zeros.
    """
    data, roots = problem.data, _roots(problem)
    tensor = data.tensor.load()
    if far is None:
        sizes = to_host(abs(tensor)) * (1 if roots is None else roots)
        least = float(sizes.min(where=sizes > 0, initial=np.inf))
        far = Distances(
            to_host(tensor), sizes, _cutoffs(sizes, sizes, int(np.count_nonzero(sizes)), 1.0, least)
        )
    kept = like(far.residual * (far.weights(to) if to else ~far.are_outliers), tensor)
    return problem.with_entries(tensor - like(far.residual, tensor) + kept, data.observed)


def huber_fit(
    problem: Problem, model: Model, improved: Callable[[Problem, Model], Model]
) -> tuple[Model, Distances]:
    """The model after rounds with Huber's weights.

    Unlike a weight of 0, they let a term grow into a peak that the start has clipped.
    """
    data, before = problem.data, distances(problem, model)
    for _ in range(_HUBER_ROUNDS):
        weights = like(before.weights(_HUBER), real(data.prototype))
        weights = weights if data.observed is None else weights * cast(data.observed, weights)
        model = improved(problem.with_entries(data.tensor.load(), weights), model)
        before, earlier = distances(problem, model), before
        has_shrunk = before.cutoffs.mean() < _SHRINKING * earlier.cutoffs.mean()
        if not has_shrunk and np.all(np.abs(before.sizes - earlier.sizes) <= _SETTLED * earlier.cutoffs):
            break
    return model, before


def without(problem: Problem, outliers: Array) -> Problem:
    """The problem with these entries set aside."""
    data = problem.data
    kept = like(~to_host(outliers), real(data.prototype))
    weights = kept if data.observed is None else kept * cast(data.observed, kept)
    return replace(problem.with_entries(data.tensor.load() * kept, weights), set_aside=to_host(outliers))
