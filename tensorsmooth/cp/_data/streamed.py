"""A tensor that is too large to copy, and so is read in passes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tensorsmooth._base.memory import require_memory
from tensorsmooth.cp._data.base import Data
from tensorsmooth.cp._data.compress import Frame, compress, core_shape
from tensorsmooth.multilinear import _blocks
from tensorsmooth.multilinear._blocks import Blocked
from tensorsmooth.multilinear._contract import less
from tensorsmooth.multilinear._flatten import Groups
from tensorsmooth.multilinear._model import Model

_OVERSAMPLING = 6
"""Further directions in a streamed core, which its randomised bases need to catch the leading ones."""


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
        return Frame(less(kept.tensor, kept.projected(model)), kept.maps)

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
