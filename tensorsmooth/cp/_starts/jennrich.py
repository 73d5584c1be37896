"""Jennrich's algorithm as a start. On exact data it is the answer."""

import math
from typing import NamedTuple

import numpy as np

from tensorsmooth._base.budget import Budget
from tensorsmooth._base.linalg import linalg_errors
from tensorsmooth.cp._plan import make_plan
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._refine import Fit, Stop, refine
from tensorsmooth.cp._refine.stopping import cancellation
from tensorsmooth.cp._starts.pencil import PencilFit, commute, diagonalise, sketch, span
from tensorsmooth.multilinear._flatten import Groups

DEFECTIVE = 1e4
"""Terms this many times as large as the tensor come from a pencil that cannot be diagonalised."""

_NEARLY_EXACT = 1e-7
"""Up to this relative error, or 100 epsilons of the caller's type, the pencil's answer is a good start."""


class Pencil(NamedTuple):
    """What Jennrich's algorithm showed of a tensor."""

    fit: Fit | None = None
    """None unless it is exact."""
    spectrum: np.ndarray = np.zeros(0)
    """The singular values of the slices, relative to the largest."""
    complex_rank: int = 0
    """Unless 0, the rank at which this real tensor has an exact decomposition with complex factors."""


def jennrich_start(problem: Problem, rank: int | None, rng: np.random.Generator, budget: Budget) -> Pencil:
    near = max(_NEARLY_EXACT, 100 * problem.data.precision)
    if not problem.data.has_core or (rank is not None and _exceeds(problem, rank, near)):
        return Pencil()
    if (groups := make_plan(problem.shape, problem.ties, rank).groups) is None:
        return Pencil()
    pencil, spectrum = run_pencil(problem, rank, groups, rng)
    if pencil is None:
        return Pencil()
    route: tuple[str, ...] = (f"Jennrich on modes {groups}",)
    if pencil.loss > near**2 * problem.data.energy or cancellation(problem, pencil.model) > DEFECTIVE:
        return Pencil(
            None, spectrum, pencil.model.rank * (pencil.needs_complex and not problem.is_constrained)
        )
    fit = Fit(pencil.model, pencil.loss, Stop.STATIONARY)
    if problem.is_constrained or fit.loss > problem.least_loss:
        fit, route = refine(problem, fit.model, budget, max_steps=20), (*route, "Gauss-Newton")
    is_exact = fit.loss <= problem.exact_loss and not fit.is_degenerate
    return Pencil(Fit(fit.model, fit.loss, fit.stop, route, is_minimal=True) if is_exact else None, spectrum)


def _exceeds(problem: Problem, rank: int, tolerance: float) -> bool:
    """Whether a corner of one slice has a higher rank, which rules out an exact fit and saves a pass."""
    data, longest = problem.data, np.argsort(problem.shape)[-2:]
    if problem.shape[longest[0]] <= rank or data.observed is not None:
        return False
    corner = data.sample(
        tuple(slice(rank + 1 if mode in longest else 1) for mode in range(len(problem.shape)))
    )
    return bool(np.linalg.svdvals(corner.reshape(rank + 1, -1))[-1] > tolerance * math.sqrt(data.energy))


def run_pencil(
    problem: Problem, rank: int | None, groups: Groups, rng: np.random.Generator, *, strict: bool = False
) -> tuple[PencilFit | None, np.ndarray]:
    """The pencil's answer at `rank` or the slices' lower one, and their spectrum.

    Unless `strict`, there is no answer on noisy data.
    """
    data, precision = sketch(problem, groups, rng), problem.data.precision
    if data is None:
        return None, np.zeros(0)
    left = span(data.slices, rank, precision, rng)
    spectrum = left.spectrum / (left.spectrum[0] or 1.0)
    size = min(left.rank, rank or left.rank, *data.slices[0].shape)
    is_noisy = size < len(spectrum) and spectrum[size] > max(1e-11, precision)
    is_full = size == len(spectrum) == min(data.slices[0].shape)  # no spare direction shows the noise
    if is_full and len(data.slices) > 2 and not strict:
        is_noisy = not commute(data.slices, left.basis, max(1e-4, 1e4 * precision), rng)
    if size == 0 or (is_noisy and not strict):
        return None, spectrum
    right = span([matrix.mT for matrix in data.slices], size, precision, rng)
    try:
        with np.errstate(all="ignore"):
            size = max(1, min(size, right.rank))
            pencil = diagonalise(problem, data, left.basis[:, :size], right.basis[:, :size], rng)
    except linalg_errors():
        return None, spectrum
    return (pencil if math.isfinite(pencil.loss) else None), spectrum
