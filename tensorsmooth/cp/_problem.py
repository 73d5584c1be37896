"""A problem: the data, and what the model of it may be."""

import math
from dataclasses import dataclass, replace

from tensorsmooth._base.arrays import Array
from tensorsmooth._base.linalg import inner
from tensorsmooth.cp._constraints import FREE, Constraint
from tensorsmooth.cp._data import Data, Dense
from tensorsmooth.cp._data.base import DOUBLE_EPSILON
from tensorsmooth.multilinear._blocks import Blocked
from tensorsmooth.multilinear._flatten import Groups
from tensorsmooth.multilinear._labelled import Labels
from tensorsmooth.multilinear._symmetry import distinct_entries, symmetrised
from tensorsmooth.multilinear._tangent import parameter_count

_ARITHMETIC = 1e4 * DOUBLE_EPSILON
"""The relative error at which an ill-conditioned fit stalls in double precision."""


@dataclass(frozen=True)
class Problem:
    data: Data
    ties: Groups
    """The modes, in groups that share one factor."""
    constraints: tuple[Constraint, ...]
    """One for each mode."""
    is_symmetric: bool = False
    """Whether the tensor itself has the symmetries in `ties`, which otherwise only the model has."""
    labels: Labels | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape

    @property
    def is_constrained(self) -> bool:
        return any(constraint is not FREE for constraint in self.constraints)

    @property
    def least_loss(self) -> float:
        """A loss so small that the arithmetic cannot tell what is in the residual."""
        return self.data.energy * _ARITHMETIC**2

    @property
    def exact_loss(self) -> float:
        """The most that rounding leaves: ours, or that of a few operations in the caller's precision."""
        return max(self.least_loss, self.data.energy * (2 * self.data.precision) ** 2)

    @property
    def rounding_weight(self) -> float:
        """The largest term that rounding can make: storing an entry changes it by at most half an epsilon."""
        return math.sqrt(self.data.energy) * max(_ARITHMETIC / 10, self.data.precision / 2)

    @property
    def observations(self) -> int:
        """The number of independent entries."""
        entries = distinct_entries(self.shape, self.ties) if self.is_symmetric else math.prod(self.shape)
        return round(entries * self.data.coverage)

    @property
    def identifiable_rank(self) -> int:
        """The largest rank at which a model still has fewer parameters than there are observations."""
        sizes = sorted(self.shape)
        counted = (self.observations - 1) // parameter_count(self.shape, self.ties, 1)
        # One long mode cannot help beyond the rank at which the others' span holds further rank-one tensors.
        spanned = math.prod(sizes[:-1]) - sum(sizes[:-1]) + len(sizes) - 1
        return max(1, min(counted, max(sizes[-2], spanned)))

    def spare_observations(self, rank: int) -> int:
        """The residual's degrees of freedom."""
        return self.observations - parameter_count(self.shape, self.ties, rank)

    def least_squares_tensor(self) -> Array | None:
        """The tensor, where each factor given the others solves an ordinary least-squares problem on it."""
        return None if self.is_constrained else self.data.whole()

    def tied_part(self, array: Array) -> Array:
        """The part of a copy of the data that a tied model can fit."""
        return array if self.is_symmetric else symmetrised(array, self.ties)

    def on(self, array: Array) -> "Problem":
        """The same ties on a copy of the data in other coordinates, where constraints mean nothing."""
        data = Dense(Blocked(array), inner(array, array), self.data.precision)
        return replace(self, data=data, constraints=(FREE,) * array.ndim)
