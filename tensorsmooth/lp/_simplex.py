"""The simplex method on a working set of rows, in rounds that end only with a checked proof.

Each round solves the current basis from the original data and tries to prove it final. If that fails, it adds
about 3n rows to the working set: the most violated ones, and the first to block a ray. It then solves that
small program on a tableau. Values in the working set are *held* if they are in the basis, and *watched*
otherwise.

A tall program takes two to six rounds, so its matrix is read a few times in all, not once per pivot. Each
round also corrects the rounding errors of the one before.
"""

import numpy as np

from tensorsmooth._base.memory import require_memory
from tensorsmooth._base.random import solver_generator
from tensorsmooth._base.threads import one_blas_thread
from tensorsmooth.lp._basis import Basis
from tensorsmooth.lp._program import GIVE, Point, Program
from tensorsmooth.lp._protocol import INFEASIBLE, LIMIT_REACHED, NO_PROOF, OPTIMAL, UNBOUNDED, Budget, Outcome
from tensorsmooth.lp._tableau import Move, Tableau

_FAR_BOUND = 1e6  # a variable starts at zero, not at a bound this large
_MAX_REPAIRS = 30
"""The solver gives up after this many *repairs*: rounds that add no row, or that meet a singular basis."""
_STRICT_REPAIRS = 4
"""After this many repairs, bounds are widened by a growing share of their allowance."""


@one_blas_thread()
@np.errstate(all="ignore")  # an overflow or a NaN fails the checks
def simplex(program: Program, budget: Budget) -> Outcome:
    """Solve a program whose lower bounds do not exceed its upper ones."""
    m, n = program.A.shape
    require_memory(8 * n * (2 * m + 6 * min(m, 5 * n)), f"a program of {m} x {n}", "use method='highs-ds'")
    search = _Search(program, budget)
    while search.repairs <= _MAX_REPAIRS:
        try:
            if outcome := search.run_round():
                return outcome
        except np.linalg.LinAlgError:
            search.step_back()
    return Outcome(NO_PROOF)


class _Search:
    """The state between rounds: a basis, the working set, and how the last tableau ended."""

    def __init__(self, program: Program, budget: Budget) -> None:
        self.program, self.budget, self.rng = program, budget, solver_generator(0)
        self.held, self.targets = self.last_sound = np.arange(program.n), _starting_values(program)
        self.is_working = np.zeros(len(program.units), dtype=bool)
        self.stuck: Move | None = None
        self.endless: Move | None = None
        self.repairs = 0
        self.give, self.give_shares = np.zeros(len(program.units)), [GIVE / 100**k for k in range(4)]

    def run_round(self) -> Outcome | None:
        program, endless = self.program, self.endless
        basis = Basis(program, self.held)
        point, y = program.point(basis.solve(self.targets)), basis.multipliers(program.c)
        ray = basis.solve(endless.way * (self.held == endless.value)) if endless else None
        if outcome := _proved(basis, point, y, self.stuck, ray):
            return outcome
        if self.budget.spent:
            return Outcome(LIMIT_REACHED)
        self.last_sound = self.held, self.targets
        if self.stuck and self.repairs > _STRICT_REPAIRS and self.give_shares:
            self.give = self.give_shares.pop() * point.allowance  # rounding may have closed a narrow gap
        self._pivot_on(self._watch_more(point, ray), basis, point, y)
        return None

    def step_back(self) -> None:
        """Go back from a singular basis to the one that the last round began with."""
        self.held, self.targets = self.last_sound
        self.stuck = self.endless = None
        self.repairs += 1

    def _watch_more(self, point: Point, ray: np.ndarray | None) -> np.ndarray:
        """Add rows to the working set, and return all its values that are not held."""
        program = self.program
        if not self.is_working.any():  # look first where the objective falls fastest
            ray = -program.c * program.units[: program.n] ** 2
        fresh = _rows_to_add(program, point, ray, self.is_working)
        self.is_working[fresh] = True
        self.repairs += not len(fresh)
        return np.setdiff1d(np.flatnonzero(self.is_working), self.held, assume_unique=True)

    def _pivot_on(self, watched: np.ndarray, basis: Basis, point: Point, y: np.ndarray) -> None:
        # Each repair lowers the thresholds for ties and pivots tenfold. After ten, they start over.
        fineness = 0.1 ** (self.repairs % 10)
        tableau = Tableau(
            basis, self.targets, watched, give=self.give, fineness=fineness, budget=self.budget, rng=self.rng
        )
        tableau.sharpen(point.values, y)
        self.stuck = tableau.restore_feasibility(np.maximum(point.allowance - self.give, 0.0))
        self.endless = None if self.stuck else tableau.optimise(self.program.cost_allowance(y))
        self.held, self.targets = tableau.held, tableau.targets()


def _starting_values(program: Program) -> np.ndarray:
    """Each variable at the bound that its cost favours, else at its other bound, else near zero."""
    lower, upper, units = (array[: program.n] for array in (program.lower, program.upper, program.units))
    favours_upper = np.where(program.c == 0, np.abs(upper) < np.abs(lower), program.c < 0)
    choices = np.where(favours_upper, [upper, lower], [lower, upper])
    return np.select(list(np.abs(choices) < _FAR_BOUND * units), list(choices), np.clip(0.0, lower, upper))


def _proved(
    basis: Basis, point: Point, y: np.ndarray, stuck: Move | None, ray: np.ndarray | None
) -> Outcome | None:
    """The outcome whose proof passes its check at this basis, if any does."""
    program = basis.program
    x = point.values[: program.n].copy()
    if (proof := program.optimality_proof(point, y)) is not None:
        return Outcome(OPTIMAL, x, proof)
    if ray is not None and (proof := program.unboundedness_proof(point, ray)) is not None:
        return Outcome(UNBOUNDED, x, proof)
    if stuck and point.is_violated[stuck.value]:
        # Write the value that cannot reach its bounds as a combination of the held ones.
        row = stuck.value - program.n
        form = program.A[row] if row >= 0 else np.arange(program.n) == stuck.value
        weights = basis.multipliers(-stuck.way * form)
        if row >= 0:
            weights[row] = stuck.way
        if (proof := program.infeasibility_proof(point, weights)) is not None:
            return Outcome(INFEASIBLE, proof=proof)
    return None


def _rows_to_add(
    program: Program, point: Point, ray: np.ndarray | None, is_working: np.ndarray
) -> np.ndarray:
    """The most violated of the values not yet watched, and the first that block the `ray`."""
    batch = 3 * program.n + 50
    is_left = ~is_working
    if is_left.sum() <= 2 * batch:
        return np.flatnonzero(is_left)
    chosen = [np.flatnonzero(is_left[: program.n])]
    if (point.is_violated & is_left).any():
        depths = (point.excess - point.allowance) / program.units
        chosen.append(_largest(depths, is_left, batch))
    if ray is not None:
        rates = program.values(ray)
        gaps = np.where(rates > 0, program.upper - point.values, point.values - program.lower)
        urgency = np.abs(rates) / (np.maximum(gaps, 0.0) + 1e-12 * program.units)
        chosen.append(_largest(urgency, is_left & (urgency > 0), batch))
    return np.concatenate(chosen)


def _largest(scores: np.ndarray, is_allowed: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` indices: half with the top scores, and half the best of each stretch of rows.

    Neighbouring rows are often nearly parallel, as on a fine grid, and then make a poor basis together.
    """
    allowed = np.flatnonzero(is_allowed)
    if len(allowed) <= count:
        return allowed
    scores, half = scores[allowed], count // 2
    top = np.argpartition(scores, -half)[-half:]
    scores[top] = -np.inf
    length = len(allowed) // half
    spread = scores[: half * length].reshape(half, length).argmax(axis=1) + length * np.arange(half)
    return allowed[np.concatenate([top, spread])]
