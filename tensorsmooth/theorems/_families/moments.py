"""The third and fourth moments of a spherical mixture, against exact quadrature."""

import itertools
import math

import numpy as np

from tensorsmooth import gmm
from tensorsmooth._base.memory import require_memory
from tensorsmooth.theorems._check import control
from tensorsmooth.theorems._claim import Findings, claim
from tensorsmooth.theorems._families._common import Rng, vanishes

_NODES = 4  # Gauss-Hermite quadrature with four nodes is exact up to degree 7


class _Mixture:
    """A random mixture Σ λ N(μ, I), and one order of its moments."""

    def __init__(self, dimension: int, components: int, order: int, rng: Rng) -> None:
        needed = 24 * components * dimension * _NODES ** min(dimension, 100)
        require_memory(needed, f"quadrature in dimension {dimension}", "lower the dimension")
        self.weights = rng.dirichlet(np.ones(components))
        self.means = rng.standard_normal((components, dimension))
        self.dimension, self.order = dimension, order

    def quadrature(self, variance: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        """Points and weights whose moments are exactly the mixture's."""
        nodes, masses = np.polynomial.hermite_e.hermegauss(_NODES)
        picks = np.indices((_NODES,) * self.dimension).reshape(self.dimension, -1).T
        points = self.means[:, None] + math.sqrt(variance) * nodes[picks]
        return points.reshape(-1, self.dimension), np.outer(self.weights, masses[picks].prod(axis=1)).ravel()

    def moment(self, variance: float = 1.0) -> np.ndarray:
        points, masses = self.quadrature(variance)
        return gmm.moment(points, self.order, sample_weight=masses)

    def power(self) -> np.ndarray:
        """Σ λ μ^⊗order."""
        modes = "abcd"[: self.order]
        return np.einsum(
            f"k,{','.join('k' + mode for mode in modes)}->{modes}", self.weights, *[self.means] * self.order
        )

    def placements(self) -> list[np.ndarray]:
        """Σ λ μ^⊗(order - 2) ⊗ I, with I at each pair of modes."""
        modes, terms = "abcd"[: self.order], []
        for pair in itertools.combinations(modes, 2):
            rest = ["k" + mode for mode in modes if mode not in pair]
            operands = [self.weights, np.eye(self.dimension), *[self.means] * len(rest)]
            terms.append(np.einsum(f"k,{''.join(pair)},{','.join(rest)}->{modes}", *operands))
        return terms

    def checks(self, formula: np.ndarray) -> Findings:
        points, masses = self.quadrature()
        exact = gmm.population_moment(self.weights, self.means, self.order)
        denoised = gmm.hermite_moment(points, self.order, sample_weight=masses)
        yield vanishes("the formula against quadrature", formula - self.moment())
        yield vanishes("the formula against population_moment", formula - exact)
        yield vanishes("hermite_moment against the means' term alone", denoised - self.power())
        yield control(vanishes("covariance 2I", formula - self.moment(variance=2)))


@claim(
    "gmm-third-moment",
    source="Lecture, eq. (2)",
    statement="For x from Σ λᵢ N(μᵢ, I), E[x⊗x⊗x] = Σ λᵢ (μᵢ⊗μᵢ⊗μᵢ + μᵢ⊗₃I), where μ⊗₃I is the sum of the "
    "three placements of μ beside I.",
    quick={"dimension": 3},
)
def gmm_third_moment(rng: Rng, dimension: int = 6, components: int = 4) -> Findings:
    mixture = _Mixture(dimension, components, 3, rng)
    power, placements, moment = mixture.power(), mixture.placements(), mixture.moment()
    yield from mixture.checks(power + sum(placements))
    yield control(vanishes("one placement only", power + placements[0] - moment))
    yield control(vanishes("the average of the placements", power + sum(placements) / 3 - moment))


@claim(
    "gmm-fourth-moment",
    source="Lecture, eq. (3)",
    statement="The fourth moment is Σ λᵢ (μᵢ⊗μᵢ⊗μᵢ⊗μᵢ + the six placements of μᵢ⊗μᵢ beside I), plus the "
    "three pairings of I⊗I. The subscript 4 of eq. (3) is the order, not the number of terms.",
    quick={"dimension": 3},
)
def gmm_fourth_moment(rng: Rng, dimension: int = 6, components: int = 4) -> Findings:
    mixture, identity = _Mixture(dimension, components, 4, rng), np.eye(dimension)
    pairings = sum(np.einsum(f"{pairs}->abcd", identity, identity) for pairs in ("ab,cd", "ac,bd", "ad,bc"))
    others, placements = mixture.power() + pairings, mixture.placements()
    yield from mixture.checks(others + sum(placements))
    yield control(
        vanishes("four placements in place of six", others + sum(placements[:4]) - mixture.moment())
    )
