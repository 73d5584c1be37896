"""The perceptron on a linear program: one level of the objective, and binary search over levels."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorsmooth._base.checks import as_nonnegative
from tensorsmooth._base.results import Result, format_summary
from tensorsmooth.lp._inputs import as_inequalities, as_number
from tensorsmooth.lp._model import level_cone
from tensorsmooth.lp._perceptron import PerceptronResult, perceptron


@dataclass(frozen=True, eq=False, repr=False)
class LevelResult(Result):
    """What the perceptron showed about one level of the objective.

    Attributes
    ----------
    status
        ``"reached"``: `x` is feasible and its objective is above the level.
        ``"unreachable or unbounded"``: the run ended with y0 < 0. If any feasible x reaches the level,
        then x - `z` is a ray along which the objective grows; whether one does stays open.
        ``"gave up"``: nothing is shown.
    run
        The perceptron's own result on the cone.
    """

    status: str
    level: float
    run: PerceptronResult
    x: np.ndarray | None = None
    z: np.ndarray | None = None

    def summary(self) -> str:
        return format_summary(f"Level {self.level:.6g}: {self.status}", {"updates": self.run.updates})


@dataclass(frozen=True, eq=False, repr=False)
class LevelSearch(Result):
    """The best point of a binary search, and every level tried.

    `x` and `objective` are None if no level was reached. `ceiling` is the upper end of the last
    bracket. It is no bound on the optimum: the perceptron may only have given up there.
    """

    x: np.ndarray | None
    objective: float | None
    ceiling: float
    levels: tuple[LevelResult, ...]

    def summary(self) -> str:
        facts = {
            "best objective": "no level reached" if self.x is None else self.objective,
            "not reached": self.ceiling,
            "levels": len(self.levels),
            "updates": sum(level.run.updates for level in self.levels),
        }
        return format_summary("Binary search on the objective", facts)


def reach_level(c: Any, A: Any, b: Any, level: float, **options: Any) -> LevelResult:
    """Run the paper's algorithm for a free x with A x <= b and c·x >= level.

    `A` has shape (m, d), and an update costs O(md). The `options` go to `perceptron`.

    Examples
    --------
    >>> reach_level([1.0], [[1.0], [-1.0]], [1.0, 1.0], 0.5).status
    'reached'
    >>> reach_level([1.0], [[1.0]], [1.0], 2.0).status
    'unreachable or unbounded'
    """
    run = perceptron(level_cone(c, A, b, level), from_program=True, **options)
    if run.status != "feasible":
        return LevelResult("gave up", float(level), run)
    point = run.w[:-1] / run.w[-1]
    if run.w[-1] > 0:
        return LevelResult("reached", float(level), run, x=point)
    return LevelResult("unreachable or unbounded", float(level), run, z=point)


def search_levels(
    c: Any, A: Any, b: Any, low: float, high: float, *, tolerance: float = 1e-2, **options: Any
) -> LevelSearch:
    """Maximise c·x with A x <= b by binary search, with `reach_level`, on levels from `low` to `high`.

    It takes at most log2((high - low) / tolerance) runs, rounded up. A level above the optimum can cost
    the whole update limit, and one within ε below it up to order 1/ε² updates; `linprog` is the
    practical solver. The `options` go to `perceptron`.

    Examples
    --------
    >>> search = search_levels([1.0], [[1.0], [-1.0]], [1.0, 1.0], -3.0, 3.0, max_updates=2000)
    >>> 0.95 < search.objective < 1
    True
    """
    c, A, b = as_inequalities(c, A, b)
    low, high = as_number(low, "low"), as_number(high, "high")
    tolerance = as_nonnegative(tolerance, "tolerance", allow_zero=False)
    if not low < high:
        raise ValueError(f"low is {low} and high is {high}; give a bracket with low < high")
    best, levels = None, []
    while low < (middle := (low + high) / 2) < high:
        levels.append(attempt := reach_level(c, A, b, middle, **options))
        if attempt.x is None:
            high = middle
        else:
            best, low = attempt.x, max(middle, float(c @ attempt.x))
        if high - low <= tolerance:
            break
    return LevelSearch(best, None if best is None else float(c @ best), max(low, high), tuple(levels))
