"""Which solver takes a program first, and which takes over if that one proves nothing."""

from typing import Any

import numpy as np
from scipy import sparse

from tensorsmooth._base.checks import require_choice
from tensorsmooth.lp._program import Program
from tensorsmooth.lp._protocol import NO_PROOF, Budget, Outcome
from tensorsmooth.lp._simplex import simplex

_HIGHS_SOLVERS = {"highs-ds": "simplex", "highs-ipm": "ipm", "interior-point": "ipm"}
_OWN = ("simplex", "revised simplex")
_FEW_VARIABLES = 100  # up to here a dense tableau is quick, whatever the matrix
_SPARSE = 0.1  # the share of non-zero entries
_MAX_DENSE_ENTRIES, _MAX_DENSE_WORK = 10**8, 10**11


def as_method(method: Any) -> str:
    method = "highs" if method is None else str(method).lower()
    require_choice(method, "method", ("highs", *_HIGHS_SOLVERS, *_OWN))
    return method


def solve(program: Program, method: str, budget: Budget) -> Outcome:
    def by_highs() -> Outcome:
        from tensorsmooth.lp._highs import highs

        return highs(program, budget, _HIGHS_SOLVERS.get(method))

    def by_simplex() -> Outcome:
        return simplex(program.densified(), budget) if _can_be_dense(program) else Outcome(NO_PROOF)

    is_for_highs = method in _HIGHS_SOLVERS or (method not in _OWN and _suits_highs(program))
    first, second = (by_highs, by_simplex) if is_for_highs else (by_simplex, by_highs)
    outcome = first()
    return second() if outcome.status == NO_PROOF else outcome


def _suits_highs(program: Program) -> bool:
    """Whether the program is large and sparse. On dense ones, tall or wide, our own solver is faster."""
    m, n = program.A.shape
    if n <= _FEW_VARIABLES:
        return False
    entries = program.A.nnz if sparse.issparse(program.A) else np.count_nonzero(program.A)
    return entries < _SPARSE * m * n


def _can_be_dense(program: Program) -> bool:
    """Whether the program is dense already, or small enough to convert: up to about 4600 x 4600."""
    m, n = program.A.shape
    is_small = m * n <= _MAX_DENSE_ENTRIES and m * n * min(m, n) <= _MAX_DENSE_WORK
    return is_small or not sparse.issparse(program.A)
