"""Sweeps for counts: expectation maximisation, one mode at a time (Chi and Kolda, arXiv 1112.2414).

Each count is shared among the terms in proportion to their rates, and each loading moves to its share.
"""

from collections.abc import Sequence

import numpy as np

from tensorsmooth._base.arrays import Array, epsilon
from tensorsmooth._base.linalg import column_norms
from tensorsmooth.cp._constraints import Constraint
from tensorsmooth.cp._data.counts import Counts
from tensorsmooth.cp._sweeps import Sweeper
from tensorsmooth.multilinear._contract import Operand
from tensorsmooth.multilinear._products import entrywise_product

_JUMP = 0.3
"""A loading that grows is given at least about this share of one event."""


class CountSweeper(Sweeper):
    """For one start, whose weights are the lengths of the non-negative `factors`."""

    def __init__(self, data: Counts, factors: Sequence[Array], constraints: Sequence[Constraint]) -> None:
        super().__init__(Operand(lambda _: iter(()), lambda: data.energy), factors, ridge=0.0)
        self.data, self.constraints = data, constraints
        # A loading of 0 could never be given a share again, and products of smaller ones would underflow.
        self._least = max(1e-14, epsilon(factors[0]) ** (3.5 / len(factors)))
        weights = entrywise_product(column_norms(factor) for factor in factors)
        self._weights = self.xp.clip(weights, min=1e-6 * (float(self.xp.max(weights)) or 1.0))

    def sweep(self) -> np.ndarray:
        """Return what the model explained before its last mode moved, which takes no further pass."""
        xp, data, factors = self.xp, self.data, self.factors
        cells, counts = data.cells, data.values_like(factors[0])
        factors[:] = [xp.clip(factor, min=self._least) for factor in factors]
        for mode, constraint in enumerate(self.constraints):
            factors[mode] = factors[mode] * self._weights
            ratios, totals = cells.quotients(counts, factors), cells.totals(factors, mode)
            if mode == len(factors) - 1:
                loss = data.loss(ratios, float(xp.sum(totals * factors[mode])))
            growth = cells.contract(ratios, factors, mode) / (totals + 1e-35)
            growth[:, : constraint.count] = 1
            # A loading near 0 that should grow would take many sweeps, so it jumps to a part of one event.
            jump = _JUMP * data.least_count * (1 - 1 / xp.clip(growth, min=1.0)) / (totals + 1e-35)
            self._last = xp.maximum(factors[mode] * growth, jump)
            self._weights = column_norms(self._last) + 1e-7 * self._least * float(xp.max(self._weights))
            factors[mode] = xp.clip(self._last / self._weights, min=self._least)
        return np.array([data.energy - loss])

    def _pushed(self, factor: Array, before: Array, push: Array) -> Array:
        """Momentum on the logarithms, which keeps the loadings positive. At most it doubles or halves one."""
        return (
            factor * self.xp.clip((factor + self._least) / (before + self._least), min=0.5, max=2.0) ** push
        )
