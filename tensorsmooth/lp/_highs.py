"""HiGHS as a second solver, for sparse programs. Its answers must pass the same proofs as ours."""

import time
from typing import Any

import highspy
import numpy as np
from scipy import sparse

from tensorsmooth.lp._program import Program
from tensorsmooth.lp._protocol import INFEASIBLE, LIMIT_REACHED, NO_PROOF, OPTIMAL, UNBOUNDED, Budget, Outcome

_Status = highspy.HighsModelStatus
_LIMITS = (_Status.kTimeLimit, _Status.kIterationLimit)
_NOISE = (0.0, 1e-14, 1e-11)
"""Entries below these shares of a vector's largest are set to zero, one share after another, until a proof
holds."""
_TIGHT = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10, "presolve": "off"}
_MANY_ROWS = 500
"""Above this many rows the interior point method is used, as its number of steps hardly grows with the
rows."""


@np.errstate(all="ignore")  # an overflow or a NaN fails the checks
def highs(program: Program, budget: Budget, solver: str | None = None) -> Outcome:
    """Solve the program as given. If that proves nothing, solve it in balanced units, to tight tolerances."""
    A = sparse.csc_array(program.A)
    solver = solver or ("ipm" if A.shape[0] > _MANY_ROWS else "simplex")
    outcome = _Run(program, A, np.ones_like(program.units), budget, {"solver": solver}).outcome()
    if outcome.status != NO_PROOF:
        return outcome
    units = _nearest_power_of_two(program.units)
    A = (A * units[: program.n] / units[program.n :, None]).tocsc()
    return _Run(program, A, units, budget, _TIGHT).outcome()


def _nearest_power_of_two(values: Any) -> Any:
    """Scaling by a power of two causes no rounding error."""
    return np.exp2(np.round(np.log2(values)))


class _Run:
    """HiGHS on the program whose n + m values are measured in `units`; `A` is in those units already."""

    def __init__(
        self, program: Program, A: sparse.csc_array, units: np.ndarray, budget: Budget, options: dict
    ) -> None:
        self.program, self.A, self.units, self.budget = program, A, units, budget
        self.column_units, self.row_units = np.split(units, [program.n])
        costs, self.sides = program.c * self.column_units, (program.lower / units, program.upper / units)
        self.cost_unit = _nearest_power_of_two(np.abs(costs).max() or 1.0)
        self.costs = costs / self.cost_unit
        self.solver: Any = highspy.Highs()
        for name, value in ({"output_flag": False, "small_matrix_value": 1e-12} | options).items():
            self.solver.setOptionValue(name, value)

    def _pose(self, costs: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> None:
        A, n = self.A, self.program.n
        by_columns, minimise, offset = 1, 1, 0.0
        self.solver.passModel(
            *(n, A.shape[0], A.nnz, by_columns, minimise, offset, costs),
            *(lower[:n], upper[:n], lower[n:], upper[n:], A.indptr, A.indices, A.data, np.zeros(n, np.int32)),
        )

    def outcome(self) -> Outcome:
        self._pose(self.costs, *self.sides)
        status = self._solve()
        if status in _LIMITS:
            return Outcome(LIMIT_REACHED)
        if status == _Status.kOptimal:
            return self._optimal()
        # HiGHS's presolve can take an unbounded program for an infeasible one, so both proofs are tried.
        return self._infeasible() or self._unbounded()

    def _solve(self) -> highspy.HighsModelStatus:
        solver, budget = self.solver, self.budget
        solver.setOptionValue("time_limit", max(budget.deadline - time.perf_counter(), 0.0))
        for name in ("simplex_iteration_limit", "ipm_iteration_limit"):
            solver.setOptionValue(
                name, int(np.clip(budget.max_pivots - budget.pivots, 0, highspy.kHighsIInf))
            )
        solver.run()
        info = solver.getInfo()
        budget.pivots += max(info.simplex_iteration_count, 0) + max(info.ipm_iteration_count, 0)
        return solver.getModelStatus()

    def _values(self) -> np.ndarray:
        return np.array(self.solver.getSolution().col_value)

    def _x(self, values: np.ndarray, noise: float) -> np.ndarray:
        x, n = _cleaned(values, noise) * self.column_units, self.program.n
        return np.clip(x, self.program.lower[:n], self.program.upper[:n])

    def _optimal(self) -> Outcome:
        values, duals = self._values(), np.array(self.solver.getSolution().row_dual)
        for noise in _NOISE:
            x, y = self._x(values, noise), _cleaned(duals, noise) * self.cost_unit / self.row_units
            if (proof := self.program.optimality_proof(self.program.point(x), y)) is not None:
                return Outcome(OPTIMAL, x, proof)
        return Outcome(NO_PROOF)

    def _infeasible(self) -> Outcome | None:
        _, exists, ray = self.solver.getDualRay()
        point = self.program.point(self._x(np.zeros(self.program.n), 0.0))
        for noise in _NOISE if exists else ():
            proof = self.program.infeasibility_proof(point, _cleaned(ray, noise) / self.row_units)
            if proof is not None:
                return Outcome(INFEASIBLE, proof=proof)
        return None

    def _unbounded(self) -> Outcome:
        """Find a ray by solving the program with its finite bounds set to zero and x within ±1.

        A second solve, with no costs, gives a feasible point as the ray's origin.
        """
        program, n = self.program, self.program.n
        box = np.where(np.arange(len(self.units)) < n, 1.0, np.inf)
        self._pose(self.costs, *(np.where(np.isinf(side), np.sign(side) * box, 0.0) for side in self.sides))
        status, ray = self._solve(), self._values()
        self._pose(np.zeros(n), *self.sides)
        if status == _Status.kOptimal and self._solve() == _Status.kOptimal:
            values = self._values()
            for noise in _NOISE:
                x, direction = self._x(values, noise), _cleaned(ray, noise) * self.column_units
                if (proof := program.unboundedness_proof(program.point(x), direction)) is not None:
                    return Outcome(UNBOUNDED, x, proof)
        return Outcome(NO_PROOF)


def _cleaned(vector: np.ndarray, noise: float) -> np.ndarray:
    return np.where(np.abs(vector) > noise * np.abs(vector).max(initial=0.0), vector, 0.0)
