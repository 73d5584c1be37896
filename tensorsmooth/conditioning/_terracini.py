"""The Gram matrix of Terracini's matrix, whose blocks are orthonormal bases of the terms' tangent spaces.

A `Tangent` vector is redundant: a term's length can change through any of its vectors. Coordinates hold
that change in the first group alone, scaled so that each term's own block of JᴴJ is the identity.
"""

import functools
from collections.abc import Sequence

import numpy as np

from tensorsmooth._base.arrays import Array, conj, eye_like, like, namespace, to_host
from tensorsmooth._base.linalg import inner, norm, squared_column_norms
from tensorsmooth._base.random import normal_like
from tensorsmooth.multilinear._flatten import Groups
from tensorsmooth.multilinear._tangent import Tangent

_SETTLED = 0.003
_BATCH_ENTRIES = 2**16


class Terracini:
    """Vectors have the shape of a `Tangent`'s, with or without a leading batch axis.

    The first `known[mode]` columns of a mode cannot turn.
    """

    def __init__(
        self,
        factors: Sequence[Array],
        ties: Groups,
        observed: Array | None,
        known: Sequence[int],
        precise: bool,
    ) -> None:
        self.tangent = tangent = Tangent(factors, ties, observed, precise=precise)
        self.xp, self.points, self._duals = tangent.xp, tangent.points, conj(tangent.points)
        self._roots = self.xp.sqrt(tangent.powers)
        self._first = like(np.arange(len(ties))[:, None, None] == 0, self.points)
        self._lengthening = self.points * (self._first / tangent.powers - 1 / self._roots)
        self.rank = self.points.shape[2]
        held = np.array([[np.arange(self.rank) < known[group[0]]] for group in ties])
        self._held = like(held, self.points) if held.any() else None
        self.size = self.rank * sum(tangent.shape[group[0]] for group in ties)
        self.batch = max(1, _BATCH_ENTRIES // (len(ties) * self.rank * max(self.rank, *tangent.shape)))
        """How many vectors to take at once, so that they stay in the cache."""
        self.rounding = 2e-14 * float(self.xp.max(self.xp.sum(self.xp.abs(tangent.gram), axis=0)))
        """An eigenvalue that cannot be told from zero."""

    def _along(self, vector: Array) -> Array:
        return self.xp.sum(self._duals * vector, axis=-2, keepdims=True)

    def moves(self, coordinates: Array) -> Array:
        """The tangent vector with these coordinates. The map is Hermitian."""
        return self._unturned(coordinates) / self._roots + self._lengthening * self._along(coordinates)

    def coordinates(self, moves: Array) -> Array:
        along = self._along(moves)
        growth = self.xp.sum(along * self.tangent.powers, axis=-3, keepdims=True)
        return self._unturned(
            moves * self._roots + self.points * (self._first * growth - self._roots * along)
        )

    def _unturned(self, vector: Array) -> Array:
        if self._held is None:
            return vector
        return vector - self._held * (vector - self.points * self._along(vector))

    def squared_changes(self, coordinates: Array) -> np.ndarray:
        """Summed over a batch, one column per term: a row for each group's angle, then one for the weight."""
        along = self._along(coordinates)
        turns = to_host(squared_column_norms((coordinates - self.points * along) / self._roots))
        return np.concatenate([turns, np.abs(to_host(along)[:, 0]) ** 2], axis=1).sum(axis=0)

    def gram(self, coordinates: Array) -> Array:
        return self.moves(self.tangent.normal(self.moves(coordinates)))

    @functools.cached_property
    def mode_inverses(self) -> Array:
        """The inverses of the blocks of JᴴJ that move one group alone."""
        if self._held is None:
            return self.tangent.inverse_mode_grams(100 * self.rounding) / self.tangent.powers
        free = (1 - self._held) * (1 - self._held).mT
        diagonal = (self._held + 100 * self.rounding) * eye_like(self.rank, self.points)
        return self.xp.linalg.inv(self.tangent.mode_grams * free + diagonal) * free

    def _precondition(self, residual: Array) -> Array:
        along = self._along(residual)
        spread = self.tangent.powers * along[:1, ...] - self._roots * along
        return self.coordinates((residual * self._roots + self.points * spread) @ self.mode_inverses)

    def random_moves(self, rng: np.random.Generator) -> Array:
        shapes = [(self.tangent.shape[group[0]], self.rank) for group in self.tangent.ties]
        return self.tangent.stack([normal_like(rng, shape, self.points) for shape in shapes])

    def spectrum(self) -> tuple[np.ndarray, np.ndarray]:
        """For NumPy factors, all eigenvalues and a batch of eigenvectors. Redundant moves get the value 1."""
        heights = np.array([self.tangent.shape[group[0]] for group in self.tangent.ties])
        is_entry = np.arange(self.points.shape[1]) < heights[:, None]
        axes = np.zeros((self.size, *self.points.shape), self.points.dtype)
        axes[:, is_entry] = np.eye(self.size).reshape(self.size, -1, self.rank)
        for batch in np.split(axes, range(self.batch, self.size, self.batch)):
            batch += self.gram(batch) - self.coordinates(self.moves(batch))
        values, vectors = np.linalg.eigh(axes[:, is_entry].reshape(self.size, -1).T)
        axes[:, is_entry] = vectors.T.reshape(self.size, -1, self.rank)
        return values, axes

    def weakest(self, rng: np.random.Generator, max_steps: int) -> tuple[float, Array] | None:
        """The least eigenvalue and its vector, by locally optimal preconditioned descent, if it settles."""
        xp, values = self.xp, []
        search = self.coordinates(self.random_moves(rng) @ self.mode_inverses)
        kept = xp.zeros((0, 2, *search.shape), dtype=search.dtype, device=search.device)
        for step in range(max_steps):
            search = search / norm(search)
            pairs = xp.concat([kept, xp.stack([search, self.gram(search)])[None, ...]])
            kept = _best_mixture(pairs)
            vector, image = kept[0, 0, ...], kept[0, 1, ...]
            values.append(inner(vector, image))
            residual = image - values[-1] * vector
            # Among a few isolated small eigenvalues, descent can pause for as long as it took to reach them.
            window = max(12, step // 4, min(2 * step // 3, 200) if values[-1] < 1e-4 else 0)
            is_level = step >= window and values[-1 - window] < (1 + _SETTLED) * values[-1]
            if is_level or values[-1] < self.rounding or norm(residual) < 1e-7 * values[-1]:
                return values[-1], vector
            search = self._precondition(residual)
        return None


def _best_mixture(pairs: Array) -> Array:
    """From pairs (x, Ax), the unit mixture of least Rayleigh quotient, and its step from the first pair."""
    xp, count = namespace(pairs), pairs.shape[0]
    rows = xp.reshape(pairs, (2 * count, -1))
    products = to_host(conj(rows[::2, :]) @ rows.mT)
    scales = 1 / np.sqrt(products[:, ::2].diagonal().real + 1e-300)
    lengths, axes = np.linalg.eigh(scales[:, None] * products[:, ::2] * scales)
    basis = scales[:, None] * axes[:, lengths > 1e-10] / np.sqrt(lengths[lengths > 1e-10])
    best = basis @ np.linalg.eigh(basis.conj().T @ products[:, 1::2] @ basis)[1][:, 0]
    mixtures = np.stack([best, best * (np.arange(count) > 0)])[:count]
    return xp.reshape(like(mixtures, pairs) @ xp.reshape(pairs, (count, -1)), (-1, *pairs.shape[1:]))
