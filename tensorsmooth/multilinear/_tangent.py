"""The Gauss-Newton matrix JᴴJ of a CP model, applied without forming it.

A tangent vector moves each term wᵢ aᵢ ⊗ bᵢ ⊗ ... by xᵢ ⊗ bᵢ ⊗ ... + aᵢ ⊗ yᵢ ⊗ ... + ..., where aᵢ and bᵢ
are unit vectors, so that J does not depend on the weights. Tangent vectors are stacks of shape
(groups of tied modes, largest size, rank), padded with zero rows.
"""

from collections.abc import Callable, Sequence

import numpy as np

from tensorsmooth._base.arrays import Array, conj, eye_like, like, namespace
from tensorsmooth._base.linalg import inner_on_device
from tensorsmooth.multilinear._contract import correlations
from tensorsmooth.multilinear._flatten import Groups
from tensorsmooth.multilinear._model import balanced_split
from tensorsmooth.multilinear._products import column_products, entrywise_product
from tensorsmooth.multilinear._symmetry import tie_of_mode

# Products of all cosines but one come from a division, so no cosine may be smaller than this.
_SMALLEST_COSINE = 1e-9
_SMALLEST_PRECISE_COSINE = 1e-17
_UNCHECKED_STEPS = 4


class Tangent:
    """The tangent space at unit `factors`, one per mode and equal within each group of `ties`.

    `observed` is each entry's weight, which is 0 where it is missing. Where two vectors
    are nearly orthogonal, `normal` keeps seven digits, or with `precise` all of them at some cost in time.
    """

    def __init__(
        self, factors: Sequence[Array], ties: Groups, observed: Array | None = None, *, precise: bool = False
    ) -> None:
        self.xp = xp = namespace(factors[0])
        self.factors, self.ties, self.observed = list(factors), ties, observed
        self.shape = tuple(factor.shape[0] for factor in factors)
        self.is_tied = len(ties) < len(factors)
        self.powers = like([[[len(group)]] for group in ties], factors[0])
        self.points = self.stack([factors[group[0]] for group in ties])
        cosines = self.points.mT @ conj(self.points)
        smallest = _SMALLEST_PRECISE_COSINE if precise else _SMALLEST_COSINE
        cosines[xp.abs(cosines) < smallest] = smallest
        self._other_modes = self.powers[:, :, 0].mT - eye_like(len(ties), cosines) if precise else None
        self.gram = entrywise_product(cosines[tie, ...] for tie in tie_of_mode(ties))
        """The inner products of the unit terms, transposed."""
        self._secants = 1 / cosines
        self.mode_grams = self.gram * self._secants
        """For each group, the same with one of its modes left out: the diagonal blocks of JᴴJ."""

    def stack(self, matrices: Sequence[Array]) -> Array:
        """A tangent vector from one matrix per group."""
        first = matrices[0]
        shape = (len(matrices), max(self.shape), first.shape[1])
        stacked = self.xp.zeros(shape, dtype=first.dtype, device=first.device)
        for position, matrix in enumerate(matrices):
            stacked[position, : matrix.shape[0], :] = matrix
        return stacked

    def unstack(self, vector: Array) -> list[Array]:
        """One matrix per mode."""
        return [vector[tie, :size, :] for tie, size in zip(tie_of_mode(self.ties), self.shape, strict=True)]

    def gather(self, per_mode: Sequence[Array]) -> Array:
        """The adjoint of `unstack`: it turns the `correlations` of a tensor R into JᴴR."""
        return self.stack([sum((per_mode[m] for m in group[1:]), per_mode[group[0]]) for group in self.ties])

    def normal(self, vector: Array) -> Array:
        """JᴴJ times a tangent vector, or each of a batch: O(l d r²), or a pass where entries are missing."""
        if self.observed is not None and vector.ndim > 3:
            return self.xp.stack([self.normal(vector[member, ...]) for member in range(vector.shape[0])])
        if self.observed is not None:
            return self.weighted_normal(vector)
        # By the product rule, the change of a Hadamard product of cosines is a sum of relative changes.
        relative = vector.mT @ conj(self.points)
        relative *= self._secants
        if self._other_modes is None:
            changes = relative * self.powers if self.is_tied else relative
            relative -= self.xp.sum(changes, axis=-3, keepdims=True)
        else:  # a mode's own change can be huge, and taking it out of the sum again would cancel
            sums = -self._other_modes @ self.xp.reshape(relative, (*relative.shape[:-2], -1))
            relative = self.xp.reshape(sums, relative.shape)
        relative *= self.mode_grams
        product = vector @ self.mode_grams - self.points @ relative
        return product * self.powers if self.is_tied else product

    def weighted_normal(self, vector: Array) -> Array:
        change = self.derivative(vector)
        change *= self.observed
        return self.gather(correlations(change, self.factors))

    def of_terms(self, weights: Array) -> Array:
        """Jᴴ times the sum of the terms at these weights, were no entry missing."""
        return self.powers * ((self.points * weights) @ self.mode_grams)

    def derivative(self, vector: Array) -> Array:
        """J times a tangent vector, as a dense tensor."""
        moves, cut = self.unstack(vector), balanced_split(self.shape)
        left = self.xp.concat(_product_and_change(self.factors[:cut], moves[:cut]), axis=1)
        right = self.xp.concat(_product_and_change(self.factors[cut:], moves[cut:])[::-1], axis=1)
        return self.xp.reshape(left @ right.mT, self.shape)

    def inverse_mode_grams(self, damping: Array | float) -> Array:
        """The inverses of the diagonal blocks, each with `damping` added to its diagonal."""
        return self.xp.linalg.inv(self.mode_grams + damping * eye_like(self.gram.shape[0], self.gram))


def _product_and_change(factors: Sequence[Array], moves: Sequence[Array]) -> tuple[Array, Array]:
    """A Khatri-Rao product, and its derivative along `moves`."""
    product, change = factors[-1], moves[-1]
    for factor, move in zip(factors[-2::-1], moves[-2::-1], strict=True):
        change = column_products([factor, change])
        change += column_products([move, product])
        product = column_products([factor, product])
    return product, change


def parameter_count(shape: Sequence[int], ties: Groups, rank: int, known: Sequence[int] = ()) -> int:
    """The degrees of freedom of a model, in which each mode's first `known` columns are fixed."""
    given = sum(min(count, rank) * (size - 1) for count, size in zip(known, shape, strict=False))
    return rank * (1 + sum(shape[group[0]] - 1 for group in ties)) - given


def conjugate_gradients(
    apply: Callable[[Array], Array],
    precondition: Callable[[Array], Array],
    target: Array,
    *,
    tolerance: float,
    max_steps: int,
) -> tuple[Array, bool]:
    """Solve ``apply(x) = target`` to a relative `tolerance`, and say whether that was reached.

    Reading a number makes the host wait for a GPU, so outside NumPy only every few steps are checked.
    """
    stride = 1 if isinstance(target, np.ndarray) else _UNCHECKED_STEPS
    solution, residual = namespace(target).zeros_like(target), 1 * target
    direction = precondition(residual)
    size = inner_on_device(residual, direction)
    enough = tolerance**2 * size
    for step in range(1, max_steps + 1):
        image = apply(direction)
        length = _positive_ratio(size, inner_on_device(direction, image))
        solution += length * direction
        residual -= length * image
        search = precondition(residual)
        previous, size = size, inner_on_device(residual, search)
        if step % stride == 0 and not bool((size > enough) & (length > 0)):
            break
        search += _positive_ratio(size, previous) * direction
        direction = search
    return solution, bool((size <= enough) & (enough >= 0))


def _positive_ratio(above: Array, below: Array) -> Array:
    """Their ratio, or 0 where rounding has made either of them negative, or the ratio huge."""
    is_sound = (above > 0) & (below > 1e-30 * above)
    if namespace(above) is np:
        return above / below if is_sound else 0 * above
    return namespace(above).where(is_sound, above / below, 0 * above)
