"""Finding the rank-one tensors that span a subspace which fills most of its space.

A rank-one tensor x lies in the subspace when N x = 0, where N spans the complement. Gauss-Newton solves
these equations from many starts at once. A few power iterations first draw the starts towards the part of
the subspace that is not yet accounted for (after Kileel and Pereira, arXiv 1912.04007).
"""

import math
from collections.abc import Sequence

import numpy as np

from tensorsmooth._base.arrays import (
    Array,
    adjoint,
    conj,
    double,
    epsilon,
    eye_like,
    item_bytes,
    namespace,
    single,
    take,
    to_host,
)
from tensorsmooth._base.budget import Budget
from tensorsmooth._base.linalg import squared_column_norms, unit_columns
from tensorsmooth._base.random import normal_like
from tensorsmooth.cp._terms import term_gram
from tensorsmooth.multilinear._contract import contract_except
from tensorsmooth.multilinear._flatten import Groups, other_modes, regroup
from tensorsmooth.multilinear._products import column_products
from tensorsmooth.multilinear._symmetry import tie_of_mode

_POWER_STEPS = 3
_NEWTON_STEPS = 14
_ROUNDS = 60
_PATIENCE = 8
_SAME = 0.99
_ON_SUBSPACE = 1e-3


def rank_one_members(
    basis: Array,
    complement: Array,
    shape: Sequence[int],
    ties: Groups,
    rng: np.random.Generator,
    budget: Budget,
) -> list[Array]:
    """Unit factors of as many rank-one tensors as `basis` has rows, in or near their span.

    The rows of `basis` and `complement` are orthonormal raveled tensors of this `shape` and symmetry.
    """
    xp, rank, expand = namespace(basis), basis.shape[0], tie_of_mode(ties)
    basis = single(basis)
    equations = _Equations(single(complement), shape, ties, rank)
    pool = [normal_like(rng, (shape[group[0]], 0), basis) for group in ties]
    distances, unexplained, found, stalled = np.zeros(0), basis, 0, 0
    for _ in budget.steps(_ROUNDS, "searching a subspace"):
        count = min(rank, max(32, 3 * (rank - found)))
        starts = [unit_columns(normal_like(rng, (shape[group[0]], count), basis)) for group in ties]
        points, reached = equations.solve(_power_iterations(unexplained, starts, ties))
        pool = [xp.concat(pair, axis=1) for pair in zip(pool, points, strict=True)]
        distances = np.concatenate([distances, reached])
        keep = _distinct([pool[tie] for tie in expand], distances)[: rank + 32]
        pool, distances = [take(factor, keep) for factor in pool], distances[keep]

        # Noise moves the true members off the subspace, all by about as much as the nearest ones.
        accepted = int(np.sum(distances <= max(_ON_SUBSPACE, 3 * distances[len(distances) // 8])))
        found, stalled = accepted, stalled + 1 if accepted <= found else 0
        if found >= rank or stalled >= _PATIENCE:
            break
        coordinates = conj(basis) @ column_products([pool[tie][:, :found] for tie in expand])
        unexplained = xp.linalg.qr(coordinates, mode="complete")[0][:, found:].mT @ basis
    fillers = [unit_columns(normal_like(rng, (factor.shape[0], rank), basis)) for factor in pool]
    members = [xp.concat(pair, axis=1)[:, :rank] for pair in zip(pool, fillers, strict=True)]
    if found >= rank and distances[rank // 2] < 1e-5:
        members = _sharpened(members, complement, shape, ties)
    return [members[tie] for tie in expand]


def _sharpened(points: list[Array], complement: Array, shape: Sequence[int], ties: Groups) -> list[Array]:
    """Members that lie on the subspace to single precision, brought there to double precision."""
    equations = _Equations(complement, shape, ties, points[0].shape[1])
    return equations.solve([double(point) for point in points], steps=4)[0]


def _power_iterations(basis: Array, points: list[Array], ties: Groups) -> list[Array]:
    """Project each rank-one tensor on the span of `basis`, and move it towards the best rank-one fit."""
    expand = tie_of_mode(ties)
    for _ in range(_POWER_STEPS):
        projections = (column_products([points[tie] for tie in expand]).mT @ adjoint(basis)) @ basis
        for position, group in enumerate(ties):
            vectors = [conj(points[tie]) for tie in expand]
            points[position] = unit_columns(contract_except(projections, vectors, group[0]))
    return points


def _distinct(factors: Sequence[Array], distances: np.ndarray) -> np.ndarray:
    """The points in order of distance, without those that repeat a nearer one."""
    order = np.argsort(distances, kind="stable")
    same = to_host(abs(term_gram([take(factor, order) for factor in factors])) > _SAME)
    return order[~np.triu(same, 1).any(axis=0)]


class _Equations:
    """N (a ⊗ b ⊗ ...) = 0, in one unit vector per group of tied modes."""

    def __init__(self, complement: Array, shape: Sequence[int], ties: Groups, rank: int) -> None:
        entries = complement.shape[0] * sum(shape[group[0]] for group in ties)
        self.batch = max(
            16, 48 * rank**2 // (entries * item_bytes(complement))
        )  # as large as six Gram matrices
        self.xp = xp = namespace(complement)
        self.resolution = math.sqrt(epsilon(complement))
        self.ties, self.count = ties, complement.shape[0]
        tensor = xp.reshape(conj(complement), (self.count, *shape))
        self.others = [other_modes(group[:1], len(shape)) for group in ties]
        self.slopes = [
            regroup(tensor, (tuple(mode + 1 for mode in others), (group[0] + 1, 0)))
            for group, others in zip(ties, self.others, strict=True)
        ]

    def solve(self, points: list[Array], *, steps: int = _NEWTON_STEPS) -> tuple[list[Array], np.ndarray]:
        """Gauss-Newton from every column, and the distances from the subspace that it reaches."""
        total, batch = points[0].shape[1], self.batch
        pieces = [
            piece
            for start in range(0, total, batch)
            for piece in self._iterate(
                [point[:, start : min(start + batch, total)] for point in points], steps
            )
        ]
        solved = [self.xp.concat(same, axis=1) for same in zip(*(piece for piece, _ in pieces), strict=True)]
        return solved, np.concatenate([distances for _, distances in pieces])

    def _iterate(self, points: list[Array], steps: int) -> list[tuple[list[Array], np.ndarray]]:
        """Columns leave the batch as they converge."""
        finished = []
        for step in range(steps):
            points, moved, distances = self._step(points)
            done = (moved < 3 * self.resolution) | (step == steps - 1)
            if done.any():
                finished.append(([take(p, np.flatnonzero(done)) for p in points], distances[done]))
                points = [take(p, np.flatnonzero(~done)) for p in points]
            if done.all():
                break
        return finished

    def _step(self, points: list[Array]) -> tuple[list[Array], np.ndarray, np.ndarray]:
        xp, expand, count = self.xp, tie_of_mode(self.ties), points[0].shape[1]
        partials = [
            xp.reshape(
                column_products([points[expand[m]] for m in others]).mT @ slope, (count, -1, self.count)
            )
            for others, slope in zip(self.others, self.slopes, strict=True)
        ]
        residual = points[0].mT[:, None, :] @ partials[0]
        slopes = xp.concat(partials, axis=1) if len(partials) > 1 else partials[0]
        normal, gradient = conj(slopes) @ slopes.mT, conj(slopes) @ residual.mT
        squares = squared_column_norms(residual.mT)[:, :, None]
        # Steps stay orthogonal to the vectors: with S the slopes, the Jacobian is S - r vᴴ.
        vectors = xp.concat(points).mT[:, :, None]
        shifted = gradient - vectors * (squares / 2)
        normal -= xp.concat([shifted, vectors], axis=2) @ adjoint(xp.concat([vectors, shifted], axis=2))
        normal += (0.1 * squares + 100 * self.resolution**2) * eye_like(normal.shape[1], normal)
        gradient = gradient - vectors * squares
        step = xp.linalg.solve(normal, gradient)
        left = squares - xp.abs(adjoint(step) @ gradient)

        moved, start = [], 0
        for point, group in zip(points, self.ties, strict=True):
            stop = start + point.shape[0]
            moved.append(unit_columns(point - step[:, start:stop, 0].mT / len(group)))
            start = stop
        lengths = np.sqrt(to_host(squared_column_norms(step))[:, 0])
        # After a short step the linear model tells the new distance; after a long one, the old one must do.
        squared = np.where(lengths < 0.03, np.abs(to_host(left))[:, 0, 0], to_host(squares)[:, 0, 0])
        return moved, lengths, np.sqrt(squared)
