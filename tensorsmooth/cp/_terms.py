"""Bookkeeping on rank-one terms: normal form, ties, least-squares weights, selection."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorsmooth._base.arrays import (
    Array,
    adjoint,
    cast,
    conj,
    eye_like,
    is_complex,
    like,
    namespace,
    real,
    take,
    to_host,
)
from tensorsmooth._base.linalg import column_norms, gram
from tensorsmooth.multilinear._blocks import Blocked
from tensorsmooth.multilinear._contract import term_products
from tensorsmooth.multilinear._flatten import Groups
from tensorsmooth.multilinear._model import Model
from tensorsmooth.multilinear._products import entrywise_product
from tensorsmooth.multilinear._symmetry import tie_of_mode

_ELSEWHERE = 0.05
"""A term rests on one slice if less than this share of its energy lies in the others."""
_BOUNDED = 1e-3
"""A smaller share than this is no more telling, as non-negative loadings are often exactly 0."""


def normalised(factors: Sequence[Array], ties: Groups, weights: Array | None = None) -> Model:
    """The same terms with unit columns and real weights, and each group of tied modes on its first factor.

    A term that is zero gets weight 0 and constant vectors.
    """
    xp = namespace(factors[0])
    weights = xp.ones_like(factors[0][0, :]) if weights is None else cast(weights, factors[0])
    units = []
    for group in ties:
        first = factors[group[0]]
        norms = column_norms(first)
        is_zero = cast(norms == 0, first)
        units.append((first + is_zero) / (norms + is_zero * math.sqrt(first.shape[0])))
        weights = weights * norms
        for mode in group[1:]:
            weights = weights * _overlaps(units[-1], factors[mode])
    if is_complex(weights):  # move each phase into one factor, as a root where that factor is repeated
        last = len(ties) - 1
        units[last] = units[last] * like(np.exp(1j * np.angle(to_host(weights)) / len(ties[last])), weights)
        weights = xp.abs(weights)
    return Model(weights, [units[tie] for tie in tie_of_mode(ties)])


def _overlaps(left: Array, right: Array) -> Array:
    return namespace(left).sum(conj(left) * right, axis=0)


def canonical(model: Model, ties: Groups, taker: tuple[int, ...] | None, known: Sequence[int]) -> Model:
    """The same terms with fixed signs.

    Each vector's largest entry is positive, except in each mode's first `known` columns, which stay as they
    are. The group `taker` takes the sign that makes the weight positive. Without one, real weights keep
    theirs.
    """
    weights, factors = model.weights, model.factors
    if model.rank == 0:
        return model
    xp = namespace(weights)
    taker = taker or (min(reversed(ties), key=len) if is_complex(factors[0]) else None)
    units, turned = {}, cast(weights, factors[0])
    for group in ties:
        phases = _leading_phases(factors[group[0]])
        phases[: known[group[0]]] = 1
        units[group] = factors[group[0]] * conj(phases)
        turned = turned * phases ** len(group)
    if taker is not None:
        host = to_host(turned)
        phases = np.exp(1j * np.angle(host) / len(taker)) if is_complex(turned) else np.where(host < 0, -1, 1)
        units[taker], turned = units[taker] * like(phases, turned), xp.abs(weights)
    return Model(real(turned), [units[ties[tie]] for tie in tie_of_mode(ties)])


def _leading_phases(factor: Array) -> Array:
    host = to_host(factor)
    sizes = np.abs(host)
    leading = np.argmax(sizes >= sizes.max(axis=0) * (1 - 1e-6), axis=0)  # rounding must not break a tie
    return like(np.sign(host[leading, np.arange(host.shape[1])]), factor)


def with_weights(model: Model) -> list[Array]:
    """The factors, with the weights multiplied into the first."""
    return [model.factors[0] * cast(model.weights, model.factors[0]), *model.factors[1:]]


def rescaled(model: Model, scales: Sequence[np.ndarray], ties: Groups) -> Model:
    """The model of the tensor whose slices are multiplied by `scales`, one vector per mode."""
    pairs = zip(model.factors, scales, strict=True)
    return normalised([factor * like(scale[:, None], factor) for factor, scale in pairs], ties, model.weights)


def select(model: Model, terms: Any) -> Model:
    return Model(take(model.weights, terms), [take(factor, terms) for factor in model.factors])


def joined(model: Model, other: Model) -> Model:
    xp = namespace(model.weights)
    factors = [xp.concat(pair, axis=1) for pair in zip(model.factors, other.factors, strict=True)]
    return Model(xp.concat([model.weights, other.weights]), factors)


def congruences(model: Model, other: Model) -> np.ndarray:
    """For each unit term of `model`, its largest cosine with a term of `other`."""
    products = entrywise_product(adjoint(f) @ g for f, g in zip(model.factors, other.factors, strict=True))
    return np.abs(to_host(products)).max(axis=1)


def resting_places(model: Model) -> list[dict[int, int]]:
    """For each unit term, the index in each mode where one slice holds nearly all of it.

    That must be more than a random term does once in a thousand draws, which takes a larger share in a short
    mode. A slice that holds most of the other terms too does not count, nor does a mode in which
    all terms rest.
    """
    if model.rank == 0:
        return []
    places: list[dict[int, int]] = [{} for _ in range(model.rank)]
    chances = np.ones(model.rank)
    for mode, factor in enumerate(model.factors):
        shares = np.abs(to_host(factor)) ** 2
        size, elsewhere = len(shares), np.clip(1 - shares.max(axis=0), 0, 1)
        rests = np.flatnonzero(elsewhere < _ELSEWHERE)
        for term in rests if size > 1 and (len(rests) < model.rank or model.rank == 1) else ():
            index = int(shares[:, term].argmax())
            if model.rank == 1 or np.median(np.delete(shares[index], term)) < 0.5:
                places[term][mode] = index
                chances[term] *= min(1, size * max(elsewhere[term], _BOUNDED) ** ((size - 1) / 2))
    return [own if chance < 1e-3 else {} for own, chance in zip(places, chances, strict=True)]


def spikes(model: Model) -> np.ndarray:
    """Whether each unit term rests on one entry."""
    modes = sum(size > 1 for size in model.shape)
    return np.array([len(places) == modes > 0 for places in resting_places(model)], dtype=bool)


def no_terms(shape: Sequence[int], prototype: Array) -> Model:
    return Model(real(like(np.zeros(0), prototype)), [like(np.zeros((size, 0)), prototype) for size in shape])


def term_gram(factors: Sequence[Array], ridge: float = 0.0) -> Array:
    """The inner products of the rank-one terms, with `ridge` added to the diagonal."""
    product = entrywise_product(gram(factor) for factor in factors)
    return product + ridge * eye_like(product.shape[0], product) if ridge else product


def weighted(tensor: Array, factors: Sequence[Array], ties: Groups, ridge: float) -> Model:
    """The tied terms along these factors, with their least-squares weights."""
    units = normalised([cast(factor, tensor) for factor in factors], ties).factors
    (overlaps,) = Blocked(tensor).sums([term_products(units)])
    return normalised(
        units, ties, namespace(tensor).linalg.solve(term_gram(units, ridge), overlaps[:, None])[:, 0]
    )
