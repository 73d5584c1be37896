"""How far a change in the tensor moves each component, to first order.

The condition number is 1/σ_min of Terracini's matrix U (Breiding and Vannieuwenhoven), and white noise
moves the terms with covariance (UᴴU)⁻¹. Small problems take both from an eigendecomposition. Large ones
find σ_min by iteration, and the covariance from the least-squares responses to a few draws of noise.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorsmooth._base.arrays import Array, cast, conj, item_bytes, like, namespace, single, to_host
from tensorsmooth._base.linalg import gram
from tensorsmooth._base.memory import require_memory
from tensorsmooth._base.random import solver_generator
from tensorsmooth.conditioning._orthogonal import shortened
from tensorsmooth.conditioning._terracini import Terracini
from tensorsmooth.conditioning._units import unit_terms
from tensorsmooth.multilinear._blocks import Blocked, Window
from tensorsmooth.multilinear._contract import correlations, windowed
from tensorsmooth.multilinear._flatten import Groups
from tensorsmooth.multilinear._model import as_model
from tensorsmooth.multilinear._symmetry import distinct_entries, tie_of_mode, untied
from tensorsmooth.multilinear._tangent import Tangent, conjugate_gradients, parameter_count

_EXACT_SIZE, _FALLBACK_SIZE = 700, 3000
_EXACT_PASS_WORK = 2e8
_MAX_STEPS = 5000
_FEWEST_DRAWS, _MOST_DRAWS = 6, 24


@dataclass(frozen=True)
class Sensitivity:
    condition_number: float
    angles: np.ndarray
    """For each term at weight 1, the root mean square angle by which noise of deviation 1 turns its least
    certain vector. It is infinite for a term that can move without changing the tensor."""
    growths: np.ndarray
    """The same for the change in its weight."""


def condition_number(model: Any) -> float:
    """The most that the terms can move, in Frobenius norm, for a unit change in their sum.

    It is at least 1, does not depend on the weights, and is infinite where the terms can move without
    changing their sum. Up to 700 parameters it is exact; beyond, an iteration of O(l d r²) operations a
    step finds it to a few percent. Values above about 10⁶ cannot be told from infinity.

    Parameters
    ----------
    model
        A pair ``(weights, factors)`` with three or more factors. No modes are taken as tied.

    Examples
    --------
    >>> round(condition_number((None, [np.eye(4)] * 3)), 9)
    1.0
    """
    factors = unit_terms(as_model(model, "model"), "model").factors
    return sensitivity(factors, untied(len(factors)), None).condition_number


def is_small(shape: Sequence[int], ties: Groups, rank: int, *, complete: bool) -> bool:
    """Whether `sensitivity` is exact, and takes a fraction of a second."""
    size = rank * sum(min(shape[group[0]], rank + 1) if complete else shape[group[0]] for group in ties)
    return size <= _EXACT_SIZE and (complete or size * math.prod(shape) * rank <= _EXACT_PASS_WORK)


def sensitivity(
    factors: Sequence[Array], ties: Groups, observed: Array | None, known: Sequence[int] = ()
) -> Sensitivity:
    """For unit factors in double precision, of which each mode's first `known` columns are fixed.

    `observed` is True on the entries that count.
    """
    shape, rank = tuple(factor.shape[0] for factor in factors), factors[0].shape[1]
    known = known or [0] * len(shape)
    if rank == 0:
        return Sensitivity(1.0, np.zeros(0), np.zeros(0))
    unknown = Sensitivity(math.inf, np.full(rank, math.inf), np.full(rank, math.inf))
    if parameter_count(shape, ties, rank, known) > distinct_entries(shape, ties):
        return unknown
    needed = 8 * len(ties) * rank**2 * item_bytes(factors[0])
    require_memory(needed, f"the condition number at rank {rank}", "use a larger machine", beside=factors[0])
    if observed is None:
        cores = [_core(factors[group[0]]) for group in ties]
        factors = [cores[tie] for tie in tie_of_mode(ties)]
    else:
        observed = cast(observed, factors[0])

    found = None
    if not is_small(shape, ties, rank, complete=observed is None):
        cosine = _least_cosine(factors)
        space = Terracini(factors, ties, observed, known, precise=cosine < 1e-7)
        found = _estimated(space, 1.0 if observed is not None else cosine)
        if found is None and space.size > _FALLBACK_SIZE:
            return unknown
    if found is None:
        mask = None if observed is None else to_host(observed)
        space = Terracini([to_host(factor) for factor in factors], ties, mask, known, precise=True)
        found = _exact(space)
    least, variances, is_loose = found
    # Each direction that compression dropped moves one mode alone, independently of all others.
    dropped = np.array([[shape[group[0]] - factors[group[0]].shape[0]] for group in ties])
    if dropped.any():
        variances[:-1] += dropped * np.abs(np.diagonal(to_host(space.mode_inverses), axis1=1, axis2=2))
    deviations = np.where(is_loose, math.inf, np.sqrt(variances))
    condition = math.inf if least < space.rounding else max(1.0, least**-0.5)
    return Sensitivity(condition, deviations[:-1].max(axis=0), deviations[-1])


def _core(factor: Array) -> Array:
    """The columns in a basis of their span and one more direction, which keeps the condition number."""
    if factor.shape[0] <= factor.shape[1] + 1:
        return factor
    xp = namespace(factor)
    return xp.concat([shortened(factor[None, ...])[0, ...], xp.zeros_like(factor[:1, :])])


def _least_cosine(factors: Sequence[Array]) -> float:
    """`Tangent.normal` divides by the cosines between columns, so this sets how many digits it keeps."""
    xp = namespace(factors[0])
    return min(float(xp.min(xp.abs(gram(factor)))) for factor in factors)


def _exact(space: Terracini) -> tuple[float, np.ndarray, np.ndarray]:
    """The least eigenvalue, the variances of angles and weights, and the terms that a null vector moves."""
    values, vectors = space.spectrum()
    variances = space.squared_changes(
        vectors / np.sqrt(np.maximum(values, space.rounding))[:, None, None, None]
    )
    return float(values[0]), variances, _takes_part(vectors[values < space.rounding])


def _takes_part(vectors: np.ndarray) -> np.ndarray:
    return np.sum(np.abs(vectors) ** 2, axis=(0, 1, 2)) > 1e-8


def _estimated(space: Terracini, cosine: float) -> tuple[float, np.ndarray, np.ndarray] | None:
    """As `_exact`, or None if an iteration does not converge, as that would understate the variances."""
    xp, rng = space.xp, solver_generator(0)
    weakest = space.weakest(rng, _MAX_STEPS)
    if weakest is None:
        return None
    least, direction = weakest
    is_singular = least < space.rounding
    # The weakest directions make up this little of the noise, and the solves must still see them.
    tolerance = 1e-5 if is_singular else min(3e-3, 3 * math.sqrt(least / space.size))
    tangent = space.tangent
    if least * cosine > 1e8 * space.rounding:  # single precision is enough, and twice as fast
        observed = None if tangent.observed is None else single(tangent.observed)
        tangent = Tangent([single(factor) for factor in tangent.factors], tangent.ties, observed)
    responses = _responses(tangent, cast(space.mode_inverses, tangent.points), space.batch, rng, tolerance)
    if responses is None:
        return None
    responses = space.coordinates(cast(responses, direction))
    responses -= direction * xp.sum(conj(direction) * responses, axis=(1, 2, 3), keepdims=True)
    variances = space.squared_changes(responses) / responses.shape[0]
    variances += space.squared_changes(direction[None, ...]) / max(least, space.rounding)
    # From a random start the iteration ends at a generic null vector, which moves every loose term.
    return least, variances, is_singular & _takes_part(to_host(direction)[None])


def _responses(
    tangent: Tangent, inverses: Array, batch: int, rng: np.random.Generator, tolerance: float
) -> Array | None:
    """The tangent vectors that best fit each of several draws of white noise."""
    xp, solved = tangent.xp, []
    draws = min(max(batch, _FEWEST_DRAWS), _MOST_DRAWS) if tangent.observed is None else _FEWEST_DRAWS
    for start in range(0, draws, batch):
        targets = xp.stack([_noise_gradient(tangent, rng) for _ in range(min(batch, draws - start))])
        solution, converged = conjugate_gradients(
            tangent.normal,
            lambda vector: vector @ inverses,
            targets,
            tolerance=tolerance,
            max_steps=_MAX_STEPS,
        )
        if not converged:
            return None
        solved.append(solution)
    return xp.concat(solved)


def _noise_gradient(tangent: Tangent, rng: np.random.Generator) -> Array:
    """Jᴴ times a tensor of random signs, which is drawn a block at a time."""

    def parts(block: Array, window: Window) -> list[Array]:
        bits = np.unpackbits(np.frombuffer(rng.bytes(block.size // 8 + 1), np.uint8), count=block.size)
        noise = 2 * like(bits.reshape(block.shape), tangent.points) - 1
        if tangent.observed is not None:
            noise *= tangent.observed[window]
        return correlations(noise, windowed(tangent.factors, window))

    outputs = [((mode,), tangent.points.shape[2]) for mode in range(len(tangent.shape))]
    return tangent.gather(Blocked(np.broadcast_to(0.0, tangent.shape)).accumulate(parts, outputs))
