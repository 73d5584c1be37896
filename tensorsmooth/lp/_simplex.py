"""The simplex method on a working set of rows, in rounds that end only with a checked proof.

Each round solves the current basis from the original data and tries to prove it final. Failing that, it
adds the most violated rows to those it watches, and solves that small program on a tableau. So a tall matrix
is read a few times in all, not once per pivot, and each round corrects the rounding errors of the one before.
"""

from dataclasses import dataclass

import numpy as np

from tensorsmooth._base.random import solver_generator
from tensorsmooth.lp._basis import Basis
from tensorsmooth.lp._program import Point, Program
from tensorsmooth.lp._tableau import Budget, Move, Tableau
from tensorsmooth.lp._threads import one_blas_thread

OPTIMAL, LIMIT_REACHED, INFEASIBLE, UNBOUNDED, NO_PROOF = range(5)

_FAR_BOUND = 1e6  # a variable starts at zero, not at a bound this large
_MAX_REPAIRS = 30  # rounds that bring in no new row


@dataclass(frozen=True, eq=False)
class Outcome:
    """`proof` is the n + m multipliers if optimal or infeasible, and the ray if unbounded."""

    status: int
    x: np.ndarray | None = None
    proof: np.ndarray | None = None


@one_blas_thread()
@np.errstate(all="ignore")  # an overflow or a NaN fails the checks
def simplex(program: Program, budget: Budget) -> Outcome:
    """Solve a program whose lower bounds do not exceed its upper ones."""
    rng = solver_generator(0)
    held, targets = last_sound = np.arange(program.n), _starting_values(program)
    is_working = np.zeros(len(program.units), dtype=bool)
    stuck = endless = None
    repairs = 0
    while repairs <= _MAX_REPAIRS:
        try:
            basis = Basis(program, held)
            point, y = program.point(basis.solve(targets)), basis.multipliers(program.c)
            ray = None if endless is None else basis.solve(endless.way * (held == endless.value))
            if outcome := _proved(basis, point, y, stuck, ray):
                return outcome
            if budget.spent:
                return Outcome(LIMIT_REACHED)
            last_sound = held, targets

            if not is_working.any():  # look where the objective falls fastest
                ray = -program.c * program.units[: program.n] ** 2
            fresh = _rows_to_add(program, point, ray, is_working)
            is_working[fresh] = True
            repairs += not len(fresh)
            watched = np.setdiff1d(np.flatnonzero(is_working), held, assume_unique=True)

            # Each repair takes smaller numbers seriously; after ten, start over with new random ties.
            tableau = Tableau(basis, targets, watched, fineness=0.1 ** (repairs % 10), budget=budget, rng=rng)
            stuck = tableau.restore_feasibility(point.allowance)
            endless = None if stuck else tableau.optimise(program.cost_allowance(y))
            held, targets = tableau.held, tableau.targets()
        except np.linalg.LinAlgError:
            (held, targets), stuck, endless, repairs = last_sound, None, None, repairs + 1
    return Outcome(NO_PROOF)


def _starting_values(program: Program) -> np.ndarray:
    lower, upper, units = (array[: program.n] for array in (program.lower, program.upper, program.units))
    nearest = np.where(np.abs(lower) <= np.abs(upper), lower, upper)
    return np.where(
        np.abs(nearest) < _FAR_BOUND * np.minimum(units, 1.0), nearest, np.clip(0.0, lower, upper)
    )


def _proved(
    basis: Basis, point: Point, y: np.ndarray, stuck: Move | None, ray: np.ndarray | None
) -> Outcome | None:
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
        if (proof := program.infeasibility_proof(weights)) is not None:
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
    allowed = np.flatnonzero(is_allowed)
    return allowed if len(allowed) <= count else allowed[np.argpartition(scores[allowed], -count)[-count:]]
