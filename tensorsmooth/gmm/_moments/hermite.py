"""The terms that Gaussian noise adds to a moment.

In one dimension, noise of variance v turns E[x³] into E[x³] + 3v E[x]. In general it acts on a packed, lifted
moment as exp(v Δ/2), where Δ is the Laplacian. That is a polynomial in v, and evaluating it at -v removes the
noise.
"""

import functools
import itertools

import numpy as np

from tensorsmooth._base.arrays import Array, like, namespace, take
from tensorsmooth.gmm._moments.monomials import packed_rank
from tensorsmooth.multilinear.packed import multi_indices, packed_size


@functools.lru_cache(maxsize=8)
def _pairings(dimension: int, order: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each pair of modes: which entries have the same coordinate of x in both, and where each of those
    entries is found once the two indices are dropped."""
    indices, pairings = multi_indices(dimension + 1, order), []
    for left, right in itertools.combinations(range(order), 2):
        paired = (indices[:, left] == indices[:, right]) & (indices[:, left] > 0)
        rest = np.delete(indices[paired], (left, right), axis=1)
        sources = np.zeros(len(indices), dtype=np.intp)
        # The dropped pair becomes two leading zeros, which do not change the packed position.
        sources[paired] = packed_rank(rest, dimension + 1)
        pairings.append((paired, sources))
    return pairings


def place_identity(lifted: Array, dimension: int, order: int) -> Array:
    """Δ/2: the sum, over every placement of an identity matrix, of I ⊗ the moment two orders lower.

    Only the first ``packed_size(dimension + 1, order - 2)`` entries of `lifted` are read.
    """
    return sum(
        take(lifted, sources) * like(paired, lifted) for paired, sources in _pairings(dimension, order)
    )


def gaussian_terms(lifted: Array, dimension: int, order: int) -> list[Array]:
    """The coefficients of 1, v, v², ... in the lifted moment after noise of variance v is added."""
    terms = [lifted]
    for identities in range(1, order // 2 + 1):
        terms.append(place_identity(terms[-1], dimension, order) / identities)
    return terms


def add_noise(terms: list[Array], variance: float) -> Array:
    """The polynomial of `gaussian_terms` at a variance; a negative one removes noise."""
    return sum(
        (term * variance**power for power, term in enumerate(terms)), namespace(terms[0]).zeros_like(terms[0])
    )


def entry_scales(scales: np.ndarray, order: int) -> np.ndarray:
    """The factor on each entry of a lifted moment when coordinate j of x is multiplied by ``scales[j]``."""
    return np.r_[1, scales][multi_indices(len(scales) + 1, order)].prod(axis=1)


def top_order(lifted: Array, dimension: int, order: int) -> Array:
    """The entries of a lifted moment that make up the moment of x of the full order."""
    return lifted[lifted.shape[0] - packed_size(dimension, order) :]
