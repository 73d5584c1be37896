"""Backward elimination: what each term is worth, and dropping the least useful ones."""

import math

import numpy as np

from tensorsmooth._base.arrays import conj, like, to_host
from tensorsmooth._base.linalg import inner, squared_column_norms
from tensorsmooth._base.random import normal_like
from tensorsmooth.cp._terms import normalised, select
from tensorsmooth.multilinear._flatten import Groups
from tensorsmooth.multilinear._model import Model
from tensorsmooth.multilinear._tangent import Tangent, conjugate_gradients

_RIDGE = 1e-12
_FILTERS = 2
"""Rounds of filtering the random probe. After only one, shallow directions still pass for flat ones."""
_NOTHING_LEFT = 1e-3
"""If less of the probe is left, no direction is flat. A flat plane leaves so little once in 2000 draws."""


def worths(model: Model, ties: Groups) -> np.ndarray:
    """For each term, the norm that losing it adds to the residual, once one factor has made up for it."""
    return np.min([_worths(loading, inverse) for _, loading, inverse in _solves(model, ties)], axis=0)


def _solves(model: Model, ties: Groups) -> list[tuple[int, np.ndarray, np.ndarray]]:
    """The linear ways to make up for a term: the mode solved for, its scaled factor, its inverse Gram matrix.

    A tied mode is solved for as if it were free. Moving its whole group makes up for at least as much.
    """
    tangent = Tangent(model.factors, ties)
    inverses, loadings = to_host(tangent.inverse_mode_grams(_RIDGE)), to_host(tangent.points * model.weights)
    return [
        (group[-1], loading[: model.shape[group[-1]]], inverse)
        for group, loading, inverse in zip(ties, loadings, inverses, strict=True)
    ]


def _worths(loading: np.ndarray, inverse: np.ndarray) -> np.ndarray:
    return np.linalg.norm(loading, axis=0) / np.sqrt(np.abs(inverse.diagonal()))


def eliminated(
    model: Model, ties: Groups, *, to: int = 0, below: float = math.inf, visibility: np.ndarray | None = None
) -> Model:
    """The model less its terms that are worth less than `below`, cheapest first, down `to` a rank at most.

    Each term's worth is multiplied by its `visibility`.
    """
    visible = np.ones(model.rank) if visibility is None else visibility
    while model.rank > to:
        mode, loading, inverse = min(
            _solves(model, ties), key=lambda solve: np.min(_worths(*solve[1:]) * visible)
        )
        kept, costs = np.arange(model.rank), _worths(loading, inverse) * visible
        if not costs.min() < below:
            break
        ceiling = min(below, 3 * costs.min() + 1e-300)  # past this, another mode may do better
        while len(kept) > to and costs.min() < ceiling:
            term = np.argmin(costs)
            rest, row = np.arange(len(kept)) != term, inverse[term] / inverse[term, term]
            loading = (loading - np.outer(loading[:, term], row))[:, rest]
            inverse = (inverse - np.outer(inverse[:, term], row))[np.ix_(rest, rest)]
            kept, visible = kept[rest], visible[rest]
            costs = _worths(loading, inverse) * visible
        factors = select(model, kept).factors
        factors[mode] = like(loading, factors[0])
        model = normalised(factors, ties)
    return model


def loose_terms(tangent: Tangent, rng: np.random.Generator, *, flat: float) -> np.ndarray:
    """The terms that can move without changing the tensor, as when three stand for two.

    What conjugate gradients fail to recover of a random tangent vector lies along the flattest directions.
    """
    shapes = (tuple(tangent.factors[mode].shape) for mode, *_ in tangent.ties)
    probe = tangent.stack([normal_like(rng, shape, tangent.points) for shape in shapes])
    blocks = tangent.inverse_mode_grams(1e-6) / tangent.powers
    for _ in range(_FILTERS):
        seen, _ = conjugate_gradients(
            tangent.normal, lambda v: v @ blocks, tangent.normal(probe), tolerance=1e-3, max_steps=25
        )
        probe = probe - seen
        turns = probe - tangent.points * tangent.xp.sum(conj(tangent.points) * probe, axis=1, keepdims=True)
        shares = np.sum(to_host(squared_column_norms(turns)), axis=0)
        if shares.sum() < _NOTHING_LEFT:
            break
        if inner(probe, tangent.normal(probe)) <= flat * shares.sum():
            return np.flatnonzero(shares > 0.1 * shares.max())
    return np.zeros(0, dtype=int)
