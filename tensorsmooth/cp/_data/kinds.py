"""The kinds of data: dense in memory, weighted by a mask, and streamed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tensorsmooth._base.arrays import Array, cast, conj, namespace, to_host
from tensorsmooth._base.memory import require_memory
from tensorsmooth.cp._data.base import Data, Slope
from tensorsmooth.cp._data.compress import Frame, compress, core_shape
from tensorsmooth.multilinear import _blocks
from tensorsmooth.multilinear._blocks import Blocked, Sum
from tensorsmooth.multilinear._contract import residual_block, term_products
from tensorsmooth.multilinear._flatten import Groups, other_modes
from tensorsmooth.multilinear._model import Model
from tensorsmooth.multilinear._tangent import Tangent

_OVERSAMPLING = 6
"""Further directions in a streamed core, which its randomised bases need to catch the leading ones."""


class Dense(Data):
    """A complete tensor that fits in memory a few times over."""

    def whole(self) -> Array:
        return self.tensor.load()

    def core(
        self, sizes: Sequence[int], ties: Groups, rng: np.random.Generator, guess: Model | None
    ) -> Frame:
        return compress(self.tensor, sizes, ties, rng)

    def overview(self, rank: int, ties: Groups, rng: np.random.Generator) -> Frame:
        return Frame.of(self.whole())

    def residual(self, model: Model, ties: Groups, rng: np.random.Generator) -> Frame:
        return Frame.of(_less(self.whole(), model))


class Weighted(Data):
    """A tensor in memory with a weight of 0 or 1 on each entry. The hidden entries hold zeros."""

    observed: Array

    def core(
        self, sizes: Sequence[int], ties: Groups, rng: np.random.Generator, guess: Model | None
    ) -> Frame:
        return compress(Blocked(self._filled(guess)), sizes, ties, rng)

    def overview(self, rank: int, ties: Groups, rng: np.random.Generator) -> Frame:
        return Frame.of(self._filled(None))

    def residual(self, model: Model, ties: Groups, rng: np.random.Generator) -> Frame:
        """The observed entries are scaled up to stand for the hidden ones."""
        residual = _less(self.tensor.load(), model, self.observed)
        residual /= self.coverage
        return Frame.of(residual)

    def sketch(self, sums: Sequence[Sum]) -> None:
        return None

    def row_coverage(self, tangent: Tangent) -> Array:
        xp, order = tangent.xp, len(self.shape)
        shares = (xp.mean(self.observed, axis=other_modes([mode], order)) for mode in range(order))
        stacked = tangent.gather([cast(share[:, None], tangent.points) for share in shares])
        return xp.where(stacked == 0, xp.ones_like(stacked), stacked)  # rows that only pad the stack

    def visibility(self, model: Model) -> np.ndarray:
        (shares,) = Blocked(self.observed).sums([term_products([f * conj(f) for f in model.factors])])
        return np.sqrt(np.abs(to_host(shares)))

    def slope(self, model: Model, tangent: Tangent, expected_loss: float) -> Slope:
        return super().slope(model, tangent, 0.0)  # the model's own norm counts hidden entries too

    def _filled(self, guess: Model | None) -> Array:
        """The hidden entries come from `guess`, or else are the mean of the others."""
        array = self.tensor.load()
        xp = namespace(array)
        stand_in = xp.mean(array) / self.coverage if guess is None else guess.to_tensor()
        return xp.where(self.observed != 0, array, stand_in)


@dataclass(frozen=True)
class Streamed(Data):
    """A complete tensor that is never copied. Searches share one compressed copy, which takes four passes."""

    _kept: list[Frame] = field(default_factory=list)

    def core(
        self, sizes: Sequence[int], ties: Groups, rng: np.random.Generator, guess: Model | None
    ) -> Frame:
        kept = self.overview(max(sizes), ties, rng)
        return kept.then(compress(Blocked(kept.tensor), sizes, ties, rng))

    def overview(self, rank: int, ties: Groups, rng: np.random.Generator) -> Frame:
        needed = self._affordable(core_shape(self.shape, rank), ties)
        if not self._kept or math.prod(self._kept[0].tensor.shape) < math.prod(needed):
            self._kept.clear()
            sizes = self._affordable(core_shape(self.shape, rank + _OVERSAMPLING), ties)
            self._kept.append(compress(self.tensor, sizes, ties, rng))
        return self._kept[0]

    def residual(self, model: Model, ties: Groups, rng: np.random.Generator) -> Frame:
        """Only the part that lies in the compressed copy."""
        kept = self.overview(model.rank, ties, rng)
        return Frame(_less(kept.tensor, kept.projected(model)), kept.maps)

    def _affordable(self, wanted: Sequence[int], ties: Groups) -> tuple[int, ...]:
        """The shape `wanted`, with the last modes cut until the core is small enough to be copied."""
        sizes = list(wanted)
        for group in sorted(ties, key=lambda group: (len(group), -group[0])):
            while math.prod(sizes) > _blocks.LARGE_ENTRIES // 2 and sizes[group[0]] > 4:
                for mode in group:
                    sizes[mode] -= 1
        first_step = math.prod(self.shape) * min(np.divide(sizes, self.shape))
        job = f"compressing this tensor to shape {tuple(sizes)}"
        require_memory(3 * 8 * first_step, job, "lower the rank, or fit a part")
        return tuple(sizes)


def _less(array: Array, model: Model, observed: Array | None = None) -> Array:
    return residual_block(array, (slice(None),) * array.ndim, model, observed)
