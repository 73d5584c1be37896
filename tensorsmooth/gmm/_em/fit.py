"""From samples to a fitted mixture: a search on a subset of the rows, then EM on all of them."""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from tensorsmooth._base.memory import require_memory
from tensorsmooth._base.results import plural
from tensorsmooth.gmm._em.driver import EStep, converge, expect_all, noise_gain, relative_densities, step_all
from tensorsmooth.gmm._em.families import FAMILIES, Family, Full, Mixture
from tensorsmooth.gmm._em.given import GivenStart
from tensorsmooth.gmm._em.search import Leader, best_of, choose_components, repair, resume, search
from tensorsmooth.gmm._em.starts import moment_start
from tensorsmooth.gmm._em.table import Table, centre_and_floor, distinct_rows
from tensorsmooth.gmm._moments.plan import make_plan
from tensorsmooth.gmm._moments.recover import recover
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


@dataclass(frozen=True)
class Settings:
    components: int | None
    """None to choose, up to `most_components`."""
    most_components: int
    covariance_type: str
    variance: float | str | None
    order: int | None
    floor: float | None
    tolerance: float | None
    most_steps: int
    fresh_starts: int | None


class Outcome(NamedTuple):
    family: Family
    mixture: Mixture
    history: list[float]
    problem: str | None
    start: str = "moments"
    repairs: int = 0


def fit_mixture(samples: Samples, settings: Settings, rng: np.random.Generator) -> Outcome:
    table, leader = _search_subsets(samples, settings, rng)
    if not table.is_whole:
        leader = _meet_all_rows(samples, table, leader, rng)
    return _finish(samples, table, leader, settings)


def fit_from(start: GivenStart, samples: Samples, settings: Settings, rng: np.random.Generator) -> Outcome:
    """EM alone, with no search and no repair."""
    table = _table(samples, _subset_sizes(samples, settings)[0], settings, None, rng)
    statistics, _ = _full_step(samples, table)(start.coefficients(table))
    return _finish(samples, table, Leader(statistics, -np.inf, "given"), settings)


def _full_step(samples: Samples, table: Table) -> EStep:
    return table.step if table.is_whole else functools.partial(step_all, samples, table.family)


def _finish(samples: Samples, table: Table, leader: Leader, settings: Settings) -> Outcome:
    """EM on all rows."""
    family = table.family
    if settings.tolerance is None:
        tolerance = _TOLERANCE
        negligible = noise_gain(family.parameters(len(leader.statistics)), samples.count)
    else:
        tolerance = negligible = settings.tolerance
    fit = converge(
        _full_step(samples, table),
        family,
        leader.statistics,
        tolerance=tolerance,
        negligible=negligible,
        most_steps=settings.most_steps,
    )
    problem = None if fit.converged else f"EM had not settled in {settings.most_steps} steps; raise max_iter"
    return Outcome(
        family, family.estimate(fit.statistics), fit.history, problem, leader.start, leader.repairs
    )


def fit_by_moments(samples: Samples, settings: Settings, rng: np.random.Generator) -> Outcome:
    """The moment estimate on all rows, in the shapes of the covariance type."""
    components = settings.components or len(_search_subsets(samples, settings, rng)[1].statistics)
    family = _table(samples, _LEAST_TABLE_ROWS, settings, None, rng).family
    source = SampleMoments(samples)
    estimate = recover(source, make_plan(source, components, settings.variance, settings.order), rng)
    variances = np.maximum(estimate.variances, family.floor.mean())
    mixture = Mixture(
        estimate.weights, estimate.means - family.centre, family.spheres(estimate.weights, variances)
    )
    likelihood = float(step_all(samples, family, family.coefficients(mixture))[1])
    problem = estimate.problem and f"the moment estimate is not to be trusted: {estimate.problem}"
    return Outcome(family, mixture, [likelihood], problem)


def _search_subsets(samples: Samples, settings: Settings, rng: np.random.Generator) -> tuple[Table, Leader]:
    """Search on a subset, and on larger ones for as long as the evidence for a component is thin."""
    family = leader = None
    for size in _subset_sizes(samples, settings):
        table = _table(samples, size, settings, family, rng)
        family, firsts = table.family, []
        if settings.components is None:
            firsts = [choose_components(table, min(settings.most_components, len(table.rows)), rng)]
        elif leader:
            firsts = [resume(table, leader)]
        components = settings.components or len(firsts[0].statistics)
        start = moment_start(table, components, settings.variance, settings.order, rng)
        first = None if start is None else best_of(table, start[None], "moments")
        if firsts and (not first or firsts[0].score > first.score + table.least_gain):
            first = firsts[0]
        leader = search(table, components, first, settings.fresh_starts, rng)
        if table.is_whole or leader.is_clear:
            break
    return table, cast(Leader, leader)


def _subset_sizes(samples: Samples, settings: Settings) -> list[int]:
    components = settings.components or settings.most_components
    per_component = max(_ROWS_PER_COMPONENT, 10 * samples.dimension * (settings.covariance_type == "full"))
    first = max(_LEAST_TABLE_ROWS, components * per_component)
    largest = max(_TABLE_ENTRIES // (components + samples.dimension), components * per_component // 5)
    return sorted({min(first * growth, largest) for growth in _GROWTHS})


def _table(
    samples: Samples, size: int, settings: Settings, family: Family | None, rng: np.random.Generator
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
    return Table(family or _family(rows, settings), rows, weights, count, is_whole=is_whole)


def _is_new(known: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return (rows[:, None] != known).any(axis=2).all(axis=1)


def _family(rows: np.ndarray, settings: Settings) -> Family:
    centre, floor = centre_and_floor(rows)
    if settings.floor is not None:
        floor = np.maximum(settings.floor, 1e-12 * floor)
    known = settings.variance if isinstance(settings.variance, float) else None
    family = FAMILIES[settings.covariance_type](centre, floor, settings.components or 8, known)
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
    table = Table(family, np.vstack([table.rows, strangers[:, :-1]]), weights, samples.count, is_whole=False)
    return repair(table, resume(table, leader), rng)


def _is_stranger(family: Family, coefficients: np.ndarray, alarm: float, rows: np.ndarray) -> np.ndarray:
    return relative_densities(family.features(rows), coefficients)[2] < alarm
