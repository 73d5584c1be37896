"""Splitting and merging: what each would do to the likelihood, with the other components held still.

A poor local maximum has two components on one cluster and one on two. Merging the first pair costs
little and splitting the second gains much, so the estimates here point to the repair (Ueda and others,
Neural Computation 12, 2000).
"""

import functools
import itertools

import numpy as np

from tensorsmooth.gmm._em.expect import LEAST_EXPONENT, relative_densities
from tensorsmooth.gmm._em.splits import best_splits
from tensorsmooth.gmm._em.table import Table


class Moves:
    """The best split of each component of a mixture, and its cheapest merge."""

    def __init__(self, table: Table, statistics: np.ndarray, rng: np.random.Generator) -> None:
        self.table, self.statistics, self.rng = table, statistics, rng
        self.family = table.family.untied()
        self.coefficients = self.family.maximise(statistics)
        densities, sums, self.likelihoods = relative_densities(table.features, self.coefficients)
        self.responsibilities = np.divide(densities, sums, out=densities)

    @functools.cached_property
    def merges(self) -> tuple[np.ndarray, np.ndarray]:
        """Each component paired with the one that best explains its rows, and each merge's loss, least
        first."""
        explained = self.statistics @ self.coefficients.T
        np.fill_diagonal(explained, -np.inf)
        partners = {tuple(sorted(pair)) for pair in enumerate(explained.argmax(axis=1).tolist())}
        pairs = np.array(sorted(partners))
        ratios = self.table.features.combine(self.family.maximise(self.statistics[pairs].sum(axis=1)))
        ratios -= self.likelihoods
        np.exp(np.clip(ratios, LEAST_EXPONENT, -LEAST_EXPONENT, out=ratios), out=ratios)
        for ratio, (first, second) in zip(ratios, pairs, strict=True):
            ratio += np.abs(1 - self.responsibilities[first] - self.responsibilities[second])
        undeserved = self.table.collapse(self.statistics)[pairs].sum(axis=1)
        losses = -np.log(ratios, out=ratios) @ self.table.weights - undeserved
        ranking = np.argsort(losses)
        return pairs[ranking], losses[ranking]

    @functools.cached_property
    def splits(self) -> tuple[np.ndarray, np.ndarray]:
        """The statistics of each component's two halves, shape (k, 2, features), and the gains."""
        return best_splits(self.table, self.responsibilities, self.coefficients, self.rng)

    def candidates(self, count: int, optimism: float) -> list[np.ndarray]:
        """Mixtures of the same size, after a merge and a split, that promise a gain; the best come first.

        There are up to `count` with one such move, preceded by one with several if several gain. The part of
        a split's gain that chance cannot explain is multiplied by `optimism`.
        """
        (pairs, losses), gains = self.merges, self.splits[1]
        by_chance = self.table.component_parameters / self.table.count
        promise = (gains + (optimism - 1) * np.maximum(gains - by_chance, 0))[None] - losses[:, None]
        ranking = np.argsort(-(gains[None] - losses[:, None]), axis=None)
        ranking = ranking[promise.ravel()[ranking] > 0]
        moves = ((*pairs[index // len(gains)], index % len(gains)) for index in ranking)
        singles = (self._apply([move], half) for move in moves for half in range(1 + (move[2] in move[:2])))
        together = self._disjoint_moves()
        return ([self._apply(together)] if len(together) > 1 else []) + list(itertools.islice(singles, count))

    def _disjoint_moves(self) -> list[tuple[int, int, int]]:
        """Moves that share no component: each cheap merge with the best split left, if that clearly gains."""
        (pairs, losses), gains = self.merges, self.splits[1]
        moves, used = [], set[int]()
        for (first, second), loss in zip(pairs, losses, strict=True):
            split = next((index for index in np.argsort(-gains) if index not in used | {first, second}), None)
            if split is not None and gains[split] > 2 * loss and not used & {first, second}:
                moves.append((first, second, split))
                used |= {first, second, split}
        return moves

    def _apply(self, moves: list[tuple[int, int, int]], half: int = 0) -> np.ndarray:
        """The statistics after the moves, each of which merges two components and splits a third.

        If the one to split is also one of the pair, its `half` goes to the other one instead.
        """
        statistics, halves = self.statistics.copy(), self.splits[0]
        for first, second, split in moves:
            if split in (first, second):
                statistics[first + second - split] += halves[split, half]
                statistics[split] = halves[split, 1 - half]
            else:
                statistics[first] += statistics[second]
                statistics[[second, split]] = halves[split]
        return statistics

    def grown(self, count: int) -> np.ndarray:
        """The mixture after the `count` splits that gain most."""
        chosen = np.argsort(-self.splits[1])[:count]
        return np.concatenate([np.delete(self.statistics, chosen, axis=0), *self.splits[0][chosen]])

    def shrunk(self) -> np.ndarray:
        """The mixture after its cheapest merge."""
        pair = self.merges[0][0]
        return np.vstack([np.delete(self.statistics, pair, axis=0), self.statistics[pair].sum(axis=0)])
