"""From a first fit to a verdict: check it, repair it, and start again where the evidence is not enough."""

import math
from dataclasses import dataclass

import numpy as np

from tensorsmooth._base.arrays import to_host
from tensorsmooth.cp._budget import Budget
from tensorsmooth.cp._plan import capacity, squarest_sides
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._prune import is_minimal, pruned
from tensorsmooth.cp._refine import LOOSE, TIGHT, Fit, refine
from tensorsmooth.cp._repair import (
    exchanged,
    is_exact,
    noise_reach,
    noise_weight,
    removal_costs,
    residual_is_below,
    residual_terms,
    significant,
)
from tensorsmooth.cp._search import fit_afresh, race, racers
from tensorsmooth.cp._sweeps import random_factors
from tensorsmooth.cp._terms import congruences, joined, normalised, select
from tensorsmooth.multilinear._model import Model
from tensorsmooth.multilinear._symmetry import tie_of_mode

CLEAR = 2.0
"""A term stands clear of the noise at this multiple of the largest term that noise gives."""

_CHEAP_WORK = 3e6
_FAR_CLEAR = 6.0
_MAX_ROUNDS = 40
_STEPS = 80
_SAME_LOSS = 1e-5
_SAME_TERMS = 0.98


@dataclass(frozen=True)
class Verdict:
    fit: Fit
    status: str
    repairs: int = 0
    restarts: int = 0


def first_fit(problem: Problem, rank: int, rng: np.random.Generator, budget: Budget) -> Fit:
    """A fit for `settle`, which has better ways than patience to finish one that converges slowly."""
    return fit_afresh(problem, rank, rng, budget, thin=True, max_steps=5 if racers(problem, rank) else 30)


def settle(problem: Problem, fit: Fit, rng: np.random.Generator, budget: Budget) -> Verdict:
    """The best fit of this rank that can be found, or one of lower rank that leaves only noise."""
    return _Inquiry(problem, fit, rng, budget).run()


@dataclass
class _Inquiry:
    """The best fit so far, and the evidence for it."""

    problem: Problem
    fit: Fit
    rng: np.random.Generator
    budget: Budget
    repairs: int = 0
    restarts: int = 0
    agreements: int = 0
    divergences: int = 0
    lean: Fit | None = None
    """A fit of lower rank that leaves only noise, if one was seen."""

    def run(self) -> Verdict:
        is_new = self.fit.stationary or not racers(self.problem, self.fit.rank)
        for _ in self.budget.steps(_MAX_ROUNDS, "checking"):
            before = self.fit
            if is_new and (verdict := self._examine()) is not None:
                return verdict
            if self.fit is before or (self.fit.degenerate and before.degenerate):
                if self._is_confirmed() or self._is_exhausted():
                    break
                self._restart()
            is_new = self.fit is not before
        if self.lean is not None and self._explains_all(self.lean):
            return self._verdict(self.lean, "overfactored")
        status = "optimal" if self._is_confirmed() else "degenerate" if self.fit.degenerate else "unconfirmed"
        return self._verdict(self.fit, status)

    def _examine(self) -> Verdict | None:
        """A verdict if the residual gives one; otherwise try to mend the fit from the residual."""
        problem, fit, rng, budget = self.problem, self.fit, self.rng, self.budget
        if self._residual_is_slight():
            return self._verdict(fit, "optimal")
        lean = pruned(problem, fit, rng, budget)
        if is_exact(problem, lean):
            return self._verdict(lean, "exact")
        if lean is fit and self._is_confirmed():
            return self._verdict(fit, "optimal")
        margin = clearance(problem, lean)
        count = 3 if margin > _FAR_CLEAR else min(max(2, fit.rank // 8, fit.rank - lean.rank), 32)
        terms = residual_terms(problem, lean, count, rng, budget)
        strong = significant(problem, lean, terms)
        if strong.rank == 0 and margin > CLEAR:
            is_white = can_tell_noise(problem, lean.rank)
            if lean.rank == fit.rank and is_white and not self._may_be_misplaced():
                return self._verdict(lean, "optimal")
            # Among nearly parallel terms, the others bend to hide a missing one from the residual.
            apart = removal_costs(problem, lean.model) > 0.5 * np.abs(to_host(lean.model.weights))
            if lean.rank < fit.rank and is_white and margin > _FAR_CLEAR and apart.all():
                return self._verdict(lean, "overfactored")
            if lean.rank < fit.rank and (is_white or margin > _FAR_CLEAR):
                self.lean = lean  # weak terms may have merged unseen, so wait for other starts
        if lean.rank < fit.rank:
            missing = residual_terms(problem, lean, fit.rank - lean.rank, rng, budget)
            mended = refine(problem, joined(lean.model, missing), budget, max_steps=_STEPS)
        else:
            mended = exchanged(problem, fit, strong if strong.rank else select(terms, [0]), budget)
        if _improves(mended, fit):
            self.fit, self.repairs, self.agreements = mended, self.repairs + 1, 0
            self.divergences += mended.degenerate and fit.degenerate
        return None

    def _residual_is_slight(self) -> bool:
        """Whether the residual is too small to hold a term worth exchanging, and no term is idle."""
        problem, fit = self.problem, self.fit
        if is_exact(problem, fit) or not fit.stationary or not can_tell_noise(problem, fit.rank):
            return False
        if fit.rank == 1 and problem.is_plain and fit.loss < 0.3 * problem.energy:
            return True  # no other term can explain as much
        if not residual_is_below(problem, fit, removal_costs(problem, fit.model).min() / 5):
            return False
        room = capacity(problem.shape, problem.ties, squarest_sides(problem.shape, problem.ties)[0])
        return 0.9 * room < fit.rank <= room or is_minimal(problem, fit)  # a full flattening can show nothing

    def _may_be_misplaced(self) -> bool:
        """Whether a tied term is too weak for the flattening to show, so that it could sit elsewhere.

        Its cost does not tell, since only the weights make up for it there. Other starts must then agree.
        """
        is_all_tied = all(len(group) > 1 for group in self.problem.ties)
        return is_all_tied and not is_minimal(self.problem, self.fit)

    def _restart(self) -> None:
        """Fit again from new starts, and keep the better fit or count the agreement."""
        problem, fit, rng, budget = self.problem, self.fit, self.rng, self.budget
        starts = racers(problem, fit.rank)
        if starts and self.restarts % (starts + 1) == 0:
            models = race(problem, fit.rank, rng, budget)
            other = refine(problem, models[0], budget, tolerance=TIGHT / 10, max_steps=_STEPS)
            votes = 1 + sum(congruences(other.model, model).min() > _SAME_TERMS for model in models[1:])
            votes += 2 * can_tell_noise(problem, fit.rank)  # to have beaten so many starts counts too
        elif not starts and self.restarts % 2 and (problem.observed is not None or problem.nonnegative):
            # The search knows nothing of masks and bounds, so its starts could all share one bias.
            other, votes, starts = refine(problem, self._blind_start(), budget, max_steps=_STEPS), 1, 1
        else:
            other = fit_afresh(
                problem, fit.rank, rng, budget, guess=self._filler(), whitened=self.restarts % 3 != 1
            )
            votes = starts = 1
        if not fit.stationary and not _improves(other, fit):
            other, votes = refine(problem, fit.model, budget, max_steps=_STEPS), 1
        self.restarts += starts
        self.divergences += other.degenerate and other.loss < 1.1 * fit.loss
        if _improves(other, fit):
            self.fit, self.agreements = other, (votes - 1) * other.stationary
        elif other.loss <= fit.loss * (1 + _SAME_LOSS) and other.stationary and fit.stationary:
            self.agreements += votes

    def _blind_start(self) -> Model:
        problem, rank = self.problem, self.fit.rank
        factors = random_factors(problem.shape, rank, self.rng, problem.tensor.prototype)
        units = normalised([factors[problem.ties[tie][0]] for tie in tie_of_mode(problem.ties)], problem.ties)
        return Model(units.weights * (0.3 * math.sqrt(problem.energy / rank)), units.factors)

    def _filler(self) -> Model:
        """What fills missing entries: by turns a fit of low rank, which stays tame there, and the best."""
        if self.problem.observed is None or (self.restarts % 4 and not self.fit.degenerate):
            return self.fit.model
        rank = min(1 + self.restarts // 2, self.fit.rank)
        return fit_afresh(self.problem, rank, self.rng, self.budget, tolerance=LOOSE, max_steps=10).model

    def _is_confirmed(self) -> bool:
        """Local minima abound where terms are near the noise, or the residual has little freedom."""
        if self.agreements < 2:
            return False
        is_easy = can_tell_noise(self.problem, self.fit.rank) and clearance(self.problem, self.fit) > CLEAR
        is_cheap = math.prod(self.problem.shape) * self.fit.rank < _CHEAP_WORK / 30
        return (is_easy or self.agreements >= 5) and (
            self.restarts >= 6 or not is_cheap or self.problem.is_plain
        )

    def _is_exhausted(self) -> bool:
        is_cheap = math.prod(self.problem.shape) * self.fit.rank < _CHEAP_WORK
        limit = max(3 * racers(self.problem, self.fit.rank), 12 if is_cheap else 4)
        # Diverging terms that leave almost nothing approach the tensor itself; else they may be a local trap.
        is_borderline = self.fit.loss < 1e-9 * self.problem.energy or self.restarts >= 8
        is_hopeless = self.fit.degenerate and self.divergences >= 3 and is_borderline
        return is_hopeless or self.restarts >= (min(limit, 3) if self.lean is not None else limit)

    def _explains_all(self, lean: Fit) -> bool:
        """Whether the best fit's further terms gain no more than they would from noise."""
        return lean.loss - self.fit.loss < (self.fit.rank - lean.rank) * noise_weight(self.problem, lean) ** 2

    def _verdict(self, fit: Fit, status: str) -> Verdict:
        return Verdict(fit, status, self.repairs, self.restarts)


def clearance(problem: Problem, fit: Fit) -> float:
    """How many times the weakest term exceeds what noise could give; 0 unless the fit is stationary."""
    if not fit.stationary or fit.rank == 0:
        return 0.0
    return float(removal_costs(problem, fit.model).min()) / noise_weight(problem, fit)


def can_tell_noise(problem: Problem, rank: int) -> bool:
    """Whether the residual has enough freedom left for a missing term to show in it."""
    return problem.spare_observations(rank) > max(3 * noise_reach(problem) ** 2, 0.6 * problem.observations)


def _improves(candidate: Fit, fit: Fit) -> bool:
    if candidate.stationary and not fit.stationary:
        return candidate.loss <= fit.loss * (1 + _SAME_LOSS)
    return candidate.loss < fit.loss * (1 - (1e-2 if fit.degenerate else _SAME_LOSS))
