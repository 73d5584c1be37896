"""The shape of the noise in a residual: how large it is in each slice, and how far it is correlated."""

import math

import numpy as np

from tensorsmooth._base.arrays import Array, conj, like, namespace, real, to_host
from tensorsmooth._base.linalg import inner
from tensorsmooth.multilinear._contract import contractions
from tensorsmooth.multilinear._flatten import Groups, other_modes, unfold
from tensorsmooth.multilinear._model import balanced_split

_ROUNDS = 4
"""Of Sinkhorn's iteration."""
_FLOOR = 3.0
"""This multiple of the median variance is added to every slice's. Very noisy slices are still scaled down,
but quiet ones are not blown up. In measured data those are quiet because they hold little signal."""
_UNCORRELATED = 0.2
"""Slices count as independent where their correlation exceeds that of distant slices by less than this."""


def slice_deviations(residual: Array, observed: Array | None, ties: Groups) -> list[np.ndarray]:
    """For each mode the size of the noise in every slice, such that an entry's is the product of its slices'.

    This is Sinkhorn's iteration on the squared residual (Landa, Zhang and Kluger, arXiv 2103.13840).
    """
    xp, shape, cut = namespace(residual), tuple(residual.shape), balanced_split(residual.shape)
    squares = unfold(real(residual * conj(residual)), range(cut))
    counts = [
        math.prod(shape) / size
        if observed is None
        else to_host(xp.count_nonzero(observed, axis=other_modes([m], len(shape))))
        for m, size in enumerate(shape)
    ]
    variances = [np.ones(size) for size in shape]
    precisions = [like(each[:, None], squares) for each in variances]
    for _ in range(_ROUNDS):
        for mode, sums in enumerate(contractions(squares, cut, precisions)):
            means = to_host(sums)[:, 0] / np.maximum(counts[mode], 1)
            typical = np.median(means[means > 0]) if means.any() else 1.0
            variances[mode] = (means / typical + _FLOOR) / (1 + _FLOOR)
            precisions[mode] = like(1 / variances[mode][:, None], squares)
    shared = {
        mode: np.mean([np.log(variances[m]) for m in group], axis=0) for group in ties for mode in group
    }
    return [np.exp(shared[mode] / 2) for mode in range(len(shape))]


def run_length(residual: Array, mode: int) -> int:
    """The least distance along a mode, among the powers of 2, at which slices are no longer correlated."""
    size, before = residual.shape[mode], (slice(None),) * mode

    def covariance(lag: int) -> float:
        return inner(
            residual[(*before, slice(lag, None), ...)], residual[(*before, slice(size - lag), ...)]
        ) / (size - lag)

    length, limit = 1, _UNCORRELATED * covariance(0) + max(0, covariance(size // 2))
    while 4 * length <= size and covariance(length) > limit:
        length *= 2
    return length
