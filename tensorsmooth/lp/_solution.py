"""What `linprog` returns: SciPy's fields, and the proofs that SciPy lacks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorsmooth._base.results import Result, format_summary


class _Fields(Result, Mapping[str, Any]):
    """Fields that can also be read as ``result["x"]``, as SciPy's can."""

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))

    def summary(self) -> str:
        with np.printoptions(threshold=8, precision=6, linewidth=200):
            return format_summary(type(self).__name__, self)


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity(_Fields):
    """For one group of constraints: the slack of each, and the objective's derivative by its right side."""

    residual: np.ndarray | None = None
    marginals: np.ndarray | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Farkas(_Fields):
    """Weights that add the constraints up to 0 <= -1. All but `eqlin` are at least zero.

    ``A_ub.T @ ineqlin + A_eq.T @ eqlin - lower + upper`` is zero, and ``b_ub @ ineqlin + b_eq @ eqlin``
    minus the lower bounds times `lower` plus the upper bounds times `upper` is -1. An infinite bound has
    weight zero.
    """

    ineqlin: np.ndarray
    eqlin: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Ray(_Fields):
    """``origin + t * direction`` is feasible for every t >= 0, and its objective falls by t."""

    origin: np.ndarray
    direction: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class LinprogResult(_Fields):
    """The fields of `scipy.optimize.linprog`'s result, with `farkas` and `ray` added.

    Attributes
    ----------
    status
        0 optimal, 1 limit reached, 2 infeasible, 3 unbounded, 4 no answer passed the check.
    x, fun, slack, con
        The solution, its objective, ``b_ub - A_ub @ x`` and ``b_eq - A_eq @ x``; None unless optimal.
    ineqlin, eqlin, lower, upper
        Their `marginals` are the dual solution, which proves optimality.
    farkas, ray
        The proof for status 2 and for status 3; otherwise None.
    nit, crossover_nit
        The number of pivots, and 0.
    """

    status: int
    success: bool
    message: str
    nit: int
    crossover_nit: int = 0
    x: np.ndarray | None = None
    fun: float | None = None
    slack: np.ndarray | None = None
    con: np.ndarray | None = None
    ineqlin: Sensitivity = Sensitivity()
    eqlin: Sensitivity = Sensitivity()
    lower: Sensitivity = Sensitivity()
    upper: Sensitivity = Sensitivity()
    farkas: Farkas | None = None
    ray: Ray | None = None

    def summary(self) -> str:
        with np.printoptions(threshold=8, precision=6, linewidth=200):
            return format_summary(self.message, {name: self[name] for name in ("status", "fun", "x", "nit")})
