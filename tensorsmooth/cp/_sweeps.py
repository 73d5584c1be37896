"""Alternating least squares with momentum, for many starts in the same matrix products."""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from tensorsmooth._base.arrays import Array, conj, eye_like, like, namespace, real, to_host
from tensorsmooth._base.budget import Budget
from tensorsmooth._base.linalg import column_norms, unit_columns
from tensorsmooth._base.random import normal_like
from tensorsmooth.multilinear._contract import Operand
from tensorsmooth.multilinear._products import entrywise_product

_ANNEALING_SWEEPS, _DECAY = 25, 0.8

Penalty: TypeAlias = Callable[[np.ndarray, float], np.ndarray]
"""Each term's ridge, from its weight over the typical one, and the share of the energy that is left."""


class Sweeper:
    """Unit factors for `starts` models side by side: columns s·r to (s + 1)·r belong to start s.

    Each solve has `ridge` added to its diagonal, and for a single start the ridges of `penalty` too.
    """

    def __init__(
        self,
        tensor: Array | Operand,
        factors: Sequence[Array],
        *,
        ridge: float,
        penalty: Penalty | None = None,
        starts: int = 1,
    ) -> None:
        self.xp = namespace(factors[0])
        self.tensor = tensor if isinstance(tensor, Operand) else Operand.of(tensor)
        self.factors = [unit_columns(factor) for factor in factors]
        self.starts, self.rank = starts, factors[0].shape[1] // starts
        self.ridge, self.penalty = ridge, penalty
        self.has_settled = False
        """Whether the last `run` ended before its sweeps or the time ran out."""
        self._eye = eye_like(self.rank, factors[0])
        self._penalise(np.ones(self.rank), 1.0)

    @property
    def scaled_factors(self) -> list[Array]:
        """After a sweep, the factors with the weights in the last."""
        return [*self.factors[:-1], self._last]

    def sweep(self) -> np.ndarray:
        """Solve for each mode in turn, at two matrix products in all; return what each start explains."""
        xp, factors, vectors = self.xp, self.factors, [conj(factor) for factor in self.factors]
        grams, diagonal = [self._gram(factor) for factor in factors], self._ridges * self._eye
        for mode, contraction in enumerate(self.tensor.contractions(vectors)):
            products = self._by_start(contraction)
            solved = _solve(entrywise_product(grams[:mode] + grams[mode + 1 :]) + diagonal, products)
            self._last = xp.reshape(solved, (-1, solved.shape[2])).mT
            factors[mode] = unit_columns(self._last)
            grams[mode], vectors[mode] = self._gram(factors[mode]), conj(factors[mode])
        return to_host(xp.sum(real(conj(solved) * (products + self._ridges * solved)), axis=(1, 2)))

    def run(
        self,
        sweeps: int,
        budget: Budget,
        *,
        momentum: float,
        tolerance: float,
        enough: float = -math.inf,
        patience: int = 2,
    ) -> np.ndarray:
        """Each start's share of the energy left unexplained, after sweeps with Nesterov's momentum.

        It ends when that is below `enough`, or `patience` sweeps change it by under `tolerance` of itself.
        """
        energy, before = self.tensor.energy() or 1.0, self.factors
        history, run_length = [np.full(self.starts, np.inf)] * patience, np.zeros(self.starts)
        for _ in budget.steps(sweeps, "searching"):
            current = list(self.factors)
            push = like(
                np.repeat(np.clip((run_length - 1) / (run_length + 1.5), 0, momentum), self.rank), current[0]
            )
            self.factors = [self._pushed(f, old, push) for f, old in zip(current, before, strict=True)]
            before = current
            losses = 1 - self.sweep() / energy
            run_length = np.where(losses > history[-1], 0, run_length + 1)  # an overshoot ends the momentum
            history.append(losses)
            best = losses.min()
            self.has_settled = best < enough or abs(history[-1 - patience].min() - best) < tolerance * best
            if self.has_settled:
                break
            if self.penalty:
                self._penalise(to_host(column_norms(self._last)) * math.sqrt(self.rank / energy), abs(best))
        return losses

    def anneal(self, first: float, budget: Budget) -> None:
        """Sweeps under a ridge that decays from `first`. It keeps terms small where no entry counts."""
        least = self.ridge
        for step in budget.steps(_ANNEALING_SWEEPS, "searching"):
            self.ridge = least + first * _DECAY**step
            self._penalise(np.ones(self.rank), 1.0)
            self.sweep()
        self.ridge = least
        self._penalise(np.ones(self.rank), 1.0)

    def _pushed(self, factor: Array, before: Array, push: Array) -> Array:
        return factor + push * (factor - before)

    def _penalise(self, sizes: np.ndarray, loss: float) -> None:
        ridges = self.ridge + (self.penalty(sizes, loss) if self.penalty else 0 * sizes)
        self._ridges = like(ridges[:, None], self._eye)

    def _by_start(self, factor: Array) -> Array:
        return self.xp.reshape(factor.mT, (self.starts, self.rank, -1))

    def _gram(self, factor: Array) -> Array:
        rows = self._by_start(factor)
        return conj(rows) @ rows.mT


def _solve(matrices: Array, targets: Array) -> Array:
    linalg = namespace(matrices).linalg
    return (
        linalg.solve(matrices, targets)
        if targets.shape[2] < matrices.shape[2]
        else linalg.inv(matrices) @ targets
    )


def random_factors(
    shape: Sequence[int], count: int, rng: np.random.Generator, reference: Array
) -> list[Array]:
    return [unit_columns(normal_like(rng, (size, count), reference)) for size in shape]
