"""How much of a residual cannot be put down to white noise."""

import math

import numpy as np

from tensorsmooth._base.arrays import double, to_host
from tensorsmooth._base.linalg import gram, inner
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._refine import Fit
from tensorsmooth.multilinear._blocks import Window
from tensorsmooth.multilinear._contract import windowed
from tensorsmooth.multilinear._flatten import other_modes, unfold
from tensorsmooth.multilinear._model import balanced_split, compose
from tensorsmooth.multilinear._symmetry import distinct_entries, ties_within

_SAMPLE_ENTRIES = 4096


def misfit(problem: Problem, fit: Fit, *, is_optimum: bool) -> float:
    """The norm of the residual's strongest pattern at a confirmed optimum, and else of all of it."""
    return math.sqrt(fit.loss * (_patterned_share(problem, fit) if is_optimum and fit.loss else 1.0))


def _patterned_share(problem: Problem, fit: Fit) -> float:
    """The share of the squared residual in one singular vector of an unfolding, beyond what noise puts there.

    It is measured on an even grid of a few thousand entries, so that it costs next to nothing.
    """
    grid = _grid(problem.shape)
    first, *rest = (double(to_host(factor)) for factor in windowed(fit.model.factors, grid))
    sample, seen = problem.data.sample(grid)
    residual = (sample - compose([first * to_host(fit.model.weights), *rest])) * seen
    energy, count = inner(residual, residual), seen.sum()
    expected = fit.loss * count / (math.prod(problem.shape) * problem.data.coverage)
    if energy == 0:  # the grid shows nothing, so nothing can be put down to noise
        return 1.0
    # A residual that the grid largely misses is concentrated in a few entries.
    shares = [0.0, 1 - 3 * energy / expected]
    # The fit has emptied some directions of the residual, which leaves more of it to each of the others.
    variance = (
        max(energy, expected) / count * problem.observations / max(1, problem.spare_observations(fit.rank))
    )
    for rows in {(mode,) for mode in range(sample.ndim)} | {tuple(range(balanced_split(sample.shape)))}:
        matrix, flags = unfold(residual, rows), unfold(seen, rows)
        reach = 2.0
        for axis, across in enumerate((other_modes(rows, sample.ndim), rows)):
            reach += math.sqrt(flags.sum(axis=axis).max() * _repeats(problem, across))
        top = np.linalg.eigvalsh(gram(matrix if matrix.shape[0] > matrix.shape[1] else matrix.T))[-1]
        shares.append((top - variance * reach**2) / energy)
    return float(max(shares))


def _repeats(problem: Problem, modes: tuple[int, ...]) -> float:
    """How often symmetry repeats each distinct index of these modes."""
    if not problem.is_symmetric:
        return 1.0
    distinct = distinct_entries(problem.shape, ties_within(modes, problem.ties))
    return math.prod(problem.shape[mode] for mode in modes) / distinct


def _grid(shape: tuple[int, ...]) -> Window:
    counts = list(shape)
    while math.prod(counts) > _SAMPLE_ENTRIES:
        longest = counts.index(max(counts))
        counts[longest] = counts[longest] * 7 // 8
    steps = [(size - 1) // max(1, count - 1) or 1 for size, count in zip(shape, counts, strict=True)]
    return tuple(slice(0, step * (count - 1) + 1, step) for step, count in zip(steps, counts, strict=True))
