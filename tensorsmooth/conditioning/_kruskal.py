"""Kruskal's condition for a decomposition to be unique.

A matrix has k-rank k if every k of its columns are independent. Three factors with r columns give a unique
decomposition if their k-ranks add up to at least 2r + 2. Jennrich's condition is the case of k-ranks r, r and
2. A tensor with more modes is *flattened* first: its modes are put into three groups, and each group's factor
is the Khatri-Rao product of its members.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tensorsmooth._base.linalg import gram
from tensorsmooth.conditioning._independence import sigma_min
from tensorsmooth.multilinear._flatten import Groups
from tensorsmooth.multilinear._products import entrywise_product
from tensorsmooth.multilinear._symmetry import distinct_entries, ties_within

_SEARCH_WORK = 2e8
"""The operations allowed for testing subsets of columns. A subset of k columns counts as (k + 4)³."""
_GRAM_RESOLUTION = 1e-6
"""A σ_min from a Gram matrix counts as zero below this."""
_MOST_LABELLINGS = 3**7

Modes = tuple[int, ...]
Doubt = Callable[[Modes, int], float]
"""Given modes and k: the largest σ_min that errors in the data could give to k truly dependent unit
columns."""


class Certificate(NamedTuple):
    groups: Groups
    k_ranks: tuple[int, ...]
    margin: float


def kruskal_certificate(factors: Sequence[np.ndarray], ties: Groups, doubt: Doubt) -> Certificate | None:
    """A flattening that meets the condition, if a bounded search finds one.

    Any k unit columns of a group of modes count as independent if their σ_min is above ``doubt(modes, k)``.
    """
    shape, rank = tuple(factor.shape[0] for factor in factors), factors[0].shape[1]
    flattenings, work_left = _flattenings(shape, ties, rank)[: max(3, 10**9 // rank**3)], _SEARCH_WORK

    @functools.cache
    def margin(modes: Modes, k: int) -> float:
        nonlocal work_left
        if k > _limit(shape, ties, rank, modes):
            return 0.0
        work = 0 if k in (2, rank) else math.comb(rank, k) * (k + 4) ** 3
        if work > work_left:
            return 0.0
        work_left -= work
        least = _least_sigma([factors[mode] for mode in modes], k)
        return least if least > doubt(modes, k) else 0.0

    for groups in flattenings:  # Jennrich's condition needs no subsets, so it comes first
        for rotated in (groups[turn:] + groups[:turn] for turn in range(3)):
            if all(map(margin, rotated, (rank, rank, 2))):
                return Certificate(rotated, (rank, rank, 2), min(map(margin, rotated, (rank, rank, 2))))
    for groups in flattenings:
        limits, k_ranks = [_limit(shape, ties, rank, modes) for modes in groups], list[int]()
        for position, modes in enumerate(groups):
            fewest = max(2, 2 * rank + 2 - sum(k_ranks) - sum(limits[position + 1 :]))
            sizes = range(limits[position] if position < 2 else fewest, fewest - 1, -1)
            found = next((k for k in sizes if margin(modes, k)), None)
            if found is None:
                break
            k_ranks.append(found)
        else:
            return Certificate(groups, tuple(k_ranks), min(map(margin, groups, k_ranks)))
    return None


def _least_sigma(factors: Sequence[np.ndarray], k: int) -> float:
    """The least σ_min of any k columns of the Khatri-Rao product."""
    rank = factors[0].shape[1]
    if k == rank:
        return float(sigma_min(*factors))
    cosines = entrywise_product(gram(factor) for factor in factors)
    if k == 2:
        least = 1 - np.abs(np.triu(cosines, 1)).max()
    else:
        least, subsets = 1.0, itertools.combinations(range(rank), k)
        while least > _GRAM_RESOLUTION**2 and (chunk := list(itertools.islice(subsets, 1 + 10**5 // k**2))):
            index = np.array(chunk)
            least = min(least, np.linalg.eigvalsh(cosines[index[:, :, None], index[:, None, :]]).min())
    return math.sqrt(least) if least > _GRAM_RESOLUTION**2 else 0.0


def _limit(shape: Sequence[int], ties: Groups, rank: int, modes: Modes) -> int:
    """The largest k-rank that the factor of these modes could have."""
    return min(rank, distinct_entries(shape, ties_within(modes, ties)))


def three_way_splits(order: int) -> list[Groups]:
    """The ways to put the modes into three groups, which may be empty; a fixed sample if there are many."""
    if 3**order <= _MOST_LABELLINGS:
        labellings = np.array(list(itertools.product(range(3), repeat=order)))
    else:
        labellings = np.random.default_rng(0).integers(3, size=(_MOST_LABELLINGS, order))
    return [
        tuple(tuple(m for m in range(order) if row[m] == label) for label in range(3))
        for row in labellings.tolist()
    ]


@functools.lru_cache(maxsize=16)
def _flattenings(shape: tuple[int, ...], ties: Groups, rank: int) -> list[Groups]:
    """The groupings that are large enough to meet the condition, the most promising first.

    Within each, the groups are sorted by their number of distinct entries, the largest first.
    """

    @functools.cache
    def room(modes: Modes) -> int:
        return distinct_entries(shape, ties_within(modes, ties))

    def merit(groups: Groups) -> tuple[int, ...]:
        return min(room(groups[1]), 2 * rank), room(groups[2])

    splits = (sorted(split, key=room, reverse=True) for split in three_way_splits(len(shape)))
    roomy = (s for s in splits if room(s[2]) > 1 and sum(min(rank, room(g)) for g in s) >= 2 * rank + 2)
    return sorted(dict.fromkeys(map(tuple, roomy)), key=merit, reverse=True)
