"""Alternating least squares, which finds the components of a whitened tensor in a few sweeps."""

from collections.abc import Sequence

import numpy as np

from tensorsmooth._base.arrays import Array, conj, eye_like, like, namespace, real, to_host
from tensorsmooth._base.linalg import inner, squared_column_norms, unit_columns
from tensorsmooth._base.random import normal_like
from tensorsmooth.cp._budget import Budget
from tensorsmooth.multilinear._contract import contract_except
from tensorsmooth.multilinear._flatten import unfold
from tensorsmooth.multilinear._model import balanced_split
from tensorsmooth.multilinear._products import column_products, entrywise_product

_RIDGE = 1e-3
_MOMENTUM = 0.4


class Sweeper:
    """Unit factors, and sweeps that improve them at two matrix products each."""

    def __init__(self, tensor: Array, factors: Sequence[Array]) -> None:
        self.cut = balanced_split(tensor.shape)
        self.matrix = unfold(tensor, range(self.cut))
        self.energy = inner(tensor, tensor)
        self.factors = [unit_columns(factor) for factor in factors]
        self._ridge = _RIDGE * eye_like(factors[0].shape[1], tensor)

    def sweep(self) -> float:
        """Solve for each mode in turn, and return the share of the squared norm that is left unexplained."""
        xp, factors, cut = namespace(self.matrix), self.factors, self.cut
        grams = [factor.mT @ conj(factor) for factor in factors]
        for half, other, matrix in (
            (slice(cut), slice(cut, None), self.matrix.mT),
            (slice(cut, None), slice(cut), self.matrix),
        ):
            stack = conj(column_products(factors[other])).mT @ matrix
            for position, mode in enumerate(range(len(factors))[half]):
                products = contract_except(stack, [conj(factor) for factor in factors[half]], position)
                self.normal = entrywise_product(grams[:mode] + grams[mode + 1 :]) + self._ridge
                self.last = xp.linalg.solve(self.normal.mT, products.mT).mT
                factors[mode] = unit_columns(self.last)
                grams[mode] = factors[mode].mT @ conj(factors[mode])
            del stack
        return 1 - (inner(self.last, products) + _RIDGE * inner(self.last, self.last)) / self.energy

    def run(self, sweeps: int, budget: Budget) -> float:
        """Sweep, with momentum, until a sweep gains less than a small part of one component."""
        share, loss, before = 1 / self._ridge.shape[0], 1.0, self.factors
        for step in budget.steps(sweeps, "searching"):
            current = list(self.factors)
            if step > 1:
                self.factors = [
                    unit_columns(f + _MOMENTUM * (f - old)) for f, old in zip(current, before, strict=True)
                ]
            before, previous, loss = current, loss, self.sweep()
            if loss < 0.05 * share * min(1, 30 * share) or (
                step > 1 and abs(previous - loss) < 0.02 * share * (1 - loss)
            ):
                break
        return loss

    def idle_terms(self) -> np.ndarray:
        """The terms that explain little that the others could not: doubled, or lost in the noise."""
        xp = namespace(self.last)
        costs = to_host(
            squared_column_norms(self.last) / real(xp.linalg.diagonal(xp.linalg.inv(self.normal)))
        )
        return costs < 0.2 * np.median(costs)


def alternate(tensor: Array, rank: int, rng: np.random.Generator, budget: Budget) -> list[Array]:
    """Unit factors from a random start. Idle terms start afresh, and so find what the others left."""
    xp = namespace(tensor)

    def random_factors() -> list[Array]:
        return [unit_columns(normal_like(rng, (size, rank), tensor)) for size in tensor.shape]

    sweeper = Sweeper(tensor, random_factors())
    best, best_loss = sweeper.factors, np.inf
    for _ in budget.steps(5, "searching"):
        loss = sweeper.run(60, budget)
        gain = (best_loss - loss) * rank
        if gain > 0:
            best, best_loss = list(sweeper.factors), loss
        if loss * rank < 0.1 or gain < 0.05 or not (idle := sweeper.idle_terms()).any():
            break
        afresh = like(idle, tensor, xp.bool)
        sweeper.factors = [
            xp.where(afresh, *pair) for pair in zip(random_factors(), sweeper.factors, strict=True)
        ]
    return best
