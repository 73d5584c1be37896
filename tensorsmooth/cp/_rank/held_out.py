"""Cross-validation: how well a fit of each rank predicts entries that it has not seen."""

import math
from dataclasses import replace

import numpy as np

from tensorsmooth._base.arrays import cast, like, namespace, to_host
from tensorsmooth._base.budget import Budget
from tensorsmooth._base.linalg import inner
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._rank.choice import RankChoice
from tensorsmooth.cp._rank.choose import checked
from tensorsmooth.cp._rank.ladder import STEP, best_rank
from tensorsmooth.cp._rank.walk import Walk
from tensorsmooth.cp._refine import LOOSE, Fit, Stop, refine
from tensorsmooth.cp._search.evidence import weigh
from tensorsmooth.cp._search.loop import Outcome
from tensorsmooth.cp._starts.restarts import fresh_start, race, racers
from tensorsmooth.multilinear._flatten import other_modes
from tensorsmooth.multilinear._model import Model
from tensorsmooth.multilinear._symmetry import symmetrised

PREDICTS_BEST = "it predicts held-out entries best"

_HELD_OUT = 0.15
_STEPS = 5
"""Gauss-Newton steps. More would let terms that cancel grow where no entry is seen, and predict worse."""
_FINAL_STEPS = 12
"""Those that take the chosen fit from the training entries to all of them."""
_CHEAP = 1e7
"""Where the work of a step is below this, several random starts compete."""
_AS_GOOD = 1.01
"""A lower rank is preferred if its error is within this factor of the least."""


class HeldOut:
    """Entries are held out in the pattern of the data, for a problem in memory.

    That means whole fibres where fibres are missing, or else where the noise is correlated along them.
    """

    def __init__(self, problem: Problem, run_lengths: list[int], rng: np.random.Generator) -> None:
        stored = problem.data.in_memory()
        assert stored is not None
        tensor, pattern = stored
        xp = namespace(tensor)
        seen = np.ones((1,) * tensor.ndim, bool) if pattern is None else to_host(pattern) != 0
        is_cut = np.equal(run_lengths, 1) if pattern is None else np.greater(seen.shape, 1)
        runs = np.divide(problem.shape, run_lengths)
        is_cut[np.lexsort((runs, is_cut))[-2:]] = True  # with fewer than two modes, whole slices would go
        if len(problem.ties) < tensor.ndim:  # entries that symmetry repeats go together
            draws = symmetrised(rng.standard_normal(problem.shape), problem.ties)
        else:
            draws = rng.standard_normal(np.where(is_cut, problem.shape, 1))
        hidden = seen & (draws.round(9) < np.quantile(draws, _HELD_OUT))
        for mode in range(tensor.ndim):  # every slice keeps half of its entries
            lost, had = (
                np.broadcast_to(each, hidden.shape).sum(other_modes([mode], tensor.ndim), keepdims=True)
                for each in (hidden, seen)
            )
            hidden &= 2 * lost <= had
        kept = like(np.broadcast_to(seen & ~hidden, problem.shape).astype(np.float32), tensor, xp.float32)
        weights = problem.data.observed
        self.training = problem.with_entries(
            tensor * cast(kept, tensor), kept if weights is None else kept * weights
        )
        self._hidden = like(np.broadcast_to(hidden, problem.shape).copy(), tensor, xp.bool)
        self._roots = 1.0 if weights is None else cast(weights[self._hidden], tensor) ** 0.5
        self._values = tensor[self._hidden] * self._roots

    def error(self, model: Model) -> float:
        """Relative to the norm of the held-out entries; NaN if none could be spared."""
        errors, energy = (
            model.to_tensor()[self._hidden] * self._roots - self._values,
            inner(self._values, self._values),
        )
        return math.sqrt(inner(errors, errors) / energy) if energy and self.training.data.energy else math.nan

    def fit(self, rank: int, rng: np.random.Generator, budget: Budget) -> Fit:
        """To the other entries, from starts that have not seen the held-out ones."""
        problem = self.training
        starts = racers(problem, rank) if problem.data.work(rank) < _CHEAP else 1
        swept = race(problem, rank, starts or 1, rng, budget)
        both = [swept, fresh_start(problem, rank, rng, budget, swept.model)]
        fits = (
            replace(
                refine(problem, start.model, budget, tolerance=LOOSE, max_steps=_STEPS),
                route=(start.name, "Gauss-Newton"),
            )
            for start in both
        )
        return min(fits, key=lambda fit: fit.loss)


def cross_validated(problem: Problem, rng: np.random.Generator, budget: Budget) -> tuple[Outcome, RankChoice]:
    """The fit to all entries, at the rank that predicts held-out ones best."""
    if problem.data.in_memory() is None:
        raise ValueError(
            'rank "cv" needs a dense tensor that fits in memory; give a rank, or fit a part of it'
        )
    is_complete = problem.data.observed is None
    lengths = Walk(problem, budget).evened.run_lengths if is_complete else [1] * len(problem.shape)
    trained, error = _best_predictor(HeldOut(problem, lengths, rng), rng, budget)
    reason = f"{PREDICTS_BEST}, with a relative error of {error:.3g}"
    choice = RankChoice(False, reason, np.zeros(0))
    fit = replace(refine(problem, trained.model, budget, max_steps=_FINAL_STEPS), route=trained.route)
    if fit.is_stationary:
        return checked(problem, fit, rng, budget), choice
    # Further steps would fit the observed entries better, and the others worse.
    evidence = replace(weigh(problem, fit), stop=Stop.UNREFINED, is_out_of_time=budget.expired)
    return Outcome(fit, evidence), choice


def _best_predictor(held_out: HeldOut, rng: np.random.Generator, budget: Budget) -> tuple[Fit, float]:
    """The fit to the training entries that predicts best, and its error."""
    fits: dict[int, Fit] = {}
    errors: dict[int, float] = {}

    def best_after(rank: int) -> int:
        fits[rank] = held_out.fit(rank, rng, budget)
        errors[rank] = max(held_out.error(fits[rank].model), rounding)
        return min(rank for rank, error in errors.items() if error <= _AS_GOOD * min(errors.values()))

    training = held_out.training
    rounding = max(1e-6, math.sqrt(training.exact_loss / training.data.energy))
    best = best_rank(best_after, max(1, training.identifiable_rank // 3), STEP, 2, budget)
    return fits[best], errors[best]
