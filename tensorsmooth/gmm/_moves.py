"""Splitting and merging: what each would do to the likelihood, with the other components held still.

A poor local maximum has two components on one cluster and one on two. Merging the first pair costs
little and splitting the second gains much, so the estimates here point to the repair.
"""

import functools
import itertools

import numpy as np

from tensorsmooth.gmm._em import LEAST_EXPONENT, relative_densities
from tensorsmooth.gmm._families import Spherical
from tensorsmooth.gmm._table import Table

_POWER_STEPS = 4
_SPLIT_STEPS = 3
_LEAST_SHARE = 1e-80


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
        """Pairs of each component and the one that explains its rows best, and their losses, least first."""
        explained = self.statistics @ self.coefficients.T
        np.fill_diagonal(explained, -np.inf)
        partners = {tuple(sorted(pair)) for pair in enumerate(explained.argmax(axis=1).tolist())}
        pairs = np.array(sorted(partners))
        ratios = self.table.features.combine(self.family.maximise(self.statistics[pairs].sum(axis=1)))
        ratios -= self.likelihoods
        np.exp(np.clip(ratios, LEAST_EXPONENT, -LEAST_EXPONENT, out=ratios), out=ratios)
        for ratio, (first, second) in zip(ratios, pairs, strict=True):
            ratio += np.abs(1 - self.responsibilities[first] - self.responsibilities[second])
        losses = -np.log(ratios, out=ratios) @ self.table.weights - self.table.collapse(self.statistics)[
            pairs
        ].sum(axis=1)
        ranking = np.argsort(losses)
        return pairs[ranking], losses[ranking]

    @functools.cached_property
    def splits(self) -> tuple[np.ndarray, np.ndarray]:
        """The statistics of each component's two halves, shape (k, 2, features), and the gains."""
        shares = self.responsibilities * self.table.weights
        halves, gains = zip(*(self._split(shares, side) for side in self._cuts(shares)), strict=True)
        best = np.argmax(gains, axis=0), np.arange(len(shares))
        return np.array(halves)[best], np.array(gains)[best]

    def _cuts(self, shares: np.ndarray) -> list[np.ndarray]:
        """Which side each row is on: across each component's longest axis, and its flattest column."""
        points = self.table.standardised
        shares = shares / shares.sum(axis=1, keepdims=True)
        means = shares @ points
        axes = self.rng.standard_normal(means.shape)
        for _ in range(_POWER_STEPS):
            offsets = axes @ points.T
            offsets -= np.vecdot(axes, means)[:, None]
            axes = np.multiply(offsets, shares, out=offsets) @ points
            axes /= np.abs(axes).max(axis=1, keepdims=True) + _LEAST_SHARE
        cuts = [axes @ points.T > np.vecdot(axes, means)[:, None]]
        if not isinstance(self.family, Spherical):
            columns = _most_bimodal(points, shares, means)
            cuts.append(points.T[columns] > np.take_along_axis(means, columns[:, None], 1))
        return cuts

    def _split(self, shares: np.ndarray, side: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A few steps of EM between the two halves of every component at once."""
        features, parts = self.table.features, np.empty((2, *shares.shape))
        np.multiply(shares, side + _LEAST_SHARE, out=parts[0])
        np.multiply(shares, ~side + _LEAST_SHARE, out=parts[1])
        for _ in range(_SPLIT_STEPS):
            halves = features.collect(parts)
            first, second = self.family.maximise(halves)
            log_odds = features.combine(second - first)
            odds = np.exp(np.clip(log_odds, LEAST_EXPONENT, -LEAST_EXPONENT))
            np.divide(shares, 1 + odds, out=parts[0])
            np.multiply(parts[0], odds, out=parts[1])
        gains = np.vecdot(first - self.coefficients, halves.sum(axis=0))
        gains += np.vecdot(shares, np.maximum(np.log(1 + odds), log_odds))
        return halves.swapaxes(0, 1), gains - self.table.collapse(halves).sum(axis=0)

    def candidates(self, count: int, optimism: float) -> list[np.ndarray]:
        """Mixtures of the same size that promise a gain, the best first; `optimism` scales real gains."""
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
        """The cheapest merges beside the best splits, for as long as each move gains."""
        (pairs, losses), gains = self.merges, self.splits[1]
        moves, used = [], set[int]()
        for (first, second), loss in zip(pairs, losses, strict=True):
            split = next((index for index in np.argsort(-gains) if index not in used | {first, second}), None)
            if split is not None and gains[split] > 2 * loss and not used & {first, second}:
                moves.append((first, second, split))
                used |= {first, second, split}
        return moves

    def _apply(self, moves: list[tuple[int, int, int]], half: int = 0) -> np.ndarray:
        """Merge each move's first two components and split its third, whose `half` may join the merge."""
        statistics, halves = self.statistics.copy(), self.splits[0]
        for first, second, split in moves:
            if split in (first, second):
                statistics[first + second - split] += halves[split, half]
                statistics[split] = halves[split, 1 - half]
            else:
                statistics[first] += statistics[second]
                statistics[[second, split]] = halves[split]
        return statistics

    def grown(self, chosen: np.ndarray) -> np.ndarray:
        """The mixture with the chosen components split."""
        return np.concatenate([np.delete(self.statistics, chosen, axis=0), *self.splits[0][chosen]])

    def shrunk(self) -> np.ndarray:
        """The mixture after its cheapest merge."""
        pair = self.merges[0][0]
        return np.vstack([np.delete(self.statistics, pair, axis=0), self.statistics[pair].sum(axis=0)])


def _most_bimodal(points: np.ndarray, shares: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Each component's column of least kurtosis - skewness²: that is 3 for a Gaussian, 1 for two points."""
    squares = points * points
    second, third, fourth = shares @ squares, shares @ (squares * points), shares @ (squares * squares)
    variances = second - means**2
    skews = third - means * (3 * variances + means**2)
    tails = fourth - means * (4 * skews + means * (6 * variances + means**2))
    varies = variances > 1e-6 * second + 1e-30
    variances = np.where(varies, variances, 1)
    return np.where(varies, tails / variances**2 - skews**2 / variances**3, np.inf).argmin(axis=1)
