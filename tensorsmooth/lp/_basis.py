"""A basis: n values held fixed, which determine x. Everything is solved afresh from the original data."""

import numpy as np

from tensorsmooth.lp._program import Program

_NOISE = 4 * np.finfo(float).eps
"""The relative rounding error of one operation, with a safety factor."""
_HARMLESS = 2e-13
"""A residual below this share of an equation's terms passes every check."""
_LOST = 1e-2
"""A relative error bound above this means that the matrix is numerically singular."""


class Basis:
    """A choice of n values to hold fixed, and the inverse matrix that gives x from them.

    `held` indexes the n + m values of the program. A held variable is simply known, so the matrix to invert
    has only the held rows and the other variables: at most min(m, n) of each. Raises
    `numpy.linalg.LinAlgError` if that matrix is singular.
    """

    def __init__(self, program: Program, held: np.ndarray) -> None:
        self.program, self.held = program, held
        n, units = program.n, program.units
        self._is_row = held >= n
        self._rows, self._pinned = held[self._is_row] - n, held[~self._is_row]
        is_solved = np.ones(n, dtype=bool)
        is_solved[self._pinned] = False
        self._solved = np.flatnonzero(is_solved)
        self._row_units = units[n + self._rows]
        self._matrix = self._scaled_rows(self._rows)
        self._kernel = self._matrix[:, self._solved]
        self._inverse = np.linalg.inv(self._kernel)

    def _scaled_rows(self, rows: np.ndarray) -> np.ndarray:
        program = self.program
        return program.A[rows] * program.units[: program.n] / program.units[program.n + rows, None]

    def solve(self, targets: np.ndarray) -> np.ndarray:
        """The x at which the held values equal `targets`."""
        columns = self.program.units[: self.program.n]
        x = np.zeros(len(columns))
        x[self._pinned] = targets[~self._is_row]
        sides, known = targets[self._is_row] / self._row_units, x / columns
        right, sizes = sides - self._matrix @ known, np.abs(sides) + np.abs(self._matrix) @ np.abs(known)
        x[self._solved] = _refined(self._kernel, self._inverse, right, sizes) * columns[self._solved]
        return x

    def multipliers(self, c: np.ndarray) -> np.ndarray:
        """The y that is zero outside the held rows, and makes c - Aᵀy zero outside the held variables."""
        right = (c * self.program.units[: len(c)])[self._solved]
        y = np.zeros(len(self.program.A))
        y[self._rows] = _refined(self._kernel.T, self._inverse.T, right, np.abs(right)) / self._row_units
        return y

    def table(self, watched: np.ndarray) -> np.ndarray:
        """The tableau: each `watched` value, and then the objective, as a combination of the held values."""
        program, is_row = self.program, watched >= self.program.n
        forms = np.zeros((len(watched) + 1, program.n))
        forms[np.flatnonzero(~is_row), watched[~is_row]] = 1.0
        forms[np.flatnonzero(is_row)] = self._scaled_rows(watched[is_row] - program.n)
        forms[-1] = program.c * program.units[: program.n]
        on_rows = forms[:, self._solved] @ self._inverse
        on_variables = forms[:, self._pinned] - on_rows @ self._matrix[:, self._pinned]
        forms[:, self._is_row], forms[:, ~self._is_row] = on_rows, on_variables
        return forms


def _refined(matrix: np.ndarray, inverse: np.ndarray, right: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Solve ``matrix @ x = right`` with iterative refinement. `sizes` bounds the terms that `right` sums.

    An entry that is smaller than its own error bound is set to exactly zero, unless that breaks an equation.
    """
    solution = inverse @ right
    for _ in range(2):
        solution += inverse @ (right - matrix @ solution)
    entries, magnitudes = np.abs(matrix), np.abs(solution)
    error = _NOISE * (np.abs(inverse) @ (entries @ magnitudes + sizes))
    if not error.max(initial=0.0) <= _LOST * max(magnitudes.max(initial=0.0), sizes.max(initial=0.0)):
        raise np.linalg.LinAlgError("the basis is singular to working precision")
    is_noise = magnitudes <= error + _NOISE * error.max(initial=0.0)
    while True:
        cleaned = np.where(is_noise, 0.0, solution)
        slack = _HARMLESS * (entries @ np.abs(cleaned) + sizes)
        broken = np.abs(right - matrix @ cleaned) > slack
        is_needed = is_noise & (entries[broken] * magnitudes > 0.1 * slack[broken, None]).any(axis=0)
        if not is_needed.any():
            return cleaned
        is_noise &= ~is_needed
