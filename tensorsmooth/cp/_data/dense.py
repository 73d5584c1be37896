"""Dense tensors in memory, under squared loss: complete, or with a weight on each entry."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tensorsmooth._base.arrays import Array, cast, conj, namespace, single, to_host
from tensorsmooth._base.linalg import inner
from tensorsmooth._base.random import normal_like, solver_generator
from tensorsmooth.cp._data.base import Data, Linearised, Slope
from tensorsmooth.cp._data.compress import Frame, Thinned, compress
from tensorsmooth.multilinear._blocks import Blocked, Sum
from tensorsmooth.multilinear._contract import (
    Operand,
    correlations,
    less,
    mode_contraction,
    mode_product,
    term_products,
)
from tensorsmooth.multilinear._flatten import Groups, other_modes
from tensorsmooth.multilinear._formed import FormedTangent, is_worth_forming, pattern_of
from tensorsmooth.multilinear._model import Model
from tensorsmooth.multilinear._products import pair_products
from tensorsmooth.multilinear._tangent import Tangent

FEW_MISSING = 0.02
"""So few entries can be filled in from an earlier fit without biasing a new start towards that fit."""
_MIXTURES = 16
"""The slices of a thinned copy. With so many, a term loses half of its weight only once in 1000 draws."""
_THINNED_ENTRIES = 2**19
"""Below this, passes over the tensor are no longer most of the work."""
_MASKED_STEP = 6
"""Under a mask, the fixed cost of a step equals that of the products for this many more terms."""


class _InMemory(Data):
    def with_entries(self, array: Array, observed: Array | None) -> Data:
        data = data_of(array, observed, self.precision)
        return data if self.scale == 1 else replace(data, tensor=Blocked(array / self.scale, self.scale))


class Dense(_InMemory):
    """A complete tensor that fits in memory a few times over."""

    def in_memory(self, guess: Model | None = None) -> tuple[Array, None]:
        return self.tensor.load(), None

    def core(
        self, sizes: Sequence[int], ties: Groups, rng: np.random.Generator, guess: Model | None
    ) -> Frame:
        """A first start has no `guess`. At low rank it takes rough bases, which need only one pass."""
        is_low_rank = guess is None and max(sizes) <= 2 * _MIXTURES
        return compress(self.tensor, sizes, ties, rng, self.thinned if is_low_rank else None)

    def overview(self, rank: int, ties: Groups, rng: np.random.Generator) -> Frame:
        return Frame.of(self.tensor.load())

    @functools.cached_property
    def thinned(self) -> Thinned | None:
        size, mode = max(self.shape), int(np.argmax(self.shape))
        if size < 4 * _MIXTURES or math.prod(self.shape) < _THINNED_ENTRIES:
            return None
        mixing = normal_like(solver_generator(0), (_MIXTURES, size), self.prototype) / math.sqrt(_MIXTURES)
        return Thinned(mode_product(self.tensor.load(), mixing, mode), mode, mixing)

    def residual(self, model: Model, ties: Groups, rng: np.random.Generator) -> Frame:
        return Frame.of(less(self.tensor.load(), model))


class Weighted(_InMemory):
    """A tensor in memory with a weight of 0 or 1 on each entry. The hidden entries hold zeros."""

    observed: Array

    @functools.cached_property
    def _pattern(self) -> Array:
        return pattern_of(self.observed)

    @property
    def _weights(self) -> Array:
        """The pattern in the tensor's type. It can be as large as the tensor, so it is not kept."""
        return cast(self._pattern, self.prototype)

    def in_memory(self, guess: Model | None = None) -> tuple[Array, Array | None]:
        if guess is not None and self.evenness > 1 - FEW_MISSING:
            return self._filled(guess), None
        return self.tensor.load(), self._weights

    def tangent(self, factors: Sequence[Array], ties: Groups, *, is_hard: bool = False) -> Tangent:
        if is_worth_forming(self.shape, self._pattern, ties, factors[0].shape[1], is_hard=is_hard):
            return FormedTangent(factors, ties, self.observed, self._weights)
        return Tangent(factors, ties, self.observed)

    def linearised(self, model: Model, ties: Groups, expected_loss: float, *, is_hard: bool) -> Linearised:
        """Where every slice is nearly whole, steps are nearly as good with the complete tensor's operator."""
        if is_hard or not self._is_nearly_whole:
            return super().linearised(model, ties, expected_loss, is_hard=is_hard)
        tangent = Tangent(model.factors, ties)
        return Linearised(tangent, tangent.powers, self.slope(model, tangent, expected_loss))

    @functools.cached_property
    def _is_nearly_whole(self) -> bool:
        least = (float(namespace(shares).min(shares)) for shares in self._slice_shares)
        return self.evenness > 1 - FEW_MISSING and min(least) > 1 - 5 * FEW_MISSING

    def core(
        self, sizes: Sequence[int], ties: Groups, rng: np.random.Generator, guess: Model | None
    ) -> Frame:
        return compress(Blocked(self._filled(guess)), sizes, ties, rng)

    def overview(self, rank: int, ties: Groups, rng: np.random.Generator) -> Frame:
        return Frame.of(self._filled(None))

    def residual(self, model: Model, ties: Groups, rng: np.random.Generator) -> Frame:
        """The observed entries are scaled up to stand for the hidden ones."""
        trust, share = self._trust
        residual = less(self.tensor.load(), model, trust)
        residual /= share
        return Frame.of(residual)

    def row_normals(self, model: Model, mode: int) -> Array:
        pairs = [pair_products(f, size) for f, size in zip(model.factors, self._pattern.shape, strict=True)]
        sums = mode_contraction(self._weights, pairs, mode)
        return namespace(sums).reshape(sums, (-1, model.rank, model.rank))

    def work(self, rank: int) -> float:
        """Every pair of terms is multiplied by the mask, and each row has a system of its own to solve."""
        return super().work(rank) * (rank + _MASKED_STEP)

    def sketch(self, sums: Sequence[Sum]) -> None:
        return None

    @functools.cached_property
    def _slice_shares(self) -> list[Array]:
        xp, order = namespace(self.observed), len(self.shape)
        means = (xp.mean(self._pattern, axis=other_modes([mode], order))[:, None] for mode in range(order))
        return [
            xp.broadcast_to(cast(m, self.prototype), (size, 1))
            for m, size in zip(means, self.shape, strict=True)
        ]

    def row_coverage(self, tangent: Tangent) -> Array:
        xp, stacked = tangent.xp, tangent.gather(self._slice_shares)
        return xp.where(stacked == 0, xp.ones_like(stacked), stacked)  # rows that only pad the stack

    def visibility(self, model: Model) -> np.ndarray:
        squares = [f * conj(f) for f in model.factors]
        for mode in np.flatnonzero(np.equal(self._pattern.shape, 1)):
            squares[mode] = namespace(squares[mode]).sum(squares[mode], axis=0, keepdims=True)
        (shares,) = Blocked(self._weights).sums([term_products(squares)])
        return np.sqrt(np.abs(to_host(shares)))

    def slope(self, model: Model, tangent: Tangent, expected_loss: float) -> Slope:
        is_formed = isinstance(tangent, FormedTangent)  # or else only the residual shows what is hidden
        return super().slope(model, tangent, expected_loss if is_formed else 0.0)

    @property
    def _trust(self) -> tuple[Array, float]:
        """How far a start may rely on each entry, from 0 to 1, and the mean of that."""
        return self.observed, self.coverage

    def _filled(self, guess: Model | None) -> Array:
        """The hidden entries come from `guess`, or else are the mean of the others."""
        array, (trust, share) = self.tensor.load(), self._trust
        filled = array * trust
        stand_in = namespace(array).mean(filled) / share if guess is None else guess.to_tensor()
        filled += stand_in * (1 - trust)
        return filled


class Uneven(Weighted):
    """The same with any weights, such as the reciprocals of the noise's variances."""

    @functools.cached_property
    def evenness(self) -> float:
        """Kish's effective sample size."""
        total = float(namespace(self.observed).sum(self.observed))
        return total**2 / (inner(self.observed, self.observed) * math.prod(self.shape))

    @functools.cached_property
    def _trust(self) -> tuple[Array, float]:
        """A few entries of great weight must not steer a start, so all above the median count alike."""
        weights, xp = to_host(self._pattern), namespace(self.observed)
        trust = xp.clip(self.observed / float(np.median(weights[weights > 0])), max=1.0)
        return trust, float(xp.mean(trust))

    @functools.cached_property
    def _weighted(self) -> Array:
        return self.tensor.load() * self.observed

    def operand(self, guess: Model | None = None) -> tuple[Operand, Array]:
        return Operand.of(self._weighted)._replace(energy=lambda: self.energy), self._weights

    def correlations(self, factors: Sequence[Array]) -> list[Array]:
        return correlations(self._weighted, factors)

    def further_visibility(self, terms: Model, model: Model) -> np.ndarray:
        """One over the deviation that noise gives to a term's weight, a weighted sum of residuals."""
        trust, share = self._trust
        variances = cast(trust * trust / (self.observed + 1e-300), self.prototype)
        (sums,) = Blocked(variances).sums([term_products([f * conj(f) for f in terms.factors])])
        return np.minimum(share / np.sqrt(np.abs(to_host(sums)) + 1e-300), self.visibility(terms))

    def residual_products(self, model: Model, factors: Sequence[Array]) -> tuple[list[Array], float]:
        residual = less(self.tensor.load(), model)
        weighted = residual * self.observed
        return correlations(weighted, factors), inner(residual, weighted)


def data_of(array: Array, observed: Array | None, precision: float) -> Data:
    """For a tensor in memory that holds zeros where it is not observed."""
    if observed is None:
        return Dense(Blocked(array), inner(array, array), precision)
    coverage = int(namespace(observed).count_nonzero(observed)) / math.prod(array.shape)
    if not bool(namespace(observed).all((observed == 0) | (observed == 1))):
        return Uneven(Blocked(array), inner(array, array * observed), precision, observed, coverage)
    if coverage == 1:
        return data_of(array, None, precision)
    return Weighted(Blocked(array), inner(array, array), precision, single(observed), coverage)
