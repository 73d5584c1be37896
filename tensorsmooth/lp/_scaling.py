"""Rescaling the rows and columns of a matrix, so that results do not depend on the user's units."""

from typing import Any

import numpy as np
from scipy import sparse

_BALANCING_SWEEPS = 40


def row_norms(rows: np.ndarray) -> np.ndarray:
    """The length of each row, right even where the squares overflow or underflow."""
    with np.errstate(over="ignore", under="ignore"):
        norms = np.sqrt(np.vecdot(rows, rows))
    extreme = np.flatnonzero((norms < 1e-140) | (norms > 1e140))
    norms[extreme] = np.hypot.reduce(rows[extreme], axis=1, initial=0.0)
    return norms


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Each row scaled to length 1; zero rows stay zero."""
    norms = row_norms(rows)
    return rows / np.where(norms > 0, norms, 1.0)[:, None]


def balanced_units(sizes: Any) -> np.ndarray:
    """A natural unit for each of the n variables, followed by one for each of the m rows.

    `sizes` holds the matrix's absolute values. Sinkhorn's iteration scales the columns until the non-zero
    entries of every row and column have about the same mean, a state that does not depend on the user's
    units. The largest unit of a variable is 1, and a row's unit is its 1-norm after scaling.
    """

    def row_units(columns: np.ndarray) -> np.ndarray:
        norms = sizes @ columns
        return np.where(norms > 0, norms, 1.0)

    columns = np.ones(sizes.shape[1])
    rows = row_units(columns)
    shares = (1 / rows) @ sizes
    has_zeros = sparse.issparse(sizes) or sizes.min(initial=1.0) == 0
    if has_zeros or shares.max() > 4 * shares.min():  # else it is balanced already
        is_entry, transposed = sizes > 0, sizes.T
        per_row, per_column = is_entry.sum(axis=1), is_entry.sum(axis=0)
        for _ in range(_BALANCING_SWEEPS):
            means = columns * (transposed @ (per_row / rows)) / np.maximum(per_column, 1)
            means[means == 0] = 1.0
            columns = np.clip(columns / means, 1e-100, 1e100)
            rows = row_units(columns)
            if means.max() < 1.2 * means.min():
                break
        columns /= columns.max()
        rows = row_units(columns)
    return np.concatenate([columns, rows])
