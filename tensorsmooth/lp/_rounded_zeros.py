"""Finding numbers such as cos(90°) = 6e-17, which are meant to be zero and would change the answer.

An entry is a *suspect* if it is at rounding level compared with the largest coefficient of its row. But a
variable in very small units has such entries too. So a scale is fitted to each row and column from the other,
*sound* entries, and a suspect is kept if those scales predict its size.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import cg

_ROUNDING = 2e-15
_FAR = np.sqrt(_ROUNDING)  # halfway, in digits, between an ordinary entry and a rounded zero


def without_rounded_zeros(c: np.ndarray, A: Any, b: np.ndarray, bounds: np.ndarray) -> tuple[Any, ...]:
    """The program's c, A and b with the rounded zeros made exact, and their number."""
    values = A.data if sparse.issparse(A) else A
    level = _ROUNDING * max(values.max(initial=0.0), -values.min(initial=0.0))
    if not (_has_below(values, level) or _has_below(b, level) or _has_below(c, _ROUNDING * np.abs(c).max())):
        return c, A, b, 0
    # One table holds the objective, the rows with their right sides, and each bound as a row.
    is_side = np.isfinite(bounds) & (bounds != 0)
    bound_rows = sparse.eye_array(len(c), format="csr")[np.nonzero(is_side)[1]]
    blocks = [[c[None], np.zeros((1, 1))], [A, b[:, None]], [bound_rows, bounds[is_side][:, None]]]
    table = sparse.block_array([[sparse.coo_array(block) for block in row] for row in blocks], format="coo")
    table.eliminate_zeros()
    is_zero = _is_rounded_zero(table) & (table.coords[0] <= len(b))
    table.data[is_zero] = 0.0
    rows = table.tocsr()[: 1 + len(b)]
    A = rows[1:, :-1] if sparse.issparse(A) else rows[1:, :-1].toarray()
    return rows[:1, :-1].toarray()[0], A, rows[1:, -1:].toarray()[:, 0], int(is_zero.sum())


def _has_below(values: np.ndarray, level: float) -> bool:
    return bool(values[(-level <= values) & (values <= level)].any())


def _is_rounded_zero(table: sparse.coo_array) -> np.ndarray:
    """Whether each stored entry is a rounded zero. The table's last column holds the right sides."""
    sizes, (rows, columns), (m, n) = np.abs(table.data), table.coords, table.shape
    is_coefficient, largest = columns < n - 1, np.zeros(m)
    np.maximum.at(largest, rows[is_coefficient], sizes[is_coefficient])
    shares = sizes / np.where(largest > 0, largest, 1.0)[rows]
    is_suspect = (shares <= _ROUNDING) & (largest[rows] > 0)
    # A right side is a suspect only if it is also that small compared with the largest right side or bound.
    is_suspect &= is_coefficient | (sizes <= _ROUNDING * sizes[~is_coefficient].max(initial=0.0))
    sound, nodes = ~is_suspect, columns + m
    units, part = _fitted_units(np.log(sizes[sound]), rows[sound], nodes[sound], m + n)
    is_unexplained = np.log(sizes) - (units[rows] - units[nodes]) < np.log(_FAR)
    # Where no chain of sound entries links a suspect's row to its column, the units say nothing about it.
    # A coefficient is then a rounded zero, unless the program plainly mixes very different units.
    has_plain_units = (shares[sound & is_coefficient] > _FAR).all()
    return is_suspect & np.where(part[rows] == part[nodes], is_unexplained, is_coefficient & has_plain_units)


def _fitted_units(
    logs: np.ndarray, rows: np.ndarray, columns: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The least-squares u in logs = u[rows] - u[columns] (Curtis and Reid, 1972), and connected components.

    Rows and columns are the nodes of a graph whose edges are the entries. The normal equations have its
    Laplacian as their matrix. Units can be compared only within one connected component.
    """
    edges = sparse.csr_array((np.ones(len(logs)), (rows, columns)), (count, count))
    degrees = np.maximum(edges.sum(axis=0) + edges.sum(axis=1), 1)
    laplacian = sparse.diags_array(degrees) - edges - edges.T
    right = np.bincount(rows, logs, count) - np.bincount(columns, logs, count)
    units, _ = cg(laplacian, right, atol=1e-3, maxiter=1000, M=sparse.diags_array(1 / degrees))
    return units, connected_components(edges, directed=False)[1]
