"""Expectation-maximisation: one step, and steps accelerated until the likelihood stops rising."""

import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from tensorsmooth.gmm._em.families import Family, Features
from tensorsmooth.gmm._samples import Samples

EStep: TypeAlias = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""Maps a mixture's coefficients to the statistics that they give, and the mean log-likelihood."""

LEAST_EXPONENT = -200.0
"""Smaller responsibilities are raised to this: they count for nothing, and subnormal numbers are slow."""
_REMEMBERED_STEPS = 10
_LEAST_DAMPING = 0.02
_CAUTION = 10
_STALL_STEPS = 20
_MOST_SLOWNESS = 5


class Fit(NamedTuple):
    statistics: np.ndarray
    history: list[float]
    """The mean log-likelihood at each accepted step."""
    converged: bool


def relative_densities(
    features: Features, coefficients: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each component's weighted density over the row's largest, their sum, and the row's log-likelihood."""
    densities = features.combine(coefficients)
    peaks = densities.max(axis=-2, keepdims=True)
    densities -= peaks
    np.exp(np.maximum(densities, LEAST_EXPONENT, out=densities), out=densities)
    sums = densities.sum(axis=-2, keepdims=True)
    return densities, sums, (np.log(sums) + peaks)[..., 0, :]


def expect(
    features: Features, weights: np.ndarray, coefficients: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The E step: the statistics of weighted rows, and each row's log-likelihood."""
    densities, sums, likelihoods = relative_densities(features, coefficients)
    densities *= weights / sums
    return features.collect(densities), likelihoods


def expect_all(
    samples: Samples, family: Family, coefficients: np.ndarray, alarm: float
) -> tuple[np.ndarray, ...]:
    """An E step in one pass, which also gives the share of rows whose log-likelihood is below `alarm`."""
    means = samples.average(functools.partial(_chunk_statistics, family, coefficients, alarm), family.width)
    return means[2:].reshape(coefficients.shape), means[0], means[1]


def step_all(samples: Samples, family: Family, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    statistics, likelihood, _ = expect_all(samples, family, coefficients, -np.inf)
    return statistics, likelihood


def _chunk_statistics(
    family: Family, coefficients: np.ndarray, alarm: float, rows: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    statistics, likelihoods = expect(family.features(rows), weights, coefficients)
    return np.concatenate([[likelihoods @ weights, weights[likelihoods < alarm].sum()], statistics.ravel()])


def noise_gain(parameters: int, count: float) -> float:
    """A gain in mean log-likelihood below which further steps only fit noise. It is tiny for ample rows."""
    return min(0.03 * (parameters / count) ** 2, 0.01)


class _Point(NamedTuple):
    """Statistics, with what one EM step says of them."""

    statistics: np.ndarray
    likelihood: float
    image: np.ndarray
    gradient: np.ndarray
    """The step's change in the coefficients: to first order, the likelihood's gradient in the statistics."""

    @property
    def move(self) -> np.ndarray:
        """The EM step, which is the gradient preconditioned by the Fisher information."""
        return self.image - self.statistics


def converge(
    step: EStep,
    family: Family,
    statistics: np.ndarray,
    *,
    tolerance: float,
    negligible: float,
    most_steps: int,
) -> Fit:
    """L-BFGS with the EM step as its preconditioner, until the gain to come is below `tolerance`.

    Where components overlap, plain EM creeps, and its small gains look like convergence. So the
    further L-BFGS outruns EM, the more `tolerance` is tightened, though never below `negligible`.
    """

    def visit(statistics: np.ndarray, coefficients: np.ndarray) -> _Point:
        image, likelihood = step(coefficients)
        return _Point(statistics, float(likelihood), image, family.maximise(image) - coefficients)

    path = [visit(statistics, family.maximise(statistics))]
    history, promises, damping = [path[0].likelihood], {}, 1.0
    slowness, coarse = 1.0, max(tolerance, negligible)
    for _ in range(most_steps - 1):
        here, direction = path[-1], _ascent(path)
        promises[len(history)] = abs(np.vdot(direction, here.gradient))
        slowness = max(slowness, promises[len(history)] / (abs(np.vdot(here.move, here.gradient)) or np.inf))
        fine = max(tolerance / min(slowness, _MOST_SLOWNESS) ** 4, negligible)
        stalled = len(history) > _STALL_STEPS and history[-1] - history[-_STALL_STEPS] < coarse
        if stalled or _has_settled(list(promises.values()), fine):
            return Fit(here.image, history, True)
        damping, *target = _within_bounds(family, here, direction - here.move, damping)
        there = visit(*target)
        if damping and len(path) > 1 and there.likelihood < here.likelihood - coarse:
            damping = _reduced(damping)
        else:
            path = [*path[-_REMEMBERED_STEPS:], there] if damping else [here, there]
            damping = min(4 * damping, 1.0) or 1.0
            history.append(there.likelihood)
    return Fit(path[-1].image, history, False)


def _has_settled(promises: list[float], tolerance: float) -> bool:
    """A slow direction can hide behind a fast one, so the promised gain must be well below, and falling."""
    if promises[-1] <= tolerance / _CAUTION**4:
        return True
    return (
        len(promises) > 2
        and promises[-1] < min(tolerance / _CAUTION, promises[-2])
        and promises[-2] < _CAUTION * tolerance
    )


def _ascent(path: list[_Point]) -> np.ndarray:
    """The two-loop recursion of L-BFGS. Along a stretch where the likelihood is not concave, it doubles."""
    gradient, direction, pairs = path[-1].gradient, path[-1].move, []
    for later, earlier in itertools.pairwise(reversed(path)):
        shift, fall = later.statistics - earlier.statistics, earlier.gradient - later.gradient
        curvature = np.vdot(shift, fall)
        if curvature > 0:
            share = np.vdot(shift, gradient) / curvature
            gradient, direction = gradient - share * fall, direction - share * (earlier.move - later.move)
            pairs.append((shift, fall, curvature, share))
        elif later is path[-1]:
            return direction + 2 * shift
    for shift, fall, curvature, share in reversed(pairs):
        direction = direction + shift * (share - np.vdot(fall, direction) / curvature)
    return direction


def _within_bounds(
    family: Family, here: _Point, leap: np.ndarray, damping: float
) -> tuple[float, np.ndarray, np.ndarray]:
    """The EM step and then `damping` times `leap`, or less of it if that is no mixture."""
    while damping:
        statistics = here.image + damping * leap
        try:
            with np.errstate(invalid="raise", divide="raise"):
                return damping, statistics, family.maximise(statistics)
        except (FloatingPointError, np.linalg.LinAlgError):  # a negative weight or variance
            damping = _reduced(damping)
    return 0.0, here.image, family.maximise(here.image)


def _reduced(damping: float) -> float:
    return damping / 4 if damping > _LEAST_DAMPING else 0.0
