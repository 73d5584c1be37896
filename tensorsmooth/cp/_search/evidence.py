"""The evidence for a fit, and the one function that turns it into a status."""

import math
from dataclasses import dataclass

import numpy as np

from tensorsmooth._base.arrays import to_host
from tensorsmooth.cp._elimination import worths
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._refine import Fit, Stop
from tensorsmooth.cp._search.noise import can_hide_terms, noise_level, noise_weight

CLEAR = 2.0
"""A term stands clear of the noise at this multiple of the largest term that noise gives."""
MARGIN = 3.0
"""If the weakest term is worth this many times the best one in the residual, no swap can help."""

_AGREEING, _AGREEING_AMONG_MINIMA = 2, 5
"""Starts that must reach one optimum. The second number is for faint terms or few observed entries."""
_UNBEATEN = 10
"""So many starts that do no better confirm a fit: one more would win with a chance of 1 in 11 at most."""
_UNBEATEN_BY_MORE_TERMS = 3
"""Restarts at the full rank before a fit with fewer terms is accepted, since two may have merged in it."""


@dataclass
class Tally:
    """How the independent starts after the first have ended."""

    tried: int = 0
    finished: int = 0
    """Those that reached an optimum."""
    agreeing: int = 0
    """Those that reached the best optimum so far."""
    dissenting: int = 0
    """Those that were refined to another optimum. Each suggests that more are still unseen."""


@dataclass(frozen=True)
class Evidence:
    """What is known of one fit. Sizes are norms, in the units of the data."""

    stop: Stop
    is_at_rounding: bool
    noise_level: float
    """The deviation of each independent entry, if the residual is all noise."""
    noise_weight: float
    """The largest rank-one term that white noise of that level gives."""
    freedom: float
    """The share of the observations that the model's parameters leave free."""
    worths: np.ndarray
    """What losing each term would add to the residual."""
    further: float
    """What the best further term would take from the residual, or a bound on that."""
    leaves_only_noise: bool
    """Whether a further term gains no more than it would from white noise. False until that is shown."""
    leaves_uneven_noise: bool = False
    """Whether no further term exceeds the noise on its own entries."""
    is_thinly_observed: bool = False
    """Whether so many entries are missing that a term can hide from the residual."""
    is_loose: bool = False
    """Whether some terms can move without changing the tensor, so that fewer may do."""
    starts: Tally | None = None
    """None for a model that is judged as it is, with no search for a better one."""
    spare_terms: int = 0
    """Terms that were asked for, and that the data does not support."""
    is_out_of_time: bool = False
    is_out_of_work: bool = False
    """Whether the search for the rank ended while the residual still looked like more terms."""

    @property
    def weakest(self) -> float:
        """The least worth, discounted because a model with many parameters can hide a missing term."""
        return float(self.worths.min()) * math.sqrt(self.freedom) if self.worths.size else math.inf

    @property
    def stands_clear(self) -> bool:
        return self.weakest > CLEAR * self.noise_weight

    @property
    def is_found(self) -> bool:
        """Whether the fit leaves only rounding, or only noise that every term stands clear of."""
        return self.is_exact or (self.worths.size > 0 and self.leaves_only_noise and self.stands_clear)

    @property
    def is_noise_uneven(self) -> bool:
        """Whether a further term exceeds white noise, but not the noise on its own entries."""
        return self.leaves_uneven_noise and self.further > self.noise_weight

    @property
    def is_fading(self) -> bool:
        """Whether the weakest term is near the noise. The bar is higher if it is far below the others."""
        second = np.sort(self.worths)[-2:].min(initial=math.inf)
        return self.weakest < (MARGIN if MARGIN * self.weakest < second else CLEAR) * self.noise_weight

    @property
    def is_exact(self) -> bool:
        return self.is_at_rounding and self.leaves_only_noise and self.stop is not Stop.DEGENERATE


def weigh(problem: Problem, fit: Fit) -> Evidence:
    """The evidence that needs no look at the residual. Its norm is the bound on a further term."""
    is_spent = fit.loss <= max(problem.least_loss, problem.rounding_weight**2)
    if fit.rank == 0 or (is_spent and fit.is_minimal):
        values = np.abs(to_host(fit.model.weights))
    else:
        values = worths(fit.model, problem.ties) * problem.data.visibility(fit.model)
    return Evidence(
        stop=fit.stop,
        is_at_rounding=fit.loss <= problem.exact_loss,
        noise_level=noise_level(problem, fit),
        noise_weight=noise_weight(problem, fit),
        freedom=max(0, problem.spare_observations(fit.rank)) / max(1, problem.observations),
        worths=values,
        further=math.sqrt(fit.loss),
        leaves_only_noise=is_spent,
        is_thinly_observed=problem.data.coverage < 1 and can_hide_terms(problem, fit.rank),
    )


def status(evidence: Evidence) -> str:
    """One of `STATUSES`. Nothing else assigns a status."""
    if evidence.is_exact:
        return "exact"
    if evidence.is_out_of_time:
        return "timed out"
    if evidence.stop is Stop.DEGENERATE:
        return "degenerate"
    if evidence.stop is Stop.UNREFINED:
        return "unrefined"
    if evidence.stop is not Stop.STATIONARY or evidence.is_out_of_work or not _is_confirmed(evidence):
        return "unconfirmed"
    return "overfactored" if evidence.spare_terms else "optimal"


def _is_confirmed(evidence: Evidence) -> bool:
    """Whether a stationary fit can be taken for the best there is."""
    if (starts := evidence.starts) is None:
        return evidence.leaves_only_noise
    if evidence.spare_terms:
        return evidence.leaves_only_noise and starts.tried >= _UNBEATEN_BY_MORE_TERMS
    if evidence.weakest > MARGIN * max(evidence.further, evidence.noise_weight):
        return True
    if evidence.is_thinly_observed and evidence.further > evidence.weakest:
        return False  # the residual holds a better term than the fit does, however many starts end here
    if evidence.stands_clear and starts.finished >= _UNBEATEN:
        return True
    is_benign = evidence.stands_clear and not evidence.is_thinly_observed
    return starts.agreeing >= (_AGREEING if is_benign else _AGREEING_AMONG_MINIMA) * (1 + starts.dissenting)
