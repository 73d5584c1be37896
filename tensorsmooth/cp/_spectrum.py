"""What the singular values of a flattening say about the rank."""

import math
from dataclasses import dataclass

import numpy as np

from tensorsmooth._base.arrays import Array, adjoint, namespace, to_host
from tensorsmooth.cp._plan import squarest_sides
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._search import filled, packed_flattening
from tensorsmooth.multilinear._model import Model
from tensorsmooth.multilinear._symmetry import symmetrised

_GRAM_FLOOR = 1e-7


@dataclass(frozen=True)
class Spectrum:
    values: np.ndarray
    """Relative to the largest."""
    signal: int
    """How many come before the rest looks like white noise."""
    gap: int | None
    """How many come before a clear gap with only white noise or rounding after it, if there is one."""
    is_noiseless: bool
    """Whether only rounding follows the gap."""
    noise_share: float
    """The share of the squared norm that noise of the level after the gap has, over the whole matrix."""

    def is_level(self, count: int) -> bool:
        """Whether the first `count` are the level bulk of many terms; measured data falls steeply."""
        return count <= 10 or bool(self.values[count // 2] > self.values[1] / 8)

    def steepest_fall(self) -> tuple[int, float]:
        """The rank after which the signal falls most, and by what factor. The first value holds the mean."""
        head = self.values[1 : min(self.signal, len(self.values) // 2 + 2)]
        falls = head[:-1] / head[1:]
        return (int(np.argmax(falls)) + 2, float(falls.max())) if falls.size else (1, 1.0)


def spectrum_of(problem: Problem, guess: Model | None = None) -> Spectrum:
    """That of the squarest flattening, with missing entries filled from `guess`."""
    sides = squarest_sides(problem.shape, problem.ties)
    tensor = filled(problem, guess).load()
    tensor = tensor if problem.is_symmetric else symmetrised(tensor, problem.ties)
    return read_spectrum(packed_flattening(tensor, sides, problem.ties), problem.precision)


def read_spectrum(matrix: Array, precision: float) -> Spectrum:
    """The spectrum of a matrix that is not taller than it is wide."""
    squares = np.clip(to_host(namespace(matrix).linalg.eigvalsh(matrix @ adjoint(matrix)))[::-1], 0, None)
    values = np.sqrt(squares / (squares[0] or 1.0))
    rows, columns = (size - np.arange(len(values)) for size in matrix.shape)
    # If all from the k-th value on is white noise, that value lies at its edge, σ (√rows + √columns).
    deviations = np.sqrt(np.cumsum(values[::-1] ** 2)[::-1] / (rows * columns))
    floor = max(_GRAM_FLOOR, 2 * precision)
    edges = np.maximum(deviations * (np.sqrt(rows) + np.sqrt(columns) + 1), floor)
    is_white = values <= edges
    # The last few values of a nearly square matrix are small by chance, so a gap before them must be wide.
    width = np.where(rows * columns >= 16, 2, 1000)
    gaps = (
        np.flatnonzero(is_white[1:] & (values[:-1] > np.maximum(width * edges * (edges > floor), floor)[1:]))
        + 1
    )
    if gaps.size == 0:
        return Spectrum(values, int(np.argmax(is_white)), None, False, 0.0)
    gap = int(gaps[-1])
    noise_share = float(deviations[gap] ** 2 * math.prod(matrix.shape) / np.sum(values**2))
    return Spectrum(values, int(np.argmax(is_white)), gap, bool(values[gap] <= floor), noise_share)
