"""From the arguments of `scipy.optimize.linprog` to a checked program."""

import time
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from tensorsmooth._base.checks import as_count, as_host_real, as_nonnegative, require_finite
from tensorsmooth.lp._inputs import as_vector
from tensorsmooth.lp._program import DUAL_TOLERANCE, PRIMAL_TOLERANCE, Program
from tensorsmooth.lp._protocol import Budget
from tensorsmooth.lp._rounded_zeros import without_rounded_zeros

_INFINITE_BOUND = 1e20  # as in SciPy and in MPS files
_TOLERANCES = {"primal_feasibility_tolerance": PRIMAL_TOLERANCE, "dual_feasibility_tolerance": DUAL_TOLERANCE}
_OPTIONS = ("maxiter", "time_limit", *_TOLERANCES, "disp", "presolve")


def refuse_unsupported(callback: Any, x0: Any, integrality: Any) -> None:
    if integrality is not None and np.any(integrality):
        raise ValueError(
            "integrality marks integer variables, which are not supported; use scipy.optimize.milp"
        )
    if callback is not None:
        raise ValueError("callback is not supported; leave it out, and limit the run with options")
    if x0 is not None:
        warnings.warn("x0 is ignored: the solver chooses its own start", stacklevel=3)


def checked_options(options: Any) -> dict[str, Any]:
    """The options that are set, with a warning about those that mean nothing here."""
    if not isinstance(options, Mapping | None):
        raise TypeError(f"options is {options!r}; give a dict such as {{'time_limit': 10}}")
    given = {name: value for name, value in (options or {}).items() if value is not None}
    if unknown := [name for name in given if name not in _OPTIONS]:
        warnings.warn(
            f"options {unknown} are ignored; the known ones are {', '.join(_OPTIONS)}", stacklevel=3
        )
    return given


def as_budget(options: dict[str, Any]) -> Budget:
    budget = Budget()
    if "maxiter" in options:
        budget.max_pivots = as_count(options["maxiter"], "options['maxiter']", minimum=0)
    if options.get("time_limit", np.inf) != np.inf:
        budget.deadline = time.perf_counter() + as_nonnegative(options["time_limit"], "options['time_limit']")
    return budget


def as_program(
    c: Any, A_ub: Any, b_ub: Any, A_eq: Any, b_eq: Any, bounds: Any, options: dict[str, Any]
) -> tuple[Program, int, int]:
    """The program, with the inequalities first; their number; and the number of rounded zeros dropped."""
    c = np.atleast_1d(as_host_real(c, "c").squeeze())
    if c.ndim != 1 or not c.size:
        raise ValueError(f"c has shape {c.shape}; give a vector with one cost per variable")
    require_finite(c, "c")
    A_ub, A_eq = _as_block(A_ub, "A_ub", len(c)), _as_block(A_eq, "A_eq", len(c))
    b_ub = as_vector([] if b_ub is None else b_ub, "b_ub", A_ub.shape[0], "row of A_ub")
    b_eq = as_vector([] if b_eq is None else b_eq, "b_eq", A_eq.shape[0], "row of A_eq")
    bounds = _as_bounds(bounds, len(c))
    c, A, b, zeros = without_rounded_zeros(c, _stacked(A_ub, A_eq), np.concatenate([b_ub, b_eq]), bounds)
    primal, dual = (
        as_nonnegative(options.get(name, default), f"options['{name}']", allow_zero=False)
        for name, default in _TOLERANCES.items()
    )
    program = Program(
        c,
        A,
        np.concatenate([bounds[0], np.full(len(b_ub), -np.inf), b[len(b_ub) :]]),
        np.concatenate([bounds[1], b]),
        primal_tolerance=primal,
        dual_tolerance=dual,
    )
    return program, len(b_ub), zeros


def _as_block(matrix: Any, name: str, n: int) -> Any:
    if not sparse.issparse(matrix):
        matrix = as_host_real([] if matrix is None else matrix, name)
        if not matrix.size and not len(matrix):
            return np.empty((0, n))
    if matrix.ndim != 2 or matrix.shape[1] != n:
        raise ValueError(
            f"{name} has shape {matrix.shape}; give a matrix with {n} columns, one per entry of c"
        )
    if sparse.issparse(matrix):
        matrix = sparse.csr_array(matrix, copy=True)
        matrix.sum_duplicates()
        matrix.data = as_host_real(matrix.data, name)
    require_finite(matrix.data if sparse.issparse(matrix) else matrix, name)
    return matrix


def _stacked(A_ub: Any, A_eq: Any) -> Any:
    if not A_ub.shape[0] or not A_eq.shape[0]:
        return A_eq if A_eq.shape[0] else A_ub
    if sparse.issparse(A_ub) or sparse.issparse(A_eq):
        return sparse.vstack([sparse.csr_array(A_ub), sparse.csr_array(A_eq)], format="csr")
    return np.vstack([A_ub, A_eq])


def _as_bounds(bounds: Any, n: int) -> np.ndarray:
    """The lower bounds and the upper bounds, as two rows."""
    wanted = f"give one (lower, upper) pair, or {n} of them, with None where there is no bound"
    if hasattr(bounds, "lb") and hasattr(bounds, "ub"):  # a scipy.optimize.Bounds
        bounds = np.column_stack(np.broadcast_arrays(bounds.lb, bounds.ub))
    try:
        pairs = np.atleast_2d(np.array([] if bounds is None else bounds, dtype=float))  # None becomes NaN
    except (TypeError, ValueError) as error:
        raise ValueError(f"bounds is not an array of numbers; {wanted}") from error
    if not pairs.size:
        pairs = np.array([0.0, np.inf])
    elif pairs.shape not in ((n, 2), (1, 2), (2, 1)):
        raise ValueError(f"bounds has shape {pairs.shape}; {wanted}")
    pairs = np.broadcast_to(pairs.reshape(-1, 2), (n, 2))
    is_absent = np.isnan(pairs) | (pairs * [-1, 1] >= _INFINITE_BOUND)
    return np.where(is_absent, [-np.inf, np.inf], pairs).T
