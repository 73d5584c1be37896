"""From samples to a fitted mixture: a search on a subset of the rows, then EM on all of them."""

import functools
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tensorsmooth._base.budget import Budget
from tensorsmooth._base.names import named
from tensorsmooth.gmm._em.covariance import choose_type
from tensorsmooth.gmm._em.driver import EStep, Goal, noise_gain, run_em
from tensorsmooth.gmm._em.expect import expect_all, relative_densities, step_all
from tensorsmooth.gmm._em.families import Family, Mixture
from tensorsmooth.gmm._em.given import GivenStart
from tensorsmooth.gmm._em.search import (
    Incumbent,
    Leader,
    best_of,
    choose_components,
    repair,
    resume,
    search,
)
from tensorsmooth.gmm._em.settings import Settings
from tensorsmooth.gmm._em.starts import moment_start
from tensorsmooth.gmm._em.subset import LEAST_TABLE_ROWS, MOST_ADDED_ROWS, draw_table, subset_sizes
from tensorsmooth.gmm._em.table import Table
from tensorsmooth.gmm._moments.estimate import TIMED_OUT
from tensorsmooth.gmm._moments.recover import estimate_mixture
from tensorsmooth.gmm._moments.sources import SampleMoments
from tensorsmooth.gmm._samples import Samples

_ALARM_NATS = 10
"""A row is an outlier if its log-likelihood is far below the subset's least: by as much as that is below
the median, and by this much more."""
_TOLERANCE = 1e-6
_EMPTY = 0.1
"""A component is empty if it holds less than this share of the lightest row."""


class Outcome(NamedTuple):
    family: Family
    mixture: Mixture
    history: list[float]
    problem: str | None
    start: str = "moments"
    repairs: int = 0


def fit_mixture(samples: Samples, settings: Settings, rng: np.random.Generator, budget: Budget) -> Outcome:
    """The maximum-likelihood fit. It is repeated with more anchors if a component is too far from its own."""
    family = None
    while True:
        table, leader = _search_subsets(samples, settings, family, rng, budget)
        if not (table.is_whole or settings.start):
            leader = _repair_for_outliers(samples, table, leader, rng)
        outcome = _finish(samples, table, leader, settings)
        if (family := outcome.family.anchored(outcome.mixture)) is outcome.family:
            return outcome
        if budget.expired:
            return outcome._replace(problem=TIMED_OUT)
        family = family.of_type("spherical") if settings.covariance_type == "auto" else family


def _full_step(samples: Samples, table: Table) -> EStep:
    return table.step if table.is_whole else functools.partial(step_all, samples, table.family)


def _finish(samples: Samples, table: Table, leader: Leader, settings: Settings) -> Outcome:
    """EM on all rows."""
    family, budget, tolerance = table.family, table.budget, settings.tolerance
    if tolerance is None:
        negligible = noise_gain(family.parameters(len(leader.statistics)), samples.count)
        goal = Goal(_TOLERANCE, negligible, settings.most_steps)
    else:
        goal = Goal(tolerance, tolerance, settings.most_steps)
    runs = run_em(_full_step(samples, table), family, leader.statistics[None], goal, budget)
    mixture, history = family.estimate(runs.statistics[0]), runs.history[:, 0].tolist()
    problem = None
    if budget.expired:
        problem = TIMED_OUT
    elif not runs.converged:
        problem = f"EM had not settled in {settings.most_steps} steps; raise {named('max_iter')}"
    elif empty := int(np.sum(mixture.weights * samples.count < _EMPTY * table.weights.min() * table.count)):
        problem = f"no rows are left for {empty} of the components; lower {named('n_components')}"
    return Outcome(family, mixture, history, problem, leader.start, leader.repairs)


def fit_by_moments(samples: Samples, settings: Settings, rng: np.random.Generator, budget: Budget) -> Outcome:
    """The moment estimate on all rows."""
    components = settings.components or len(
        _search_subsets(samples, settings, None, rng, budget)[1].statistics
    )
    table = draw_table(samples, LEAST_TABLE_ROWS, settings, None, rng, budget)
    family, options = table.family, (settings.covariance_type, settings.variance, settings.order)
    estimate = estimate_mixture(SampleMoments(samples), components, *options, rng, budget)
    least = family.blur.variances + family.floor
    variances = np.maximum(estimate.variances, least if estimate.variances.ndim > 1 else least.mean())
    mixture = Mixture(estimate.weights, estimate.means, variances)
    likelihood = float(step_all(samples, family, family.coefficients(mixture))[1])
    problem = estimate.problem and f"the moment estimate is not to be trusted: {estimate.problem}"
    return Outcome(family, mixture, [likelihood], problem)


def _search_subsets(
    samples: Samples, settings: Settings, family: Family | None, rng: np.random.Generator, budget: Budget
) -> tuple[Table, Leader]:
    """Search on a subset, and then on larger ones while some component could be due to chance."""
    size = subset_sizes(samples, settings, settings.covariance_type)[0]
    table = draw_table(samples, size, settings, family, rng, budget)
    fit = functools.partial(_search, samples, settings, rng)
    if settings.covariance_type == "auto":
        table, leader = choose_type(table, fit, samples.count, rng, is_size_free=settings.components is None)
    else:
        leader = fit(table, None)
    for place, larger in enumerate(subset_sizes(samples, settings, table.family.name)):
        if table.is_whole or budget.expired or settings.start or (place and leader.is_clear):
            break
        if larger > size:
            table = draw_table(samples, larger, settings, table.family, rng, budget)
            leader = fit(table, None, resume(table, leader))
    return table, leader


def _search(
    samples: Samples,
    settings: Settings,
    rng: np.random.Generator,
    table: Table,
    incumbent: Incumbent | None,
    earlier: Leader | None = None,
) -> Leader:
    """The best fit to one table, from an `earlier` fit, another type's fit, or new starts."""
    if settings.start:
        return _from_given(samples, table, settings.start, is_compared=settings.covariance_type == "auto")
    if settings.components is None:
        rivals = [choose_components(table, min(settings.most_components, len(table.rows)), incumbent, rng)]
    else:
        rivals = [earlier] if earlier else []
        if incumbent:
            rivals.append(best_of(table, table.collect(incumbent.responsibilities[None]), "another type"))
    components = settings.components or len(rivals[0].statistics)
    start = moment_start(table, components, settings.variance, settings.order, rng)
    first = None if start is None else best_of(table, start[None], "moments")
    for rival in rivals:
        first = rival if not first or rival.score > first.score + table.least_gain else first
    return search(table, components, first, settings.fresh_starts, rng)


def _from_given(samples: Samples, table: Table, start: GivenStart, *, is_compared: bool) -> Leader:
    """The user's start after one E step, or after EM on the table if covariance types are being compared."""
    statistics, _ = (table.step if is_compared else _full_step(samples, table))(start.coefficients(table))
    return best_of(table, statistics[None], "given") if is_compared else Leader(statistics, -np.inf, "given")


def _repair_for_outliers(samples: Samples, table: Table, leader: Leader, rng: np.random.Generator) -> Leader:
    """Take one EM step on all rows. If some are outliers, add them to the table and repair the fit instead.

    This finds a cluster that is too rare to appear in the subset.
    """
    family, coefficients = table.family, table.family.maximise(leader.statistics)
    likelihoods = relative_densities(table.features, coefficients)[2]
    alarm = float(2 * likelihoods.min() - np.median(likelihoods) - _ALARM_NATS)
    statistics, _, share = expect_all(samples, family, coefficients, alarm)
    if not share:
        return leader._replace(statistics=statistics)
    test = functools.partial(_is_outlier, family, coefficients, alarm)
    outliers = samples.first_where(test, family.width, MOST_ADDED_ROWS)
    weights = np.r_[table.weights * (1 - share), outliers[:, -1] / outliers[:, -1].sum() * share]
    rows = np.vstack([table.rows, outliers[:, :-1]])
    table = replace(table, rows=rows, weights=weights, count=samples.count)
    return repair(table, resume(table, leader), rng)


def _is_outlier(family: Family, coefficients: np.ndarray, alarm: float, rows: np.ndarray) -> np.ndarray:
    return relative_densities(family.features(rows), coefficients)[2] < alarm
