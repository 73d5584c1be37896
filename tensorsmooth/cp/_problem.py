"""A problem: the data, and what the model of it may be."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tensorsmooth._base.arrays import Array
from tensorsmooth.cp._constraints import FREE, Constraint
from tensorsmooth.cp._data import Data, Dense
from tensorsmooth.cp._data.base import DOUBLE_EPSILON
from tensorsmooth.cp._data.kinds import data_of
from tensorsmooth.cp._row_sweeps import RowSweeper
from tensorsmooth.cp._sweeps import Sweeper
from tensorsmooth.multilinear._flatten import Groups
from tensorsmooth.multilinear._labelled import Labels
from tensorsmooth.multilinear._model import Model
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

    @property
    def is_plain(self) -> bool:
        """Whether the tensor is complete and in memory, and the factors are unconstrained."""
        return isinstance(self.data, Dense) and not self.is_constrained

    def sweeper(
        self, factors: Sequence[Array], *, ridge: float, starts: int = 1, guess: Model | None = None
    ) -> Sweeper | None:
        """Alternating least squares from these factors, with the modes untied; None for streamed data."""
        if (stored := self.data.in_memory(guess)) is None:
            return None
        tensor, pattern = stored
        if pattern is None and not self.is_constrained:
            return Sweeper(tensor, factors, ridge=ridge, starts=starts)
        return RowSweeper(tensor, factors, pattern, self.constraints, ridge=ridge, starts=starts)

    def tied_part(self, array: Array) -> Array:
        """The part of a copy of the data that a tied model can fit."""
        return array if self.is_symmetric else symmetrised(array, self.ties)

    def with_entries(self, array: Array, observed: Array | None, ties: Groups | None = None) -> "Problem":
        """The same kind of model for other entries in memory, with zeros where they are not observed."""
        return replace(self, data=data_of(array, observed, self.data.precision), ties=ties or self.ties)

    def on(self, array: Array) -> "Problem":
        """The same ties on a copy of the data in other coordinates, where constraints mean nothing."""
        data = data_of(array, None, self.data.precision)
        return replace(self, data=data, constraints=(FREE,) * array.ndim)
