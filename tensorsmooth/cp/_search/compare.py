"""Which of two fits is better, at equal or unequal ranks."""

import itertools
from typing import NamedTuple

from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._refine import TIGHT, Fit
from tensorsmooth.cp._search.evidence import CLEAR, weigh
from tensorsmooth.cp._search.noise import noise_weight
from tensorsmooth.cp._terms import congruences

SAME_TERMS = 0.98
"""The congruence at which two models are at one optimum, or on their way to it."""
_SAME_LOSS = 10 * TIGHT
"""Two refinements towards one optimum end within this share of each other's loss."""


class Ranks(NamedTuple):
    """The ranks that a search may visit."""

    most: int
    least: int = 0
    """A search goes below this only to a fit that is exact, or clear of the noise."""
    is_given: bool = False
    """Whether `most` terms were asked for."""

    @classmethod
    def given(cls, rank: int) -> "Ranks":
        return cls(rank, rank, is_given=True)


def is_same(trial: Fit, fit: Fit) -> bool:
    return trial.rank == fit.rank and abs(trial.loss - fit.loss) <= _SAME_LOSS * fit.loss


def agrees(problem: Problem, trial: Fit, fit: Fit) -> bool:
    """Whether two starts found the same components.

    Few counts give many optima that differ only in which term a single event belongs to.
    """
    if problem.loss == "poisson" and trial.rank == fit.rank > 0:
        return is_same(trial, fit) or bool(
            min(congruences(*pair).min() for pair in itertools.permutations([trial.model, fit.model]))
            > SAME_TERMS
        )
    return is_same(trial, fit)


def is_better(problem: Problem, trial: Fit, fit: Fit, ranks: Ranks) -> bool:
    if trial.rank < fit.rank:
        return _is_enough(problem, trial, fit, ranks)
    if trial.rank > fit.rank:
        return not _is_enough(problem, fit, trial, ranks)
    if is_same(trial, fit):
        return trial.is_stationary and not fit.is_stationary
    return trial.loss < fit.loss


def _is_enough(problem: Problem, lean: Fit, full: Fit, ranks: Ranks) -> bool:
    """Whether the further terms of `full` gain no more than they would from noise."""
    # The lean fit overstates the noise if the further terms are real, so the full fit caps the level.
    level = min(noise_weight(problem, lean), CLEAR * noise_weight(problem, full))
    if lean.loss > max(full.loss + (full.rank - lean.rank) * level**2, problem.least_loss):
        return False
    if lean.is_degenerate and full.loss <= problem.exact_loss:
        return False
    if lean.rank >= ranks.least or lean.loss <= problem.exact_loss:
        return True
    return lean.rank > 0 and weigh(problem, lean).stands_clear
