"""The paper's model (sections 2 and 6): the normal form, its perturbations and the cone of a level."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorsmooth._base.checks import as_nonnegative, require_choice
from tensorsmooth._base.random import Seed, generator, solver_generator
from tensorsmooth._base.results import Result, format_summary
from tensorsmooth.lp._inputs import as_inequalities, as_number, as_rows, as_vector
from tensorsmooth.lp._scaling import row_norms, unit_rows

_SHIFT_TRIALS = 16


@dataclass(frozen=True, eq=False, repr=False)
class NormalForm(Result):
    """The program max c·z with A z <= b, where every row has length at most 1 and b = ±1.

    The original variables are ``shift + scale * z``, and the original objective is ``c @ z + offset``.
    """

    c: np.ndarray
    A: np.ndarray
    b: np.ndarray
    shift: np.ndarray
    scale: float
    offset: float

    def to_original(self, z: Any) -> np.ndarray:
        """The point of the original program that `z` stands for."""
        return self.shift + self.scale * as_vector(z, "z", len(self.c), "variable")

    def summary(self) -> str:
        facts = {"rows": len(self.b), "variables": len(self.c), "scale": self.scale, "offset": self.offset}
        return format_summary("Linear program in normal form", facts)


def normal_form(c: Any, A: Any, b: Any, *, rng: Seed = 0) -> NormalForm:
    """Rewrite max c·x with A x <= b so that every row has length at most 1 and every b is ±1.

    The origin is moved off every row's hyperplane, each row is divided by its |b|, and
    x is rescaled. Costs O(md) for `A` of shape (m, d); the variables are free.

    Examples
    --------
    >>> form = normal_form([1.0], [[2.0], [-1.0]], [8.0, -2.0])
    >>> form.A.ravel().tolist(), form.b.tolist(), form.to_original([2.0]).tolist()
    ([0.5, -1.0], [1.0, -1.0], [4.0])
    """
    c, A, b = as_inequalities(c, A, b)
    shift = _origin_off_hyperplanes(A, b, solver_generator(rng))
    sides = b - A @ shift
    sides[sides == 0] = 1.0  # only the row 0 <= 0 is left on its boundary; 0 <= 1 says the same
    rows = A / np.abs(sides)[:, None]
    scale = 1.0 / float(row_norms(rows).max() or 1.0)
    return NormalForm(scale * c, scale * rows, np.sign(sides), shift, scale, float(c @ shift))


def _origin_off_hyperplanes(A: np.ndarray, b: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Zero if that will do, else the one of a few random points that lies farthest from all hyperplanes."""
    norms = row_norms(A)
    normals, distances = unit_rows(A[norms > 0]), b[norms > 0] / norms[norms > 0]
    if np.all(distances != 0):
        return np.zeros(A.shape[1])
    typical = np.median(np.abs(distances[distances != 0])) if distances.any() else 1.0
    points = typical * rng.standard_normal((_SHIFT_TRIALS, A.shape[1]))
    return points[np.abs(distances - points @ normals.T).min(axis=1).argmax()]


def perturb(rows: Any, sigma: float, *, model: str = "gaussian", rng: Seed = None) -> np.ndarray:
    """A randomly perturbed copy of a matrix of shape (m, d), in O(md).

    Parameters
    ----------
    sigma
        A standard deviation. Theorem 1.1 covers the normal form with sigma² <= 1/(2d).
    model
        ``"gaussian"`` adds N(0, sigma²) to each entry. ``"rotation"`` turns each row by an angle
        N(0, sigma²), in a uniformly random direction. ``"relative"`` multiplies each entry by
        1 + N(0, sigma²), so that zeros stay zero.

    Examples
    --------
    >>> turned = perturb([[3.0, 4.0]], 0.1, model="rotation", rng=0)
    >>> round(float(np.linalg.norm(turned)), 12)
    5.0
    """
    rows, sigma, random = as_rows(rows), as_nonnegative(sigma, "sigma"), generator(rng)
    require_choice(model, "model", ("gaussian", "rotation", "relative"))
    noise = random.standard_normal(rows.shape)
    if model == "gaussian":
        return rows + sigma * noise
    if model == "relative":
        return rows * (1 + sigma * noise)
    if rows.shape[1] == 1:
        raise ValueError("rows has one column, and a line has no rotations; use model='gaussian'")
    units = unit_rows(rows)
    sideways = unit_rows(noise - np.vecdot(noise, units)[:, None] * units)
    angles = sigma * random.standard_normal((len(rows), 1))
    return np.cos(angles) * rows + np.sin(angles) * row_norms(rows)[:, None] * sideways


def level_cone(c: Any, A: Any, b: Any, level: float) -> np.ndarray:
    """The rows, of shape (m + 1, d + 1), of the cone for c·x >= level and A x <= b.

    Row 0 is (-c, level) and row i is (a_i, -b_i), so x satisfies the program exactly when
    ``rows @ (x, 1) <= 0``. Where c and the level are both zero, row 0 would be empty; it is then
    (0, -1), which every (x, 1) satisfies.

    Examples
    --------
    >>> level_cone([1.0], [[1.0]], [2.0], 0.5).tolist()
    [[-1.0, 0.5], [1.0, -2.0]]
    """
    c, A, b = as_inequalities(c, A, b)
    level = as_number(level, "level")
    objective = np.append(-c, level if level or c.any() else -1.0)
    return np.vstack([objective, np.column_stack([A, -b])])
