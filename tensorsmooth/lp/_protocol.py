"""What both solvers of `linprog` take and return: a budget of pivots and time, and an outcome."""

import time
from dataclasses import dataclass

import numpy as np

OPTIMAL, LIMIT_REACHED, INFEASIBLE, UNBOUNDED, NO_PROOF = range(5)
"""SciPy's status codes."""


@dataclass
class Budget:
    """The pivots made so far, and their limits."""

    max_pivots: float = np.inf
    deadline: float = np.inf
    pivots: int = 0

    @property
    def spent(self) -> bool:
        return self.pivots >= self.max_pivots or time.perf_counter() >= self.deadline


@dataclass(frozen=True, eq=False)
class Outcome:
    """A solver's answer. `proof` is the n + m multipliers if optimal or infeasible, and the ray if
    unbounded."""

    status: int
    x: np.ndarray | None = None
    proof: np.ndarray | None = None
