"""The corpus's families. Each draws a tensor with a planted answer from a seeded generator."""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy.ndimage import gaussian_filter

import tensorsmooth as ts


@dataclass(frozen=True)
class Case:
    tensor: np.ndarray
    truth: ts.Model
    note: str
    options: dict = field(default_factory=dict)
    """For `decompose`."""
    streamed: bool = False
    extra_terms: int = 0
    """How many terms beyond the planted ones the tensor may fairly be said to hold."""


SIZES = {3: (8, 26), 4: (5, 9), 5: (4, 6)}


def _shape(rng, orders=(3, 3, 4, 5)):
    order = rng.choice(orders)
    return tuple(rng.integers(*SIZES[order], size=order, endpoint=True).tolist())


def _reach(shape, symmetric=False):
    plan = ts.cp.plan(shape, symmetric=symmetric)
    return max(plan.jennrich_reach, plan.subspace_reach)


def _rank_inside(rng, shape, symmetric=False, share=0.9):
    return math.ceil(share * _reach(shape, symmetric) * (1 - rng.random()))


def _rank_beyond(rng, shape):
    """Above what a flattening holds, with at most 0.4 parameters for each entry where there is room."""
    least, most = _reach(shape) + 1, int(0.4 * math.prod(shape) / sum(shape))
    return int(rng.integers(least, max(least, min(most, 3 * least)), endpoint=True))


def _plant(rng, shape, rank, noises, *, decades=0.0, options=None, **family):
    family["noise"] = float(rng.choice(noises))
    tensor, truth = ts.planted(shape, rank, weights=10 ** (-decades * rng.random(rank)), rng=rng, **family)
    facts = {name: value for name, value in family.items() if not isinstance(value, list)}
    return Case(tensor, truth, f"{shape}, rank {rank}, {decades:g} decades, {facts}", options or {})


def inside(rng):
    shape = _shape(rng)
    dtype = rng.choice(["float64", "float64", "float32", "complex128"])
    return _plant(rng, shape, _rank_inside(rng, shape), [0, 1e-4, 1e-2], decades=0.5, dtype=str(dtype))


def beyond(rng):
    shape = _shape(rng, (3, 3, 5))
    return _plant(rng, shape, _rank_beyond(rng, shape), [0, 1e-5, 1e-3], decades=rng.choice([0, 0.5]))


def smoothed(rng):
    shape = _shape(rng)
    rank = _rank_beyond(rng, shape) if len(shape) != 4 and rng.random() < 0.6 else _rank_inside(rng, shape)
    rho = float(rng.choice([0.5, 0.2, 0.1]))
    return _plant(rng, shape, rank, [0, 0, 1e-4 * rho ** len(shape)], base="equal", rho=rho)


def graded(rng):
    shape, decades = _shape(rng), float(rng.choice([2, 4, 7]))
    rank = _rank_inside(rng, shape, share=0.6)
    return _plant(rng, shape, rank, [0, 10 ** -(decades + 3)], decades=decades)


def baseline(rng):
    """A few terms on a constant that is far larger."""
    shape = _shape(rng, (3, 3, 4))
    dtype, level = [("float16", 20), ("float32", 1e5), ("float64", 1e4), ("float64", 1e10)][rng.integers(4)]
    signal, (weights, factors) = ts.planted(shape, int(rng.integers(1, 5)), rng=rng)
    constant = [np.full((size, 1), size**-0.5) for size in shape]
    truth = ts.Model(
        np.r_[level * math.prod(shape) ** 0.5, weights / signal.std()],
        [np.hstack(pair) for pair in zip(constant, factors, strict=True)],
    )
    noise = float(rng.choice([0, 0.05]))
    tensor = (truth.to_tensor() + noise * rng.standard_normal(shape)).astype(dtype)
    return Case(tensor, truth, f"{shape}, rank {truth.rank}, {dtype} near {level:g}, noise {noise}")


def symmetric(rng):
    order = int(rng.integers(3, 7))
    shape = (int(rng.integers(*{3: (6, 16), 4: (5, 10), 5: (4, 8), 6: (4, 6)}[order])),) * order
    ties = True if rng.random() < 0.7 else [(0, 1)]
    rank = _rank_inside(rng, shape, ties, share=1.3 if order == 3 else 0.8)
    return _plant(rng, shape, rank, [0, 1e-6, 1e-3], symmetric=ties, options={"symmetric": ties})


def masked(rng):
    shape, share = _shape(rng, (3, 3, 4)), float(rng.choice([0.1, 0.4, 0.7]))
    most = min(min(shape), 0.2 * (1 - share) * math.prod(shape) / sum(shape))
    case = _plant(rng, shape, math.ceil(most * (1 - rng.random())), [0, 1e-3, 3e-2], decades=1)
    tensor = np.where(rng.random(shape) < share, np.nan, case.tensor)
    return Case(tensor, case.truth, f"{case.note}, {share:.0%} missing")


def nonnegative(rng):
    shape = _shape(rng, (3, 3, 4))
    rank = int(rng.integers(2, min(*shape, 12), endpoint=True))
    points = [np.maximum(rng.standard_normal((size, rank)) + 0.7, 0) + np.eye(size, rank) for size in shape]
    return _plant(rng, shape, rank, [0, 1e-3, 2e-2], base=points, rho=0, options={"nonnegative": True})


def streamed(rng):
    """Read in passes, half of them with non-negative factors asked for."""
    shape, rank = tuple(rng.integers(32, 45, size=3).tolist()), int(rng.integers(2, 9))
    points, is_bounded = [rng.random((size, rank)) ** 2 for size in shape], bool(rng.random() < 0.5)
    case = _plant(rng, shape, rank, [0, 1e-3, 5e-2], base=points, rho=0)
    return Case(case.tensor, case.truth, case.note, {"nonnegative": is_bounded}, streamed=True)


def _factors(rng, kind, size, rank):
    if kind == "random":
        return rng.standard_normal((size, rank))
    if kind == "sparse":
        return rng.gamma(0.5, 1, (size, rank))
    centres = rng.permutation((np.arange(rank) + 0.5) / rank)
    return np.exp(-0.5 * ((np.linspace(0, 1, size)[:, None] - centres) * 2 * rank) ** 2)


def _counts(rate):
    def noisy(rng, signal, _):
        return rng.poisson(rate * signal / signal.mean()) * signal.mean() / rate

    return noisy


def _added(draw):
    """Noise of this form, with a tenth of the signal's norm."""

    def noisy(rng, signal, white):
        noise = draw(rng, signal, white)
        return signal + 0.1 * np.linalg.norm(signal) / np.linalg.norm(noise) * noise

    return noisy


_FADING = np.arange(10, 1010) ** -0.75
NOISES = {
    "white": _added(lambda rng, signal, white: white),
    "low counts": _counts(0.5),
    "counts": _counts(5),
    "proportional": _added(lambda rng, signal, white: signal * white),
    "uneven slices": _added(lambda rng, signal, white: white * rng.lognormal(0, 1, (len(white), 1, 1))),
    "blurred": _added(lambda rng, signal, white: gaussian_filter(white, (0, rng.integers(2), 1.5))),
    "heavy tails": _added(lambda rng, signal, white: rng.standard_t(3, white.shape)),
    "offset": _added(lambda rng, signal, white: white + 0.3),
    "weak terms": _added(
        lambda rng, signal, white: ts.planted(white.shape, 1000, weights=_FADING, rng=rng)[0]
    ),
}


def with_noise(name, ranks=(2, 6), patterns=("no", "no", "entries", "fibres")):
    def family(rng):
        shape, rank = tuple(rng.integers(25, 50, size=3).tolist()), int(rng.integers(*ranks))
        kind = str(rng.choice(["sparse", "smooth", "random"][: 2 if "counts" in name else 3]))
        factors = [_factors(rng, kind, size, rank) for size in shape]
        truth = ts.Model(rng.uniform(1, 2, rank), [f / np.linalg.norm(f, axis=0) for f in factors])
        tensor = NOISES[name](rng, truth.to_tensor(), rng.standard_normal(shape))
        gaps = str(rng.choice(patterns))
        hidden = rng.random(shape if gaps == "entries" else (*shape[:2], 1)) < 0.3 * (gaps != "no")
        if gaps == "bands":  # a diagonal band of every slice, as where scatter is cut out
            distances = np.subtract.outer(np.linspace(0, 1, shape[1]), np.linspace(0, 1, shape[2]))
            hidden = abs(distances - rng.uniform(-0.3, 0.3)) < 0.05
        note = f"{shape}, rank {rank}, {kind} factors, {gaps} missing"
        return Case(np.where(hidden, np.nan, tensor), truth, note, extra_terms=name == "offset")

    return family


FAMILIES = {
    family.__name__: family
    for family in (inside, beyond, smoothed, graded, baseline, symmetric, masked, nonnegative, streamed)
} | {f"noise: {name}": with_noise(name) for name in NOISES}
