"""Choosing the covariance type by BIC, as mclust does (Fraley and Raftery, JASA 97, 2002).

Fitting every type would be slow. So the spherical fit comes first, and another type is fitted only where the
best fit so far suggests that it could pay.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import digamma

from tensorsmooth.gmm._em.families import FAMILIES, Family, Spherical
from tensorsmooth.gmm._em.moves import Moves
from tensorsmooth.gmm._em.search import Incumbent, Leader, penalised_score
from tensorsmooth.gmm._em.table import Table

_OPTIMISM = 2.0
"""Estimated gains are multiplied by this. They keep each row in its component, so a real fit gains more."""
_DEVIATIONS = 3.5
"""A gain must exceed this many standard deviations of what extra parameters gain by chance."""
_OVERLAP, _TOUCH = 3.0, 4.5
"""Spheres closer than this many standard deviations may be pieces of one wide group, or of one long group."""


def choose_type(
    table: Table,
    fit: Callable[[Table, Incumbent | None], Leader],
    count: float,
    rng: np.random.Generator,
    *,
    is_size_free: bool,
) -> tuple[Table, Leader]:
    """The table in the best type and its fit, for `count` samples in all. `table` is spherical.

    `fit` is also given the best fit so far. `is_size_free` says that it chooses the number of components.
    """
    leader, (rows, dimension) = fit(table, None), table.rows.shape
    untried = ["diag"] * (rows > 2) + ["tied", "full"] * (rows > 2 * dimension)
    doubted = _doubted(table, leader, is_size_free, rng) if "tied" in untried else set()
    gains: dict[str, float] = {}
    while untried and not table.budget.expired:
        if not gains:
            best = Incumbent(table.responsibilities(leader.statistics), penalised_score(table, leader))
            gains = _hoped_gains(table, best.responsibilities, untried, count, rng)
        if not (hopeful := [name for name in untried if gains[name] > 0 or name in doubted]):
            break
        name = max(hopeful, key=gains.__getitem__)
        # The estimates keep the present groups. If another type promises a gain, those may be the wrong
        # groups, so more types are fitted than the estimates call for.
        if gains[name] > 0 and is_size_free:
            doubted |= set(untried)
        elif gains[name] > 0 and name == "full":
            doubted.add("tied")
        untried.remove(name)
        other = replace(table, family=table.family.of_type(name))
        rival = fit(other, best)
        if _merit(other, rival, count) > _merit(table, leader, count):
            table, leader, gains = other, rival, {}
    return table, leader


def _price(parameters: float, count: float) -> float:
    """BIC's penalty per row, less the half nat that each parameter gains just by fitting noise."""
    return parameters * (math.log(max(count, 2)) - 1) / (2 * count)


def _merit(table: Table, leader: Leader, count: float) -> float:
    """An estimate of -BIC / 2n on all samples; higher is better.

    A score from a subset is lowered by as much as a lucky choice of rows could have raised it.
    """
    family, components = table.family, len(leader.statistics)

    def merit(score: float, parameters: int) -> float:
        doubt = _DEVIATIONS * math.sqrt(parameters / 2) * (1 - table.count / count)
        return score - (parameters / 2 + doubt) / table.count - _price(parameters, count)

    own = merit(leader.score, family.parameters(components))
    if not isinstance(family, Spherical):
        return own
    # Spheres of equal size are also a "tied" model. Count one variance for them, so that they win.
    weights, _, variances = family.estimate(leader.statistics)
    loss = family.dimension / 2 * (math.log(weights @ variances) - weights @ np.log(variances))
    return max(own, merit(leader.score - loss, family.parameters(components) - components + 1))


def _doubted(table: Table, leader: Leader, is_size_free: bool, rng: np.random.Generator) -> set[str]:
    """The types to fit even if every sphere looks round, because the spheres may be the wrong groups."""
    _, means, variances = table.family.estimate(leader.statistics)
    first, second = np.triu_indices(len(means), 1)
    squares = np.sum((means[first] - means[second]) ** 2, axis=1) / (variances[first] + variances[second]) * 2
    closest = math.sqrt(squares.min(initial=math.inf))
    if is_size_free:
        return {"tied", "full"} if closest < _TOUCH or _hides_groups(table, leader, rng) else set()
    return {"tied"} if closest < _OVERLAP and _hides_groups(table, leader, rng) else set()


def _hides_groups(table: Table, leader: Leader, rng: np.random.Generator) -> bool:
    """Whether one split with full covariances gains at least half as much as all the spheres do.

    That catches whitened data, which looks spherical although its groups are not.
    """
    table = replace(table, family=replace(table.family.of_type("full"), components=2))
    whole = table.collect(np.ones((1, len(table.rows))))
    gain = Moves(table, whole, rng).splits[1][0] - table.component_parameters / (2 * table.count)
    return bool(2 * gain > leader.score - table.step(table.family.maximise(whole))[1])


def _hoped_gains(
    table: Table, responsibilities: np.ndarray, names: list[str], count: float, rng: np.random.Generator
) -> dict[str, float]:
    """For each type, an optimistic estimate of how far its `_merit` would exceed that of the table's type."""
    family, components = table.family, len(responsibilities)
    entropies = _entropies(table, responsibilities, {family.name, *names}, rng)

    def hoped(other: Family) -> float:
        extra = other.parameters(components) - family.parameters(components)
        if isinstance(family, Spherical):  # "tied" competes with equal spheres, which have fewer parameters
            extra = max(extra, other.parameters(1) - family.parameters(1), 1)
        gain = entropies[family.name] - entropies[other.name]
        gain -= _DEVIATIONS * math.sqrt(max(extra, 0) / 2) / table.count
        return max(gain * _OPTIMISM, gain / _OPTIMISM) - _price(extra, count)

    return {name: hoped(family.of_type(name)) for name in names}


def _entropies(
    table: Table, responsibilities: np.ndarray, names: set[str], rng: np.random.Generator
) -> dict[str, float]:
    """For each type, an unbiased estimate of ½ log det of its covariances, averaged over the rows.

    Each row draws a component by its responsibilities. If the fit is right, each component's rows are then
    exactly Gaussian, and their scatter has Wishart's distribution.
    """
    dimension, has_products = table.family.dimension, bool(names & {"tied", "full"})
    labels = (responsibilities.cumsum(axis=0)[:-1] < rng.random(len(table.rows))).sum(axis=0)
    pooled, freedoms, shares = np.zeros((dimension, dimension) * has_products), list[float](), list[float]()
    own: dict[str, list] = {name: [] for name in FAMILIES}
    for component in range(len(responsibilities)):
        rows, weights = table.rows[labels == component], table.weights[labels == component] * table.count
        if (freedom := weights.sum() - 1) < 1:
            continue
        offsets = (rows - rows[0] - weights @ (rows - rows[0]) / weights.sum()) * np.sqrt(weights)[:, None]
        least = freedom * (table.family.blur.of(rows).mean(axis=0) + table.family.floor)
        squares = np.einsum("ni,ni->i", offsets, offsets) * (1 + 1e-12) + least
        own["spherical"].append(dimension * _log_volume(squares.sum(), dimension * freedom))
        own["diag"].append(_log_volume(squares, freedom).sum())
        if has_products:
            scatter = offsets.T @ offsets
            np.fill_diagonal(scatter, squares)
            own["full"].append(_log_determinant(scatter, freedom))
            pooled += scatter
        freedoms, shares = [*freedoms, freedom], [*shares, weights.sum() / table.count]
    if has_products and shares:
        own["tied"] = [_log_determinant(pooled, sum(freedoms))] * len(shares)
        own["full"] = list(np.where(np.isinf(own["full"]), own["tied"], own["full"]))
    return {name: float(np.dot(shares, own[name])) / 2 for name in names}


def _log_volume(squares: np.ndarray, freedom: np.ndarray | float) -> np.ndarray:
    """An unbiased estimate of log σ² from a sum of squares with these degrees of freedom."""
    return np.log(squares / 2) - digamma(freedom / 2)


def _log_determinant(scatter: np.ndarray, freedom: float) -> float:
    """An unbiased estimate of a covariance's log det, by Bartlett's decomposition; infinite for too few
    rows."""
    if freedom < len(scatter) + 1:
        return math.inf
    return float(
        _log_volume(np.linalg.cholesky(scatter).diagonal() ** 2, freedom - np.arange(len(scatter))).sum()
    )
