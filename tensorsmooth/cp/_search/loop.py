"""The one loop. It tries the moves that the evidence calls for, until none gives a better fit."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from tensorsmooth._base.budget import Budget
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._refine import LOOSE, TIGHT, Fit, Stop, refine
from tensorsmooth.cp._search import moves
from tensorsmooth.cp._search.compare import SAME_TERMS, Ranks, agrees, is_better
from tensorsmooth.cp._search.evidence import MARGIN, Evidence, Tally, status, weigh
from tensorsmooth.cp._search.noise import beyond_local_noise, can_hide_terms, further_terms, quick_bound
from tensorsmooth.cp._starts.restarts import first_start, racers, restart
from tensorsmooth.cp._starts.start import Start
from tensorsmooth.cp._terms import congruences, select
from tensorsmooth.multilinear._model import Model

_ROUNDS = 60
"""The most moves that one search accepts."""
_PATIENCE, _CHEAP_PATIENCE, _CHEAP = 7, 14, 3e6
"""A search gives up after this many trials that gain nothing, or the second number if steps are cheap."""
_SHORT_PATIENCE = 3
"""The same limit for a fit that is only a candidate, and is unlikely to be the one returned."""
_MOST_WORK = 7e9
"""Where there is no core to start from, fruitless trials times the work of a step stay below this."""
_FIRST_STEPS, _FIRST_STEPS_BEFORE_RACE = 30, 5
"""Gauss-Newton steps for a first fit. If it is slow, a swap or a restart helps more than further steps."""
_FEWEST_SOUGHT, _MOST_SOUGHT = 3, 32
"""How many terms one look at the residual seeks."""
_SLIGHT = 0.8
"""A term that leaves more than this share of the loss is slight. Measured data never runs out of those."""
_NEARLY = 0.88
"""A term that is fitted to white noise seldom gains as much as this share of the noise weight."""


class Outcome(NamedTuple):
    fit: Fit
    evidence: Evidence
    trail: tuple["Outcome", ...] = ()
    """The earlier fits whose residuals were searched. The choice of a rank compares them."""


def first_fit(problem: Problem, rank: int, ranks: Ranks, rng: np.random.Generator, budget: Budget) -> Fit:
    steps = _FIRST_STEPS_BEFORE_RACE if racers(problem, rank) else _FIRST_STEPS
    return fit_from(problem, first_start(problem, rank, rng, budget), ranks, rng, budget, max_steps=steps)


def fit_from(
    problem: Problem, start: Start, ranks: Ranks, rng: np.random.Generator, budget: Budget, **options: Any
) -> Fit:
    """The start, refined with `options`. If it offers easier coordinates, the search runs in those first."""
    model, is_minimal = start.model, False
    if start.detour is not None:
        easier, ranks = start.detour.problem, Ranks.given(ranks.least) if ranks.least else ranks
        rough = refine(easier, model, budget, tolerance=LOOSE, max_steps=_FIRST_STEPS)
        found, evidence, _ = _Search(easier, rough, ranks, rng, budget, is_inner=True).run()
        model, is_minimal = start.detour.back(found), evidence.stands_clear and not evidence.is_loose
    fit = refine(problem, model, budget, **options)
    return replace(fit, route=(start.name, "Gauss-Newton"), is_minimal=is_minimal)


def improve(problem: Problem, fit: Fit, ranks: Ranks, rng: np.random.Generator, budget: Budget) -> Outcome:
    """The best fit that the four moves lead to from this one, and its evidence."""
    return _Search(problem, fit, ranks, rng, budget).run()


@dataclass
class _Search:
    """Each move returns whether it has replaced `fit`."""

    problem: Problem
    fit: Fit
    ranks: Ranks
    rng: np.random.Generator
    budget: Budget
    is_inner: bool = False
    """Whether this search only makes a start for another. It then confirms nothing, and has no restarts."""
    known: Evidence = field(init=False)
    """The evidence from `fit` alone."""
    tally: Tally = field(default_factory=Tally)
    trail: list[Outcome] = field(default_factory=list)
    regrowths: int = 0
    restarts: int = 0
    lowest: float = math.inf
    """The least loss of any earlier fit."""
    fruitless: int = 0
    """Trials that lowered that loss by less than a term of pure noise would."""
    faint_adds: int = 0
    is_in_a_swamp: bool = False
    """Whether two costly starts have stalled at nearly the same loss, which suggests too high a rank.

    It is never set for a constrained fit, which always has an optimum that is worth seeking.
    """

    def run(self) -> Outcome:
        self.known = weigh(self.problem, self.fit)
        for _ in range(_ROUNDS):
            if not (self._drop() or self._mend()):
                break
        return Outcome(self.fit, self.evidence, tuple(self.trail))

    def _mend(self) -> bool:
        """The moves that keep or raise the rank, cheapest first, until the evidence is enough."""
        fit, ranks = self.fit, self.ranks
        is_full = ranks.is_given and fit.rank == ranks.most
        is_stuck = fit.is_stuck
        if is_full and fit.is_stationary and not self._is_done():
            bound = quick_bound(self.problem, fit, self.known.weakest / MARGIN, self.rng, self.budget)
            self._learn(further=min(self.known.further, bound))
        elif (
            is_full
            and is_stuck
            and not self.is_in_a_swamp
            and self._may_restart()
            and self._restart(fit.rank)
        ):
            return True
        if self._is_done() and fit.rank:
            return False
        terms = self._search_residual(fit.rank // 8 if is_full else fit.rank // 2)
        if not (is_full or self.known.leaves_only_noise) and self._add(terms):
            return True
        if not self.known.leaves_only_noise and (not ranks.is_given or (is_stuck and self.is_in_a_swamp)):
            return False  # the rank is still too low, so it is no use to confirm this fit
        if (not is_stuck and self._resume()) or self._swap(terms) or (is_stuck and self._resume()):
            return True
        while (rank := max(fit.rank, ranks.least)) and self._may_restart():
            if self._restart(rank):
                return True
        return False

    def _drop(self) -> bool:
        problem, fit = self.problem, self.fit
        if fit.is_minimal:
            return False
        loose = moves.loose_in(problem, fit, self.rng, is_rank_given=self.ranks.is_given)
        self._learn(is_loose=loose.size > 0)
        for lean in moves.drops(problem, fit, self.known, loose, self.budget):
            if self._adopt_if_better(lean):
                return True
            if not self.ranks.is_given:
                further = math.sqrt(abs(lean.loss - fit.loss))
                self.trail.append(Outcome(lean, replace(weigh(problem, lean), further=further)))
        return self._regrow(loose)

    def _regrow(self, loose: np.ndarray) -> bool:
        """Remove a tangled group of terms together, and fit new ones. No single move can untangle it."""
        if (
            self.is_inner
            or self.regrowths >= _SHORT_PATIENCE
            or not self.fit.is_stationary
            or self.budget.expired
        ):
            return False
        if (rest := moves.untangled(self.problem, self.fit, self.known, loose, self.budget)) is None:
            return False
        ranks = Ranks.given(max(self.fit.rank, self.ranks.least))
        trial = _Search(self.problem, rest, ranks, self.rng, self.budget, is_inner=True).run().fit
        is_adopted = self._offer(trial)
        self.regrowths += 1 if is_adopted else _SHORT_PATIENCE
        return is_adopted

    def _add(self, terms: Model) -> bool:
        fit, room = self.fit, min(terms.rank, self.ranks.most - self.fit.rank)
        if room <= 0 or self.faint_adds >= _SHORT_PATIENCE or (self.budget.expired and fit.rank):
            return False
        is_faint = self.known.further**2 < (1 - _SLIGHT) * fit.loss
        if is_faint and self.known.is_noise_uneven and not self.ranks.is_given:
            return False
        trial = moves.add(self.problem, fit, select(terms, np.arange(room)), self.budget)
        # A run of slight terms that barely exceed the noise weight shows that the noise is not white.
        is_slight = trial.loss > fit.loss * _SLIGHT**room
        is_near_noise = self.known.is_fading or self.known.further < MARGIN * self.known.noise_weight
        self.faint_adds += is_slight and is_near_noise and not self.ranks.is_given
        # An inner search sees rescaled noise, which can look like terms. A real term halves the loss.
        is_real = self.ranks.is_given or not self.is_inner or 2 * trial.loss < fit.loss
        if is_real and self._adopt_if_better(trial):
            return True
        # Try a fresh start at the next rank in two cases: the term nearly passed, and may pass at a better
        # optimum; or there are so few observations that the residual can hide a term. Data with no core has
        # had such starts already.
        is_close = fit.loss - trial.loss > room * (_NEARLY * self.known.noise_weight) ** 2
        is_open = (is_close or can_hide_terms(self.problem, fit.rank)) and not (
            self.ranks.is_given or self.is_inner
        )
        if is_open and self.problem.data.has_core and self._restart(fit.rank + 1):
            return True
        self._learn(leaves_only_noise=not self.budget.expired)
        return False

    def _resume(self) -> bool:
        is_called_for = self.fit.stop in (Stop.ROUGH, Stop.UNFINISHED) and self._goes_on()
        return is_called_for and self._offer(moves.resume(self.problem, self.fit, self.budget))

    def _swap(self, terms: Model) -> bool:
        """An inner search confirms nothing, so it swaps only for a term that outweighs the weakest."""
        may_gain = not self.is_inner or self.known.further > self.known.weakest
        is_called_for = self.fit.rank > 0 and may_gain and self._goes_on()
        return is_called_for and self._offer(moves.swap(self.problem, self.fit, terms, self.budget))

    def _restart(self, rank: int) -> bool:
        self.restarts += 1
        start = restart(self.problem, rank, self.restarts, self.fit, self.rng, self.budget)
        may_agree = rank == self.fit.rank and not self.fit.is_degenerate
        goal = math.inf if may_agree else max(self.fit.loss, self.problem.least_loss)
        # Small fits to measured data converge slowly, and the winner of a race is usually the one returned.
        options = {"goal": goal, "tolerance": TIGHT / 10 if start.rivals else TIGHT}
        if self.fit.is_stuck and not self._is_cheap:  # the two starts get the same number of steps
            options["max_steps"] = _FIRST_STEPS
        trial = fit_from(self.problem, start, Ranks.given(rank), self.rng, self.budget, **options)
        losses = sorted([trial.loss, self.fit.loss])
        is_level = trial.is_stuck and self.fit.is_stuck and losses[0] > _SLIGHT * losses[1]
        self.is_in_a_swamp = is_level and not (self._is_cheap or self.problem.is_constrained)
        count = start.is_independent + len(start.rivals)
        self.tally.tried += count
        if not (trial.is_stationary and count and trial.rank == self.fit.rank):
            return self._offer(trial)
        self.tally.finished += count
        self.tally.dissenting += self.fit.is_stationary and not agrees(self.problem, trial, self.fit)
        alike = sum(congruences(trial.model, rival).min() > SAME_TERMS for rival in start.rivals)
        return self._offer(trial, votes=1 + alike)

    def _search_residual(self, count: int) -> Model:
        """The residual's terms that exceed the noise or, if none does, its strongest one."""
        problem, fit, ranks = self.problem, self.fit, self.ranks
        found = further_terms(
            problem, fit, min(max(_FEWEST_SOUGHT, count), _MOST_SOUGHT), self.rng, self.budget
        )
        significant = beyond_local_noise(problem, fit, found.strong)
        # The fitted terms can bend to hide a missing one, so only a refit proves that the rest is noise. The
        # refit is skipped if the rank cannot rise, if only rounding is left, or if it is costly and a gap in
        # the singular values has shown the rank.
        is_shown = fit.rank == ranks.least > 0 and not (self._is_cheap and problem.data.in_memory())
        needs_no_refit = fit.rank == ranks.most or is_shown or self.known.is_at_rounding
        self._learn(
            further=found.gain,
            leaves_only_noise=needs_no_refit and not found.strong.rank,
            leaves_uneven_noise=not significant.rank,
        )
        self.trail.append(Outcome(fit, self.evidence))
        return next(terms for terms in (significant, found.strong, select(found.terms, [0])) if terms.rank)

    def _offer(self, trial: Fit, votes: int = 0) -> bool:
        """Adopt the trial if it is better, and count the `votes` of the independent starts that led to it."""
        fit, agreeing = self.fit, self.tally.agreeing
        self.fruitless += (
            self.is_inner or min(self.lowest, fit.loss) - trial.loss < self.known.noise_weight**2
        )
        is_adopted = self._adopt_if_better(trial)
        if agrees(self.problem, trial, fit):
            self.tally.agreeing = agreeing + votes
        elif is_adopted:
            self.tally.agreeing = max(0, votes - 1)
        return is_adopted

    def _adopt_if_better(self, trial: Fit) -> bool:
        if not is_better(self.problem, trial, self.fit, self.ranks):
            return False
        self.lowest = min(self.lowest, self.fit.loss)
        self.fit, self.known, self.tally.agreeing = trial, weigh(self.problem, trial), 0
        return True

    @property
    def evidence(self) -> Evidence:
        spare = (self.ranks.most - self.fit.rank) * self.ranks.is_given
        return replace(
            self.known, starts=replace(self.tally), spare_terms=spare, is_out_of_time=self.budget.expired
        )

    def _learn(self, **facts: Any) -> None:
        self.known = replace(self.known, **facts)

    def _is_done(self) -> bool:
        verdict = status(self.evidence)
        if verdict in ("optimal", "overfactored") and (self.ranks.is_given or self.known.leaves_only_noise):
            return True
        return verdict in ("exact", "timed out") or (self.is_inner and self.known.leaves_uneven_noise)

    @property
    def _is_cheap(self) -> bool:
        return self._work < _CHEAP

    @property
    def _work(self) -> float:
        return self.problem.data.work(max(self.fit.rank, self.ranks.least))

    def _goes_on(self) -> bool:
        is_wanted = not self.is_inner and (self.ranks.is_given or self.known.stands_clear)
        patience = (_CHEAP_PATIENCE if self._is_cheap else _PATIENCE) if is_wanted else _SHORT_PATIENCE
        if not self.problem.data.has_core:
            patience = min(patience, int(_MOST_WORK / max(self._work, 1)))
        return self.fruitless < patience and not self._is_done()

    def _may_restart(self) -> bool:
        return not self.is_inner and self._goes_on()
