"""Backward elimination: what each term is worth, and dropping the least useful ones."""

import math

import numpy as np

from tensorsmooth._base.arrays import Array, conj, like, to_host
from tensorsmooth._base.linalg import inner, squared_column_norms
from tensorsmooth._base.random import normal_like
from tensorsmooth.cp._terms import normalised, select
from tensorsmooth.multilinear._blocks import Blocked
from tensorsmooth.multilinear._contract import term_products
from tensorsmooth.multilinear._flatten import Groups
from tensorsmooth.multilinear._model import Model
from tensorsmooth.multilinear._tangent import Tangent, conjugate_gradients

_RIDGE = 1e-12


def term_costs(model: Model, ties: Groups, observed: Array | None = None) -> np.ndarray:
    """For each term, the norm that its loss adds to the residual once the others have made up for it."""
    costs = [_costs(loading, inverse) for _, loading, inverse in _solves(model, ties)]
    return np.min(costs, axis=0) * visible_norms(model, observed)


def visible_norms(model: Model, observed: Array | None) -> np.ndarray:
    """The norm of each unit term on the observed entries; a term can hide in the others."""
    if observed is None:
        return np.ones(model.rank)
    (shares,) = Blocked(observed).sums([term_products([factor * conj(factor) for factor in model.factors])])
    return np.sqrt(np.abs(to_host(shares)))


def _solves(model: Model, ties: Groups) -> list[tuple[int | None, np.ndarray, np.ndarray]]:
    """The linear ways to make up for a term: the mode solved for, its scaled factor, its inverse Gram matrix.

    A tied mode cannot change alone; where all are tied, only the weights do.
    """
    tangent, weights = Tangent(model.factors, ties), to_host(model.weights)
    if all(len(group) > 1 for group in ties):
        inverse = np.linalg.inv(to_host(tangent.gram) + _RIDGE * np.eye(model.rank))
        return [(None, weights[None, :].astype(inverse.dtype), inverse)]
    inverses = to_host(tangent.inverse_mode_grams(_RIDGE))
    return [
        (group[0], to_host(model.factors[group[0]]) * weights, inverse)
        for group, inverse in zip(ties, inverses, strict=True)
        if len(group) == 1
    ]


def _costs(loading: np.ndarray, inverse: np.ndarray) -> np.ndarray:
    return np.linalg.norm(loading, axis=0) / np.sqrt(np.abs(inverse.diagonal()))


def redundant_term(
    model: Model, ties: Groups, observed: Array | None, rng: np.random.Generator, *, flatness: float = 0.02
) -> int | None:
    """The cheapest of the terms that can move without changing the tensor, as when three stand for two.

    What conjugate gradients fail to recover of a random tangent vector lies along the flattest directions.
    """
    tangent = Tangent(model.factors, ties, observed)
    probe = tangent.stack([normal_like(rng, tuple(model.factors[g[0]].shape), tangent.points) for g in ties])
    blocks = tangent.inverse_mode_grams(1e-6) / tangent.powers
    seen, _ = conjugate_gradients(
        tangent.normal, lambda v: v @ blocks, tangent.normal(probe), tolerance=1e-3, max_steps=25
    )
    flat = probe - seen
    turns = flat - tangent.points * tangent.xp.sum(conj(tangent.points) * flat, axis=1, keepdims=True)
    shares = np.sum(to_host(squared_column_norms(turns)), axis=0)
    if shares.sum() < 0.01 or inner(flat, tangent.normal(flat)) > flatness * shares.sum():
        return None
    return int(np.argmin(np.where(shares > 0.1 * shares.max(), term_costs(model, ties, observed), np.inf)))


def without_weakest(
    model: Model, ties: Groups, count: int, *, observed: Array | None = None, below: float = math.inf
) -> Model:
    """The model less up to `count` terms that cost less than `below`, dropped one by one, cheapest first."""
    while count > 0 and model.rank > 0:
        solves, visible = _solves(model, ties), visible_norms(model, observed)
        mode, loading, inverse = min(solves, key=lambda solve: np.min(_costs(*solve[1:]) * visible))
        kept, costs = np.arange(model.rank), _costs(loading, inverse) * visible
        if not costs.min() < below:
            break
        ceiling = min(below, 3 * costs.min() + 1e-300)  # past this, another mode may do better
        while count > 0 and costs.size and costs.min() < ceiling:
            term = np.argmin(costs)
            rest, row = np.arange(len(kept)) != term, inverse[term] / inverse[term, term]
            loading = (loading - np.outer(loading[:, term], row))[:, rest]
            inverse = (inverse - np.outer(inverse[:, term], row))[np.ix_(rest, rest)]
            kept, costs, count = kept[rest], _costs(loading, inverse) * visible[kept[rest]], count - 1
        factors = select(model, kept).factors
        solved = like(loading, factors[0])
        if mode is not None:
            factors[mode] = solved
        model = normalised(factors, ties, solved[0, :] if mode is None else None)
    return model
