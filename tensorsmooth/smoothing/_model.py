"""The lecture's smoothing model: arbitrary base points, each moved by (ρ/√d) N(0, I)."""

import math
from typing import Any

import numpy as np

from tensorsmooth._base.arrays import Array
from tensorsmooth._base.checks import as_count, as_matrix, as_nonnegative, require_choice
from tensorsmooth._base.linalg import unit_columns
from tensorsmooth._base.memory import require_memory
from tensorsmooth._base.random import Seed, generator, normal_like

BASE_KINDS = ("zero", "equal", "two-bases", "half-space", "random")


def noise_scale(rho: float, dimension: int) -> float:
    """The deviation of each entry of a perturbation whose expected squared length is ρ²."""
    return rho / math.sqrt(dimension)


def smooth(matrix: Any, rho: float, *, rng: Seed = None) -> Array:
    """Perturb each column u of a (d, k) matrix to u + (ρ/√d) g, with g standard Gaussian.

    Examples
    --------
    >>> moved = smooth(np.zeros((10_000, 1)), 0.5, rng=0)
    >>> round(float(np.linalg.norm(moved)), 2)
    0.5
    """
    points = as_matrix(matrix, "matrix")
    scale = noise_scale(as_nonnegative(rho, "rho"), points.shape[0])
    return points + scale * normal_like(generator(rng), tuple(points.shape), points)


def base_points(kind: str | Any, dimension: int, rank: int, *, rng: Seed = None) -> Array:
    """Points before smoothing: `rank` of them in `dimension` dimensions, as the columns of a matrix.

    Parameters
    ----------
    kind
        ``"zero"``; ``"equal"``, all the first unit vector; ``"two-bases"``, the columns of the identity
        and of a random orthogonal matrix, repeated as far as needed; ``"half-space"``, random unit vectors
        on the first half of the coordinates; ``"random"`` unit vectors; or a matrix of one's own, which is
        checked and returned. Zero and equal points are the worst cases for σ_min.

    Examples
    --------
    >>> base_points("equal", 2, 3)
    array([[1., 1., 1.],
           [0., 0., 0.]])
    """
    dimension, rank = as_count(dimension, "dimension"), as_count(rank, "rank")
    if not isinstance(kind, str):
        points = as_matrix(kind, "the matrix of base points")
        if tuple(points.shape) != (dimension, rank):
            raise ValueError(
                f"the base points have shape {tuple(points.shape)}; give one column per component, "
                f"shape {(dimension, rank)}"
            )
        return points
    require_choice(kind, "kind", BASE_KINDS)
    entries = dimension * (rank + 3 * dimension * (kind == "two-bases"))
    require_memory(8 * entries, f"{rank} base points in {dimension} dimensions", "ask for fewer")
    if kind == "two-bases":
        rotation, _ = np.linalg.qr(generator(rng).standard_normal((dimension, dimension)))
        return np.hstack([np.eye(dimension), rotation])[:, np.arange(rank) % (2 * dimension)]
    points = np.zeros((dimension, rank))
    if kind == "equal":
        points[0] = 1
    elif kind != "zero":
        support = dimension if kind == "random" else max(1, dimension // 2)
        points[:support] = unit_columns(generator(rng).standard_normal((support, rank)))
    return points
