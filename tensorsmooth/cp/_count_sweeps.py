"""Sweeps for counts: expectation maximisation, one mode at a time (Chi and Kolda, arXiv 1112.2414).

Each count is shared among the terms in proportion to their rates, and each loading moves to its share.
"""

from collections.abc import Sequence

import numpy as np

from tensorsmooth._base.arrays import Array
from tensorsmooth._base.linalg import column_norms
from tensorsmooth.cp._constraints import Constraint
from tensorsmooth.cp._data.counts import Counts
from tensorsmooth.cp._sweeps import Sweeper
from tensorsmooth.multilinear._contract import Operand
from tensorsmooth.multilinear._products import entrywise_product

_LEAST = 1e-12
"""No entry of a unit vector falls below this, since a loading of 0 could never be given a share again."""


class CountSweeper(Sweeper):
    """For one start, whose weights are the lengths of the non-negative `factors`."""

    def __init__(self, data: Counts, factors: Sequence[Array], constraints: Sequence[Constraint]) -> None:
        super().__init__(Operand(lambda _: iter(()), lambda: data.energy), factors, ridge=0.0)
        self.data, self.constraints = data, constraints
        weights = entrywise_product(column_norms(factor) for factor in factors)
        self._weights = self.xp.clip(weights, min=_LEAST * (float(self.xp.max(weights)) or 1.0))

    def sweep(self) -> np.ndarray:
        """Return what the model explained before its last mode moved, which takes no further pass."""
        xp, data, factors = self.xp, self.data, self.factors
        factors[:] = map(self._positive, factors, self.constraints)
        for mode, constraint in enumerate(self.constraints):
            factors[mode] = factors[mode] * self._weights
            ratios, totals = data.ratios(factors), data.cells.totals(factors, mode)
            if mode == len(factors) - 1:
                loss = data.loss(ratios, float(xp.sum(totals * factors[mode])))
            growth = (data.cells.contract(ratios, factors, mode) + 1e-100) / (totals + 1e-100)
            growth[:, : constraint.count] = 1
            self._last = factors[mode] * growth
            self._weights = column_norms(self._last) + 1e-100
            factors[mode] = self._positive(self._last / self._weights, constraint)
        return np.array([data.energy - loss])

    def _positive(self, factor: Array, constraint: Constraint) -> Array:
        factor = self.xp.clip(factor, min=_LEAST)
        if constraint.known is not None:
            factor[:, : constraint.count] = constraint.known
        return factor

    def _pushed(self, factor: Array, before: Array, push: Array) -> Array:
        """Momentum on the logarithms, which keeps the loadings positive. At most it doubles or halves one."""
        return factor * self.xp.clip((factor + _LEAST) / (before + _LEAST), min=0.5, max=2.0) ** push
