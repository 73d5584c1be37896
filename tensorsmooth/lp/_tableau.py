"""Dual and primal simplex pivots on a dense tableau of a few watched values.

This layer is fast but can be misled by rounding. It only proposes a basis, which `_simplex` then solves from
the original data and checks.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dger

from tensorsmooth.lp._basis import Basis
from tensorsmooth.lp._protocol import Budget

_LIFT = 1e-7
"""To break ties, zeros in a ratio test are raised to random numbers of this size, relative to a typical
one."""
_LEAST_PIVOT = 1e-9
_REDUCTION = 1e-11
"""One phase stops once it has shrunk the worst violation by this factor. A later round does the rest."""
_FAR = 1e6
"""A held value does not jump to a bound that is over this many times the worst violation away."""
_REFRESH_PIVOTS = 200
_RISKY_PIVOT = 1e-6  # after a pivot this small the table is computed afresh
_MAX_RISKS = 50
"""A phase is cut off after this many such pivots."""


class Move(NamedTuple):
    """An index into the n + m values, and +1 for up or -1 for down."""

    value: int
    way: float


class Tableau:
    """``watched values = table[:-1] @ held values`` in the program's units; ``table[-1]`` is the objective.

    A held value has `sides` +1 at its lower bound, -1 at its upper bound, and 0 if its bounds are equal.
    It is `loose` if it lies between them; its side is then just the way in which it is about to move.
    Every bound is widened by `give`. A `fineness` below 1 shrinks what counts as a tie and as a zero pivot.
    """

    def __init__(
        self,
        basis: Basis,
        targets: np.ndarray,
        watched: np.ndarray,
        *,
        give: np.ndarray,
        fineness: float,
        budget: Budget,
        rng: np.random.Generator,
    ) -> None:
        self.program, self.held, self.watched = basis.program, basis.held.copy(), watched.copy()
        self._lift, self._least_pivot = _LIFT * fineness, _LEAST_PIVOT * fineness
        self._budget, self._rng = budget, rng
        self._cost_noise, self._risks = 0.0, 0
        units = self.program.units
        self._bounds = lower, upper = self.program.lower - give, self.program.upper + give
        self._lower, self._upper = lower / units, upper / units
        self._first_targets, self._at = targets, targets / units[self.held]
        at_lower, at_upper = targets == lower[self.held], targets == upper[self.held]
        self._loose = ~(at_lower | at_upper)
        self._sides = at_lower - 1.0 * at_upper + self._loose
        self._load(basis)

    def _load(self, basis: Basis) -> None:
        self.table = basis.table(self.watched)
        self._body, self._costs = self.table[:-1], self.table[-1]
        self._values = self._body @ self._at
        self._fresh_for = max(_REFRESH_PIVOTS, 2 * min(self.table.shape))

    def sharpen(self, values: np.ndarray, y: np.ndarray) -> None:
        """Replace the table's values and costs by those solved from the original data, which are more
        accurate."""
        program = self.program
        self._values = (values / program.units)[self.watched]
        multipliers = np.concatenate([program.reduced_costs(y), y])
        self._costs[:] = (multipliers * program.units)[self.held]

    def targets(self) -> np.ndarray:
        """Where the held values stand, in the original units."""
        lower, upper = self._bounds
        bounds = np.where(self._sides < 0, upper[self.held], lower[self.held])
        return np.where(self._loose, self._first_targets, bounds)

    def restore_feasibility(self, allowance: np.ndarray) -> Move | None:
        """Bring the watched values within their bounds, by the dual simplex method with steepest edges.

        Costs are shifted where that method needs it. Returns None, or, as a sign of infeasibility, the move
        that some watched value needs and that no held value can bring about.
        """
        tolerance = allowance / self.program.units
        worst = self._worst_violation(tolerance)
        if worst <= 0:
            return None
        self._cost_noise = _REDUCTION
        self._jump(np.flatnonzero((self._costs * self._sides < 0) & (self._room() < _FAR * worst)))
        tolerance += _REDUCTION * max(worst, self._worst_violation(tolerance))
        low, high = self._lower - tolerance, self._upper + tolerance
        lows, highs, sides = low[self.watched], high[self.watched], self._sides
        prices = np.abs(self._costs * sides)
        floor = self._random_floor(prices)
        prices[self._loose] = 0.0
        any_loose = self._loose.any()
        for _ in self._turns():
            below = lows - self._values
            lengths = np.sqrt(np.vecdot(self._body, self._body))
            scores = np.maximum(below, self._values - highs) / (lengths + 1e-300)
            row = scores.argmax()
            if not scores[row] > 0:
                break
            leaving, way = self.watched.item(row), 1.0 if below[row] > 0 else -1.0
            if any_loose:
                sides[self._loose] = np.copysign(1.0, way * self._body[row, self._loose])
                prices[self._loose] = 0.0
                any_loose = self._loose.any()
            gains = self._body[row] * sides if way > 0 else self._body[row] * -sides
            np.maximum(prices, floor, out=prices)
            bound = (self._lower if way > 0 else self._upper).item(leaving)
            column = self._entering(gains, prices, abs(bound - self._values.item(row)), lengths.item(row))
            if column is None:
                return Move(leaving, way)
            step = prices.item(column) / gains.item(column)
            prices -= step * gains
            np.abs(prices, out=prices)  # those that jumped to their other bound changed sign
            prices[column] = step
            entering = self.held.item(column)
            lows[row], highs[row] = low[entering], high[entering]
            self._pivot(row, column, bound, way, lengths.item(row))
        return None

    def _entering(self, gains: np.ndarray, prices: np.ndarray, needed: float, length: float) -> int | None:
        """The column of the held value that removes a violation of size `needed` at the least price, if any.

        Cheaper values that have too little room to remove it jump to their other bounds.
        """
        least = self._least_pivot * length
        column = int((gains / prices).argmax())
        index = self.held.item(column)
        room = self._upper.item(index) - self._lower.item(index)
        if gains[column] > least and gains[column] * room >= needed:
            return column
        able = np.flatnonzero(gains > least)
        if not len(able):
            return None
        able = able[np.argsort(prices[able] / gains[able])]
        count = min(int(np.searchsorted(np.cumsum(gains[able] * self._room()[able]), needed)), len(able) - 1)
        self._jump(able[:count])
        return int(able[count])

    def optimise(self, allowance: np.ndarray) -> Move | None:
        """The primal simplex method with steepest edges, from a basis that is feasible on the watched values.

        The variables' reduced costs count as zero within `allowance`. Returns a move of a held value that
        lowers the objective without end, or None.
        """
        sides = self._sides
        tolerance = np.full(len(self._lower), self._cost_noise * np.abs(self._costs).max())
        tolerance[: len(allowance)] += allowance * self.program.units[: len(allowance)]
        sides[self._loose] = -np.copysign(1.0, self._costs[self._loose])
        worst = (-self._costs * sides - tolerance[self.held]).max()
        if not worst > 0:
            return None
        tolerance += _REDUCTION * worst
        lows, highs = self._lower[self.watched], self._upper[self.watched]
        floor = self._random_floor(np.minimum(self._values - lows, highs - self._values))
        for _ in self._turns():
            sides[self._loose] = -np.copysign(1.0, self._costs[self._loose])
            lengths = np.sqrt(np.einsum("ij,ij->j", self._body, self._body) + 1)
            scores = (self._costs * sides + tolerance[self.held]) / lengths
            column = int(scores.argmin())
            if not scores[column] < 0:
                break
            entering, way = self.held.item(column), sides.item(column)
            rates = self._body[:, column] * way
            gaps = np.maximum(np.where(rates > 0, highs - self._values, self._values - lows), floor)
            speeds = np.abs(rates)
            urgency = np.where(speeds > self._least_pivot * speeds.max(initial=0.0), speeds / gaps, 0.0)
            room = abs((self._upper if way > 0 else self._lower).item(entering) - self._at.item(column))
            if not urgency.max(initial=0.0) > 1 / room:
                if room == np.inf:
                    return Move(entering, way)
                self._jump(np.array([column]))
                continue
            row = int(urgency.argmax())
            side = -1.0 if rates[row] > 0 else 1.0
            lows[row], highs[row] = self._lower[entering], self._upper[entering]
            self._pivot(
                row, column, self._values.item(row) - side * gaps.item(row), side, lengths.item(column)
            )
        return None

    def _turns(self) -> Iterator[int]:
        """As many pivots as a phase may take; one that stalls is cut off, and the next round tries again."""
        for turn in range(10 * sum(self.table.shape)):
            if self._budget.spent or self._risks > _MAX_RISKS:
                return
            yield turn

    def _worst_violation(self, tolerance: np.ndarray) -> float:
        watched, values = self.watched, self._values
        excess = np.maximum(self._lower[watched] - values, values - self._upper[watched])
        return float(excess.max(where=excess > tolerance[watched], initial=0.0))

    def _random_floor(self, sizes: np.ndarray) -> np.ndarray:
        """Tiny random lower limits for `sizes`, which break ties and so prevent cycling."""
        genuine = np.sort(sizes[(sizes > 0) & (sizes < np.inf)])
        genuine = genuine[genuine >= 1e-12 * genuine[-1:]]
        typical = genuine[len(genuine) // 2] if len(genuine) else 1.0
        return self._lift * typical * self._rng.uniform(1, 2, len(sizes))

    def _room(self) -> np.ndarray:
        """How far each held value can move."""
        return np.where(self._sides < 0, self._at - self._lower[self.held], self._upper[self.held] - self._at)

    def _jump(self, columns: np.ndarray) -> None:
        """Move these held values all the way to the bounds that they are heading for, without a pivot."""
        if len(columns):
            moves = (self._sides * self._room())[columns]
            self._values += self._body[:, columns] @ moves
            self._at[columns] += moves
            self._sides[columns] *= -1
            self._loose[columns] = False

    def _pivot(self, row: int, column: int, target: float, side: float, length: float) -> None:
        """Hold a watched value at `target` in place of a held one, by a rank-one update of the table."""
        table, leaving = self.table, self.watched.item(row)
        pivot = table.item(row, column)
        down, across = table[:, column].copy(), table[row] / -pivot
        move = (target - self._values.item(row)) / pivot
        self._values += move * down[:-1]
        self._values[row], self._at[column] = self._at.item(column) + move, target
        self.watched[row], self.held[column] = self.held.item(column), leaving
        self._sides[column] = side if self._lower.item(leaving) < self._upper.item(leaving) else 0.0
        self._loose[column] = False
        table[row] = table[:, column] = 0.0
        down[row], across[column] = 1.0, 1 / pivot
        dger(1.0, across, down, a=table.T, overwrite_a=True)
        self._budget.pivots += 1
        self._fresh_for -= 1
        self._risks += (is_risky := abs(pivot) < _RISKY_PIVOT * length)
        if is_risky or not self._fresh_for:
            self._load(Basis(self.program, self.held))
