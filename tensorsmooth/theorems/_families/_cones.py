"""Hard cones and programs, and references that do not use the perceptron."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert
from scipy.optimize import linprog, nnls

from tensorsmooth import lp
from tensorsmooth.lp._scaling import unit_rows
from tensorsmooth.theorems._families._common import Rng


class Program(NamedTuple):
    """Find x with A x <= b and c·x >= level."""

    c: np.ndarray
    A: np.ndarray
    b: np.ndarray
    level: float

    def cone(self) -> np.ndarray:
        return lp.level_cone(*self)

    def perturbed(self, sigma: float, rng: Rng) -> "Program":
        return self._replace(A=lp.perturb(self.A, sigma, rng=rng))

    def is_solved_by(self, x: np.ndarray) -> bool:
        return bool(np.all(self.A @ x <= self.b) and self.c @ x >= self.level)


def random_program(constraints: int, dimension: int, rng: Rng) -> Program:
    """In normal form. With few constraints it is often unbounded, and with many, infeasible."""
    rows = unit_rows(rng.standard_normal((constraints, dimension)))
    signs = rng.choice([1.0, 1.0, -1.0], constraints)
    return Program(rng.standard_normal(dimension), rows, signs, rng.standard_normal())


def box(dimension: int, level: float) -> Program:
    """Maximise x₁ on the cube [-1, 1]ᵈ."""
    identity = np.eye(dimension)
    return Program(identity[0], np.vstack([identity, -identity]), np.ones(2 * dimension), level)


def simplex_normals(dimension: int) -> np.ndarray:
    """The d + 1 unit normals of a regular simplex, as rows."""
    return unit_rows(helmert(dimension + 1).T)


def pinched_simplex(dimension: int) -> Program:
    """A simplex squeezed to one point. Half of its perturbations are feasible, and those only just."""
    if dimension % 2 == 0:
        raise ValueError(f"dimension is {dimension}; the pinched simplex needs an odd one")
    rows, signs = simplex_normals(dimension), np.resize([1.0, -1.0], dimension + 1)
    point = np.linalg.lstsq(rows, signs)[0]
    return Program(np.eye(dimension)[0], rows, signs, point[0] - 1)


def thin_cone(rows: int, dimension: int, rng: Rng) -> np.ndarray:
    """Random unit rows in d + 1 coordinates, feasible about the last axis; the first two nearly oppose."""
    sideways = unit_rows(rng.standard_normal((rows, dimension)))
    sideways[1] = -sideways[0]
    return unit_rows(np.column_stack([sideways, -rng.uniform(0.03, 0.3, rows)]))


def staircase(dimension: int) -> np.ndarray:
    """The cone wⱼ > w₁ + ⋯ + wⱼ₋₁, whose wiggle room halves with each dimension."""
    return np.tri(dimension, k=-1) - np.eye(dimension)


def nearest_in_hull(rows: np.ndarray) -> np.ndarray:
    """The point of the unit rows' convex hull that is nearest to 0. Its length is ν, and w* is opposite."""
    units = unit_rows(rows)
    lifted = np.vstack([units.T, np.ones(len(units))])
    weights, _ = nnls(lifted, np.eye(len(lifted))[-1], maxiter=100 * len(units))
    return weights @ units / weights.sum()


def hull_distance(rows: np.ndarray) -> float:
    """ν, or 0 where it is within rounding of 0."""
    distance = float(np.linalg.norm(nearest_in_hull(rows)))
    return distance if distance > 1e-12 else 0.0


def optimum(c: np.ndarray, A: np.ndarray, b: np.ndarray) -> float:
    """max c·x with A x <= b, by HiGHS: -∞ if infeasible, +∞ if unbounded, and NaN if it cannot tell."""
    # Presolve may not tell infeasible from unbounded, and each method fails on a few unbounded programs.
    for method in ("highs-ds", "highs-ipm"):
        result = linprog(-c, A, b, bounds=(None, None), method=method, options={"presolve": False})
        if result.status in (0, 2, 3):
            return -result.fun if result.success else math.inf if result.status == 3 else -math.inf
    return math.nan
