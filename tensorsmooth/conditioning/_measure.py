"""σ_min and leave-one-out distances of a stack of Khatri-Rao products, each by the route that suits it.

Both come from a square W with WᴴW = (MᴴM)⁻¹: σ_min = 1/‖W‖₂, found by Lanczos iteration, and column i lies at
1/‖Weᵢ‖ from the span of the others. M is scaled to unit columns first, so that their lengths cost no digits.
W comes from the first of three routes that is accurate enough:

- `_cholesky` factors the Gram matrix in k²·Σdⱼ + ⅔k³ operations. It serves while σ_min of the unit columns is
  above about 1e-4, or 1e-3 if many singular values are that small.
- `_graded` costs about twice that. It serves for two factors and k ≥ 128, where a few strong directions dwarf
  the rest.
- `_orthogonal` always serves. Its QR factorisation takes 2k²·n operations for each factor after the first,
  where n is the number of rows of M, or k times the largest dⱼ if that is less.
"""

import math
from collections.abc import Sequence

import numpy as np

from tensorsmooth._base.arrays import (
    Array,
    adjoint,
    double,
    eye_like,
    item_bytes,
    like,
    namespace,
    take,
    to_host,
)
from tensorsmooth._base.linalg import column_norms
from tensorsmooth._base.memory import require_memory
from tensorsmooth.conditioning._cholesky import inverse_cholesky, invert_in_place
from tensorsmooth.conditioning._graded import graded_inverse
from tensorsmooth.conditioning._lanczos import squared_norms
from tensorsmooth.conditioning._orthogonal import dependent_distances, rounding_level, triangular_factor
from tensorsmooth.conditioning._units import split_lengths
from tensorsmooth.multilinear._products import column_products

_SMALL_ENTRIES = 9000
_SMALL_CONDITION = 1e7


def require_room(factors: Sequence[Array]) -> None:
    """Refuse matrices whose triangular factor, with its working copies, cannot fit in memory."""
    rows, size = math.prod(factor.shape[-2] for factor in factors), factors[0].shape[-1]
    entry_bytes = item_bytes(double(factors[0][..., :1, :1]))
    require_memory(4 * entry_bytes * min(rows, size) * size, f"measuring {size} columns", "use fewer columns")


def small_sigma_min(factors: Sequence[Array]) -> float | None:
    """σ_min by one SVD of the product, where that is quickest and gives eight digits; else None."""
    entries = math.prod(factor.shape[0] for factor in factors) * factors[0].shape[1]
    if entries > _SMALL_ENTRIES or not isinstance(factors[0], np.ndarray):
        return None
    try:
        with np.errstate(over="raise", under="raise"):
            product = column_products([double(factor) for factor in factors])
    except FloatingPointError:
        return None
    values = np.linalg.svdvals(product)
    return float(values[-1]) if values[-1] > values[0] / _SMALL_CONDITION else None


class Products:
    """The Khatri-Rao products of stacks of shape (count, rows, k), factorised in double precision.

    Results are on the host: they are k numbers for each k x k factor.
    """

    def __init__(self, stacks: Sequence[Array]) -> None:
        split = [split_lengths(double(stack)) for stack in stacks]
        self._units = [units for units, _ in split]
        self._log_lengths = to_host(sum(logs for _, logs in split))
        count, size = self._log_lengths.shape
        heights = [stack.shape[1] for stack in stacks]
        self._level = rounding_level(heights, size)
        self._independent = np.zeros(count, dtype=bool)
        if math.prod(heights) >= size:
            with np.errstate(
                over="ignore", invalid="ignore"
            ):  # a failure shows up in the norms of the result
                self._inverse, self._independent = inverse_cholesky(self._units)
                if not self._independent.all():
                    self._refactorise(np.flatnonzero(~self._independent))

    def _refactorise(self, members: np.ndarray) -> None:
        """Replace these members' inverses by accurate ones, or by I where the columns are dependent."""
        stacks = [take(units, members, 0) for units in self._units]
        inverses = graded_inverse(*stacks) if len(stacks) == 2 else None
        if inverses is None:
            inverses = _invert_adjoints(triangular_factor(stacks), self._level)
        self._independent[members] = to_host(column_norms(inverses)).max(axis=1) < 1 / self._level
        if len(members) == len(self._independent):
            self._inverse = inverses
        else:
            for position, member in enumerate(members.tolist()):
                self._inverse[member, ...] = inverses[position, ...]
        for member in np.flatnonzero(~self._independent).tolist():
            self._inverse[member, ...] = eye_like(inverses.shape[-1], inverses)

    def sigma_min(self) -> np.ndarray:
        """One value for each product."""
        if not self._independent.any():
            return np.zeros(len(self._independent))
        log_shortest = self._log_lengths.min(axis=1)
        weights = np.exp(log_shortest[:, None] - self._log_lengths)
        squares = squared_norms(self._inverse, like(weights, self._inverse, namespace(self._inverse).float64))
        return _rescaled(self._independent / np.sqrt(squares), log_shortest)

    def distances(self) -> np.ndarray:
        """One row for each product, with one distance for each column."""
        any_independent = self._independent.any()
        distances = 1 / to_host(column_norms(self._inverse)) if any_independent else 0 * self._log_lengths
        for member in np.flatnonzero(~self._independent).tolist():
            triangle = triangular_factor([take(units, [member], 0) for units in self._units])[0, ...]
            distances[member] = dependent_distances(triangle, self._level)
        return _rescaled(distances, self._log_lengths)

    def least_distance(self) -> np.ndarray:
        """The least distance of each product, which is 0 wherever the columns are dependent."""
        if not self._independent.any():
            return np.zeros(len(self._independent))
        distances = self._independent[:, None] / to_host(column_norms(self._inverse))
        return _rescaled(distances, self._log_lengths).min(axis=1)


def _invert_adjoints(triangles: Array, level: float) -> Array:
    """Overwrite each R with R⁻ᴴ. A singular R gives a multiple of I so large that it counts as dependent."""
    xp = namespace(triangles)
    regular = xp.all(xp.abs(xp.linalg.diagonal(triangles)) > level, axis=1)
    inverses = adjoint(triangles)
    for member in np.flatnonzero(~to_host(regular)).tolist():
        inverses[member, ...] = eye_like(triangles.shape[-1], triangles) * (level / 2)
    invert_in_place(inverses)
    return inverses


def _rescaled(values: np.ndarray, log_lengths: np.ndarray) -> np.ndarray:
    """Values times exp(`log_lengths`), multiplied in two halves in case a length alone would overflow."""
    with np.errstate(over="ignore"):
        roots = np.exp(np.minimum(log_lengths / 2, 700))
        return values * roots * roots
