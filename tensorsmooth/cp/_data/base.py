"""The questions that a fit may ask of its data, answered for a complete tensor that is read in passes."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tensorsmooth._base.arrays import Array, cast, conj, to_host
from tensorsmooth._base.linalg import inner
from tensorsmooth.cp._data.compress import Frame, Thinned
from tensorsmooth.multilinear._blocks import Blocked, Sum, Window
from tensorsmooth.multilinear._contract import residual_block, residual_correlations, term_products
from tensorsmooth.multilinear._flatten import Groups
from tensorsmooth.multilinear._model import Model
from tensorsmooth.multilinear._tangent import Tangent

DOUBLE_EPSILON = 2.0**-52


class Slope(NamedTuple):
    """The loss of a model, and the way down from it."""

    loss: float
    """The squared norm of the residual."""
    descent: Array
    """Jᴴ times the residual."""
    rounding_error: float
    """That of `loss`."""


@dataclass(frozen=True)
class Data(ABC):
    """A tensor, and which of its entries count. All arithmetic on it is in double precision."""

    tensor: Blocked
    energy: float
    """The squared norm of the entries that count."""
    precision: float = DOUBLE_EPSILON
    """The machine epsilon of the type that the caller stored the tensor in."""
    observed: Array | None = None
    """1 on the entries that count and 0 elsewhere, or None if all count."""
    coverage: float = 1.0
    """The share of the entries that count."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.tensor.shape

    @property
    def prototype(self) -> Array:
        """An empty array in the library, device and type of the arithmetic."""
        return self.tensor.prototype

    @property
    def scale(self) -> float:
        """What the caller's entries were multiplied by, so that their squares stay in range."""
        return self.tensor.scale

    @abstractmethod
    def core(
        self, sizes: Sequence[int], ties: Groups, rng: np.random.Generator, guess: Model | None
    ) -> Frame:
        """A complete copy, compressed to at most `sizes`. What is not known is taken from `guess`."""

    @abstractmethod
    def overview(self, rank: int, ties: Groups, rng: np.random.Generator) -> Frame:
        """A complete copy that is compressed no more than it must be, and has room for `rank` terms."""

    @abstractmethod
    def residual(self, model: Model, ties: Groups, rng: np.random.Generator) -> Frame:
        """A complete array that stands for the tensor less the model. The caller may overwrite it."""

    def in_memory(self, guess: Model | None = None) -> tuple[Array, Array | None] | None:
        """The tensor and the pattern of its weights, for alternating least squares; None if it is too large.

        Where so few entries are missing that a start cannot tell, `guess` fills them and there is no pattern.
        """
        return None

    @property
    def thinned(self) -> Thinned | None:
        """A far smaller copy that one pass makes, where there is one."""
        return None

    def work(self, rank: int) -> float:
        """What a step of a fit costs, as the entries times the rank of a complete tensor."""
        return math.prod(self.shape) * rank

    def sketch(self, sums: Sequence[Sum]) -> list[Array] | None:
        """Linear functions of the tensor, from one pass; None where they are not known exactly."""
        return self.tensor.sums(sums)

    def correlations(self, factors: Sequence[Array]) -> list[Array]:
        """For each mode, the tensor contracted with each term's vectors in all the other modes."""
        return residual_correlations(self.tensor, factors)[0]

    def tangent(self, factors: Sequence[Array], ties: Groups, *, is_hard: bool = False) -> Tangent:
        """The normal operator JᴴJ of the loss at these unit factors. `is_hard` says that steps were slow."""
        return Tangent(factors, ties)

    def row_coverage(self, tangent: Tangent) -> Array:
        """For each row of a tangent vector, the share of its slice that counts, summed over tied modes."""
        return tangent.powers

    def visibility(self, model: Model) -> np.ndarray:
        """The norm of each unit term on the entries that count."""
        return np.ones(model.rank)

    def slope(self, model: Model, tangent: Tangent, expected_loss: float) -> Slope:
        """One pass, or two if the loss is far below `expected_loss`."""
        weights = cast(model.weights, model.factors[0])
        magnitude = max(self.energy, inner(weights, weights))
        if expected_loss > 1e-7 * magnitude:
            # |T - M|² = |T|² - 2⟨T, M⟩ + |M|² needs no residual, but keeps only the loss's leading digits.
            products, own = self.correlations(model.factors), tangent.of_terms(weights)
            first = model.factors[0] * weights
            square = inner(first, tangent.unstack(own / tangent.powers)[0])
            loss = self.energy - 2 * inner(first, products[0]) + square
            if loss > 1e-8 * magnitude:
                return Slope(loss, tangent.gather(products) - own, 10 * DOUBLE_EPSILON * magnitude)
        products, loss = residual_correlations(
            self.tensor, model.factors, minus=model, observed=self.observed
        )
        entries = math.prod(self.shape) * self.coverage
        error = 5 * DOUBLE_EPSILON * math.sqrt(loss * magnitude / entries) + 2 * DOUBLE_EPSILON**2 * magnitude
        return Slope(loss, tangent.gather(products), error)

    def local_variances(self, model: Model, terms: Model) -> np.ndarray:
        """The mean square of the model's residual where each unit term lies: Σ |residual|² |term|²."""
        along = term_products([factor * conj(factor) for factor in terms.factors])

        def part(block: Array, window: Window) -> Array:
            residual = residual_block(block, window, model, self.observed)
            residual *= conj(residual)
            return along.part(residual, window)

        (sums,) = self.tensor.sums([Sum(part, (), terms.rank)])
        return np.abs(to_host(sums)) / np.maximum(self.visibility(terms) ** 2, DOUBLE_EPSILON)

    def sample(self, window: Window) -> np.ndarray:
        """The entries in a small window, on the host."""
        return to_host(Blocked(self.tensor.array[window], self.scale).load())
