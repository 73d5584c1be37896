"""The rule for measured data, where one more term is always significant: keep the terms that replicate."""

import math
from collections.abc import Iterator

from tensorsmooth.cp._rank.walk import COLLAPSE, EQUAL, HORIZON, MOST_RANKS, SIMILAR, Walk
from tensorsmooth.cp._search.evidence import CLEAR

STANDS_OUT = 2.5
"""A fall by this factor sets a term apart from a tail of many weak ones."""
_ABOVE_NOISE = 1.6
"""Even with their slices scaled, noisy counts give false terms of up to this multiple of the noise weight."""
_STEP_DOWN = 1.3
"""In a tail that fades into the noise, each term gains less than this multiple of the next one's gain."""
_LEVEL = 2.5
"""Terms within this factor of the second are of like size. In measured data they fall off faster."""
_LARGE = 0.8
"""A term that leaves less than this share of the loss is too strong to belong to a tail of weak ones."""


def collapse_needed(rank: int) -> float:
    """The first term also carries the data's mean, so a fall after it must be much steeper to count."""
    return COLLAPSE**2 if rank == 1 else COLLAPSE


def replicated_rank(walk: Walk, expected: int) -> tuple[int, str]:
    """The rank, and the reason in words. A steep fall has been seen at `expected`, unless that is 0."""
    first = 1
    if expected > HORIZON and expected in walk.known:
        first = expected if _stands_apart(walk, expected) else 1
        expected *= walk.replicates(expected, SIMILAR)
    ranks = list(_ranks(walk, first, expected))
    apart = [rank for rank in ranks if _stands_apart(walk, rank)]
    if max(apart, default=0) <= 1:
        apart += [rank for rank in ranks if _is_last_above_noise(walk, rank)]
    run = _end_of_run([rank for rank in ranks if walk.replicates(rank)])
    if max(apart, default=0) >= max(run, 2) or any(_collapses(walk, rank) for rank in apart):
        rank = max(apart)
    elif run > 1 or (apart and (walk.fall(1) > COLLAPSE or _is_near_noise(walk, 1))):
        rank = max(run, 1)
    else:
        rank = max(ranks, key=lambda rank: (not walk.is_degenerate(rank), rank > 1, walk.fall(rank)))
        roughly = [each for each in ranks if each > 1 and walk.replicates(each, SIMILAR)]
        if walk.fall(rank) > STANDS_OUT or not roughly:
            doubt = "no model of two or more components comes back from both halves of the data"
            return rank, f"the gain in fit falls most after it; {doubt}"
        rank = _end_of_run(roughly)
    end = _why_no_more(walk, rank, is_last=rank == ranks[-1])
    how = "" if walk.replicates(rank) else f", if only roughly (congruence {walk.split_half(rank):.2f})"
    return rank, f"its components come back from both halves of the data{how}, and {end}"


def _why_no_more(walk: Walk, rank: int, *, is_last: bool) -> str:
    if walk.fall(rank) > STANDS_OUT:
        return f"the next would explain {walk.fall(rank) ** 2:.0f} times less than the last"
    if is_last or walk.replicates(rank + 1):
        return "further ones add little"
    if walk.is_degenerate(rank + 1):
        return f"those of rank {rank + 1} cancel each other"
    if walk.split_half(rank + 1) >= EQUAL:
        return f"one of rank {rank + 1} could be noise"
    return f"those of rank {rank + 1} do not"


def _stands_apart(walk: Walk, rank: int) -> bool:
    return walk.fall(rank) > STANDS_OUT and walk.replicates(rank, SIMILAR)


def _is_last_above_noise(walk: Walk, rank: int) -> bool:
    """A milder test for faint terms, whose gain cannot fall steeply and whose halves cannot agree closely."""
    is_above = walk.gain(rank) > _ABOVE_NOISE * walk.at(rank).evidence.noise_weight
    is_last = _is_near_noise(walk, rank) and walk.fall(rank) > _STEP_DOWN
    return is_above and is_last and walk.replicates(rank, SIMILAR)


def _ranks(walk: Walk, first: int, expected: int) -> Iterator[int]:
    """The ranks to judge. They end at the noise, or once new terms are weak and do not replicate."""
    collapse = math.inf
    for rank in range(first, min(max(MOST_RANKS, first + 1), walk.problem.identifiable_rank) + 1):
        yield rank
        fit, evidence, *_ = walk.at(rank)
        if evidence.is_at_rounding or walk.budget.expired or walk.leaves_only_noise(rank):
            return
        collapse = rank if _collapses(walk, rank) and walk.replicates(rank, SIMILAR) else collapse
        needed = SIMILAR if _is_near_noise(walk, rank) else EQUAL
        has_failed = rank > max(first + 1, 2) and not any(
            walk.replicates(r, needed) for r in (rank, rank - 1)
        )
        is_slight = walk.at(rank + 1).fit.loss > _LARGE * fit.loss
        is_level = walk.gain(rank + 1) * _LEVEL > walk.gain(min(rank, first + 1))
        if rank >= max(HORIZON, expected) and (
            has_failed or not (is_level or (walk.replicates(rank) and not is_slight))
        ):
            return
        # Given too few terms for components of like size, each half picks others. A higher rank may agree.
        strength = walk.gain(rank + 1) / evidence.noise_weight
        may_recover = strength > _ABOVE_NOISE and (is_level or strength < 2 * _ABOVE_NOISE)
        if rank > expected and is_slight and ((has_failed and not may_recover) or rank > collapse):
            return


def _collapses(walk: Walk, rank: int) -> bool:
    return walk.fall(rank) > collapse_needed(rank)


def _is_near_noise(walk: Walk, rank: int) -> bool:
    return walk.further(rank) < CLEAR * walk.at(rank).evidence.noise_weight


def _end_of_run(ranks: list[int]) -> int:
    """The last rank before two in a row are absent. One gap is allowed, as a rank can cut through a pair."""
    return next((rank for rank in ranks if rank + 1 not in ranks and rank + 2 not in ranks), 0)
