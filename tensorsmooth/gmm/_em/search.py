"""The search for the best local maximum on a table: starts, repairs, and the number of components.

A *race* runs EM on several candidate mixtures at once and keeps the best. A *repair* merges two components
and splits one, so that their number stays the same.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from tensorsmooth.gmm._em.families import Full
from tensorsmooth.gmm._em.moves import Moves
from tensorsmooth.gmm._em.starts import kmeans_starts
from tensorsmooth.gmm._em.table import Table

_RACE_WORK = 2e7
"""The operations that one step of a race may take, which sets how many mixtures run side by side."""
_WIDEST_RACE = 6
_OPTIMISM = 3.0
"""A move's estimated gain is multiplied by this. It holds the other components still, so EM gains more."""
_PATIENCE = 2
"""Growth ends when more than this many larger mixtures in a row have failed to improve BIC."""
_CLEAR_NATS = 4
_CLEAR_DEVIATIONS = 8


class Leader(NamedTuple):
    """The best mixture so far, the start that it came from, and how many repairs it has had."""

    statistics: np.ndarray
    score: float
    start: str
    repairs: int = 0
    is_stable: bool = False
    """Whether no move comes near to a gain. Further starts are then skipped."""
    is_clear: bool = True
    """Whether every merge loses more than chance explains. A larger subset is then not needed."""


class Incumbent(NamedTuple):
    """The best fit of another covariance type to the same rows."""

    responsibilities: np.ndarray
    penalised_score: float


def penalised_score(table: Table, leader: Leader) -> float:
    """-BIC / 2n on the table."""
    return leader.score - _price(table) * table.family.parameters(len(leader.statistics))


def _price(table: Table) -> float:
    return math.log(max(table.count, 2)) / (2 * table.count)


def _race_width(table: Table, components: int) -> int:
    return int(np.clip(_RACE_WORK // table.work(components), 2, _WIDEST_RACE))


def best_of(table: Table, starts: np.ndarray, name: str, to_beat: float = -math.inf) -> Leader:
    statistics, scores = table.race(starts, to_beat)
    return Leader(statistics[scores.argmax()], scores.max(), name)


def resume(table: Table, leader: Leader) -> Leader:
    """A leader from another table, carried on by EM on this one."""
    return best_of(table, leader.statistics[None], leader.start)._replace(repairs=leader.repairs)


def _is_clear(table: Table, moves: Moves) -> bool:
    """Whether even the cheapest merge loses more than a component that only fits noise would have gained."""
    loss, gain = moves.merges[1][0] * table.count, moves.splits[1].max() * table.count
    parameters = table.component_parameters
    return loss > min(_CLEAR_NATS * parameters, gain + _CLEAR_DEVIATIONS * math.sqrt(parameters))


def repair(table: Table, leader: Leader, rng: np.random.Generator) -> Leader:
    """Merge and split components for as long as that raises the likelihood."""
    components = len(leader.statistics)
    if components == 1:
        return leader._replace(is_stable=True)
    while not table.budget.expired:
        moves = Moves(table, leader.statistics, rng)
        candidates = moves.candidates(_race_width(table, components), _OPTIMISM)
        # Where a step is costly, the most promising move runs alone first.
        alone = int(table.work(components) > _RACE_WORK / _WIDEST_RACE)
        heats = (
            best_of(table, np.array(heat), leader.start, leader.score)
            for heat in (candidates[:alone], candidates[alone:])
            if heat
        )
        winner = next((rival for rival in heats if rival.score > leader.score + table.least_gain), None)
        if winner is None:
            is_stable = not candidates and not table.is_empty(leader.statistics).any()
            return leader._replace(is_stable=is_stable, is_clear=_is_clear(table, moves))
        leader = winner._replace(repairs=leader.repairs + 1)
    return leader


def search(
    table: Table, components: int, first: Leader | None, fresh_starts: int | None, rng: np.random.Generator
) -> Leader:
    """Repair the first start. If the result is in doubt, or `fresh_starts` asks, try other starts too."""

    def fresh(count: int) -> Leader:
        return best_of(table, kmeans_starts(table, components, count, rng), "k-means++")

    leader, width = repair(table, first or fresh(1), rng), _race_width(table, components)

    def challenged(rival: Leader) -> Leader:
        if abs(rival.score - leader.score) > table.least_gain:
            rival = repair(table, rival, rng)
        return rival if rival.score > leader.score + table.least_gain else leader

    if isinstance(table.family, Full) and not (leader.is_clear or table.budget.expired):
        leader = challenged(_split_start(table, components, rng))
    if fresh_starts is None:
        fresh_starts = 0 if leader.is_stable else width
    for done in range(0, fresh_starts, width):
        if not table.budget.expired:
            leader = challenged(fresh(min(width, fresh_starts - done)))
    return _refilled(table, leader, rng)


def _refilled(table: Table, leader: Leader, rng: np.random.Generator) -> Leader:
    """Give each empty component half of another, even where that gains nothing, as with data on a lattice."""
    for empty in np.flatnonzero(table.is_empty(leader.statistics)):
        halves, gains = Moves(table, leader.statistics, rng).splits
        donors = np.flatnonzero(~table.is_empty(halves).any(axis=1))
        if len(donors) and table.is_empty(leader.statistics[empty]):
            statistics, donor = leader.statistics.copy(), donors[gains[donors].argmax()]
            statistics[[empty, donor]] = halves[donor]
            leader = resume(table, leader._replace(statistics=statistics))
    return leader


def _split_start(table: Table, components: int, rng: np.random.Generator) -> Leader:
    """A start made by splitting one component repeatedly. It finds thin groups that k-means misses."""
    statistics = table.one_component()
    while len(statistics) < components:
        moves = Moves(table, statistics, rng)
        gains = moves.splits[1]
        count = int(np.clip(np.sum(2 * gains > gains.max()), 1, components - len(gains)))
        statistics = moves.grown(count)
    return best_of(table, statistics[None], "splitting")


def choose_components(
    table: Table, most: int, incumbent: Incumbent | None, rng: np.random.Generator
) -> Leader:
    """The mixture of least BIC: grow by splitting while BIC improves, then prune by merging.

    It stops early if it has far more components than the `incumbent` and still has the worse BIC.
    """
    merit = functools.partial(penalised_score, table)

    def settle(statistics: np.ndarray) -> Leader:
        return repair(table, best_of(table, statistics[None], "splitting"), rng)

    best = current = settle(table.one_component())
    component_price = _price(table) * table.component_parameters
    misses = 0
    while len(current.statistics) < most and misses <= _PATIENCE and not table.budget.expired:
        moves = Moves(table, current.statistics, rng)
        gains = moves.splits[1]
        count = int(np.clip(np.sum(gains > component_price), 1, most - len(gains)))
        current = settle(moves.grown(count))
        best, misses = (current, 0) if merit(current) > merit(best) else (best, misses + 1)
        is_large = incumbent and len(current.statistics) > 2 * len(incumbent.responsibilities) + _PATIENCE * 2
        if incumbent and is_large and merit(best) < incumbent.penalised_score:
            return best
    while len(best.statistics) > 1 and not table.budget.expired:
        smaller = settle(Moves(table, best.statistics, rng).shrunk())
        if merit(smaller) < merit(best):
            break
        best = smaller
    return best
