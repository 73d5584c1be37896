"""A model as the conditions for uniqueness see it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tensorsmooth.multilinear._flatten import Groups

_DEVIATIONS = 4
"""Noise in n dimensions is taken to stay within √n plus this many deviations."""


@dataclass(frozen=True)
class Terms:
    """Unit factors and the weights' magnitudes, on the host, and what is uncertain about their sum.

    With noise or misfit, the factors must hold the weights' signs, unless every tie is of even size.
    """

    sizes: np.ndarray
    factors: Sequence[np.ndarray]
    ties: Groups
    precision: float
    noise: float = 0.0
    """The deviation of each entry."""
    misfit: float = 0.0
    """The norm of an error that may point anywhere."""
    known: Sequence[int] = ()
    """For each mode, the number of first columns that were fixed in advance."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(factor.shape[0] for factor in self.factors)

    @property
    def resolution(self) -> float:
        """An angle that is zero to working precision."""
        return self.precision ** (2 / 3)

    def noise_reach(self, dimensions: int) -> float:
        return self.noise * (math.sqrt(dimensions) + _DEVIATIONS)
