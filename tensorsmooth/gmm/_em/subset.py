"""Choosing the subset of the rows on which the search runs, and making a `Table` of it."""

import functools
import math

import numpy as np

from tensorsmooth._base.budget import Budget
from tensorsmooth._base.memory import require_memory
from tensorsmooth._base.names import named
from tensorsmooth._base.results import plural
from tensorsmooth.gmm._em.families import FAMILIES, Family, Full
from tensorsmooth.gmm._em.recording import Blur, blur_of
from tensorsmooth.gmm._em.settings import Settings
from tensorsmooth.gmm._em.table import Table, distinct_rows
from tensorsmooth.gmm._samples import NOT_FINITE, Samples

LEAST_TABLE_ROWS, _ROWS_PER_COMPONENT = 8000, 200
"""The first subset has at least this many rows in all, and this many for each component."""
_TABLE_ENTRIES = 20_000_000
"""Subsets stop growing at about this many numbers, counting their rows and responsibilities."""
_GROWTHS = (1, 8, 64)
"""The sizes of successive subsets, as multiples of the first."""
MOST_ADDED_ROWS = 1000
"""The most rows that one search of all samples adds to a subset."""
_LEAST_RANGE = 1e-140


def subset_sizes(samples: Samples, settings: Settings, covariance_type: str) -> list[int]:
    """The numbers of rows to search on, smallest first."""
    components = settings.components or settings.most_components
    per_component = max(_ROWS_PER_COMPONENT, 10 * samples.dimension * (covariance_type == "full"))
    first = max(LEAST_TABLE_ROWS, components * per_component)
    largest = max(_TABLE_ENTRIES // (components + samples.dimension), components * per_component // 5)
    return sorted({min(first * growth, largest) for growth in _GROWTHS})


def draw_table(
    samples: Samples,
    size: int,
    settings: Settings,
    family: Family | None,
    rng: np.random.Generator,
    budget: Budget,
) -> Table:
    """A table of about `size` rows, with at least one distinct row for each component.

    `family` is that of an earlier table, or None to set one up from these rows.
    """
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
            else samples.first_where(functools.partial(_is_new, rows), rows.size, MOST_ADDED_ROWS)
        )
        if not len(others):
            raise ValueError(
                f"{named('n_components')} is {components}, but the samples have only "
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
    """The covariance type of `settings`, anchored at the columns' medians."""
    ordered = np.sort(rows[:: 1 + len(rows) // 500], axis=0)
    medians = ordered[len(ordered) // 2]
    if settings.floor is None:
        blur, floor = blur_of(rows, weights), 0.0
    else:  # a floor of exactly 0 would leave a constant column with no density at all
        blur, floor = Blur.none(len(medians)), settings.floor or 1e-6 * blur_of(rows, weights).variances.min()
    known = settings.variance if isinstance(settings.variance, float) else None
    kind = FAMILIES.get(settings.covariance_type, FAMILIES["spherical"])
    family = kind(
        medians[None], np.full((1, len(medians)), np.inf), blur, floor, settings.components or 8, known
    )
    if isinstance(family, Full):
        require_memory(
            400 * family.components * family.dimension**2,
            f"a mixture of {family.components} full covariances in dimension {family.dimension}",
            "use " + named("covariance_type='diag'") + ", or fewer columns",
        )
    return family
