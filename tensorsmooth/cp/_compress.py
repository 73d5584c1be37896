"""Changes of basis in each mode: compression to the leading directions, and whitening."""

import math
from collections.abc import Sequence

import numpy as np

from tensorsmooth._base.arrays import Array, adjoint, conj, namespace, to_host
from tensorsmooth._base.linalg import gram, norm
from tensorsmooth._base.memory import require_memory
from tensorsmooth._base.random import normal_like
from tensorsmooth.multilinear import _blocks
from tensorsmooth.multilinear._blocks import Blocked
from tensorsmooth.multilinear._contract import contract, mode_product
from tensorsmooth.multilinear._flatten import Groups, other_modes, unfold, ungroup
from tensorsmooth.multilinear._model import Model

# Whitening stops short of directions that are this much weaker than the median, where noise dominates.
_WHITENING_FLOOR = 0.1


def leading_directions(matrix: Array, count: int) -> tuple[Array, Array]:
    """The first left singular vectors, and the squares of their singular values, from the Gram matrix."""
    xp = namespace(matrix)
    squares, vectors = xp.linalg.eigh(matrix @ adjoint(matrix))
    count = min(count, matrix.shape[0])
    return xp.flip(vectors, axis=1)[:, :count], xp.clip(xp.flip(squares), min=0.0)[:count]


def compress(
    tensor: Blocked, sizes: Sequence[int], ties: Groups, rng: np.random.Generator
) -> tuple[Array, list[Array | None]]:
    """The core of shape `sizes`, and an orthonormal basis for each mode that shrank (sequential HOSVD)."""
    bases: list[Array | None] = [None] * len(sizes)
    for group in sorted(ties, key=lambda group: sizes[group[0]] / tensor.shape[group[0]]):
        if sizes[group[0]] < tensor.shape[group[0]]:
            basis = leading_basis(tensor, group[0], sizes[group[0]], rng)
            for mode in group:
                bases[mode], tensor = basis, Blocked(_projected(tensor, mode, basis))
    return tensor.load(), bases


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


def without_null_directions(
    tensor: Array, ties: Groups, precision: float, rng: np.random.Generator
) -> tuple[Array, list[Array | None]]:
    """The tensor in a basis of each mode's span, to rounding, and the bases of the modes that shrank."""
    xp = namespace(tensor)
    bases: list[Array | None] = [None] * tensor.ndim
    for group in sorted(ties, key=lambda group: tensor.shape[group[0]]):
        matrix = unfold(tensor, group[:1])
        size, fibres = matrix.shape
        squares = to_host(xp.linalg.eigvalsh(gram(matrix.mT if size <= fibres else matrix)))
        if squares[0] > max(1e-12, 100 * precision**2) * squares[-1]:
            continue
        sample = matrix if fibres <= size + 8 else matrix @ normal_like(rng, (fibres, size + 8), matrix)
        directions, values, _ = xp.linalg.svd(sample, full_matrices=False)
        span = int(np.sum(to_host(values) > max(1e-13, 2 * precision) * norm(values)))
        for mode in group if 0 < span < min(size, fibres) else ():
            bases[mode] = directions[:, :span]
            tensor = mode_product(tensor, adjoint(directions[:, :span]), mode)
    return tensor, bases


def core_shape(shape: Sequence[int], rank: int) -> tuple[int, ...]:
    """Sizes that hold `rank` components, with a little room for the noise."""
    return tuple(min(size, rank + 2, math.prod(shape) // size) for size in shape)


def streamed_core_shape(shape: Sequence[int], ties: Groups, rank: int) -> tuple[int, ...]:
    """`core_shape`, with the last modes cut further until the core is small enough to be copied."""
    sizes = list(core_shape(shape, rank + 6))
    for group in sorted(ties, key=lambda group: (len(group), -group[0])):
        while math.prod(sizes) > _blocks.LARGE_ENTRIES // 2 and sizes[group[0]] > 4:
            for mode in group:
                sizes[mode] -= 1
    first_step = math.prod(shape) * min(size / full for size, full in zip(sizes, shape, strict=True))
    require_memory(
        3 * 8 * first_step,
        f"compressing this tensor to shape {tuple(sizes)}",
        "lower the rank, or fit a part",
    )
    return tuple(sizes)


def lifted(model: Model, bases: Sequence[Array | None]) -> Model:
    """A model of the core as a model of the tensor."""
    factors = [f if basis is None else basis @ f for f, basis in zip(model.factors, bases, strict=True)]
    return Model(model.weights, factors)


def whiten(tensor: Array, rank: int, ties: Groups) -> tuple[Array, list[Array]]:
    """The tensor with a flat spectrum in every mode, and the matrices that take its factors back.

    Nearly parallel components become well separated, and weak ones as strong as the rest.
    """
    xp, inverses = namespace(tensor), {}
    for group in ties:
        basis, squares = leading_directions(unfold(tensor, group[:1]), rank)
        floor = _WHITENING_FLOOR * squares[squares.shape[0] // 2] + 1e-13 * squares[0] + 1e-300
        lengths = xp.sqrt((squares + floor) / (squares[0] + floor))
        for mode in group:
            tensor, inverses[mode] = mode_product(tensor, adjoint(basis / lengths), mode), basis * lengths
    return tensor, [inverses[mode] for mode in range(tensor.ndim)]
