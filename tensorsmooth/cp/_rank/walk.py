"""Fits of one rank after another with the noise evened out, each made when it is first asked for."""

import functools
import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from tensorsmooth._base.budget import Budget
from tensorsmooth._base.random import solver_generator
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._rank.evening import Evened, evened
from tensorsmooth.cp._rank.halves import Halves
from tensorsmooth.cp._refine import Fit, refine
from tensorsmooth.cp._search.evidence import Evidence, weigh
from tensorsmooth.cp._search.moves import resized, rough_tolerance
from tensorsmooth.cp._search.noise import further_terms
from tensorsmooth.cp._starts.restarts import fresh_start
from tensorsmooth.cp._terms import joined, no_terms, select
from tensorsmooth.multilinear._match import match
from tensorsmooth.multilinear._model import Model

COLLAPSE = 5.0
"""A fall by this factor in what the next term gains, as a norm, ends the terms that matter."""
MOST_RANKS = 30
HORIZON = 8
"""Measured data is followed to this rank, and further only where a steep fall shows that its terms end."""
EQUAL, SIMILAR = 0.95, 0.85
"""Congruences from which two vectors count as such (Lorenzo-Seva and ten Berge, Methodology 2, 2006)."""
_ROOM_FOR_HALVES = 0.7
"""The share of the observations that the parameters must leave free for each half to fix them."""
_STEPS, _SETTLED = 15, 3e-3


class Step(NamedTuple):
    fit: Fit
    evidence: Evidence
    grown: Model
    """The fit with the strongest term of its residual."""
    agreement: float
    """The least congruence with the fit from the next best start."""


@dataclass
class Walk:
    problem: Problem
    budget: Budget
    rng: np.random.Generator = field(default_factory=lambda: solver_generator(0))
    """A fixed stream, so that `decompose` and `scan_ranks` judge the same fits whatever their seeds are."""
    degenerate: set[int] = field(default_factory=set)
    """Ranks that have proved to have no best fit in the scale of the data."""
    known: dict[int, Model] = field(default_factory=dict)
    """Models of the data that other searches have found, by rank."""
    steps: dict[int, Step] = field(default_factory=dict)
    _split_halves: dict[int, float] = field(default_factory=dict)

    @functools.cached_property
    def evened(self) -> Evened:
        generous = min(max(HORIZON, *self.known, 0), max(1, self.problem.identifiable_rank // 2))
        return evened(self.problem, generous, self.rng, self.budget)

    def at(self, rank: int) -> Step:
        if rank not in self.steps:
            problem = self.evened.problem
            fit, *others = sorted(
                (self.refined(problem, start) for start in self._starts(rank)), key=lambda fit: fit.loss
            )
            agreement = match(fit.model, others[0].model).congruences.min() if others else math.nan
            found = further_terms(problem, fit, 3, self.rng, self.budget)
            evidence = replace(
                weigh(problem, fit),
                further=found.gain,
                leaves_only_noise=not found.strong.rank,
            )
            self.steps[rank] = Step(fit, evidence, joined(fit.model, select(found.terms, [0])), agreement)
        return self.steps[rank]

    def model(self, rank: int) -> Model:
        """In the scale of the data."""
        return self.evened.back(self.at(rank).fit.model)

    def gain(self, rank: int) -> float:
        """What the last term takes from the residual, as a norm."""
        own, below = self.at(rank), self.at(rank - 1)
        return math.sqrt(max(below.fit.loss - own.fit.loss, 0.0))

    def further(self, rank: int) -> float:
        """What the next term gains. Under constraints the residual misjudges it, so a refit tells."""
        return self.gain(rank + 1) if self.problem.is_constrained else self.at(rank).evidence.further

    def leaves_only_noise(self, rank: int) -> bool:
        evidence = self.at(rank).evidence
        return evidence.leaves_only_noise and (
            not self.problem.is_constrained or self.further(rank) < evidence.noise_weight
        )

    def fall(self, rank: int) -> float:
        """The last term's gain over the next one's."""
        return self.gain(rank) / max(self.gain(rank + 1), self.further(rank), 1e-150)

    def split_half(self, rank: int) -> float:
        if rank not in self._split_halves:
            # Halves start from one model, so they must be refined far enough to part.
            refined = functools.partial(self.refined, settled=0.0)
            self._split_halves[rank] = self._halves.agreement(self.at(rank).fit.model, refined)
        return self._split_halves[rank]

    def replicates(self, rank: int, congruence: float = EQUAL) -> bool:
        """Whether every term exceeds the noise and comes back from both halves."""
        evidence = self.at(rank).evidence
        is_sound = not self.is_degenerate(rank) and evidence.worths.min() > evidence.noise_weight
        return bool(is_sound and self.split_half(rank) >= congruence)

    def bears_out(self, fit: Fit, evidence: Evidence) -> bool:
        """Whether to accept a fit that leaves only noise. If a term is faint, the fit must also replicate.

        The reason is that enough terms make any noise look white. A fit with few observations to spare is
        accepted as it is, because half of the data could not determine it.
        """
        is_far_above = evidence.is_exact or evidence.weakest > COLLAPSE * evidence.noise_weight
        if (
            is_far_above
            or fit.rank > MOST_RANKS
            or evidence.freedom < _ROOM_FOR_HALVES
            or self.budget.expired
        ):
            return True
        self.known.setdefault(fit.rank, fit.model)
        return self.replicates(fit.rank, SIMILAR)

    def is_degenerate(self, rank: int) -> bool:
        return rank in self.degenerate or self.at(rank).fit.is_degenerate

    def refined(self, problem: Problem, model: Model, settled: float = _SETTLED) -> Fit:
        """The model, refined until what is left to gain is the share `settled` of the last term's."""
        below = self.steps.get(model.rank - 1)
        gain = below.evidence.further**2 / below.fit.loss if below and below.fit.loss else 0.0
        tolerance = max(rough_tolerance(problem), settled * gain)
        return refine(problem, model, self.budget, tolerance=tolerance, max_steps=_STEPS)

    @functools.cached_property
    def _halves(self) -> Halves:
        return Halves(self.evened.problem, self.evened.run_lengths)

    def _starts(self, rank: int) -> list[Model]:
        problem, rng, budget = self.evened.problem, self.rng, self.budget
        if rank == 0:
            return [no_terms(problem.shape, problem.data.prototype)]
        starts = [self.evened.into(self.known[rank])] if rank in self.known else []
        if rank + 1 in self.steps:
            starts.append(resized(problem, self.steps[rank + 1].fit, rank, rng, budget))
        if rank - 1 in self.steps or not starts:
            starts.append(self.at(rank - 1).grown)
        if len(starts) == 1:  # terms that are added one by one can get stuck
            starts.append(fresh_start(problem, rank, rng, budget, starts[0]).model)
        return starts
