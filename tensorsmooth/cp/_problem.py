"""A problem: the data, and what the model of it may be."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tensorsmooth._base.arrays import Array
from tensorsmooth.cp._constraints import FREE, Constraint
from tensorsmooth.cp._count_sweeps import CountSweeper
from tensorsmooth.cp._data import Counts, Data, Dense
from tensorsmooth.cp._data.dense import data_of
from tensorsmooth.cp._row_sweeps import RowSweeper
from tensorsmooth.cp._sweeps import Sweeper
from tensorsmooth.multilinear._flatten import Groups
from tensorsmooth.multilinear._labelled import Labels
from tensorsmooth.multilinear._model import Model
from tensorsmooth.multilinear._symmetry import distinct_entries, symmetrised
from tensorsmooth.multilinear._tangent import Tangent, parameter_count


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
    loss: str = "squared"
    sigma: np.ndarray | None = None
    """The caller's deviations of the noise, with one axis per mode."""
    stated_noise: float | None = None
    """The noise level that `sigma` or the Poisson law implies, in the units of the loss."""
    set_aside: Array | None = None
    """True on the outliers that the robust loss has taken out of the data."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape

    @property
    def is_constrained(self) -> bool:
        return any(constraint is not FREE for constraint in self.constraints)

    @property
    def known(self) -> tuple[int, ...]:
        """For each mode, the number of its columns that are fixed."""
        return tuple(constraint.count for constraint in self.constraints)

    def movable(self, tangent: Tangent) -> Array | None:
        """As a tangent vector, 1 on the entries that are not fixed; None if none is."""
        if not any(self.known):
            return None
        return tangent.stack([self.constraints[m].movable(tangent.factors[m]) for m, *_ in self.ties])

    def least_changes(self, tangent: Tangent) -> Array | None:
        """As a tangent vector, how far down each entry may move; None if no mode is bounded."""
        if not any(constraint.is_nonnegative for constraint in self.constraints):
            return None
        return tangent.stack([self.constraints[m].least_change(tangent.factors[m]) for m, *_ in self.ties])

    @property
    def least_loss(self) -> float:
        """A loss so small that the arithmetic cannot tell what is in the residual."""
        return self.data.energy * self.data.resolution**2

    @property
    def exact_loss(self) -> float:
        """The most that rounding leaves: ours, or that of a few operations in the caller's precision."""
        return max(self.least_loss, self.data.energy * (2 * self.data.precision) ** 2)

    @property
    def rounding_weight(self) -> float:
        """The largest term that rounding can make: storing an entry changes it by at most half an epsilon."""
        return math.sqrt(self.data.energy) * max(self.data.resolution / 10, self.data.precision / 2)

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

    @property
    def noise_reach(self) -> float:
        """The largest weight of a rank-one term that noise of deviation 1 gives, but for rare draws.

        Σ √d bounds the expected spectral norm of a Gaussian tensor, and its deviation is below 1. A group of
        p tied modes adds √(p d). Rates are non-negative, which halves each mode's dimensions (Amelunxen and
        others, arXiv 1303.6672), and counts have heavier tails.
        """
        if self.loss == "poisson":
            return 2 + sum(math.sqrt(size / 2) for size in self.shape)
        return 1 + sum(math.sqrt(len(group) * self.shape[group[0]]) for group in self.ties)

    def dispersion(self, model: Model) -> float | None:
        """The variance of the model's residual over that of the stated noise, if there is any."""
        if self.stated_noise is None or not model.rank:
            return None
        squares, expected = self.data.slice_squares(model)[0]
        freedom = max(1, self.spare_observations(model.rank)) / max(1, self.observations)
        return float(squares.sum() / (expected.sum() * freedom or 1)) / self.stated_noise**2

    def spare_observations(self, rank: int) -> int:
        """The residual's degrees of freedom."""
        return self.observations - parameter_count(self.shape, self.ties, rank, self.known)

    @property
    def is_plain(self) -> bool:
        """Whether the tensor is complete and in memory, and the factors are unconstrained."""
        return isinstance(self.data, Dense) and not self.is_constrained

    def sweeper(
        self, factors: Sequence[Array], *, ridge: float, starts: int = 1, guess: Model | None = None
    ) -> Sweeper | None:
        """Alternating least squares from these factors, with the modes untied; None for streamed data."""
        if isinstance(self.data, Counts):
            return CountSweeper(self.data, factors, self.constraints)
        if (stored := self.data.operand(guess)) is None:
            return None
        tensor, pattern = stored
        if pattern is None and not self.is_constrained:
            return Sweeper(tensor, factors, ridge=ridge, starts=starts)
        return RowSweeper(tensor, factors, pattern, self.constraints, ridge=ridge, starts=starts)

    def tied_part(self, array: Array) -> Array:
        """The part of a copy of the data that a tied model can fit."""
        return array if self.is_symmetric else symmetrised(array, self.ties)

    def with_entries(self, array: Array, observed: Array | None) -> "Problem":
        """The same kind of model for other entries in memory, with zeros where they are not observed."""
        return replace(self, data=self.data.with_entries(array, observed))

    def on(self, array: Array) -> "Problem":
        """The same ties on a copy of the data in other coordinates, where constraints mean nothing."""
        data = data_of(array, None, self.data.precision)
        return replace(self, data=data, constraints=(FREE,) * array.ndim)
