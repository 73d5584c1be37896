"""Jennrich's algorithm, flattening and Theorem 1."""

import math

import numpy as np

from tensorsmooth.multilinear import Model, flatten, khatri_rao
from tensorsmooth.smoothing import planted
from tensorsmooth.theorems._chart import Curve, chart
from tensorsmooth.theorems._check import control, equal, printed
from tensorsmooth.theorems._claim import Findings, claim
from tensorsmooth.theorems._families._common import Counts, Rng, almost_surely, vanishes
from tensorsmooth.theorems._families._products import most_terms
from tensorsmooth.theorems._recovery import is_recovered, recoveries

_CONTROL_TRIALS = 10


@claim(
    "jennrich-recovery",
    source="Lecture, eq. (1) and footnote 1",
    statement="If U and V have independent columns and no two wᵢ are parallel, Jennrich's algorithm "
    "recovers the terms of Σ uᵢ⊗vᵢ⊗wᵢ with probability 1. Two dimensions are enough for the wᵢ.",
    quick={"dimension": 6, "trials": 300},
    least={"dimension": 2},
)
def jennrich_recovery(rng: Rng, dimension: int = 20, trials: int = 500) -> Findings:
    d = dimension
    yield almost_surely("share recovered at k = d", recoveries((d, d, d), d, trials, rng=rng))
    yield almost_surely("the same, with wᵢ in the plane", recoveries((d, d, 2), d, trials, rng=rng))
    yield control(almost_surely("k = d + 1", recoveries((d, d, d), d + 1, _CONTROL_TRIALS, rng=rng)))
    factors = rng.standard_normal((_CONTROL_TRIALS, 3, d, d))
    factors[:, 2, :, 1] = 2 * factors[:, 2, :, 0]
    models = [Model(np.ones(d), list(three)) for three in factors]
    yield control(almost_surely("w₂ = 2w₁", [is_recovered(model.to_tensor(), model) for model in models]))


@claim(
    "flatten-shape",
    source="Lecture, eqs. (4), (5) and (8)",
    statement="Grouping the modes of an order-5 tensor as (12)(34)(5) gives a d² × d² × d tensor whose "
    "factors are U₁⊙U₂, U₃⊙U₄ and U₅.",
    correction="The last size is printed as 2, which is right only after contracting that mode with two "
    "vectors.",
    least={"dimension": 3},
)
def flatten_shape(rng: Rng, dimension: int = 3, rank: int = 5) -> Findings:
    d = dimension
    tensor, (weights, (u1, u2, u3, u4, u5)) = planted((d,) * 5, rank, rng=rng)
    flat = flatten(tensor)

    def error(first: np.ndarray) -> np.ndarray:
        return flat - np.einsum("r,ar,br,cr->abc", weights, first, khatri_rao(u3, u4), u5)

    yield equal("size of the last mode", flat.shape[2], d)
    yield vanishes("difference from the tensor built from the products", error(khatri_rao(u1, u2)))
    yield printed(equal("entries of a d² × d² × 2 tensor", 2 * d**4, flat.size))
    yield control(vanishes("the opposite order in vec", error(khatri_rao(u2, u1))))


@claim(
    "symmetric-rank-cap",
    source="Lecture, text after eq. (5), and eq. (8)",
    statement="Generic vectors vec(uᵢ⊗uᵢ) have rank min(k, d(d+1)/2), and p-fold powers min(k, C(d+p-1, "
    "p)). Jennrich's algorithm recovers a symmetric order-5 tensor up to that cap.",
    correction="Eq. (8) repeats one vector in all five modes. Then 0.99 d² is out of reach for every d ≥ 3, "
    "so Theorems 1 and 2 do not cover symmetric tensors or the moments of mixtures.",
    quick={"dimension": 4, "trials": 300},
    least={"dimension": 3},
)
def symmetric_rank_cap(rng: Rng, dimension: int = 6, trials: int = 500) -> Findings:
    d, cap, promised = dimension, math.comb(dimension + 1, 2), most_terms(dimension)

    def rank_of(k: int, power: int) -> int:
        return int(np.linalg.matrix_rank(khatri_rao(*[rng.standard_normal((d, k))] * power)))

    def recovered(k: int, count: int) -> list[bool]:
        return recoveries((d,) * 5, k, count, symmetric=True, rng=rng)

    yield equal("rank of d² squares", rank_of(d**2, 2), cap)
    yield equal("rank of d³ cubes", rank_of(d**3, 3), math.comb(d + 2, 3))
    yield almost_surely("share recovered at the cap", recovered(cap, trials))
    yield printed(equal("rank of ⌊0.99 d²⌋ squares", rank_of(promised, 2), promised))
    yield printed(almost_surely("share recovered at k = ⌊0.99 d²⌋", recovered(promised, _CONTROL_TRIALS)))
    yield control(almost_surely("one term above the cap", recovered(cap + 1, _CONTROL_TRIALS)))
    ks = range(1, d**2 + 1, max(1, d**2 // 32))
    squares = Curve("rank of k squares", ks, [rank_of(k, 2) for k in ks])
    yield chart("k", "rank", squares, Curve("k, if they were independent", ks, ks, role="bound"), log="")


@claim(
    "overcomplete-recovery",
    source="Lecture, Theorem 1",
    statement="Let p = ⌊(l-1)/2⌋, and smooth every factor of an order-l tensor independently. Whatever the "
    "base points, Jennrich's algorithm on the flattening (p, p, l-2p) recovers k ≤ 0.99 dᵖ terms, and in "
    "exact arithmetic even k = dᵖ.",
    quick={"dimension": 3, "trials": 300},
    least={"dimension": 2, "orders": 5},
)
def overcomplete_recovery(
    rng: Rng, dimension: int = 4, orders: Counts = (5, 7), rho: float = 0.5, trials: int = 500
) -> Findings:
    for order in orders:
        shape, limit = (dimension,) * order, dimension ** ((order - 1) // 2)
        model = {"base": "equal", "rho": rho, "rng": rng}
        label = f"order {order}, equal base points"
        yield almost_surely(
            f"{label}: share recovered at k = {limit}", recoveries(shape, limit, trials, **model)
        )
        for fault, failures in {
            f"k = {limit + 1}": recoveries(shape, limit + 1, _CONTROL_TRIALS, **model),
            "ρ = 0": recoveries(shape, limit, _CONTROL_TRIALS, **model | {"rho": 0}),
            "shared noise": recoveries(shape, limit, _CONTROL_TRIALS, symmetric=True, **model),
        }.items():
            yield control(almost_surely(f"order {order}, {fault}", failures))


@claim(
    "even-order-no-gain",
    source="Lecture, Theorem 1 at even l",
    statement="At order 2p + 2 the algorithm reaches dᵖ terms, as at order 2p + 1, because two groups of "
    "modes need independent columns and a third must be left over. This limits the algorithm, not "
    "uniqueness.",
    quick={"dimension": 3, "trials": 300},
    least={"dimension": 2, "half_orders": 2},
)
def even_order_no_gain(
    rng: Rng, dimension: int = 4, half_orders: Counts = (2, 3), rho: float = 0.5, trials: int = 500
) -> Findings:
    for half in half_orders:
        shape, limit = (dimension,) * (2 * half), dimension ** (half - 1)
        model = {"base": "equal", "rho": rho, "rng": rng}
        label = f"order {2 * half}: share recovered at k = {limit}"
        yield almost_surely(label, recoveries(shape, limit, trials, **model))
        for rank in (limit + 1, dimension**half):
            failures = recoveries(shape, rank, _CONTROL_TRIALS, **model)
            yield control(almost_surely(f"order {2 * half}, k = {rank}", failures))
