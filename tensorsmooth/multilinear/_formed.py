"""The Gauss-Newton matrix JᴴWJ for weights W on the entries, formed block by block.

Every block comes from one product of W with the factors' pairwise products (Tomasi and Bro, Chemom. Intell.
Lab. Syst. 75, 2005). After that no step of an iteration reads the tensor, and the matrix can be factorised.

Where W does not vary along a mode, only the moves within the span of that mode's factor are coupled to other
modes. Such a mode is *shortened* to a basis of that span.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from tensorsmooth._base.arrays import Array, adjoint, cast, conj, eye_like, namespace, single
from tensorsmooth._base.linalg import cholesky, invert_lower
from tensorsmooth.multilinear._contract import mode_product
from tensorsmooth.multilinear._flatten import Groups, other_modes
from tensorsmooth.multilinear._products import pair_products
from tensorsmooth.multilinear._tangent import Tangent

_MOST_ENTRIES = 2**23
"""The most numbers in the blocks."""
_LARGER, _LARGER_IF_HARD = 5, 60
"""Blocks that are not factorised may hold this many times the tensor's entries."""
_MOST_FACTORISED = 500
"""Unknowns outside the longest mode. Beyond this a factorisation costs more than the iterations it saves."""


def pattern_of(observed: Array) -> Array:
    """The weights, cut to length 1 in each mode that they do not vary along, as when fibres are lost."""
    xp = namespace(observed)
    for mode in range(observed.ndim):
        first = observed[(*[slice(None)] * mode, slice(1), ...)]
        observed = first if bool(xp.all(observed == first)) else observed
    return observed


def is_worth_forming(shape: Sequence[int], pattern: Array, ties: Groups, rank: int, *, is_hard: bool) -> bool:
    """Whether a step costs less with the blocks formed than with a pass for each product.

    A problem `is_hard` where iterations are slow unless each row's own block preconditions them.
    """
    sizes = [min(size, rank) if own == 1 else size for size, own in zip(shape, pattern.shape, strict=True)]
    longest, rest = rank * max(sizes), rank * (sum(sizes) - max(sizes))
    larger = math.inf if rest <= _MOST_FACTORISED else _LARGER_IF_HARD if is_hard else _LARGER
    most = min(_MOST_ENTRIES, larger * math.prod(shape))
    return len(ties) == len(shape) and rest * (longest + rest / 2) < most


class FormedTangent(Tangent):
    """For untied modes. `pattern` is ``pattern_of(observed)``, in the factors' type."""

    def __init__(self, factors: Sequence[Array], ties: Groups, observed: Array, pattern: Array) -> None:
        super().__init__(factors, ties, observed)
        xp, rank, order = self.xp, factors[0].shape[1], len(factors)
        self._bases, short = {}, list(factors)
        for mode in range(order):
            if pattern.shape[mode] == 1 and self.shape[mode] > rank:
                self._bases[mode], short[mode] = xp.linalg.qr(factors[mode])
        self._sizes = [factor.shape[0] for factor in short]
        self._longest = int(np.argmax(self._sizes))
        self._is_factorised = rank * (sum(self._sizes) - max(self._sizes)) <= _MOST_FACTORISED
        # Iterations are bound by the memory that the blocks take, and need few digits.
        self._stored = factors[0] if self._is_factorised else single(factors[0])
        self._rows: dict[int, Array] = {}
        """For each mode, every row's own rank x rank block."""
        self._couplings: dict[tuple[int, int], Array] = {}
        """For each pair of modes, the matrix that takes a shortened move of the second to the first."""
        pairs = [pair_products(factor, size) for factor, size in zip(factors, pattern.shape, strict=True)]
        first_product = functools.cache(lambda mode: mode_product(pattern, pairs[mode].mT, mode))
        for modes in itertools.combinations(range(order), 2):
            m, n = modes[::-1] if modes[1] == self._longest else modes
            first, *rest = sorted(other_modes(modes, order), key=lambda mode: -pattern.shape[mode])
            sums = xp.permute_dims(first_product(first), (m, n, *rest, first))
            for mode in reversed(rest):
                sums = xp.vecdot(conj(pairs[mode]), sums, axis=-2)
            for own, other, axis in ((m, n, 1), (n, m, 0)):
                if own not in self._rows:
                    weighted = sums * xp.expand_dims(pairs[other], axis=1 - axis)
                    self._rows[own] = xp.reshape(xp.sum(weighted, axis=axis), (-1, rank, rank))
            self._couplings[m, n] = self._coupling(sums, short[m], short[n])

    def _coupling(self, sums: Array, left: Array, right: Array) -> Array:
        """Entry (i p, j q) is left[i, q] conj(right[j, p]) sums[i, j, p q]."""
        xp, (size, rank), stored = self.xp, left.shape, self._stored
        sums = xp.permute_dims(xp.reshape(sums, (*sums.shape[:2], rank, rank)), (0, 2, 1, 3))
        block = xp.empty((size, rank, right.shape[0], rank), dtype=stored.dtype, device=stored.device)
        block[...] = cast(sums * left[:, None, None, :], stored)
        block = xp.reshape(block, (size, rank, -1))
        block *= xp.repeat(cast(adjoint(right), stored), rank, axis=1)
        return xp.reshape(block, (size * rank, -1))

    def normal(self, vector: Array) -> Array:
        moves = [cast(move, self._stored) for move in self._shortened(vector)]
        images = [self.xp.zeros_like(move) for move in moves]
        for (m, n), block in self._couplings.items():
            images[m] += moves[n] @ block.mT
            images[n] += conj(conj(moves[m]) @ block)
        return self._by_rows(self._rows, vector) + self._lengthened(images, vector)

    def of_terms(self, weights: Array) -> Array:
        """Over the entries that count."""
        return self._by_rows(self._rows, self.points * weights)

    def inverse(self, added: Array, free: Array) -> Callable[[Array], Array] | None:
        """The inverse of JᴴWJ + diag(`added`) on the entries where `free` is 1; None if rounding forbids it.

        The longest mode's rows are independent, so they are eliminated, and the rest is factorised. Where
        that is too large, it is the inverse of the rows' own blocks alone. Shortened modes count as free.
        """
        xp, eye, longest = self.xp, eye_like(self.points.shape[2], self.points), self._longest
        rows, flags = {}, []
        for mode, size in enumerate(self._sizes):
            own = xp.ones_like(free[mode, :size, :]) if mode in self._bases else free[mode, :size, :]
            diagonal = added[mode, :size, :] * own + (1 - own)
            rows[mode] = self._rows[mode] * own[:, :, None] * own[:, None, :] + diagonal[:, :, None] * eye
            flags.append(own)
        alone = {
            mode: xp.linalg.inv(block[:1, ...] if mode in self._bases else block)
            for mode, block in rows.items()
            if mode in self._bases or not self._is_factorised
        }
        if not self._is_factorised:
            return lambda vector: self._by_rows(alone, vector)

        def block(m: int, n: int) -> Array:
            if m != n:
                return self._couplings[m, n] if (m, n) in self._couplings else adjoint(self._couplings[n, m])
            apart = rows[m][:, :, None, :] * eye_like(self._sizes[m], eye)[:, None, :, None]
            return xp.reshape(apart, (self._sizes[m] * eye.shape[0], -1))

        if (root := cholesky(rows[longest])) is None:
            return None
        rest, whitening = other_modes([longest], len(rows)), xp.linalg.inv(root) * flags[longest][:, None, :]
        across = xp.concat([block(longest, mode) for mode in rest], axis=1)
        across = xp.reshape(whitening @ xp.reshape(across, (*whitening.shape[:2], -1)), across.shape)
        schur = xp.concat([xp.concat([block(m, n) for n in rest], axis=1) for m in rest])
        schur -= adjoint(across) @ across
        kept = xp.concat([flags[mode] for mode in rest], axis=None)
        if (
            root := cholesky(schur * (kept * kept[:, None]) + (1 - kept) * eye_like(kept.shape[0], eye))
        ) is None:
            return None
        lower = invert_lower(root) * kept
        ends = list(itertools.accumulate((self._sizes[mode] * eye.shape[0] for mode in rest), initial=0))

        def apply(vector: Array) -> Array:
            targets = self._shortened(vector)
            first, by_row = targets[longest].shape, (*vector.shape[:-3], *whitening.shape[:2], 1)
            own = xp.reshape(whitening @ xp.reshape(targets[longest], by_row), first)
            others = xp.concat([targets[mode] for mode in rest], axis=-1) - conj(conj(own) @ across)
            others = conj(conj(others @ lower.mT) @ lower)
            moves = [others[..., start:end] for start, end in itertools.pairwise(ends)]
            moves.insert(
                longest, xp.reshape(adjoint(whitening) @ xp.reshape(own - others @ across.mT, by_row), first)
            )
            solution = self._lengthened(moves, vector)
            if self._bases:
                solution += self._by_rows(alone, vector - self._lengthened(targets, vector))
            return solution

        return apply

    def _by_rows(self, blocks: dict[int, Array], vector: Array) -> Array:
        """Each row of these modes times its own block."""
        product = self.xp.zeros_like(vector)
        for mode, stack in blocks.items():
            rows = (..., mode, slice(self.shape[mode]), slice(None))
            if stack.shape[0] == 1:
                product[rows] = vector[rows] @ stack[0, ...].mT
            else:
                product[rows] = (stack @ vector[rows][..., None])[..., 0]
        return product

    def _shortened(self, vector: Array) -> list[Array]:
        """Each mode's move, raveled."""
        moves = [vector[..., mode, :size, :] for mode, size in enumerate(self.shape)]
        for mode, basis in self._bases.items():
            moves[mode] = adjoint(basis) @ moves[mode]
        return [self.xp.reshape(move, (*vector.shape[:-3], -1)) for move in moves]

    def _lengthened(self, moves: Sequence[Array], reference: Array) -> Array:
        vector = self.xp.zeros_like(reference)
        for mode, move in enumerate(moves):
            move = cast(self.xp.reshape(move, (*move.shape[:-1], self._sizes[mode], -1)), vector)
            vector[..., mode, : self.shape[mode], :] = (
                self._bases[mode] @ move if mode in self._bases else move
            )
        return vector
