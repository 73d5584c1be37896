"""`linprog`: SciPy's interface on this package's simplex method."""

from typing import Any

import numpy as np

from tensorsmooth.lp import _arguments
from tensorsmooth.lp._program import Program
from tensorsmooth.lp._simplex import INFEASIBLE, OPTIMAL, UNBOUNDED, Outcome, simplex
from tensorsmooth.lp._solution import Farkas, LinprogResult, Ray, Sensitivity

_MESSAGES = (
    "Optimal; the marginals prove it.",
    "The iteration or time limit was reached; raise maxiter or time_limit.",
    "The problem is infeasible; the weights in farkas prove it.",
    "The problem is unbounded; ray proves it.",
    "No answer passed the check; remove nearly dependent rows or columns, or loosen the tolerances.",
)
_DUST = 1e-14
_DUST_REMARK = f" The data has entries below {_DUST:g}; if they are rounded zeros, set them to 0."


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

    The arguments, status codes and result fields are those of `scipy.optimize.linprog`. The solver is a
    dense simplex method on a working set of rows. For m rows and n variables it reads the matrix a few
    dozen times and makes a small multiple of min(m, n) pivots, each O(n min(m, n)).

    Every answer is checked against the original data. An optimum comes with its dual solution (the
    marginals), an infeasible program with `farkas`, and an unbounded one with `ray`.

    Parameters
    ----------
    A_ub, A_eq
        Dense or SciPy sparse, of shape (rows, n). Sparse input is made dense, and is refused if
        m n > 1e8 or m n min(m, n) > 1e11.
    bounds
        One (lower, upper) pair or n of them, with None, or 1e20 and beyond, for no bound.
        By default x >= 0.
    options
        ``maxiter`` (pivots), ``time_limit`` (seconds), ``primal_feasibility_tolerance`` (1e-9) and
        ``dual_feasibility_tolerance`` (1e-11), both relative to the terms of each sum, and ``disp``.
        ``presolve`` has no effect.
    method, callback, x0, integrality
        For calls written for SciPy. A HiGHS method, a callback or an integer variable is an error.

    Examples
    --------
    >>> result = linprog([-1, -2], A_ub=[[1, 1], [0, 1]], b_ub=[4, 3])
    >>> result.fun, result.x.tolist(), result.ineqlin.marginals.tolist()
    (-7.0, [1.0, 3.0], [-1.0, -1.0])
    """
    _arguments.refuse_unsupported(method, callback, x0, integrality)
    options = _arguments.checked_options(options)
    budget = _arguments.as_budget(options)
    program, inequalities = _arguments.as_program(c, A_ub, b_ub, A_eq, b_eq, bounds, options)
    fields: dict[str, Any]
    if (program.lower > program.upper).any():
        status, fields = INFEASIBLE, {"farkas": _crossed_bounds(program, inequalities)}
    else:
        outcome = simplex(program, budget)
        status, fields = outcome.status, _answer(program, outcome, inequalities)
    message = _MESSAGES[status]
    if status >= INFEASIBLE and _has_dust(program):
        message += _DUST_REMARK
    result = LinprogResult(status, status == OPTIMAL, message, budget.pivots, **fields)
    if options.get("disp"):
        print(result)
    return result


def _has_dust(program: Program) -> bool:
    parts = (program.sizes, np.abs(program.c), np.abs(program.lower), np.abs(program.upper))
    return any(((sizes > 0) & (sizes < _DUST)).any() for sizes in parts)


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
    return Farkas(np.zeros(inequalities), np.zeros(len(program.A) - inequalities), weights, weights.copy())
