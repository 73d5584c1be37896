"""From samples to a fitted mixture: a search on a subset of the rows, then EM on all of them."""

import functools
import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tensorsmooth._base.budget import Budget
from tensorsmooth._base.memory import require_memory
from tensorsmooth._base.results import plural
from tensorsmooth.gmm._em.covariance import choose_type
from tensorsmooth.gmm._em.driver import EStep, Goal, noise_gain, run_em
from tensorsmooth.gmm._em.expect import expect_all, relative_densities, step_all
from tensorsmooth.gmm._em.families import FAMILIES, Family, Full, Mixture
from tensorsmooth.gmm._em.given import GivenStart
from tensorsmooth.gmm._em.recording import Blur, blur_of
from tensorsmooth.gmm._em.search import (
    Incumbent,
    Leader,
    best_of,
    choose_components,
    repair,
    resume,
    search,
)
from tensorsmooth.gmm._em.starts import moment_start
from tensorsmooth.gmm._em.table import Table, distinct_rows
from tensorsmooth.gmm._moments.estimate import TIMED_OUT
from tensorsmooth.gmm._moments.recover import estimate_mixture
from tensorsmooth.gmm._moments.sources import SampleMoments
from tensorsmooth.gmm._samples import NOT_FINITE, Samples

_ROWS_PER_COMPONENT = 200
_LEAST_TABLE_ROWS = 8000
_TABLE_ENTRIES = 20_000_000
_GROWTHS = (1, 8, 64)
_MOST_STRANGERS = 1000
_ALARM_NATS = 10
_TOLERANCE = 1e-6
_LEAST_RANGE = 1e-140
_EMPTY = 0.1
"""A component is empty if it holds less than this share of the lightest row."""


@dataclass(frozen=True)
class Settings:
    components: int | None
    """None to choose, up to `most_components`."""
    most_components: int
    covariance_type: str
    """One of `FAMILIES`, or "auto"."""
    variance: float | str | None
    order: int | None
    floor: float | None
    tolerance: float | None
    most_steps: int
    fresh_starts: int | None
    start: GivenStart | None
    """With one, EM runs alone, with no search and no repair."""


class Outcome(NamedTuple):
    family: Family
    mixture: Mixture
    history: list[float]
    problem: str | None
    start: str = "moments"
    repairs: int = 0


def fit_mixture(samples: Samples, settings: Settings, rng: np.random.Generator, budget: Budget) -> Outcome:
    """The fit is repeated with more anchors for as long as rounding has blurred a component."""
    family = None
    while True:
        table, leader = _search_subsets(samples, settings, family, rng, budget)
        if not (table.is_whole or settings.start):
            leader = _meet_all_rows(samples, table, leader, rng)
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
        problem = f"EM had not settled in {settings.most_steps} steps; raise max_iter"
    elif empty := int(np.sum(mixture.weights * samples.count < _EMPTY * table.weights.min() * table.count)):
        problem = f"no rows are left for {empty} of the components; lower n_components"
    return Outcome(family, mixture, history, problem, leader.start, leader.repairs)


def fit_by_moments(samples: Samples, settings: Settings, rng: np.random.Generator, budget: Budget) -> Outcome:
    """The moment estimate on all rows."""
    components = settings.components or len(
        _search_subsets(samples, settings, None, rng, budget)[1].statistics
    )
    table = _table(samples, _LEAST_TABLE_ROWS, settings, None, rng, budget)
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
    """Search on a subset, and on larger ones for as long as the evidence for a component is thin."""
    size = _subset_sizes(samples, settings, settings.covariance_type)[0]
    table = _table(samples, size, settings, family, rng, budget)
    fit = functools.partial(_search, samples, settings, rng)
    if settings.covariance_type == "auto":
        table, leader = choose_type(table, fit, samples.count, rng, is_size_free=settings.components is None)
    else:
        leader = fit(table, None)
    for place, larger in enumerate(_subset_sizes(samples, settings, table.family.name)):
        if table.is_whole or budget.expired or settings.start or (place and leader.is_clear):
            break
        if larger > size:
            table = _table(samples, larger, settings, table.family, rng, budget)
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
    """After one E step, or where types are compared, after EM on the table."""
    statistics, _ = (table.step if is_compared else _full_step(samples, table))(start.coefficients(table))
    return best_of(table, statistics[None], "given") if is_compared else Leader(statistics, -np.inf, "given")


def _subset_sizes(samples: Samples, settings: Settings, covariance_type: str) -> list[int]:
    components = settings.components or settings.most_components
    per_component = max(_ROWS_PER_COMPONENT, 10 * samples.dimension * (covariance_type == "full"))
    first = max(_LEAST_TABLE_ROWS, components * per_component)
    largest = max(_TABLE_ENTRIES // (components + samples.dimension), components * per_component // 5)
    return sorted({min(first * growth, largest) for growth in _GROWTHS})


def _table(
    samples: Samples,
    size: int,
    settings: Settings,
    family: Family | None,
    rng: np.random.Generator,
    budget: Budget,
) -> Table:
    rows, weights = samples.subset(size, rng)
    low, high = float(rows.min()), float(rows.max())
    if not math.isfinite((low * low + high * high) * rows.size):
        raise ValueError(NOT_FINITE)
    if 0 < high - low < _LEAST_RANGE:
        raise ValueError(f"samples vary by less than {_LEAST_RANGE}, so variances underflow; rescale them")
    is_whole, components = size >= samples.rows.shape[0], settings.components or 1
    rows, weights = distinct_rows(rows, weights)
    while len(rows) < components:
        others = (
            rows[:0]
            if is_whole
            else samples.first_where(functools.partial(_is_new, rows), rows.size, _MOST_STRANGERS)
        )
        if not len(others):
            raise ValueError(
                f"n_components is {components}, but the samples have only "
                f"{plural(len(rows), 'distinct row')}; ask for at most that many"
            )
        rows, weights = distinct_rows(np.vstack([rows, others[:, :-1]]), np.r_[weights, others[:, -1]])
    require_memory(64 * components * len(rows), f"the search for {components} components", "ask for fewer")
    count = samples.count if is_whole else min(size, samples.count)
    family = family or _family(rows, weights, settings)
    return Table(family, rows, weights / weights.sum(), count, is_whole, budget)


def _is_new(known: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return (rows[:, None] != known).any(axis=2).all(axis=1)


def _family(rows: np.ndarray, weights: np.ndarray, settings: Settings) -> Family:
    ordered = np.sort(rows[:: 1 + len(rows) // 500], axis=0)
    medians = ordered[len(ordered) // 2]
    blur, floor = Blur.none(len(medians)) if settings.floor else blur_of(rows, weights), settings.floor or 0.0
    if settings.floor == 0:  # a constant column would have no density at all
        blur, floor = Blur.none(len(medians)), 1e-6 * blur.variances.min()
    known = settings.variance if isinstance(settings.variance, float) else None
    kind = FAMILIES.get(settings.covariance_type, FAMILIES["spherical"])
    family = kind(
        medians[None], np.full((1, len(medians)), np.inf), blur, floor, settings.components or 8, known
    )
    if isinstance(family, Full):
        require_memory(
            400 * family.components * family.dimension**2,
            f"a mixture of {family.components} full covariances in dimension {family.dimension}",
            "use covariance_type='diag', or fewer columns",
        )
    return family


def _meet_all_rows(samples: Samples, table: Table, leader: Leader, rng: np.random.Generator) -> Leader:
    """One EM step on all rows, or a repair if it meets strangers: a cluster too rare for the subset."""
    family, coefficients = table.family, table.family.maximise(leader.statistics)
    likelihoods = relative_densities(table.features, coefficients)[2]
    alarm = float(2 * likelihoods.min() - np.median(likelihoods) - _ALARM_NATS)
    statistics, _, share = expect_all(samples, family, coefficients, alarm)
    if not share:
        return leader._replace(statistics=statistics)
    test = functools.partial(_is_stranger, family, coefficients, alarm)
    strangers = samples.first_where(test, family.width, _MOST_STRANGERS)
    weights = np.r_[table.weights * (1 - share), strangers[:, -1] / strangers[:, -1].sum() * share]
    rows = np.vstack([table.rows, strangers[:, :-1]])
    table = replace(table, rows=rows, weights=weights, count=samples.count)
    return repair(table, resume(table, leader), rng)


def _is_stranger(family: Family, coefficients: np.ndarray, alarm: float, rows: np.ndarray) -> np.ndarray:
    return relative_densities(family.features(rows), coefficients)[2] < alarm
