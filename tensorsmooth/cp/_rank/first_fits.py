"""The fits that a search for the rank starts from, in the order in which they are tried."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from tensorsmooth._base.budget import Budget
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._rank.choose import best_knee
from tensorsmooth.cp._rank.ladder import STEP, climb
from tensorsmooth.cp._rank.spectrum import FEW, Spectrum, crowd_in
from tensorsmooth.cp._rank.walk import COLLAPSE
from tensorsmooth.cp._refine import Fit, Stop
from tensorsmooth.cp._search.compare import Ranks
from tensorsmooth.cp._search.loop import Outcome, first_fit, fit_from
from tensorsmooth.cp._search.noise import can_hide_terms
from tensorsmooth.cp._terms import no_terms

_TINY = 64
"""In a tensor of so few entries no term can stand out from noise, so it is fitted exactly instead."""
_SMALL = 5000
"""With so few observations, singular values say little about the rank, but every rank can be tried."""
_CHEAP_GROWTH = 1e6
"""Up to this work, terms are added even beyond twice the number expected."""
_CHEAP_TRIAL = 5e7
"""Below this work, a rank that is only a guess is tried anyway."""
_REACH = 5
"""The ladder ends at this multiple of the estimated rank. The estimate is low if terms differ in size."""
_SOLVABLE = 0.75
"""The share of the identifiable rank beyond which no start succeeds, except in small tensors."""

Candidates: TypeAlias = Iterator[tuple[Fit, Ranks]]
"""First fits, each with the ranks that the search from it may visit."""


def around(problem: Problem, expected: int) -> Ranks:
    """Terms may be added up to twice the number expected, or as far as is cheap."""
    cheap = min(FEW, int(_CHEAP_GROWTH / math.prod(problem.shape))) if expected > 1 else FEW
    return Ranks(max(expected, min(max(2 * expected + 4, cheap), problem.identifiable_rank)))


def is_small(problem: Problem) -> bool:
    return problem.observations <= _SMALL


def is_short(problem: Problem, fit: Fit) -> bool:
    """Whether most of the tensor is unexplained. A single term counts so, as it may be the mean of many."""
    return fit.rank <= 1 or 2 * fit.loss > problem.data.energy


@dataclass
class FirstFits:
    problem: Problem
    spectrum: Spectrum
    rng: np.random.Generator
    budget: Budget

    def in_turn(self, given: Fit | None, outcomes: list[Outcome]) -> Candidates:
        """The caller appends each search's result to `outcomes`, which decide what else is worth trying."""
        problem = self.problem
        if given is not None:
            yield given, around(problem, given.rank)
        yield from self._at_the_gap()
        if not self._is_veiled:
            yield from self._in_the_crowd(self._crowd)
        yield from self._from_below()
        last = outcomes[-1].fit if outcomes else None
        has_more = last is not None and (is_short(problem, last) or can_hide_terms(problem, last.rank))
        if not has_more and (knee := best_knee(outcomes)) and knee.fit.rank > 1:
            return
        if is_small(self.problem) and (has_more or problem.is_plain):
            yield from self._on_a_ladder(2, problem.identifiable_rank)
        elif last is not None and has_more and (self._is_veiled or not self._crowd):
            left = crowd_in(problem, last.model, self.rng)  # a crowd can show once its strongest are fitted
            yield from self._in_the_crowd(left and last.rank + left)
        if (entries := math.prod(problem.shape)) <= _TINY and not any(
            each.evidence.is_found for each in outcomes
        ):
            for rank in range(problem.identifiable_rank + 1, entries // max(problem.shape) + 1):
                yield self._at(rank, Ranks.given(rank))

    def _at_the_gap(self) -> Candidates:
        """Try the rank at a gap in the singular values, unless empty slices are the likelier cause of it."""
        spectrum, gap = self.spectrum, self.spectrum.gap
        if gap is None:
            return
        is_cheap = math.prod(self.problem.shape) * gap < _CHEAP_TRIAL and not spectrum.is_nearly_full
        if spectrum.is_gap_above_noise or spectrum.is_level(gap) or is_cheap or self._crowd:
            # Some terms may be dependent in the flattening, and in a small one a gap can come by chance.
            yield from self._on_a_ladder(
                gap, max(gap + 2, self.problem.identifiable_rank * is_small(self.problem))
            )

    def _in_the_crowd(self, size: int | None) -> Candidates:
        """Try ranks around the estimated `size`, from below: too many terms can fit exactly and be wrong."""
        most = math.ceil(_SOLVABLE * self.problem.identifiable_rank)
        if size and size <= most:
            expected = max(size, self.spectrum.signal)
            first = max(math.ceil(size / STEP), self.spectrum.signal)
            yield from self._on_a_ladder(first, min(most, _REACH * expected))

    def _from_below(self) -> Candidates:
        """Add terms one by one. That never ends on measured data, whose spectrum is long and steep."""
        spectrum, (knee, fall) = self.spectrum, self.spectrum.steepest_fall()
        may_end = spectrum.is_level(spectrum.signal) or spectrum.signal <= FEW
        if fall > COLLAPSE:
            yield self._at(knee, around(self.problem, knee) if may_end else Ranks(knee))
        elif may_end:
            yield self._empty, around(self.problem, spectrum.signal)

    def _on_a_ladder(self, first: int, last: int) -> Candidates:
        problem, rng, budget = self.problem, self.rng, self.budget
        gap = self.spectrum.gap
        for start in climb(
            problem,
            first,
            last,
            rng,
            budget,
            is_refined=is_small(self.problem) or self._is_veiled,
            spectrum=self.spectrum,
        ):
            rank = start.model.rank
            is_shown = rank == gap and self.spectrum.is_gap_above_noise
            least = rank if is_shown and not can_hide_terms(problem, rank) else 0
            ranks = Ranks(max(last, around(problem, rank).most), least)
            yield fit_from(problem, start, ranks, rng, budget), ranks

    def _at(self, rank: int, ranks: Ranks) -> tuple[Fit, Ranks]:
        return first_fit(self.problem, rank, ranks, self.rng, self.budget), ranks

    @property
    def _is_veiled(self) -> bool:
        """Whether missing entries or weights distort the spectrum, which then suggests absent terms."""
        return self.problem.data.evenness < 1

    @property
    def _empty(self) -> Fit:
        data, route = self.problem.data, ("terms added from the residual", "Gauss-Newton")
        return Fit(no_terms(data.shape, data.prototype), data.energy, Stop.STATIONARY, route)

    @functools.cached_property
    def _crowd(self) -> int | None:
        return crowd_in(self.problem, self._empty.model, self.rng)
