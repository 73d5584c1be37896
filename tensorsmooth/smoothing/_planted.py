"""Tensors with a known decomposition, drawn from the smoothing model."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorsmooth._base.arrays import to_host
from tensorsmooth._base.checks import as_count, as_nonnegative
from tensorsmooth._base.linalg import norm, unit_columns
from tensorsmooth._base.memory import require_memory
from tensorsmooth._base.random import Seed, generator, normal_like
from tensorsmooth.multilinear._model import Model, as_model, balanced_split
from tensorsmooth.multilinear._products import component_norms
from tensorsmooth.multilinear._symmetry import as_ties, tie_of_mode
from tensorsmooth.smoothing._model import base_points, smooth


class Planted(NamedTuple):
    """A tensor, and the true model that it was built from, with unit columns."""

    tensor: np.ndarray
    model: Model


def planted(
    shape: Sequence[int],
    rank: int,
    *,
    base: Any = "zero",
    rho: float = 1.0,
    noise: float = 0.0,
    weights: Any = None,
    symmetric: bool | Sequence[Sequence[int]] = False,
    dtype: Any = np.float64,
    rng: Seed = None,
) -> Planted:
    """A sum of `rank` rank-one terms whose vectors are smoothed base points, plus Gaussian noise.

    The defaults give random factors, with entries N(0, 1/d).

    Parameters
    ----------
    base
        A kind of `base_points`, one matrix for all modes, or a list with one kind or matrix per mode.
        Modes of one size share the same two bases.
    rho
        The size of the perturbation, drawn independently for each mode that is not tied.
    noise
        The norm of the noise, relative to that of the noise-free tensor.
    weights
        A multiplier for each term; 1 by default.
    symmetric
        True, or groups of modes like ``[(0, 1)]``, that share their base points and perturbation.
        The noise is not symmetric.
    dtype
        Real or complex, single or double precision.

    Examples
    --------
    >>> tensor, truth = planted((10,) * 5, 99, base="equal", rho=0.5, rng=0)
    >>> tensor.shape, truth.rank
    ((10, 10, 10, 10, 10), 99)
    """
    sizes = _as_shape(shape)
    rank, noise = as_count(rank, "rank"), as_nonnegative(noise, "noise")
    ties, rng, dtype = as_ties(symmetric, sizes), generator(rng), np.dtype(dtype)
    if dtype.name not in ("float32", "float64", "complex64", "complex128"):
        raise TypeError(f"dtype is {dtype}; give float32, float64, complex64 or complex128")
    cut = balanced_split(sizes)
    entries = (2 + (noise > 0)) * math.prod(sizes) + rank * (math.prod(sizes[:cut]) + math.prod(sizes[cut:]))
    require_memory(entries * dtype.itemsize, f"planting rank {rank} in shape {sizes}", "ask for less")

    precise = np.promote_types(dtype, np.float64)
    points = _points_per_mode(base, sizes, rank, rng)
    distinct = [smooth(points[group[0]].astype(precise), rho, rng=rng) for group in ties]
    multipliers, factors = as_model(
        (weights, [distinct[tie] for tie in tie_of_mode(ties)]), "the planted model"
    )
    multipliers = np.real_if_close(multipliers) * component_norms(factors)
    truth = Model(multipliers, [unit_columns(factor) for factor in factors])
    tensor = truth.to_tensor()
    if noise:
        draws = normal_like(rng, sizes, tensor)
        draws *= noise * norm(tensor) / norm(draws)
        tensor += draws
    return Planted(tensor.astype(dtype, copy=False), truth)


def _as_shape(shape: Any) -> tuple[int, ...]:
    if np.ndim(shape) != 1 or len(shape) < 2:
        raise ValueError(f"shape is {shape!r}; give the size of each of two or more modes, like (10, 10, 10)")
    return tuple(as_count(size, "each size in shape") for size in shape)


def _points_per_mode(
    base: Any, sizes: Sequence[int], rank: int, rng: np.random.Generator
) -> list[np.ndarray]:
    per_mode = isinstance(base, list | tuple) and all(isinstance(b, str) or np.ndim(b) == 2 for b in base)
    kinds = base if per_mode else [base] * len(sizes)
    if len(kinds) != len(sizes):
        raise ValueError(f"base lists {len(kinds)} modes and shape has {len(sizes)}; give one entry per mode")
    shared_seed = int(rng.integers(2**63))
    seeds = [shared_seed if isinstance(kind, str) and kind == "two-bases" else rng for kind in kinds]
    return [
        to_host(base_points(kind, size, rank, rng=seed))
        for kind, size, seed in zip(kinds, sizes, seeds, strict=True)
    ]
