"""Draws of smoothed Khatri-Rao products, for the claims on σ_min and on distances."""

from tensorsmooth.smoothing import SmoothedSigmaMin, base_points, smoothed_sigma_min
from tensorsmooth.theorems._families._common import Rng

FEWEST_FOR_MEDIAN = 21


def smoothed(
    base: str,
    dimension: int,
    rank: int,
    *,
    rho: float,
    trials: int,
    rng: Rng,
    factors: int = 2,
    shared: bool = False,
) -> SmoothedSigmaMin:
    """Every factor has the same base points, and so do all calls of one kind and size."""
    points = base_points(base, dimension, rank, rng=0)
    return smoothed_sigma_min(
        *[points] * factors, rho=rho, trials=trials, shared=shared, rng=rng, progress=False
    )


def most_terms(dimension: int, factors: int = 2) -> int:
    """⌊0.99 dᵖ⌋, the largest rank that the lecture's theorems cover."""
    return 99 * dimension**factors // 100
