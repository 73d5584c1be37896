"""A moment that is never formed, and its decomposition.

The Hermite moment contracted with a vector b is the mean of He_l(b·x), so the loss of k terms and its
gradient cost two products of the samples with k vectors (Sherman and Kolda, arXiv 1911.03813; Pereira,
Kileel and Kolda, arXiv 2202.06930). That is all that the refiner of `cp` asks of its data.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from tensorsmooth._base.arrays import Array, double, like, namespace, single, to_host
from tensorsmooth._base.budget import Budget
from tensorsmooth._base.linalg import inner, unit_columns
from tensorsmooth.cp._constraints import FREE
from tensorsmooth.cp._data.base import Data, Slope
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._refine import LOOSE, refine
from tensorsmooth.cp._terms import joined, no_terms, select
from tensorsmooth.gmm._moments.estimate import CURE, unlift
from tensorsmooth.gmm._moments.plan import Plan
from tensorsmooth.gmm._moments.sources import SampleMoments
from tensorsmooth.multilinear._blocks import Blocked
from tensorsmooth.multilinear._model import Model
from tensorsmooth.multilinear._tangent import Tangent

_POOL = 40
"""Rows per component that seeds are drawn from. One of a third of the usual weight is then seldom absent."""
_CANDIDATES = 8
"""Rows that compete for each seed."""
_POWER_STEPS = 3
_SAME = 0.8
"""Two terms whose inner product exceeds this are on their way to one component."""
_MOST_ROUNDS = 12
_STAGE_STEPS, _FINAL_STEPS = 2, 30
_RIVAL = 0.5
"""A further term of this share of the weakest one's weight leaves the choice between them in doubt."""
_FEWEST_ROWS = 10
"""A term that stands for fewer rows than this is made of single rows' noise."""
_SINGLE_ROUNDING = 1e-6


@dataclass(frozen=True, kw_only=True)
class ImplicitMoment(Data):
    """The Hermite moment of the whitened, lifted samples. `tensor` gives only its shape.

    Its norm would take n² products, so `energy` is only a scale: the loss is known up to a constant.
    """

    source: SampleMoments
    plan: Plan
    variance: float
    excess: np.ndarray | None
    """At order 3, how Σ λ σ² (1, μ) differs from what equal variances would give."""

    @classmethod
    def of(cls, source: SampleMoments, plan: Plan, weighted_variances: np.ndarray | None) -> "ImplicitMoment":
        excess = None if weighted_variances is None else np.r_[0, weighted_variances[1:] / plan.deviations]
        outline = Blocked(np.broadcast_to(0.0, (plan.span + 1,) * plan.order))
        return cls(outline, 1.0, source=source, plan=plan, variance=plan.variance, excess=excess)

    @property
    def order(self) -> int:
        return len(self.shape)

    def whitened(self, rows: np.ndarray) -> np.ndarray:
        """Host rows as lifted columns."""
        white = (rows - self.source.mean) @ (self.plan.basis / self.plan.deviations)
        return np.vstack([np.ones(len(rows)), white.T])

    def contracted(self, vectors: np.ndarray) -> np.ndarray:
        """The moment contracted with each column in all modes but one, in one pass."""
        plan, source, scale = self.plan, self.source, float(self.plan.deviations[0])
        axes, shape = plan.basis * (scale / plan.deviations), np.r_[0, plan.deviations**-2][:, None] * vectors
        spreads = np.sum(vectors * shape, axis=0)  # the variance of b·x in a component of variance 1
        arguments = source.mean, scale, np.vstack([vectors[0], axes @ vectors[1:]]), self.variance * spreads
        statistic = functools.partial(_hermite_sums, *arguments, self.order)
        sums = to_host(source.samples.average(statistic, 2 * (vectors.shape[1] + len(axes))))
        products = (
            np.vstack([sums[1], axes.T @ sums[2:]]) - (self.order - 1) * self.variance * sums[0] * shape
        )
        if self.excess is not None:
            products -= np.outer(self.excess, spreads) + 2 * (self.excess @ vectors) * shape
        return products

    def correlations(self, factors: Sequence[Array]) -> list[Array]:
        return [self.contracted(factors[0])] * self.order

    def slope(self, model: Model, tangent: Tangent, expected_loss: float) -> Slope:
        products, own = self.correlations(model.factors), tangent.of_terms(model.weights)
        explained = inner(model.factors[0] * model.weights, 2 * products[0] - own[0] / self.order)
        return Slope(
            max(self.energy - explained, 0), tangent.gather(products) - own, _SINGLE_ROUNDING * self.energy
        )

    def core(self, *_: Any) -> NoReturn:
        raise TypeError("a moment that is never formed has no copy for a start or a search to work on")

    overview = residual = core  # type: ignore[assignment]


def _hermite_sums(
    mean: np.ndarray,
    scale: float,
    vectors: np.ndarray,
    variances: np.ndarray,
    order: int,
    rows: Array,
    weights: Array,
) -> Array:
    """Σ w He_(l-2)(y), above Σ w (1, x) He_(l-1)(y), for y = b·(1, x). Single precision is ample."""
    xp = namespace(rows)
    lifted = xp.ones((rows.shape[0], rows.shape[1] + 1), dtype=xp.float32, device=rows.device)
    lifted[:, 1:] = single((rows - like(mean, weights)) / scale)
    values, total = lifted @ like(vectors, lifted), xp.sum(weights)
    if not total:
        return like(np.zeros((len(vectors) + 1, vectors.shape[1])), weights)
    shares, spread = single(weights / total), like(variances, lifted)
    lower, upper = values, values * values
    upper -= spread
    for degree in range(2, order - 1):  # He_(j+1) = y He_j - j v He_(j-1)
        lower, upper = upper, values * upper - degree * spread * lower
    return double(xp.concat([(shares @ lower)[None, :], (lifted * shares[:, None]).mT @ upper])) * total


def decompose_implicitly(
    source: SampleMoments,
    plan: Plan,
    weighted_variances: np.ndarray | None,
    rng: np.random.Generator,
    budget: Budget,
) -> tuple[Model, float, str | None]:
    """The terms of the moment, the components' mean variance, and any reason to doubt them.

    Each round seeds new terms at rows that the model explains least, until none displaces an old one.
    """
    rank, data = plan.components, ImplicitMoment.of(source, plan, weighted_variances)
    rows, shares = source.samples.subset(_POOL * rank, rng)
    pool = single(unit_columns(data.whitened(rng.permutation(rows[shares > 0]))))
    model = no_terms(data.shape, data.prototype)
    for _ in budget.steps(_MOST_ROUNDS, "seeding components"):
        seeds = _seeds(pool, model.factors[0], rank - model.rank + rank // 8 + 2)
        larger = joined(model, _residual_terms(data, model, seeds))
        kept = _strongest_distinct(larger, rank)
        if kept.max() < model.rank:
            break
        model = _refined(data, select(larger, kept), budget, LOOSE, _STAGE_STEPS)
        data = _with_variance_of(data, model)
    # Terms that lost to others, and are no copies of theirs, show whether the moment holds more.
    ranking = _strongest_distinct(larger, rank + 1)
    has_more = len(ranking) > rank and larger.weights[ranking[-1]] > _RIVAL * larger.weights[ranking[-2]]
    model = _refined(data, model, budget, LOOSE / 100, _FINAL_STEPS)
    rows_held = unlift(model.weights, model.factors[0], plan.order)[0] * source.count
    doubt = None
    if thin := int(np.sum(rows_held < _FEWEST_ROWS)):
        doubt = f"{thin} of the components hold fewer than {_FEWEST_ROWS} rows; {CURE}"
    elif has_more:
        doubt = "a further term is nearly as strong as the weakest; use more components or samples"
    return model, _with_variance_of(data, model).variance, doubt


def _seeds(pool: np.ndarray, known: np.ndarray, count: int) -> np.ndarray:
    """Each next seed is the row that is furthest in angle from the known vectors and the earlier seeds."""
    closeness = (single(known).T @ pool).max(axis=0, initial=-1)
    candidates = np.argsort(closeness, kind="stable")[: _CANDIDATES * count]
    rows, closeness, chosen = pool[:, candidates].T, closeness[candidates], []
    for _ in range(count):
        chosen.append(closeness.argmin())
        np.maximum(closeness, rows @ rows[chosen[-1]], out=closeness)
    return double(rows[chosen].T)


def _residual_terms(data: ImplicitMoment, model: Model, vectors: np.ndarray) -> Model:
    """The tensor power method on the moment less the model."""
    known = model.factors[0]
    for _ in range(_POWER_STEPS):
        images = data.contracted(vectors) - (known * model.weights) @ (known.T @ vectors) ** (data.order - 1)
        weights, vectors = np.sum(vectors * images, axis=0), unit_columns(images)
    return Model(weights, [vectors] * data.order)


def _strongest_distinct(model: Model, rank: int) -> np.ndarray:
    ranking = np.argsort(-model.weights)
    vectors = model.factors[0][:, ranking]
    is_copy = np.tril(np.abs(vectors.T @ vectors) ** len(model.factors) > _SAME, -1).any(axis=1)
    return ranking[~is_copy][:rank]


def _refined(data: ImplicitMoment, model: Model, budget: Budget, tolerance: float, steps: int) -> Model:
    data = replace(data, energy=2 * inner(model.weights, model.weights))
    problem = Problem(data, (tuple(range(data.order)),), (FREE,) * data.order, is_symmetric=True)
    return refine(problem, model, budget, tolerance=tolerance, max_steps=steps).model


def _with_variance_of(data: ImplicitMoment, model: Model) -> ImplicitMoment:
    """Where the variance is only a guess, it becomes what the means leave of the covariance's trace."""
    if not data.plan.is_variance_rough:
        return data
    weights, white = unlift(model.weights, model.factors[0], data.order)
    between = np.average(white**2, axis=0, weights=np.abs(weights))
    return replace(data, variance=max(float(np.mean((1 - between) * data.plan.deviations**2)), 0.0))
