"""The two proofs that a smoothed vector has a large part in any fixed subspace."""

import itertools
import math

import numpy as np
from scipy.linalg import null_space
from scipy.special import chndtr, erf, ndtr

from tensorsmooth._base.statistics import Estimate
from tensorsmooth.conditioning import echelon_basis, matrix_echelon_basis, project
from tensorsmooth.smoothing import smooth, smoothed_projection
from tensorsmooth.theorems._chart import Curve, chart
from tensorsmooth.theorems._check import at_least, at_most, control, equal, printed
from tensorsmooth.theorems._claim import Findings, claim
from tensorsmooth.theorems._estimates import largest_ratio, probability
from tensorsmooth.theorems._families._common import ROUNDING, Rng, never, vanishes


def _within(t: float) -> float:
    """P[|g| ≤ t] for a standard normal g."""
    return float(erf(t / math.sqrt(2)))


@claim(
    "gaussian-anticoncentration",
    source="Lecture, eq. (25)",
    statement="A standard normal variable lies in a given interval of length t with probability at most "
    "t/√(2π).",
    least={"points": 2},
)
def gaussian_anticoncentration(rng: Rng, points: int = 25) -> Findings:
    lengths = np.geomspace(1e-3, 10, points)
    bound = Curve("t/√(2π)", lengths, lengths / math.sqrt(2 * math.pi), role="bound")

    def mass(label: str, centre: float, deviation: float = 1, role: str = "measured") -> Curve:
        ends = ndtr((np.array([lengths, -lengths]) / 2 - abs(centre)) / deviation)
        return Curve(label, lengths, ends[0] - ends[1], role=role)

    centred, narrow = mass("centred at 0", 0), mass("deviation 0.1", 0, 0.1, "control")
    anywhere = max(largest_ratio(mass("", centre), bound).value for centre in rng.standard_normal(points))
    yield at_most("intervals anywhere: largest probability over the bound", anywhere, 1)
    yield equal("the same, centred at 0", largest_ratio(centred, bound), 1, tolerance=1e-6)
    yield control(at_most(narrow.label, largest_ratio(narrow, bound), 1))
    yield chart("length t", "probability", centred, mass("centred at 2", 2), narrow, bound)


@claim(
    "vector-projection",
    source="Lecture, first proof, eqs. (23) to (26)",
    statement="For a fixed subspace W of dimension D, P[‖P_W ũ‖ ≤ tρ/√d] ≤ erf(t/√2)^D ≤ (t√(2/π))^D.",
    quick={"trials": 20_000},
)
def vector_projection(rng: Rng, rank: int = 5, codimension: int = 7, trials: int = 400_000) -> Findings:
    d, ts = rank + codimension, np.linspace(0.5, 2.5, 5)
    basis, unit = np.linalg.qr(rng.standard_normal((d, rank + 1))).Q, 1 / math.sqrt(d)
    subspace, curves = basis[:, :rank], []
    bound = Curve("erf(t/√2)^D", ts, [_within(t) ** rank for t in ts], role="bound")
    for label, point, offset in [
        ("u orthogonal to W", basis[:, -1], 0),
        ("u in W", 2 * unit * basis[:, 0], 2),
    ]:
        lengths = smoothed_projection(subspace, point, rho=1, trials=trials, rng=rng, progress=False).samples
        curves.append(Curve(label, ts, [probability(lengths <= t * unit) for t in ts]))
        exact = Curve("", ts, chndtr(ts**2, rank, offset**2))
        yield at_most(
            f"{label}: exact probability over the bound", largest_ratio(exact, bound), 1, tolerance=ROUNDING
        )
        yield equal(f"{label}: frequency at t = 2.5", curves[-1].y[-1], exact.y[-1].value)
    linear = Curve("", ts, (ts * math.sqrt(2 / math.pi)) ** rank)
    yield at_most("the first bound over the second", largest_ratio(bound, linear), 1)
    points = smooth(np.zeros((d, 50)), 1, rng=rng).T
    adapted = [np.linalg.norm(project(null_space(u[None])[:, :rank], u)) for u in points]
    yield control(
        at_most("W orthogonal to ũ, t = 0.5", probability(np.less(adapted, unit / 2)), bound.y[0].value)
    )
    yield chart("t", "P[‖P ũ‖ ≤ tρ/√d]", *curves, bound, log="y")


def _echelon_checks(spanning: np.ndarray, basis: np.ndarray, pivots: np.ndarray) -> Findings:
    """Checks that the columns of `basis` are an echelon basis of those of `spanning`, with these pivots."""
    at_pivots, count = basis[pivots], spanning.shape[1]
    yield equal("members of the basis", basis.shape[1], count)
    yield vanishes("their distance from the subspace", basis - spanning @ np.linalg.lstsq(spanning, basis)[0])
    yield vanishes(
        "departure from 1 at the pivot and 0 at earlier pivots", np.triu(at_pivots) - np.eye(count)
    )
    yield at_most("largest entry", np.abs(basis).max(), 1, tolerance=ROUNDING)


@claim(
    "echelon-basis",
    source="Lecture, second proof",
    statement="After a permutation of the coordinates, every subspace has a basis whose i-th member has i - "
    "1 zeros, then a 1, then entries of size at most 1. So each has length at most √d.",
    quick={"rank": 12, "codimension": 18},
)
def echelon(rng: Rng, rank: int = 120, codimension: int = 180) -> Findings:
    d = rank + codimension
    spanning = rng.standard_normal((d, rank)) * np.geomspace(0.01, 1, d)[:, None]
    found = echelon_basis(spanning)
    yield from _echelon_checks(spanning, found.basis, found.pivots)
    yield at_most("largest length", np.linalg.norm(found.basis, axis=0).max(), math.sqrt(d))
    (line,) = echelon_basis([[0.01], [1.0]]).basis.T
    yield control(at_most("span of (0.01, 1), with no permutation", np.abs(line / line[0]).max(), 1))


@claim(
    "echelon-reveal",
    source="Lecture, eqs. (27) to (29)",
    statement="Given the later products, |⟨ũ, wᵢ⟩| ≤ ρ/√d has probability at most erf(1/√2) = 0.6827. So "
    "all D of these events hold with probability at most 0.6827^D.",
    correction="Eq. (28) prints O(1), which every probability satisfies. Eq. (29) needs a constant below 1.",
    quick={"trials": 5000},
    least={"rank": 2},
)
def echelon_reveal(rng: Rng, rank: int = 8, trials: int = 400_000) -> Findings:
    d, counts = 2 * rank, range(1, rank + 1)
    points = smooth(np.zeros((d, trials)), 1, rng=rng)

    def all_small(label: str, basis: np.ndarray, role: str = "measured") -> Curve:
        small = np.abs(basis.T @ points) <= 1 / math.sqrt(d)
        return Curve(label, counts, map(probability, np.logical_and.accumulate(small[::-1])), role=role)

    def over_bound(curve: Curve) -> Estimate:
        return largest_ratio(curve, bound)

    bound = Curve("0.6827^D", counts, [_within(1) ** count for count in counts], role="bound")
    generic = all_small("a random subspace", echelon_basis(rng.standard_normal((d, rank))).basis)
    axes = all_small("coordinate axes", echelon_basis(np.eye(d, rank)).basis)
    copies = all_small("D copies of e₁", np.eye(d)[:, [0] * rank], "control")
    yield at_most("a random subspace: probability over the bound", over_bound(generic), 1)
    yield equal("coordinate axes: probability of all D events", axes.y[-1], bound.y[-1].value)
    yield printed(at_most("D copies of e₁, which satisfy eq. (28)", over_bound(copies), 1))
    yield control(at_most("pivots of 0.1", over_bound(all_small("", 0.1 * np.eye(d, rank))), 1))
    yield chart("number of events D", "probability of all", generic, axes, copies, bound, log="y")


def _blocks_met(matrices: np.ndarray) -> np.ndarray:
    """For each entry, whether some non-zero member vanishes outside the lower-right block from there."""
    count, d, _ = matrices.shape
    met = np.zeros((d, d), dtype=bool)
    for row, column in itertools.product(range(d), repeat=2):
        outside = np.ones((d, d), dtype=bool)
        outside[row:, column:] = False
        met[row, column] = not outside.any() or np.linalg.matrix_rank(matrices[:, outside]) < count
    return met


@claim(
    "matrix-echelon-basis",
    source="Lecture, eq. (30)",
    statement="A subspace of d × d matrices has a basis whose members are 1 at their pivot, 0 at the "
    "earlier pivots, and nowhere above 1 in size.",
    correction="As drawn, each member vanishes outside the lower-right block at its pivot. A generic "
    "subspace of dimension D meets only the blocks of area above d² - D, and these are too few.",
    quick={"dimension": 6},
    least={"dimension": 2},
)
def matrix_echelon(rng: Rng, dimension: int = 10) -> Findings:
    d, count = dimension, dimension**2 // 2
    matrices = rng.standard_normal((count, d, d))
    found, met = matrix_echelon_basis(matrices), _blocks_met(matrices)
    columns = [stack.reshape(count, -1).T for stack in (matrices, found.basis)]
    yield from _echelon_checks(columns[0], columns[1], found.pivots @ [d, 1])
    is_large = np.outer(np.arange(d, 0, -1), np.arange(d, 0, -1)) > d**2 - count
    yield never("blocks that break the rule on areas", (met != is_large).ravel())
    yield printed(at_least("pivots that the drawn form can use", int(met.sum()), count))
    units = np.eye(d * d)[-count:].reshape(count, d, d)
    yield control(never("a subspace of matrix units, not generic", (_blocks_met(units) != is_large).ravel()))
