"""The perceptron of Blum and Dunagan (section 3), on any cone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorsmooth._base.checks import as_count, require_choice
from tensorsmooth._base.random import Seed, solver_generator
from tensorsmooth._base.results import Result, format_summary
from tensorsmooth.lp._inputs import as_rows, as_vector
from tensorsmooth.lp._scaling import unit_rows

STEPS = (1.0, 0.75, 0.5)
_CANCELLED = 1e-9
"""A difference below this share of its terms counts as zero."""
_ROUNDING = 8 * np.finfo(float).eps


@dataclass(frozen=True, eq=False, repr=False)
class PerceptronTrace(Result):
    """A whole run: ``w[t + 1] = w[t] - steps[t] * unit row rows[t]``, and ``w[0]`` is the start."""

    w: np.ndarray
    rows: np.ndarray
    steps: np.ndarray

    def summary(self) -> str:
        return format_summary("Perceptron trace", {"updates": len(self.steps), "dimension": self.w.shape[1]})


@dataclass(frozen=True, eq=False, repr=False)
class PerceptronResult(Result):
    """Where the perceptron stopped.

    Attributes
    ----------
    status
        ``"feasible"``: ``rows @ w < 0``. ``"gave up"``: the update limit was reached, which proves
        nothing. ``"infeasible"``: a row is zero; the perceptron can detect no other cause.
    w
        The last iterate, not normalised.
    """

    status: str
    w: np.ndarray
    updates: int
    trace: PerceptronTrace | None = None

    def summary(self) -> str:
        return format_summary(f"Perceptron: {self.status}", {"updates": self.updates})


def choose_step(values: Sequence[float], changes: Sequence[float]) -> float:
    """The longest of `STEPS` that keeps every ``value - step * change`` away from zero.

    Each non-zero value rules out at most one step, so two of them always leave one.
    """
    for step in STEPS[:-1]:
        for value, change in zip(values, changes, strict=True):
            if abs(value - step * change) <= _CANCELLED * abs(value):
                break
        else:
            return step
    return STEPS[-1]


def perceptron(
    rows: Any,
    *,
    max_updates: int = 100_000,
    from_program: bool = False,
    pick: str = "most",
    start: Any = None,
    trace: bool = False,
    rng: Seed = 0,
) -> PerceptronResult:
    """Look for w with ``rows @ w < 0`` by subtracting violated unit rows from it, one at a time.

    With wiggle room ν > 0 it stops within `block_novikoff_bound` (ν) updates, each costing O(md) for
    `rows` of shape (m, d). For small ν, or to prove that no w exists, use `solve_cone`.

    Parameters
    ----------
    from_program
        Say that `rows` came from `level_cone`. Steps are then chosen from 1, 3/4 and 1/2 so that
        neither the last entry y0 of w nor ``rows[0] @ w`` becomes zero. Otherwise every step is 1.
    pick
        Which violated row to use: the ``"most"`` violated, the ``"first"``, or a ``"random"`` one.
    start
        The first w; it is scaled to length 1. By default it is the paper's: row 0, with a last
        entry of 1 in place of 0 if `from_program`.
    trace
        Keep every iterate, row and step in ``result.trace``.

    Examples
    --------
    >>> result = perceptron([[1.0, 0.0], [0.0, 1.0]], start=[1.0, 1.0])
    >>> result.status, result.updates
    ('feasible', 2)
    """
    rows = as_rows(rows)
    units = unit_rows(rows)
    max_updates = as_count(max_updates, "max_updates", minimum=0)
    pick_row = _row_picker(pick, rng)
    if not units.any(axis=1).all():
        return PerceptronResult("infeasible", np.zeros(units.shape[1]), 0)
    w = _start(rows[0], start, from_program)
    first = w.copy()
    changes = np.column_stack([units[:, -1], units @ units[0]]).tolist() if from_program else []
    history: list[tuple[int, float]] = []

    for updates in range(max_updates + 1):
        products = units.dot(w)
        row = pick_row(products)
        # A product within rounding of zero is not strictly negative, whatever its computed sign.
        if products.item(row) < 0:
            row = products.argmax()
        feasible = products.item(row) < 0 and products.item(row) < -_ROUNDING * np.linalg.norm(w)
        if feasible or updates == max_updates:
            break
        step = choose_step((w.item(-1), products.item(0)), changes[row]) if from_program else 1.0
        w -= units[row] if step == 1 else step * units[row]
        if trace:
            history.append((row, step))
    status = "feasible" if feasible else "gave up"
    return PerceptronResult(status, w, updates, _replay(units, first, history) if trace else None)


def _row_picker(pick: str, rng: Seed) -> Callable[[np.ndarray], Any]:
    """A function from the rows' products with w to a violated row, if there is one."""
    require_choice(pick, "pick", ("most", "first", "random"))
    if pick == "most":
        return np.ndarray.argmax
    if pick == "first":
        return lambda products: (products >= 0).argmax()
    random = solver_generator(rng)

    def any_violated(products: np.ndarray) -> Any:
        violated = (products >= 0).nonzero()[0]
        return violated[int(random.random() * len(violated))] if len(violated) else 0

    return any_violated


def _start(first_row: np.ndarray, start: Any, from_program: bool) -> np.ndarray:
    if start is None:
        w = first_row.copy()
        if from_program and w[-1] == 0:
            w[-1] = 1.0
    else:
        w = as_vector(start, "start", len(first_row), "column of rows")
    if not w.any():
        raise ValueError("start is zero; give a non-zero vector, or leave it out")
    w, normal = unit_rows(np.array([w, first_row]))
    if from_program and (w[-1] == 0 or normal @ w == 0):
        raise ValueError("start has y0 = 0 or is orthogonal to row 0; change it, or leave it out")
    return w


def _replay(units: np.ndarray, first: np.ndarray, history: list[tuple[int, float]]) -> PerceptronTrace:
    rows = np.array([row for row, _ in history], dtype=int)
    steps = np.array([step for _, step in history], dtype=float)
    return PerceptronTrace(np.cumsum(np.vstack([first, -steps[:, None] * units[rows]]), axis=0), rows, steps)
