"""A linear program as the user gave it, and the checks that every answer must pass against it.

The n variables x and the m products A x are treated alike, as n + m *values* with lower and upper bounds. A
value's *multiplier* is the weight of its bound in a proof. For a row that is the dual variable, and for a
variable it is the reduced cost.

Each check compares the error in a sum with the sizes of that sum's terms, so it means the same in any units.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from tensorsmooth.lp._scaling import balanced_units

PRIMAL_TOLERANCE = 1e-9
DUAL_TOLERANCE = 1e-11
GIVE = 0.25
"""If rounding makes a program look infeasible, its bounds may be widened by this share of their allowance."""
_ROUNDING = 1e-12
"""The error allowed in a sum that should be zero, relative to the sizes of its terms."""
_LAST_BITS = 2e-15
"""The relative error that is allowed however large the terms are: a few units in the last place."""


@dataclass(frozen=True, eq=False)
class Point:
    """The n + m values of some x, how far each lies outside its bounds, and how far it is allowed to."""

    values: np.ndarray
    excess: np.ndarray
    allowance: np.ndarray

    @property
    def is_violated(self) -> np.ndarray:
        return self.excess > self.allowance

    @property
    def feasible(self) -> bool:
        return bool((self.excess <= self.allowance).all() and np.isfinite(self.allowance).all())


class Program:
    """Minimise c·x with ``lower <= (x, A x) <= upper``. `units` holds a natural unit for each value.

    `A` is a NumPy array or a SciPy CSR array.
    """

    @np.errstate(over="ignore", invalid="ignore")  # an overflow fails the checks later
    def __init__(
        self,
        c: np.ndarray,
        A: Any,
        lower: np.ndarray,
        upper: np.ndarray,
        *,
        primal_tolerance: float = PRIMAL_TOLERANCE,
        dual_tolerance: float = DUAL_TOLERANCE,
    ) -> None:
        self.c, self.A, self.lower, self.upper = c, A, lower, upper
        self.primal_tolerance, self.dual_tolerance = primal_tolerance, dual_tolerance
        self.n = len(c)
        self.sizes = abs(A)
        self.units = balanced_units(self.sizes)
        sides = np.abs(np.concatenate([lower / self.units, upper / self.units]))
        self._largest_side = sides.max(where=sides < np.inf, initial=0.0)

    def densified(self) -> "Program":
        if not sparse.issparse(self.A):
            return self
        tolerances = {"primal_tolerance": self.primal_tolerance, "dual_tolerance": self.dual_tolerance}
        return Program(self.c, self.A.toarray(), self.lower, self.upper, **tolerances)

    def values(self, x: np.ndarray) -> np.ndarray:
        return np.concatenate([x, self.A @ x])

    def sides(self, multipliers: np.ndarray) -> np.ndarray:
        """The bound that each multiplier applies to: the lower if it is positive, the upper if negative."""
        return np.select([multipliers > 0, multipliers < 0], [self.lower, self.upper])

    def term_sizes(self, x: np.ndarray) -> np.ndarray:
        """For each value, the sum of the sizes of its terms."""
        return np.concatenate([np.abs(x), self.sizes @ np.abs(x)])

    def point(self, x: np.ndarray) -> Point:
        values, sizes = self.values(x), self.term_sizes(x)
        # The two looser allowances are capped. Otherwise a large enough x would hide any violation.
        allowance = (
            self.primal_tolerance * np.minimum(sizes, self.units)
            + _ROUNDING * np.minimum(sizes, self._largest_side * self.units)
            + _LAST_BITS * sizes
        )
        return Point(values, np.maximum(self.lower - values, values - self.upper), allowance)

    def reduced_costs(self, y: np.ndarray) -> np.ndarray:
        """c - Aᵀy: what is left of each variable's cost, given the row multipliers `y`."""
        rows = np.flatnonzero(y)
        return self.c - y[rows] @ self.A[rows]

    def cost_allowance(self, y: np.ndarray) -> np.ndarray:
        """How far each variable's reduced cost may have the wrong sign."""
        rows = np.flatnonzero(y)
        sizes = np.abs(self.c) + np.abs(y[rows]) @ self.sizes[rows]
        return self.dual_tolerance * sizes

    def optimality_proof(self, point: Point, y: np.ndarray) -> np.ndarray | None:
        """All n + m multipliers, if the row multipliers `y` prove that the point is optimal.

        A positive multiplier needs its value at the lower bound, and a negative one at the upper. With
        c = multipliers[:n] + Aᵀy, no feasible point then has a smaller objective.
        """
        if not point.feasible:
            return None
        most = np.where(point.values - self.lower <= point.allowance, np.inf, 0.0)
        least = np.where(self.upper - point.values <= point.allowance, -np.inf, 0.0)
        y = np.clip(y, least[self.n :], most[self.n :])
        reduced = self.reduced_costs(y)
        usable = np.clip(reduced, least[: self.n], most[: self.n])
        holds = (np.abs(reduced - usable) <= self.cost_allowance(y)).all() and np.isfinite(reduced).all()
        return np.concatenate([usable, y]) if holds else None

    def infeasibility_proof(self, point: Point, y: np.ndarray) -> np.ndarray | None:
        """All n + m multipliers, if the row multipliers `y` add the bounds up to a contradiction."""
        y = np.where(np.where(y > 0, self.lower[self.n :], -self.upper[self.n :]) == -np.inf, 0.0, y)
        rows = np.flatnonzero(y)
        reduced = -y[rows] @ self.A[rows]
        reduced[np.abs(reduced) <= _ROUNDING * (np.abs(y[rows]) @ self.sizes[rows])] = 0.0
        multipliers = np.concatenate([reduced, y])
        terms = multipliers * self.sides(multipliers)
        doubt = _LAST_BITS * np.abs(terms).sum() + GIVE / 2 * np.abs(multipliers) @ point.allowance
        return multipliers if terms.sum() > doubt else None

    def unboundedness_proof(self, point: Point, direction: np.ndarray) -> np.ndarray | None:
        """A ray, if the objective falls along `direction` from the point and no bound is ever met."""
        least = np.where(self.lower > -np.inf, 0.0, -np.inf)
        most = np.where(self.upper < np.inf, 0.0, np.inf)
        ray = np.clip(direction, least[: self.n], most[: self.n])
        rates = self.values(ray)
        is_open = np.abs(rates - np.clip(rates, least, most)) <= _ROUNDING * self.term_sizes(ray)
        falls = self.c @ ray < -_ROUNDING * (np.abs(self.c) @ np.abs(ray))
        return ray if point.feasible and falls and is_open.all() else None
