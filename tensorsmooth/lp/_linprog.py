"""`linprog`: SciPy's interface, with a checked proof for every answer."""

from typing import Any

import numpy as np

from tensorsmooth._base.results import plural
from tensorsmooth.lp import _arguments, _solvers
from tensorsmooth.lp._program import Program
from tensorsmooth.lp._protocol import INFEASIBLE, OPTIMAL, UNBOUNDED, Outcome
from tensorsmooth.lp._solution import Farkas, LinprogResult, Ray, Sensitivity

_MESSAGES = (
    "Optimal; the marginals prove it.",
    "The iteration or time limit was reached; raise maxiter or time_limit.",
    "The problem is infeasible; the weights in farkas prove it.",
    "The problem is unbounded; ray proves it.",
    "No answer passed the check; remove nearly dependent rows or columns, or loosen the tolerances.",
)
_NO_NUMBER = "The problem is infeasible: no number meets a lower bound of inf or an upper bound of -inf."


def linprog(
    c: Any,
    A_ub: Any = None,
    b_ub: Any = None,
    A_eq: Any = None,
    b_eq: Any = None,
    bounds: Any = (0, None),
    method: str | None = None,
    callback: None = None,
    options: dict[str, Any] | None = None,
    x0: Any = None,
    integrality: Any = None,
) -> LinprogResult:
    """Minimise c·x with ``A_ub @ x <= b_ub``, ``A_eq @ x == b_eq`` and bounds on x, and prove the answer.

    The arguments, status codes and result fields are those of `scipy.optimize.linprog`. Dense programs go to
    a simplex method on a working set of rows. For m rows and n variables it reads the matrix a few dozen
    times and makes a small multiple of min(m, n) pivots, each O(n min(m, n)). Sparse programs go to
    HiGHS, and each solver takes over where the other proves nothing.

    Every answer is checked against the original data. An optimum comes with its dual solution (the
    marginals), an infeasible program with `farkas`, and an unbounded one with `ray`.

    Parameters
    ----------
    A_ub, A_eq
        Dense or SciPy sparse, of shape (rows, n). An entry that is only rounding error compared with
        the rest of its row, such as cos(90°), is taken as zero.
    bounds
        One (lower, upper) pair or n of them, with None, or 1e20 and beyond, for no bound.
        By default x >= 0.
    options
        ``maxiter`` (pivots), ``time_limit`` (seconds), ``primal_feasibility_tolerance`` (1e-9) and
        ``dual_feasibility_tolerance`` (1e-11), both relative to the terms of each sum, and ``disp``.
        ``presolve`` has no effect.
    method
        ``"highs"``, like None, chooses the solver. ``"highs-ds"`` and ``"highs-ipm"`` start with that method
        of HiGHS, and ``"simplex"`` with the dense solver.
    callback, x0, integrality
        For calls written for SciPy. A callback or an integer variable is an error.

    Examples
    --------
    >>> result = linprog([-1, -2], A_ub=[[1, 1], [0, 1]], b_ub=[4, 3])
    >>> result.fun, result.x.tolist(), result.ineqlin.marginals.tolist()
    (-7.0, [1.0, 3.0], [-1.0, -1.0])
    """
    method = _solvers.as_method(method)
    _arguments.refuse_unsupported(callback, x0, integrality)
    options = _arguments.checked_options(options)
    budget = _arguments.as_budget(options)
    program, inequalities, zeros = _arguments.as_program(c, A_ub, b_ub, A_eq, b_eq, bounds, options)
    fields: dict[str, Any]
    message = ""
    if (program.lower == np.inf).any() or (program.upper == -np.inf).any():
        status, fields, message = INFEASIBLE, {}, _NO_NUMBER
    elif (program.lower > program.upper).any():
        status, fields = INFEASIBLE, {"farkas": _crossed_bounds(program, inequalities)}
    else:
        outcome = _solvers.solve(program, method, budget)
        status, fields = outcome.status, _answer(program, outcome, inequalities)
    message = message or _MESSAGES[status]
    if zeros:
        message += f" {plural(zeros, 'number')} at rounding level counted as zero."
    result = LinprogResult(status, status == OPTIMAL, message, budget.pivots, **fields)
    if options.get("disp"):
        print(result)
    return result


def _answer(program: Program, outcome: Outcome, inequalities: int) -> dict[str, Any]:
    """The result's fields for an outcome."""
    x, proof, n = outcome.x, outcome.proof, program.n
    if proof is None:
        return {}
    if x is None:
        return {"farkas": _farkas(program, proof, inequalities)}
    if outcome.status == UNBOUNDED:
        return {"ray": Ray(x, proof / -(program.c @ proof))}
    headroom, slack, con = np.split(program.upper - program.values(x), [n, n + inequalities])
    reduced, on_inequalities, on_equalities = np.split(proof, [n, n + inequalities])
    return {
        "x": x,
        "fun": float(program.c @ x),
        "slack": slack,
        "con": con,
        "ineqlin": Sensitivity(slack, on_inequalities),
        "eqlin": Sensitivity(con, on_equalities),
        "lower": Sensitivity(x - program.lower[:n], np.maximum(reduced, 0.0)),
        "upper": Sensitivity(headroom, np.minimum(reduced, 0.0)),
    }


def _farkas(program: Program, multipliers: np.ndarray, inequalities: int) -> Farkas:
    weights = 0.0 - multipliers / (multipliers @ program.sides(multipliers))
    on_bounds, on_inequalities, on_equalities = np.split(weights, [program.n, program.n + inequalities])
    return Farkas(
        on_inequalities, on_equalities, np.maximum(0.0 - on_bounds, 0.0), np.maximum(on_bounds, 0.0)
    )


def _crossed_bounds(program: Program, inequalities: int) -> Farkas:
    overlaps = program.lower[: program.n] - program.upper[: program.n]
    weights = (np.arange(program.n) == overlaps.argmax()) / overlaps.max()
    return Farkas(
        np.zeros(inequalities), np.zeros(program.A.shape[0] - inequalities), weights, weights.copy()
    )
