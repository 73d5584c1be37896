"""Contractions of a tensor with matrices and with rank-one terms."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from tensorsmooth._base.arrays import Array, conj, like, namespace
from tensorsmooth._base.linalg import inner
from tensorsmooth.multilinear._blocks import Blocked, Sum, Window
from tensorsmooth.multilinear._flatten import other_modes, regroup, unfold
from tensorsmooth.multilinear._model import Model, balanced_split, compose
from tensorsmooth.multilinear._products import column_products, entrywise_product


def mode_product(tensor: Array, matrix: Array, mode: int) -> Array:
    """The tensor with `matrix` applied to every fibre of one mode."""
    xp, shape = namespace(tensor), tuple(tensor.shape)
    if mode == len(shape) - 1:
        product = xp.reshape(tensor, (-1, shape[mode])) @ matrix.mT
    else:
        product = matrix @ xp.reshape(tensor, (math.prod(shape[:mode]), shape[mode], -1))
    return xp.reshape(product, (*shape[:mode], matrix.shape[0], *shape[mode + 1 :]))


def contraction(shape: Sequence[int], modes: Sequence[int], matrix: Array) -> Sum:
    """The sum that contracts `modes` with each column of `matrix`, and keeps the other modes in order."""
    xp, width = namespace(matrix), matrix.shape[1]
    kept = other_modes(modes, len(shape))
    by_mode = xp.reshape(matrix, (*(shape[mode] for mode in modes), width))

    def part(block: Array, window: Window) -> Array:
        rows = xp.reshape(by_mode[(*(window[mode] for mode in modes), ...)], (-1, width))
        return xp.reshape(
            regroup(block, (kept, tuple(modes))) @ rows, (*(block.shape[mode] for mode in kept), width)
        )

    return Sum(part, kept, width)


def contract(tensor: Blocked, modes: Sequence[int], matrix: Array) -> Array:
    """The unfolding with `modes` across, times `matrix`."""
    (product,) = tensor.sums([contraction(tensor.shape, modes, matrix)])
    return namespace(product).reshape(product, (-1, matrix.shape[1]))


def contract_except(stack: Array, factors: Sequence[Array], mode: int) -> Array:
    """Contract row i of `stack`, a raveled tensor, with column i of every factor but one; one column each."""
    xp, count = namespace(stack), stack.shape[0]
    if mode > 0:
        before = column_products(factors[:mode]).mT
        stack = before[:, None, :] @ xp.reshape(stack, (count, before.shape[1], -1))
    if mode < len(factors) - 1:
        after = column_products(factors[mode + 1 :]).mT
        stack = xp.reshape(stack, (count, -1, after.shape[1])) @ after[:, :, None]
    return xp.reshape(stack, (count, -1)).mT


def correlations(block: Array, factors: Sequence[Array]) -> list[Array]:
    """For every mode, the block's inner products with each term's vectors in all the other modes.

    This is the matricised tensor times the Khatri-Rao product. Splitting the modes in halves gives all
    modes for two matrix products.
    """
    cut = balanced_split(block.shape)
    return list(contractions(unfold(block, range(cut)), cut, [conj(factor) for factor in factors]))


def contractions(matrix: Array, cut: int, vectors: Sequence[Array]) -> Iterator[Array]:
    """For each mode in turn, a tensor contracted with the columns of `vectors` in all the other modes.

    `matrix` has the first `cut` modes down its rows. A mode's vectors may be replaced after its turn.
    """
    head, tail = slice(cut), slice(cut, None)
    for half, other, rows in ((head, tail, matrix.mT), (tail, head, matrix)):
        stack = column_products(vectors[other]).mT @ rows
        for position in range(len(vectors[half])):
            yield contract_except(stack, vectors[half], position)
        del stack


class Operand(NamedTuple):
    """A tensor as alternating least squares sees it, however it is stored."""

    contractions: Callable[[Sequence[Array]], Iterator[Array]]
    """As the function of that name."""
    energy: Callable[[], float]
    """The squared norm."""

    @classmethod
    def of(cls, tensor: Array) -> "Operand":
        cut = balanced_split(tensor.shape)
        matrix = unfold(tensor, range(cut))
        return cls(lambda vectors: contractions(matrix, cut, vectors), lambda: inner(matrix, matrix))


def mode_contraction(tensor: Array, vectors: Sequence[Array], mode: int) -> Array:
    """One mode of `contractions`, for one matrix product."""
    cut = balanced_split(tensor.shape)
    matrix, head, tail = unfold(tensor, range(cut)), vectors[:cut], vectors[cut:]
    if mode < cut:
        return contract_except(column_products(tail).mT @ matrix.mT, head, mode)
    return contract_except(column_products(head).mT @ matrix, tail, mode - cut)


def model_contraction(model: Model, vectors: Sequence[Array], mode: int) -> Array:
    """The same for a model's tensor, which is never formed."""
    others = other_modes([mode], len(vectors))
    return (model.factors[mode] * model.weights) @ entrywise_product(
        model.factors[other].mT @ vectors[other] for other in others
    )


def residual_block(block: Array, window: Window, model: Model, observed: Array | None = None) -> Array:
    """A new array that holds a block less the model, and zeros where it is not observed."""
    first, *rest = windowed(model.factors, window)
    residual = compose([first * -model.weights, *rest])
    residual += block
    if observed is not None:
        residual *= observed[window]
    return residual


def less(tensor: Array, model: Model, observed: Array | None = None) -> Array:
    """`residual_block` for a whole tensor."""
    return residual_block(tensor, (slice(None),) * tensor.ndim, model, observed)


def residual_correlations(
    tensor: Blocked, factors: Sequence[Array], *, minus: Model | None = None, observed: Array | None = None
) -> tuple[list[Array], float]:
    """The `correlations` and the squared norm of the tensor less a model, over the observed entries."""

    def parts(block: Array, window: Window) -> list[Array]:
        energy = 0.0
        if minus is not None:
            block = residual_block(block, window, minus, observed)
            energy = inner(block, block)
        return [*correlations(block, windowed(factors, window)), like([energy], block)]

    outputs = [((mode,), factor.shape[1]) for mode, factor in enumerate(factors)]
    *products, energy = tensor.accumulate(parts, [*outputs, ((), 1)])
    return products, float(abs(energy[0]))


def term_products(factors: Sequence[Array]) -> Sum:
    """The sum that gives the tensor's inner product with each rank-one term."""

    def part(block: Array, window: Window) -> Array:
        vectors, cut = [conj(f) for f in windowed(factors, window)], balanced_split(block.shape)
        left = unfold(block, range(cut)) @ column_products(vectors[cut:])
        return namespace(block).sum(left * column_products(vectors[:cut]), axis=0)

    return Sum(part, (), factors[0].shape[1])


def windowed(factors: Sequence[Array], window: Window) -> list[Array]:
    return [factor[rows, :] for factor, rows in zip(factors, window, strict=True)]
