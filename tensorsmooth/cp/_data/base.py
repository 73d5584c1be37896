"""The questions that a fit may ask of its data, answered for a complete tensor that is read in passes."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from tensorsmooth._base.arrays import Array, cast, conj, namespace, take, to_host
from tensorsmooth._base.linalg import gram, inner
from tensorsmooth.cp._data.compress import Frame, Thinned
from tensorsmooth.multilinear._blocks import Blocked, Sum, Window
from tensorsmooth.multilinear._contract import Operand, residual_block, residual_correlations, term_products
from tensorsmooth.multilinear._flatten import Groups, other_modes
from tensorsmooth.multilinear._model import Model
from tensorsmooth.multilinear._products import entrywise_product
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
    scatter: float | None = None
    """The variance of the noise times the number of entries, where `loss` is no estimate of that."""


class Linearised(NamedTuple):
    """All that a Gauss-Newton step needs."""

    tangent: Tangent
    diagonal: Array
    """That of the normal operator, or an estimate that is broadcast to it."""
    slope: Slope


@dataclass(frozen=True)
class Data(ABC):
    """A tensor, and which of its entries count. All arithmetic on it is in double precision."""

    tensor: Blocked
    energy: float
    """The squared norm of the entries that count."""
    precision: float = DOUBLE_EPSILON
    """The machine epsilon of the type that the caller stored the tensor in."""
    observed: Array | None = None
    """The entries' weights: 0 where they are missing, and elsewhere 1 on average. None if all are 1."""
    coverage: float = 1.0
    """The share of the entries that count."""

    has_core: ClassVar[bool] = True
    """Whether a least-squares fit to a compressed copy is a good start, and its spectrum shows the rank."""
    resolution: ClassVar[float] = 1e4 * DOUBLE_EPSILON
    """The relative error at which an ill-conditioned fit stalls in double precision."""
    needs_sweeps: ClassVar[bool] = False
    """Whether the loss is so far from quadratic that a sweep must follow every step."""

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

    def operand(self, guess: Model | None = None) -> tuple[Operand, Array | None] | None:
        """As `in_memory`, with the tensor multiplied by its weights."""
        stored = self.in_memory(guess)
        return stored and (Operand.of(stored[0]), stored[1])

    def with_entries(self, array: Array, observed: Array | None) -> "Data":
        """Data under the same loss for other entries in memory, with zeros where they are not observed."""
        raise NotImplementedError

    def part(self, mode: int, rows: np.ndarray) -> "Data":
        """Some of the slices."""
        observed = None if self.observed is None else take(self.observed, rows, mode)
        return self.with_entries(take(self.tensor.load(), rows, mode), observed)

    @property
    def evenness(self) -> float:
        """How many equal entries the weighted ones are worth, as a share of all. It is 1 for plain data."""
        return self.coverage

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

    def residual_products(self, model: Model, factors: Sequence[Array]) -> tuple[list[Array], float]:
        """The `correlations` of minus half the loss's derivative in the model's entries, and the loss."""
        return residual_correlations(self.tensor, factors, minus=model, observed=self.observed)

    def leaves(self, model: Model, loss: float) -> bool:
        """Whether the model has this loss, which it does not once the caller has changed the tensor."""
        return math.isclose(self.residual_products(model, model.factors)[1], loss, rel_tol=1e-2)

    def linearised(self, model: Model, ties: Groups, expected_loss: float, *, is_hard: bool) -> Linearised:
        tangent = self.tangent(model.factors, ties, is_hard=is_hard)
        return Linearised(tangent, self.row_coverage(tangent), self.slope(model, tangent, expected_loss))

    def row_normals(self, model: Model, mode: int) -> Array:
        """The rank x rank normal matrix of each row of one factor, or one for all rows."""
        others = other_modes([mode], len(model.factors))
        return entrywise_product(gram(model.factors[other]) for other in others)[None, ...]

    def slice_squares(self, model: Model) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each mode, the slices' sums of squared residuals, and what noise of variance 1 would give."""

        def parts(block: Array, window: Window) -> list[Array]:
            squares = abs(residual_block(block, window, model)) ** 2
            seen = namespace(block).ones_like(squares)
            if self.observed is not None:
                squares, seen = squares * self.observed[window], cast(self.observed[window] != 0, squares)
            xp, both = namespace(block), (squares, seen)
            return [xp.stack([xp.sum(each, axis=axes) for each in both], axis=1) for axes in besides]

        besides = [other_modes([mode], len(self.shape)) for mode in range(len(self.shape))]
        sums = self.tensor.accumulate(parts, [((mode,), 2) for mode in range(len(self.shape))])
        return [tuple(to_host(each).T) for each in sums]

    def relative_error(self, model: Model, loss: float) -> float:
        """‖tensor - model‖ / ‖tensor‖, with the entries weighted as in least squares."""
        return math.sqrt(loss / self.energy) if self.energy else 0.0

    def tangent(self, factors: Sequence[Array], ties: Groups, *, is_hard: bool = False) -> Tangent:
        """The normal operator JᴴJ of the loss at these unit factors. `is_hard` says that steps were slow."""
        return Tangent(factors, ties)

    def row_coverage(self, tangent: Tangent) -> Array:
        """For each row of a tangent vector, the share of its slice that counts, summed over tied modes."""
        return tangent.powers

    def visibility(self, model: Model) -> np.ndarray:
        """The norm of each unit term on the entries that count."""
        return np.ones(model.rank)

    def hidden_terms(self, model: Model) -> np.ndarray:
        """The terms that lie mostly on entries that do not count."""
        return np.flatnonzero(self.visibility(model) ** 2 < self.coverage / 2)

    def further_visibility(self, terms: Model, model: Model) -> np.ndarray:
        """For unit terms that were fitted to the model's `residual`, the gain in fit per unit of weight."""
        return self.visibility(terms)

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
        products, loss = self.residual_products(model, model.factors)
        entries = math.prod(self.shape) * self.coverage
        error = 5 * DOUBLE_EPSILON * math.sqrt(loss * magnitude / entries) + 2 * DOUBLE_EPSILON**2 * magnitude
        return Slope(loss, tangent.gather(products), error)

    def local_variances(self, model: Model, terms: Model) -> np.ndarray | None:
        """The mean square of the model's residual where each unit term lies: Σ |residual|² |term|².

        None where `further_visibility` has allowed for that already.
        """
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
