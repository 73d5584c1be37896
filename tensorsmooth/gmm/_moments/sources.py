"""Where `from_moments` gets its moments: from passes over samples, or from the moments given."""

import functools
import math
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from tensorsmooth._base.arrays import Array, double, like, namespace, to_host
from tensorsmooth._base.checks import as_floating, require_finite
from tensorsmooth.gmm._moments.monomials import columns_of, monomial_sums, pack, working_width
from tensorsmooth.gmm._moments.packed import PackedMoment, require_room, unpack
from tensorsmooth.gmm._samples import Samples, as_samples
from tensorsmooth.multilinear.packed import dense_positions, packed_size

LARGEST_ORDER = 9


class Source(Protocol):
    """The moments of x. Below, z = basisᵀ (x - mean), for a basis with orthogonal columns."""

    mean: np.ndarray
    covariance: np.ndarray
    count: float
    largest_order: int

    def lifted(self, basis: np.ndarray, scale: float, order: int) -> np.ndarray:
        """The packed moment of (1, z / scale)."""

    def remainder(self, basis: np.ndarray) -> np.ndarray:
        """E[(1, z) r²], where r is the part of x - mean outside an orthonormal basis."""


class SampleMoments:
    """A `Source` that computes each moment by a pass over the samples."""

    def __init__(self, samples: Samples, largest_order: int = LARGEST_ORDER) -> None:
        require_room(samples.dimension, 2, packed=False, cure="project the samples onto fewer dimensions")
        self.samples, self.count, self.largest_order = samples, samples.count, largest_order
        self.mean = self._average(_sum, 0)
        self.covariance = self._average(functools.partial(_scatter, self.mean), 0)

    def lifted(self, basis: np.ndarray, scale: float, order: int) -> np.ndarray:
        size = basis.shape[1] + 1
        statistic = functools.partial(_lifted_sums, self.mean, basis / scale, order)
        return pack(self._average(statistic, working_width(size, order)), size, order)

    def remainder(self, basis: np.ndarray) -> np.ndarray:
        return self._average(functools.partial(_remainder_sums, self.mean, basis), 0)

    def _average(self, statistic: Any, width: int) -> np.ndarray:
        return to_host(self.samples.average(statistic, width + self.samples.dimension))


def _centred(mean: np.ndarray, rows: Array) -> Array:
    return rows - like(mean, rows, namespace(rows).float64)


def _sum(rows: Array, weights: Array) -> Array:
    return weights @ double(rows)


def _scatter(mean: np.ndarray, rows: Array, weights: Array) -> Array:
    scaled = _centred(mean, rows) * namespace(rows).sqrt(weights)[:, None]
    return scaled.mT @ scaled


def _lifted_sums(mean: np.ndarray, basis: np.ndarray, order: int, rows: Array, weights: Array) -> Array:
    return monomial_sums(columns_of(_centred(mean, rows) @ like(basis, weights), lifted=True), weights, order)


def _remainder_sums(mean: np.ndarray, basis: np.ndarray, rows: Array, weights: Array) -> Array:
    xp, centred = namespace(rows), _centred(mean, rows)
    inside = centred @ like(basis, weights)
    return columns_of(inside, lifted=True) @ (
        weights * (xp.vecdot(centred, centred) - xp.vecdot(inside, inside))
    )


class GivenMoments:
    """A `Source` for the user's raw moments of orders 1, 2, 3, ..."""

    def __init__(self, moments: Sequence[Any]) -> None:
        first = moments[0]
        self.dimension = first.dimension if isinstance(first, PackedMoment) else len(first)
        self.largest_order = min(len(moments), LARGEST_ORDER)
        if self.largest_order < 3:
            raise ValueError(f"data holds {len(moments)} moments; give those of orders 1, 2 and 3 at least")
        # The moments of orders 0, 1, 2, ..., end to end, are the packed moment of (1, x).
        self.entries = np.concatenate([[1.0], *(self._packed(*pair) for pair in enumerate(moments, 1))])
        counts = [part.total_weight for part in moments if isinstance(part, PackedMoment)]
        self.count = min(counts, default=math.inf)
        second = self._dense(2)
        self.mean = second[0, 1:]
        self.covariance = second[1:, 1:] - np.outer(self.mean, self.mean)

    def lifted(self, basis: np.ndarray, scale: float, order: int) -> np.ndarray:
        tensor, change = self._dense(order), self._change(basis / scale)
        for _ in range(order):
            tensor = np.tensordot(tensor, change, (0, 0))
        return tensor.ravel()[dense_positions(change.shape[1], order)]

    def remainder(self, basis: np.ndarray) -> np.ndarray:
        outside = self._change(np.eye(self.dimension) - basis @ basis.T)[:, 1:]
        return np.tensordot(self._dense(3), outside @ outside.T) @ self._change(basis)

    def _change(self, basis: np.ndarray) -> np.ndarray:
        """The matrix that takes the row (1, x) to (1, basisᵀ (x - mean))."""
        return np.block([[np.ones((1, 1)), -self.mean[None] @ basis], [np.zeros((len(basis), 1)), basis]])

    def _dense(self, order: int) -> np.ndarray:
        require_room(
            self.dimension + 1, order, packed=False, cure="give the samples, which are projected first"
        )
        return unpack(self.entries[: packed_size(self.dimension + 1, order)], self.dimension + 1, order)

    def _packed(self, order: int, moment: Any) -> np.ndarray:
        name, is_packed = f"data[{order - 1}]", isinstance(moment, PackedMoment)
        if is_packed and moment.variance:
            raise ValueError(f"{name} is a Hermite moment; give raw moments, and the variance as variance=")
        entries = to_host(as_floating(moment.entries if is_packed else moment, name))
        shape = (moment.dimension,) * moment.order if is_packed else entries.shape
        if shape != (self.dimension,) * order or np.iscomplexobj(entries):
            raise ValueError(
                f"{name} has shape {shape}; give the real raw moments of orders 1, 2, 3, ... in turn, "
                f"so that this one has shape {(self.dimension,) * order}"
            )
        require_finite(entries, name)
        return entries if is_packed else entries.ravel()[dense_positions(self.dimension, order)]


def as_source(data: Any, sample_weight: Any) -> Source:
    """A list whose second item is a matrix holds moments; anything else is samples."""
    if (
        isinstance(data, list | tuple)
        and len(data) > 1
        and (isinstance(data[1], PackedMoment) or np.ndim(data[1]) > 1)
    ):
        if sample_weight is not None:
            raise ValueError(
                "sample_weight is for samples, but data holds moments; pass it to moment() instead"
            )
        return GivenMoments(data)
    if isinstance(data, PackedMoment) or getattr(data, "ndim", 2) > 2:
        raise ValueError(
            "data is a single moment, which cannot tell a weight from a mean's length; "
            "give the samples, or the list of raw moments of orders 1, 2, 3, ..."
        )
    return SampleMoments(as_samples(data, sample_weight))
