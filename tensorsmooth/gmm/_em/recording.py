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
"""A rounded column's step is this quantile of its gaps, so that a few values between the steps do no harm."""
_ATOM_SHARE, _ATOM_ROWS, _ATOM_HEIGHT = 0.01, 5, 5
"""An atom holds this share of the rows and this many, and is this many times as frequent as its neighbours."""


class Blur(NamedTuple):
    """The variance that recording hides in each value."""

    variances: np.ndarray
    """Of each column."""
    atoms: np.ndarray
    """Values that are far more frequent than their neighbours, as zero often is. NaN pads each column."""
    atom_variances: np.ndarray
    """What each of those hides besides: it is spread as widely as equally many values around it."""

    @classmethod
    def none(cls, dimension: int) -> "Blur":
        return cls(np.zeros(dimension), np.zeros((0, dimension)), np.zeros((0, dimension)))

    def of(self, rows: np.ndarray) -> np.ndarray:
        """For each entry of the rows, or each column if there are no atoms."""
        extras = ((rows == atoms) * own for atoms, own in zip(self.atoms, self.atom_variances, strict=True))
        return sum(extras, self.variances[None])


def medians_and_blur(rows: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, Blur]:
    """Of each column of distinct rows. A constant column takes the least step of the others."""
    ordered = np.sort(np.ascontiguousarray(rows.T))
    steps, found = _least_steps(ordered), {}
    has_repeats = (ordered[:, 1:] == ordered[:, :-1]).any(axis=1) | (weights.max() > weights.min())
    for column in np.flatnonzero(has_repeats):
        values, positions = np.unique(rows[:, column], return_inverse=True)
        counts = np.bincount(positions, weights) / weights.min()
        steps[column], found[column] = _step(values, counts), _atoms(values, counts)
    steps[steps == 0] = steps[steps > 0].min() if steps.any() else _FINE
    atoms, extras = np.full((2, max(map(len, found.values()), default=0), len(steps)), np.nan)
    for column, own in found.items():
        atoms[: len(own), column], extras[: len(own), column] = np.reshape(own, (-1, 2)).T
    return ordered[:, len(rows) // 2], Blur(steps**2 / 12, atoms, np.nan_to_num(extras))


def _least_steps(ordered: np.ndarray) -> np.ndarray:
    """From distinct values in order along the last axis."""
    if (run := min(_RUN, ordered.shape[-1] - 1)) == 0:
        return np.zeros(ordered.shape[:-1])
    return _FINE * (ordered[..., run:] - ordered[..., :-run]).min(axis=-1)


def _step(values: np.ndarray, counts: np.ndarray) -> float:
    if len(values) == 1:
        return 0.0
    gaps = np.diff(values)
    # Where most values are seen once, as in a small sample of a rounded column, the least gap is the step.
    level = _SHORT_GAPS if 2 * counts[counts > 1].sum() > counts.sum() else 0
    gap = np.quantile(gaps, level, weights=np.minimum(counts[1:], counts[:-1]), method="inverted_cdf")
    return max(float(gap), float(_least_steps(values)))


def _atoms(values: np.ndarray, counts: np.ndarray) -> list[tuple[float, float]]:
    """Each atom, and the variance of the nearest other values that are together as frequent."""
    padded, found = np.r_[0, counts, 0], []
    least = np.maximum(_ATOM_HEIGHT * np.maximum(padded[2:], padded[:-2]), _ATOM_ROWS)
    is_atom = (counts > least) & (counts > _ATOM_SHARE * counts.sum())
    others, shares = values[~is_atom], counts[~is_atom]
    for atom in np.flatnonzero(is_atom & (len(others) > 1)):
        nearest = np.argsort(np.abs(others - values[atom]))
        nearest = nearest[: np.cumsum(shares[nearest]).searchsorted(counts[atom]) + 1]
        found.append((values[atom], float(np.cov(others[nearest], aweights=shares[nearest], ddof=0))))
    return found
