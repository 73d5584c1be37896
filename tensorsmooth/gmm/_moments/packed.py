"""Moments of samples: raw, and with the Gaussian terms removed."""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tensorsmooth._base.arrays import Array, cast, is_dask, namespace, take
from tensorsmooth._base.checks import as_count, as_nonnegative
from tensorsmooth._base.memory import require_memory
from tensorsmooth._base.results import Result, format_summary
from tensorsmooth.gmm._moments import hermite
from tensorsmooth.gmm._moments.monomials import columns_of, monomial_sums, pack, working_width
from tensorsmooth.gmm._samples import Samples, as_samples
from tensorsmooth.multilinear.packed import multi_indices, packed_positions, packed_size

_MOST_AXES = 64
SMALLER = "lower the order, or project the samples onto fewer dimensions"


@dataclass(frozen=True, eq=False, repr=False)
class PackedMoment(Result):
    """A symmetric moment tensor with each distinct entry stored once. ``a + b`` merges two chunks' moments.

    Attributes
    ----------
    entries : array of shape (C(d + order - 1, order),)
        One entry per row of `indices`.
    dimension, order : int
        The dense tensor has shape ``(dimension,) * order``.
    total_weight : float
        The number of samples, or the sum of their weights; infinite for a population moment.
    variance : float
        The variance whose Gaussian terms were removed; 0 for a raw moment.

    Examples
    --------
    >>> first, second = moment([[1.0, 2.0]], 2, packed=True), moment([[3.0, 0.0]], 2, packed=True)
    >>> (first + second).entries
    array([5., 1., 2.])
    """

    entries: Array
    dimension: int
    order: int
    total_weight: float
    variance: float = 0.0

    @property
    def indices(self) -> np.ndarray:
        """The sorted multi-index of each entry, in lexicographic order."""
        return multi_indices(self.dimension, self.order)

    def to_dense(self) -> Array:
        """The ordinary array of shape ``(dimension,) * order``."""
        require_room(self.dimension, self.order, packed=False)
        return unpack(self.entries, self.dimension, self.order)

    def __add__(self, other: "PackedMoment") -> "PackedMoment":
        if not isinstance(other, PackedMoment):
            return NotImplemented
        kinds = [(part.dimension, part.order, part.variance) for part in (self, other)]
        if kinds[0] != kinds[1]:
            raise ValueError(
                f"cannot merge moments whose (dimension, order, variance) are {kinds[0]} and {kinds[1]}; "
                "compute both with the same options"
            )
        total = self.total_weight + other.total_weight
        if np.isinf(total):
            raise ValueError("a population moment has no sample count; merge only moments of samples")
        entries = self.entries + (other.entries - self.entries) * (other.total_weight / total)
        return replace(self, entries=entries, total_weight=total)

    def __radd__(self, other: object) -> "PackedMoment":
        """Lets the built-in `sum`, which starts from 0, merge many chunks."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def summary(self) -> str:
        facts = {
            "entries": self.entries.shape[0],
            "total weight": self.total_weight,
            "variance removed": self.variance or None,
        }
        return format_summary(f"Packed moment of order {self.order} in dimension {self.dimension}", facts)


def moment(samples: Any, order: int, *, sample_weight: Any = None, packed: bool = False) -> Any:
    """The raw moment E[x^⊗order] of samples, in one chunked pass.

    It costs about 3 n C(d + order - 1, order) operations, and its memory does not grow with n.

    Parameters
    ----------
    samples : array of shape (n, d)
        NumPy (a memory map too), PyTorch or Dask.
    order : int
        At least 1.
    sample_weight : array of shape (n,), optional
        Non-negative weights; whole numbers act as repeated rows.
    packed : bool
        Return a `PackedMoment`, which is about order! times smaller and merges across chunks.

    Returns
    -------
    array of shape ``(d,) * order``, or PackedMoment
        In the library, device and precision of `samples`; NumPy for Dask.

    Examples
    --------
    >>> moment([[1.0, 2.0], [3.0, 0.0]], 2)
    array([[5., 1.],
           [1., 2.]])
    """
    return _sample_moment(as_samples(samples, sample_weight), order, 0.0, packed)


def hermite_moment(
    samples: Any, order: int, *, variance: float = 1.0, sample_weight: Any = None, packed: bool = False
) -> Any:
    """The moment with its Gaussian terms removed: an unbiased estimate of Σ λ μ^⊗order.

    For samples from Σ λ N(μ, variance I), this is Σⱼ (-variance)ʲ times the sum of the placements of
    j identity matrices beside the raw moment of order ``order - 2j``. The pass costs as much as
    `moment` in dimension d + 1.

    Parameters
    ----------
    samples, order, sample_weight, packed
        As for `moment`.
    variance : float
        The variance of every coordinate of every component.

    Returns
    -------
    array of shape ``(d,) * order``, or PackedMoment

    Examples
    --------
    >>> hermite_moment([[2.0]], 3)  # 2³ - 3 · 2
    array([[[2.]]])
    """
    variance = as_nonnegative(variance, "variance")
    return _sample_moment(as_samples(samples, sample_weight), order, variance, packed)


def _sample_moment(samples: Samples, order: int, variance: float, packed: bool) -> Any:
    order, dimension, lifted = as_count(order, "order"), samples.dimension, variance > 0
    require_room(dimension, order, packed=packed)
    statistic = functools.partial(_chunk_sums, order, lifted)
    entries = pack(
        samples.average(statistic, working_width(dimension + lifted, order)), dimension + lifted, order
    )
    if lifted:
        entries = hermite.add_noise(hermite.gaussian_terms(entries, dimension, order), -variance)
        entries = hermite.top_order(entries, dimension, order)
    entries = entries.astype(samples.rows.dtype) if is_dask(samples.rows) else cast(entries, samples.rows)
    result = PackedMoment(entries, dimension, order, samples.total_weight, variance)
    return result if packed else result.to_dense()


def _chunk_sums(order: int, lifted: bool, rows: Array, weights: Array) -> Array:
    return monomial_sums(columns_of(rows, lifted=lifted), weights, order)


def unpack(entries: Array, dimension: int, order: int) -> Array:
    return namespace(entries).reshape(take(entries, packed_positions(dimension, order)), (dimension,) * order)


def require_room(dimension: int, order: int, *, packed: bool, cure: str | None = None) -> None:
    """Refuse a moment that cannot be held, counting its index tables."""
    if order > _MOST_AXES:
        raise ValueError(f"order is {order}; give at most {_MOST_AXES}, the most axes that an array can have")
    job = f"a moment of order {order} in dimension {dimension}"
    tables = 8 * packed_size(dimension + 1, order) * (4 * order + order**2 // 2)
    if not packed:
        require_memory(
            min(16 * dimension**order + tables, 10**300), job, cure or f"pass packed=True, {SMALLER}"
        )
    require_memory(min(tables, 10**300), job, SMALLER)
