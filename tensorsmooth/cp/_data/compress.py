"""A tensor in other coordinates, and compression to each mode's leading directions."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tensorsmooth._base.arrays import Array, adjoint, conj, namespace
from tensorsmooth._base.random import normal_like
from tensorsmooth.multilinear._blocks import Blocked
from tensorsmooth.multilinear._contract import contract, mode_product
from tensorsmooth.multilinear._flatten import Groups, other_modes, unfold, ungroup
from tensorsmooth.multilinear._model import Model


class Frame(NamedTuple):
    """A tensor in other coordinates. Each mode's map takes vectors back.

    A map is a matrix, the diagonal of one, or None for the identity.
    """

    tensor: Array
    maps: Sequence[Array | None]

    @classmethod
    def of(cls, tensor: Array) -> "Frame":
        return cls(tensor, [None] * tensor.ndim)

    def lifted(self, model: Model) -> Model:
        """A model of `tensor` in the first coordinates. Its columns keep their length if the maps do."""
        return Model(model.weights, list(map(_applied, self.maps, model.factors)))

    def projected(self, model: Model) -> Model:
        """The way there, for maps with orthonormal columns."""
        adjoints = (None if basis is None else adjoint(basis) for basis in self.maps)
        return Model(model.weights, list(map(_applied, adjoints, model.factors)))

    def then(self, inner: "Frame") -> "Frame":
        """A frame of `tensor`, with maps that go all the way back."""
        pairs = zip(self.maps, inner.maps, strict=True)
        return Frame(inner.tensor, [outer if own is None else _applied(outer, own) for outer, own in pairs])


def _applied(matrix: Array | None, vectors: Array) -> Array:
    if matrix is None:
        return vectors
    return matrix[:, None] * vectors if matrix.ndim == 1 else matrix @ vectors


def core_shape(shape: Sequence[int], rank: int) -> tuple[int, ...]:
    """Sizes that hold `rank` components, with a little room for the noise."""
    return tuple(min(size, rank + 2, math.prod(shape) // size) for size in shape)


def leading_directions(matrix: Array, count: int) -> tuple[Array, Array]:
    """The first left singular vectors, and the squares of their singular values, from the Gram matrix."""
    xp = namespace(matrix)
    squares, vectors = xp.linalg.eigh(matrix @ adjoint(matrix))
    count = min(count, matrix.shape[0])
    return xp.flip(vectors, axis=1)[:, :count], xp.clip(xp.flip(squares), min=0.0)[:count]


class Thinned(NamedTuple):
    """A few random mixtures of a tensor's slices along one mode. They show its strong terms in the others."""

    tensor: Array
    mode: int
    mixing: Array
    """Its columns have a mean squared length of 1, so terms keep their weights on average."""

    def of(self, model: Model) -> Model:
        return Model(
            model.weights, [self.mixing @ f if m == self.mode else f for m, f in enumerate(model.factors)]
        )


def compress(
    tensor: Blocked,
    sizes: Sequence[int],
    ties: Groups,
    rng: np.random.Generator,
    thinned: Thinned | None = None,
) -> Frame:
    """The tensor in orthonormal bases of at most `sizes` leading directions (sequential HOSVD).

    With `thinned`, the first basis comes from that, and the tensor is read only once.
    """
    bases: list[Array | None] = [None] * len(sizes)
    mixed = None if thinned is None else thinned.mode
    source = None if thinned is None else Blocked(thinned.tensor)
    for group in sorted(
        ties, key=lambda group: (group[0] == mixed, sizes[group[0]] / tensor.shape[group[0]], -group[0])
    ):
        if sizes[group[0]] < tensor.shape[group[0]]:
            shown = tensor if source is None or group[0] == mixed else source
            basis, source = leading_basis(shown, group[0], sizes[group[0]], rng), None
            for mode in group:
                bases[mode], tensor = basis, Blocked(_projected(tensor, mode, basis))
    return Frame(tensor.load(), bases)


def leading_basis(tensor: Blocked, mode: int, size: int, rng: np.random.Generator) -> Array:
    """An orthonormal basis of the `size` leading directions of one mode."""
    xp, shape = namespace(tensor.prototype), tensor.shape
    if size * shape[mode] >= math.prod(shape) and not tensor.is_large:  # as many directions as fibres
        return xp.linalg.qr(unfold(tensor.load(), [mode]))[0]
    if shape[mode] <= max(8 * size, 64) and not tensor.is_large:
        return leading_directions(unfold(tensor.load(), [mode]), size)[0]
    # A long mode: randomised subspace iteration, in three passes.
    others = other_modes([mode], len(shape))
    probes = normal_like(rng, (math.prod(shape) // shape[mode], size), tensor.prototype)
    basis = xp.linalg.qr(contract(tensor, others, probes))[0]
    return xp.linalg.qr(contract(tensor, others, conj(contract(tensor, [mode], conj(basis)))))[0]


def _projected(tensor: Blocked, mode: int, basis: Array) -> Array:
    if not tensor.is_large:
        return mode_product(tensor.load(), adjoint(basis), mode)
    shape = (*tensor.shape[:mode], basis.shape[1], *tensor.shape[mode + 1 :])
    return ungroup(contract(tensor, [mode], conj(basis)), shape, (other_modes([mode], len(shape)), (mode,)))
