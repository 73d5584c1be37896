"""Cumulants of samples."""

import itertools
from typing import Any

import numpy as np

from tensorsmooth._base.arrays import Array, is_dask, like
from tensorsmooth._base.checks import as_count
from tensorsmooth.gmm._moments.monomials import packed_rank
from tensorsmooth.gmm._moments.packed import SMALLER, require_room, unpack
from tensorsmooth.gmm._moments.sources import LARGEST_ORDER, SampleMoments
from tensorsmooth.gmm._samples import as_samples
from tensorsmooth.multilinear.packed import multi_indices, packed_size


def cumulant(samples: Any, order: int, *, sample_weight: Any = None) -> Array:
    """The cumulant tensor of samples, in three chunked passes.

    Order 1 is the mean, 2 the covariance, and 3 the third central moment. Cumulants of independent vectors
    add, and a Gaussian's are zero from order 3 on. So for x = A s + Gaussian noise with independent sources
    s, the result is Σ κ(sᵢ) aᵢ^⊗order. It is that of the samples' own distribution, with a bias of O(1/n).

    Parameters
    ----------
    samples, sample_weight
        As for `moment`.
    order : int
        From 1 to 9.

    Returns
    -------
    array of shape ``(d,) * order``
        In the library, device and precision of `samples`; NumPy for Dask.

    Examples
    --------
    >>> cumulant([[-1.0], [1.0]], 4).item()  # 1 - 3 · 1²
    -2.0
    """
    data = as_samples(samples, sample_weight)
    if (order := as_count(order, "order")) > LARGEST_ORDER:
        raise ValueError(f"order is {order}; give an order from 1 to {LARGEST_ORDER}")
    size = data.dimension
    require_room(size, order, packed=False, cure=SMALLER)
    source = SampleMoments(data)
    entries = (
        source.mean
        if order == 1
        else _from_central_moments(source.lifted(np.eye(size), 1.0, order), size, order)
    )
    dense = unpack(entries, size, order)
    return dense.astype(data.rows.dtype) if is_dask(data.rows) else like(dense, data.rows)


def _from_central_moments(lifted: np.ndarray, size: int, order: int) -> np.ndarray:
    """The packed cumulant of this order, from the lifted moment of centred samples.

    A moment is a sum over the subsets of its indices that contain the first index. Each term is the cumulant
    of the subset times the moment of the rest. Solving for the full set gives one order after another.
    """
    ends = np.cumsum([packed_size(size, degree) for degree in range(order)])
    moments, cumulants = np.split(lifted, ends), dict[int, np.ndarray]()
    for degree in range(2, order + 1):
        indices, cumulants[degree] = multi_indices(size, degree), moments[degree].copy()
        for count in range(2, degree - 1):  # a single index would contribute the mean, which is zero
            for places in itertools.combinations(range(1, degree), count - 1):
                part, rest = indices[:, [0, *places]], np.delete(indices, [0, *places], axis=1)
                cumulants[degree] -= (
                    cumulants[count][packed_rank(part, size)]
                    * moments[degree - count][packed_rank(rest, size)]
                )
    return cumulants[order]
