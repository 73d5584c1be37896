"""The tools of the proof that a smoothed product has a large part in any fixed subspace."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorsmooth._base.arrays import Array, adjoint, epsilon, like, namespace, take, to_host
from tensorsmooth._base.checks import as_floating, as_matrix
from tensorsmooth._base.results import Result, format_summary
from tensorsmooth.conditioning._inputs import as_finite_factors, in_common_type
from tensorsmooth.conditioning._units import split_lengths
from tensorsmooth.multilinear import khatri_rao


@dataclass(frozen=True, eq=False, repr=False)
class EchelonBasis(Result):
    """A basis whose i-th member is 1 at pivot i, 0 at the earlier pivots, and nowhere above 1 in size.

    Attributes
    ----------
    basis : array
        Vectors in the columns of a (d, D) array, or matrices in a (D, d₁, d₂) array: as they were given.
    pivots : integer array
        Of shape (D,) for vectors, and (D, 2) for matrices, where each pivot is a row and a column.
    permutation : integer array
        All the coordinates (of a matrix, row by row), the pivots first. For vectors,
        ``basis[permutation]`` is lower triangular with a unit diagonal.
    """

    basis: Array
    pivots: np.ndarray
    permutation: np.ndarray

    def summary(self) -> str:
        pivots = np.array2string(self.pivots, threshold=12, separator=", ").replace("\n", "")
        title = f"Echelon basis of {len(self.pivots)} of {len(self.permutation)} dimensions"
        return format_summary(title, {"pivots": pivots})


def orthonormal_basis(matrix: Array) -> Array:
    """Orthonormal columns with the span of the matrix's, which may be dependent or of any lengths."""
    left, values, _ = namespace(matrix).linalg.svd(split_lengths(matrix)[0], full_matrices=False)
    spectrum = to_host(values)
    rank = int(np.sum(spectrum > 4 * epsilon(matrix) * max(spectrum[0], math.sqrt(max(matrix.shape)))))
    return left[:, :rank]


def echelon_basis(subspace: Any) -> EchelonBasis:
    """A row-echelon basis with entries bounded by 1, after a permutation of the coordinates.

    Each vector is 1 at a coordinate where all later ones vanish, so its product with a smoothed
    vector keeps fresh noise after the later products are revealed. The cost is of order d·n².

    Parameters
    ----------
    subspace : array of shape (d, n)
        Columns that span the subspace. They need not be independent.

    Examples
    --------
    >>> echelon = echelon_basis([[0.01], [1.0]])
    >>> echelon.basis.round(9).tolist(), echelon.pivots.tolist()
    ([[0.01], [1.0]], [1])
    """
    spanning = orthonormal_basis(as_matrix(subspace, "subspace"))
    basis, pivots = _eliminate(spanning) if spanning.shape[1] else (spanning, [])
    others = np.setdiff1d(np.arange(basis.shape[0]), pivots)
    chosen = np.array(pivots, dtype=others.dtype)
    return EchelonBasis(basis, chosen, np.concatenate([chosen, others]))


def matrix_echelon_basis(matrices: Any) -> EchelonBasis:
    """The two-dimensional echelon basis of a subspace of matrices: `echelon_basis` of their entries.

    Each member vanishes at the earlier pivots. A basis whose members vanish everywhere above and to
    the left of their pivots, as it is often drawn, does not exist for most subspaces.

    Parameters
    ----------
    matrices : array of shape (n, d₁, d₂)
        Matrices that span the subspace.

    Examples
    --------
    >>> matrix_echelon_basis([[[1, 2], [8, 4]]]).pivots.tolist()
    [[1, 0]]
    """
    stack = as_floating(matrices, "matrices")
    if stack.ndim != 3 or 0 in stack.shape:
        raise ValueError(f"matrices has shape {tuple(stack.shape)}; give a stack of shape (n, rows, columns)")
    xp, (count, *shape) = namespace(stack), stack.shape
    flat = echelon_basis(as_matrix(xp.reshape(stack, (count, -1)), "matrices").mT)
    basis = xp.reshape(flat.basis.mT, (len(flat.pivots), *shape))
    return EchelonBasis(basis, np.column_stack(np.unravel_index(flat.pivots, shape)), flat.permutation)


def _eliminate(columns: Array) -> tuple[Array, list[int]]:
    """Gaussian elimination on independent columns, pivoting on each one's largest entry, by halves."""
    xp, (size, count) = namespace(columns), columns.shape
    if count == 1:
        pivot = int(xp.argmax(xp.abs(columns[:, 0])))
        scaled = columns / columns[pivot, 0]
        scaled[pivot, 0] = 1  # a complex quotient may be off by a rounding
        return scaled, [pivot]
    first, pivots = _eliminate(columns[:, : count // 2])
    rest = columns[:, count // 2 :]
    rest = rest - first @ xp.linalg.solve(take(first, pivots, 0), take(rest, pivots, 0))
    off_pivots = like(~np.isin(np.arange(size), pivots), rest)
    second, later_pivots = _eliminate(rest * off_pivots[:, None])
    return xp.concat([first, second], axis=1), pivots + later_pivots


def subspace_and_factors(subspace: Any, vectors: tuple[Any, ...], name: str) -> tuple[Array, list[Array]]:
    """An orthonormal basis of the subspace, and vectors or matrices as factors whose product fits it."""
    arrays = [as_floating(vector, f"{name}[{index}]") for index, vector in enumerate(vectors)]
    factors = as_finite_factors([array[:, None] if array.ndim == 1 else array for array in arrays], name)
    spanning, *factors = in_common_type([as_matrix(subspace, "subspace"), *factors])
    rows = math.prod(factor.shape[0] for factor in factors)
    if spanning.shape[0] != rows:
        raise ValueError(
            f"subspace has {spanning.shape[0]} rows, but the product of {name} has {rows} entries; "
            "give the spanning vectors as columns, with matrices flattened row by row"
        )
    return orthonormal_basis(spanning), factors


def project(subspace: Any, *vectors: Any) -> Array:
    """The orthogonal projection of a vector u, or of a product u ⊗ v ⊗ ⋯, on a subspace.

    Parameters
    ----------
    subspace : array of shape (d₁·d₂⋯, n)
        Columns that span the subspace. They need not be independent.
    *vectors : arrays of shape (dⱼ,) or (dⱼ, k)
        Given matrices, each column of their Khatri-Rao product is projected.

    Returns
    -------
    array of shape (d₁·d₂⋯,) or (d₁·d₂⋯, k)

    Examples
    --------
    >>> project([[1], [0], [0], [1]], [1, 2], [2, 4]).round(9)
    array([5., 0., 0., 5.])
    """
    basis, factors = subspace_and_factors(subspace, vectors, "vectors")
    projected = basis @ (adjoint(basis) @ khatri_rao(*factors))
    return projected[:, 0] if as_floating(vectors[0], "vectors[0]").ndim == 1 else projected
