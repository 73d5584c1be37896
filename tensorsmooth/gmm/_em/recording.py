"""How finely each column was recorded, which keeps components from collapsing onto repeated values.

A value that was recorded in steps of h could be anywhere within its step. So h²/12, the variance of a uniform
distribution over the step, is added to its square. This added variance is the *blur*.

An *atom* is a frequent value that needs more blur than the rest of its column, such as the zero of a
zero-inflated column.
"""

from typing import NamedTuple

import numpy as np

_RUN = 10
_FINE = 0.01
"""A continuous column's step is this share of the shortest interval that spans `_RUN` gaps between its
values. That is far below the width of any cluster, yet keeps a covariance invertible."""
_SHORT_GAPS = 0.1
"""A rounded column's step is this quantile of the gaps between its values, so a few odd gaps do no harm."""
_RARE = 5
"""A value this many times rarer than both neighbours, such as an imputed mean, is ignored in finding the
step."""
_ATOM_SHARE, _ATOM_ROWS, _ATOM_HEIGHT = 0.01, 5, 5
"""An atom holds more than this share of the rows, and more than this number of them. It is a spike if it
is this many times more frequent than both neighbours."""
_WIDER = 1.5
"""A value becomes an atom only if it needs this many times the blur of its column."""


class Blur(NamedTuple):
    """The variance that is added to each value."""

    variances: np.ndarray
    """The blur of each column."""
    atoms: np.ndarray
    """The atoms' values, with shape (most atoms in a column, d), padded with NaN."""
    atom_variances: np.ndarray
    """Each atom's blur, over and above that of its column."""

    @classmethod
    def none(cls, dimension: int) -> "Blur":
        return cls(np.zeros(dimension), np.zeros((0, dimension)), np.zeros((0, dimension)))

    def of(self, rows: np.ndarray) -> np.ndarray:
        """The blur of each entry of the rows; or, if there are no atoms, one row that serves for all."""
        extras = ((rows == atoms) * own for atoms, own in zip(self.atoms, self.atom_variances, strict=True))
        return sum(extras, self.variances[None])


def blur_of(rows: np.ndarray, weights: np.ndarray) -> Blur:
    """Estimate the blur from distinct, weighted rows. A constant column takes the least step of the
    others."""
    ordered = np.sort(np.ascontiguousarray(rows.T))
    steps, found = _least_steps(ordered), {}
    has_repeats = (ordered[:, 1:] == ordered[:, :-1]).any(axis=1) | (weights.max() > weights.min())
    for column in np.flatnonzero(has_repeats):
        values, positions = np.unique(rows[:, column], return_inverse=True)
        counts = np.bincount(positions, weights) / weights.min()
        steps[column] = step = _step(values, counts)
        found[column] = _atoms(values, counts, step)
    steps[steps == 0] = steps[steps > 0].min() if steps.any() else _FINE
    atoms, extras = np.full((2, max(map(len, found.values()), default=0), len(steps)), np.nan)
    for column, own in found.items():
        atoms[: len(own), column], extras[: len(own), column] = np.reshape(own, (-1, 2)).T
    return Blur(steps**2 / 12, atoms, np.nan_to_num(extras))


def _least_steps(ordered: np.ndarray) -> np.ndarray:
    """The step of a continuous column, from its values sorted along the last axis."""
    if (run := min(_RUN, ordered.shape[-1] - 1)) == 0:
        return np.zeros(ordered.shape[:-1])
    return _FINE * (ordered[..., run:] - ordered[..., :-run]).min(axis=-1)


def _step(values: np.ndarray, counts: np.ndarray) -> float:
    """The step of a column with these distinct, sorted values, which occur `counts` times."""
    if len(values) == 1:
        return 0.0
    if 2 * counts[counts > 1].sum() <= counts.sum():  # continuous, or rounded and thinly sampled
        return max(float(np.diff(values).min()), float(_least_steps(values)))
    is_common = counts * _RARE > np.minimum(np.r_[0, counts[:-1]], np.r_[counts[1:], 0])
    gaps, counts = np.diff(values[is_common]), counts[is_common]
    gap = np.quantile(gaps, _SHORT_GAPS, weights=np.minimum(counts[1:], counts[:-1]), method="inverted_cdf")
    return max(float(gap), float(_least_steps(values)))


def _atoms(values: np.ndarray, counts: np.ndarray, step: float) -> list[tuple[float, float]]:
    """The atoms of one column, as pairs of a value and its extra blur.

    There are two kinds. Where steps are uneven, as in the logarithm of a count, a frequent value takes the
    gap to its nearer neighbour as its step. A spike gets the variance of the nearest other values that
    together are as frequent as it is.
    """
    if len(values) == 1:
        return []
    gaps, padded = np.r_[np.inf, np.diff(values), np.inf], np.r_[0, counts, 0]
    variances = np.minimum(gaps[1:], gaps[:-1]) ** 2 / 12
    is_frequent = counts > max(_ATOM_ROWS, _ATOM_SHARE * counts.sum())
    is_spike = is_frequent & (counts > _ATOM_HEIGHT * np.maximum(padded[2:], padded[:-2]))
    others, shares = values[~is_spike], counts[~is_spike]
    for spike in np.flatnonzero(is_spike & (len(others) > 1)):
        nearest = np.argsort(np.abs(others - values[spike]))
        nearest = nearest[: np.cumsum(shares[nearest]).searchsorted(counts[spike]) + 1]
        variances[spike] = max(variances[spike], np.cov(others[nearest], aweights=shares[nearest], ddof=0))
    atoms = np.flatnonzero(is_frequent & (variances > _WIDER * step**2 / 12))
    return list(zip(values[atoms], variances[atoms] - step**2 / 12, strict=True))
