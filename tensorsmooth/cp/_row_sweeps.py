"""Alternating least squares where rows have problems of their own: under weights, or a constraint."""

from collections.abc import Iterator, Sequence

import numpy as np

from tensorsmooth._base.arrays import Array, cast, conj, real, to_host
from tensorsmooth._base.linalg import column_norms
from tensorsmooth.cp._constraints import FREE, Constraint
from tensorsmooth.cp._sweeps import Sweeper
from tensorsmooth.multilinear._contract import Operand
from tensorsmooth.multilinear._products import entrywise_product, pair_products

_ROUNDS = 3
"""Rounds of coordinate descent on a constrained factor, which cost little beside the products for it."""


class RowSweeper(Sweeper):
    """`pattern` is broadcast to the weights of the entries, and `tensor` has been multiplied by it.

    The factors must meet the constraints. Their lengths are the weights that a constrained mode starts from.
    """

    def __init__(
        self,
        tensor: Operand,
        factors: Sequence[Array],
        pattern: Array | None,
        constraints: Sequence[Constraint],
        *,
        ridge: float,
        starts: int = 1,
    ) -> None:
        super().__init__(tensor, factors, ridge=ridge, starts=starts)
        self.pattern, self.constraints = pattern, constraints
        self._weights = entrywise_product(column_norms(factor) for factor in factors)

    def sweep(self) -> np.ndarray:
        xp, factors, vectors = self.xp, self.factors, [conj(factor) for factor in self.factors]
        sizes = (1,) * len(factors) if self.pattern is None else self.pattern.shape
        pairs = [self._pairs(factor, size) for factor, size in zip(factors, sizes, strict=True)]
        sums: Iterator[Array]
        if self.pattern is None:
            sums = (entrywise_product(pairs[:mode] + pairs[mode + 1 :]) for mode in range(len(pairs)))
        else:
            sums = Operand.of(cast(self.pattern, factors[0])).contractions(pairs)
        for mode, contraction in enumerate(self.tensor.contractions(vectors)):
            # Every array has the axes (start, row, term), and one more of terms for the normal matrices.
            products = self._rows(contraction)
            normals = xp.reshape(self._rows(next(sums)), (self.starts, -1, self.rank, self.rank))
            ridged, constraint = normals + self._ridges * self._eye, self.constraints[mode]
            if constraint.count == self.rank:
                solved = self._rows(factors[mode] * self._weights)
            elif constraint is not FREE:
                solved = self._descended(ridged, products, factors[mode] * self._weights, constraint)
            elif sizes[mode] == 1:
                solved = products @ xp.linalg.inv(ridged[:, 0, ...]).mT
            else:
                solved = xp.linalg.solve(ridged, products[..., None])[..., 0]
            self._last = self._columns(solved)
            self._weights = column_norms(self._last)
            is_gone = cast(self._weights == 0, self._weights)  # it keeps its direction, so it can come back
            factors[mode] = (self._last + is_gone * factors[mode]) / (self._weights + is_gone)
            pairs[mode], vectors[mode] = self._pairs(factors[mode], sizes[mode]), conj(factors[mode])
        fitted = (normals @ solved[..., None])[..., 0]
        return to_host(xp.sum(real(conj(solved) * (2 * products - fitted)), axis=(1, 2)))

    def _descended(self, normals: Array, products: Array, factor: Array, constraint: Constraint) -> Array:
        """Each term's column in turn moves to its best allowed place (HALS; Cichocki and Phan, 2009)."""
        xp = self.xp
        rows = 1 * self._rows(factor)
        if constraint.is_nonnegative:  # momentum may have overshot
            rows[..., constraint.count :] = xp.clip(rows[..., constraint.count :], min=0.0)
        diagonal, zero = xp.linalg.diagonal(normals), xp.zeros_like(rows[..., 0])
        normals, products = normals / diagonal[..., None], products / diagonal
        for term in list(range(constraint.count, self.rank)) * _ROUNDS:
            if normals.shape[1] == 1:
                fitted = (rows @ normals[:, 0, term, :, None])[..., 0]
            else:
                fitted = xp.vecdot(conj(normals[..., term, :]), rows)
            best = rows[..., term] + products[..., term] - fitted
            rows[..., term] = xp.maximum(best, zero) if constraint.is_nonnegative else best
        return rows

    def _pairs(self, factor: Array, size: int) -> Array:
        return self._columns(pair_products(self._rows(factor), size))

    def _rows(self, columns: Array) -> Array:
        return self.xp.permute_dims(self.xp.reshape(columns, (columns.shape[0], self.starts, -1)), (1, 0, 2))

    def _columns(self, rows: Array) -> Array:
        return self.xp.reshape(self.xp.permute_dims(rows, (1, 0, 2)), (rows.shape[1], -1))
