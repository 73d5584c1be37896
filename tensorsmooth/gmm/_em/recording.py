"""How finely each column was recorded.

A value that was recorded in steps of h stands for any value within its step. So h²/12, the variance of an
even spread over the step, is added to its square. A component then gains nothing by collapsing onto it.
"""

from typing import NamedTuple

import numpy as np

_RUN = 10
_FINE = 0.01
"""A continuous column's step is this share of its narrowest run of `_RUN` values. That is far below the width
of any cluster, and keeps a covariance invertible."""
_SHORT_GAPS = 0.1
"""A rounded column's step is this quantile of its gaps, so that a few odd ones do no harm."""
_RARE = 5
"""A value this many times rarer than both its neighbours lies between the steps, as an imputed one does."""
_ATOM_SHARE, _ATOM_ROWS, _ATOM_HEIGHT = 0.01, 5, 5
"""The least share of the rows and number of them that an atom holds, and its height over its neighbours."""
_WIDER = 1.5
"""Less variance than this multiple of the column's is not worth an atom."""


class Blur(NamedTuple):
    """The variance that recording hides in each value."""

    variances: np.ndarray
    """Of each column."""
    atoms: np.ndarray
    """Frequent values that hide more than that, as the zero of a zero-inflated column does. NaN pads them."""
    atom_variances: np.ndarray
    """How much more."""

    @classmethod
    def none(cls, dimension: int) -> "Blur":
        return cls(np.zeros(dimension), np.zeros((0, dimension)), np.zeros((0, dimension)))

    def of(self, rows: np.ndarray) -> np.ndarray:
        """For each entry of the rows, or each column if there are no atoms."""
        extras = ((rows == atoms) * own for atoms, own in zip(self.atoms, self.atom_variances, strict=True))
        return sum(extras, self.variances[None])


def blur_of(rows: np.ndarray, weights: np.ndarray) -> Blur:
    """For distinct rows. A constant column takes the least step of the others."""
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
    """From distinct values in order along the last axis."""
    if (run := min(_RUN, ordered.shape[-1] - 1)) == 0:
        return np.zeros(ordered.shape[:-1])
    return _FINE * (ordered[..., run:] - ordered[..., :-run]).min(axis=-1)


def _step(values: np.ndarray, counts: np.ndarray) -> float:
    if len(values) == 1:
        return 0.0
    if 2 * counts[counts > 1].sum() <= counts.sum():  # continuous, or rounded and thinly sampled
        return max(float(np.diff(values).min()), float(_least_steps(values)))
    is_common = counts * _RARE > np.minimum(np.r_[0, counts[:-1]], np.r_[counts[1:], 0])
    gaps, counts = np.diff(values[is_common]), counts[is_common]
    gap = np.quantile(gaps, _SHORT_GAPS, weights=np.minimum(counts[1:], counts[:-1]), method="inverted_cdf")
    return max(float(gap), float(_least_steps(values)))


def _atoms(values: np.ndarray, counts: np.ndarray, step: float) -> list[tuple[float, float]]:
    """The frequent values that hide more than the column's step does, and how much more.

    Steps are uneven in the logarithm of a count. A value that towers over its neighbours is spread as widely
    as the nearest others that are together as frequent.
    """
    if len(values) == 1:
        return []
    gaps, padded = np.r_[np.inf, np.diff(values), np.inf], np.r_[0, counts, 0]
    variances = np.minimum(gaps[1:], gaps[:-1]) ** 2 / 12
    is_frequent = counts > max(_ATOM_ROWS, _ATOM_SHARE * counts.sum())
    towers = is_frequent & (counts > _ATOM_HEIGHT * np.maximum(padded[2:], padded[:-2]))
    others, shares = values[~towers], counts[~towers]
    for tower in np.flatnonzero(towers & (len(others) > 1)):
        nearest = np.argsort(np.abs(others - values[tower]))
        nearest = nearest[: np.cumsum(shares[nearest]).searchsorted(counts[tower]) + 1]
        variances[tower] = max(variances[tower], np.cov(others[nearest], aweights=shares[nearest], ddof=0))
    atoms = np.flatnonzero(is_frequent & (variances > _WIDER * step**2 / 12))
    return list(zip(values[atoms], variances[atoms] - step**2 / 12, strict=True))
