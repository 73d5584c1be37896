"""The practical perceptron: a strictly feasible w, or weights that prove there is none, at any margin."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorsmooth._base.results import Result, format_summary
from tensorsmooth.lp._corrective import EPSILON, fully_corrective_perceptron, least_squares_perceptron
from tensorsmooth.lp._inputs import as_rows
from tensorsmooth.lp._scaling import balanced_units, row_norms

_CANCELLED = 1e-12
"""Each sum of a certificate must be below this share of the sizes of its terms."""


@dataclass(frozen=True, eq=False, repr=False)
class ConeResult(Result):
    """The answer of `solve_cone`.

    Attributes
    ----------
    status
        ``"feasible"``, ``"infeasible"``, or ``"gave up"`` if double precision could prove neither.
    w, margin
        If feasible: a unit vector with ``rows @ w < 0``, and the least sine of its angle to a row's
        hyperplane, which is a lower bound on the wiggle room.
    certificate
        If infeasible: weights y >= 0 that sum to 1, with ``y @ rows = 0``.
    """

    status: str
    w: np.ndarray | None = None
    margin: float | None = None
    certificate: np.ndarray | None = None

    def summary(self) -> str:
        used = None if self.certificate is None else np.count_nonzero(self.certificate)
        return format_summary(f"Cone: {self.status}", {"margin of w": self.margin, "rows in the proof": used})


def solve_cone(rows: Any) -> ConeResult:
    """Find w with ``rows @ w < 0``, or weights y >= 0, not all zero, with ``y @ rows = 0``.

    Exactly one of the two exists (Gordan's theorem), and the one returned is checked against `rows`. Where
    the perceptron corrects w by one violated row, this corrects it by all of them at once, by least
    squares. For `rows` of shape (m, d) that takes a few dozen steps of at most O(md²), whatever the margin.

    Examples
    --------
    >>> solve_cone([[1.0, -1e-9], [-1.0, -1e-9]]).status
    'feasible'
    >>> solve_cone([[1.0, 0.0], [-3.0, 0.0], [0.0, 1.0]]).certificate.round(6).tolist()
    [0.75, 0.25, 0.0]
    """
    rows = as_rows(rows)
    norms = row_norms(rows)
    if not norms.all():
        return ConeResult("infeasible", certificate=1.0 * (np.arange(len(rows)) == norms.argmin()))
    units = rows / norms[:, None]
    for w, weights in _candidates(units):
        if w is not None and _is_inside(units, w):
            w = w / row_norms(w[None])
            return ConeResult("feasible", w, float(-(units @ w).max()))
        if weights is not None and _cancels(units, weights):
            used = weights > 0
            weights[used] *= norms[used].min() / norms[used]
            return ConeResult("infeasible", certificate=weights / weights.sum())
    return ConeResult("gave up")


def _candidates(units: np.ndarray) -> Iterator[tuple[np.ndarray | None, np.ndarray | None]]:
    """Guesses at w and at the weights, each slower and finer than the one before."""
    start = least_squares_perceptron(units)
    yield start, None
    yield _corrected(units, start)
    # The cone may be thin only because its columns have very different units, so rescale them.
    columns = balanced_units(np.abs(units))[: len(start)]
    norms = row_norms(units * columns)
    balanced = units * columns / norms[:, None]
    w, weights = _corrected(balanced, -balanced.mean(axis=0))
    yield None if w is None else w * columns, weights / norms


def _corrected(units: np.ndarray, start: np.ndarray) -> tuple[np.ndarray | None, np.ndarray]:
    w, weights = fully_corrective_perceptron(units, start, shortest=False)
    return w, np.where(weights > _CANCELLED * weights.max(), weights, 0.0)


def _is_inside(units: np.ndarray, w: np.ndarray) -> bool:
    """Whether each product is negative by more than its rounding error."""
    products, rounding = units @ w, (len(w) + 4) * EPSILON
    if not products.max() < 0:
        return False
    close = products > -rounding * np.abs(w).sum()
    return bool((products[close] < -rounding * (np.abs(units[close]) @ np.abs(w))).all())


def _cancels(units: np.ndarray, weights: np.ndarray) -> bool:
    used, y = units[weights > 0], weights[weights > 0]
    return len(y) > 0 and bool((np.abs(y @ used) <= _CANCELLED * (y @ np.abs(used))).all())
