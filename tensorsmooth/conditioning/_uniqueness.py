"""Whether a sum of rank-one terms is the only one of its length, up to order and scaling."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tensorsmooth._base.arrays import adjoint, epsilon, to_host
from tensorsmooth._base.linalg import column_norms
from tensorsmooth._base.results import Result, format_summary
from tensorsmooth.conditioning._compound import (
    LARGEST_RANK,
    compound_certificate,
    compound_work,
    roomy_groupings,
)
from tensorsmooth.conditioning._independence import leave_one_out_distances
from tensorsmooth.conditioning._kruskal import Certificate, Doubt, Modes, kruskal_certificate
from tensorsmooth.conditioning._terms import Terms
from tensorsmooth.conditioning._units import unit_terms
from tensorsmooth.multilinear._flatten import other_modes
from tensorsmooth.multilinear._model import as_model
from tensorsmooth.multilinear._symmetry import distinct_entries, tie_of_mode, untied
from tensorsmooth.multilinear._tangent import parameter_count

_WIDEST_PARALLEL = 0.3
_MOST_PAIRS = 10**4
_STRIP = 128
_QUICK_RANK = 300
_QUICK_WORK = 8e9
"""The operations in one real factorisation for the compound-matrix condition at rank 76."""


@dataclass(frozen=True, eq=False, repr=False)
class Uniqueness(Result):
    """Whether a decomposition is unique, and why.

    Attributes
    ----------
    unique
        True if `condition` proves it, False if it disproves it, and None if the question stays open.
    condition
        What was found, in words.
    margin
        Where `unique` is True, the least σ_min over the sets of unit columns that the condition needs to be
        independent, from 0 to 1. Otherwise 0. For the compound matrices it is that of the factors with their
        larger singular values levelled, less the share that errors could account for.
    """

    unique: bool | None
    condition: str
    margin: float = 0.0

    def describe(self) -> str:
        """The verdict and its reason, in one line."""
        verdict = {True: "yes", False: "no", None: "undecided"}[self.unique]
        return f"{verdict}: {self.condition}" + (f" (margin {self.margin:.2g})" if self.unique else "")

    def summary(self) -> str:
        return format_summary("Uniqueness", {"unique": self.describe()})


_TOO_SLOW = Uniqueness(None, "only a slow check could decide")


class Pair(NamedTuple):
    first: int
    second: int
    parallel_modes: Modes
    is_exact: bool


def uniqueness(model: Any) -> Uniqueness:
    """Decide whether no other sum of as many rank-one terms gives the same tensor.

    Jennrich's condition or Kruskal's, on some flattening, proves it. So does the compound-matrix condition:
    one factor has independent columns, and so has the Khatri-Rao product of the second compound matrices of
    the other two (De Lathauwer 2006; Jiang and Sidiropoulos 2004). Two terms that are parallel in all modes
    but two, a dependent Khatri-Rao product of all factors but one, or more parameters than entries disprove
    it. The cost is O(l r³), and at most about a second more for Kruskal's subsets of columns. The compound
    matrices are tried last, at O(r⁶), and only up to rank 130.

    Parameters
    ----------
    model
        A pair ``(weights, factors)`` with three or more factors, taken as exact.

    Examples
    --------
    >>> uniqueness((None, [np.eye(2), np.eye(2), np.ones((3, 2))]))
    Uniqueness
      unique  no: components 0 and 1 are parallel in mode 2, so they can be mixed
    """
    given = as_model(model, "model")
    weights, factors = unit_terms(given, "model")
    precision = max(epsilon(factor) for factor in given.factors)
    return judge(Terms(np.abs(weights), [to_host(f) for f in factors], untied(len(factors)), precision))


def judge(terms: Terms) -> Uniqueness:
    return _judge(terms, _by_compounds)


def is_quick_to_judge(terms: Terms) -> bool:
    """Whether `judge` needs no large factorisation. Where one is possible, it runs the cheap checks."""
    if len(terms.sizes) > _QUICK_RANK:
        return False
    return compound_work(terms) <= _QUICK_WORK or _judge(terms, lambda *_: _TOO_SLOW) is not _TOO_SLOW


def _judge(terms: Terms, last_resort: Callable[[Terms, Doubt], Uniqueness]) -> Uniqueness:
    shape, rank = terms.shape, len(terms.sizes)
    if not terms.sizes.all():
        return Uniqueness(False, f"component {terms.sizes.argmin()} is zero")
    if rank < 2:
        return Uniqueness(True, "there are no two components to mix", 1.0)
    if sum(size > 1 for size in shape) < 3:
        return Uniqueness(False, "the tensor is a matrix, whose components can be mixed")
    if parameter_count(shape, terms.ties, rank) > distinct_entries(shape, terms.ties):
        return Uniqueness(False, "the model has more parameters than the tensor has entries")
    if (pair := parallel_pair(terms)) is not None:
        return pair
    # What is left of each term once the others have made up for it by changing one mode.
    strengths = []
    for group in terms.ties:
        others = other_modes(group[:1], len(shape))
        distances = leave_one_out_distances(*(terms.factors[mode] for mode in others))
        if not distances.all():
            verdict = False if len(group) == 1 else None
            return Uniqueness(verdict, f"without mode {group[0]}, the components are linearly dependent")
        strengths.append(float(np.min(distances * terms.sizes)))
    by_mode = [strengths[tie] for tie in tie_of_mode(terms.ties)]

    def doubt(modes: Modes, k: int) -> float:
        """The σ_min that errors could give to k dependent columns."""
        free = min(sum(shape[m] for m in modes), math.prod(shape[m] for m in modes) - k + 1)
        return (terms.noise_reach(free) + terms.misfit) / min(
            by_mode[m] for m in modes
        ) + 100 * terms.precision

    certificate = kruskal_certificate(terms.factors, terms.ties, doubt)
    if certificate is None:
        return last_resort(terms, doubt)
    return Uniqueness(True, _in_words(certificate, rank), certificate.margin)


def _by_compounds(terms: Terms, doubt: Doubt) -> Uniqueness:
    if (certificate := compound_certificate(terms, doubt)) is not None:
        groups, margin = certificate
        return Uniqueness(True, f"the compound-matrix condition holds on modes {groups}", margin)
    rank, found = len(terms.sizes), "neither Jennrich's condition nor Kruskal's could be confirmed"
    if not roomy_groupings(terms.shape, terms.ties, rank):
        return Uniqueness(None, found)
    if rank > LARGEST_RANK:
        return Uniqueness(
            None, f"{found}, and the compound-matrix one is not tried above rank {LARGEST_RANK}"
        )
    return Uniqueness(None, f"{found}, nor the compound-matrix one")


def _in_words(certificate: Certificate, rank: int) -> str:
    groups, k_ranks, _ = certificate
    if k_ranks[:2] == (rank, rank):
        return f"Jennrich's condition holds on modes {groups}"
    return f"Kruskal's condition holds on modes {groups}, with k-ranks of at least {k_ranks}"


def parallel_pair(terms: Terms) -> Uniqueness | None:
    """The verdict from the first of the `mixable_pairs`, if there is one."""
    pairs = mixable_pairs(terms)
    if not pairs:
        return None
    first, second, modes, is_exact = max(pairs, key=lambda pair: pair.is_exact)
    named = f"mode {modes[0]}" if len(modes) == 1 else f"modes {modes}"
    found = f"components {first} and {second} are parallel in {named}"
    if is_exact:
        return Uniqueness(False, f"{found}, so they can be mixed")
    return Uniqueness(None, f"{found}, as far as the data can tell")


def mixable_pairs(terms: Terms) -> list[Pair]:
    """The pairs of terms that are parallel in all modes but two, exactly or within the noise: O(d r²).

    Such a pair sums to a matrix of rank two times fixed vectors, and a matrix has many decompositions.
    """
    modes = [mode for mode, size in enumerate(terms.shape) if size > 1]
    if len(modes) < 3 or len(terms.sizes) < 2 or not terms.sizes.all():
        return []
    first, second = _close_pairs(terms, modes[:3])
    if not first.size:
        return []
    sines = np.array([_sines(terms.factors[m][:, first], terms.factors[m][:, second]) for m in modes])
    # The pair's unfolding along a mode has about this second singular value, times the mode's sine.
    elsewhere = np.sqrt([np.minimum(1, np.delete(sines**2, m, 0).sum(axis=0)) for m in range(len(modes))])
    smaller, larger = np.sort([terms.sizes[first], terms.sizes[second]], axis=0)
    strengths = elsewhere * smaller / np.hypot(1, smaller / larger)
    reaches = np.array([[terms.noise_reach(terms.shape[mode])] for mode in modes])
    nearly = (sines < _WIDEST_PARALLEL) & (sines * strengths < reaches) | (sines < 100 * terms.resolution)
    is_exact = np.sum(sines <= terms.resolution, axis=0) >= len(modes) - 2
    # Mixing changes both terms in the modes where they differ, which two known columns there rule out.
    known = np.array([[terms.known[mode] if terms.known else 0] for mode in modes])
    is_held = np.any((second < known) & ~nearly, axis=0)
    return [
        Pair(first[at], second[at], tuple(itertools.compress(modes, nearly[:, at])), is_exact[at])
        for at in np.flatnonzero((nearly.sum(axis=0) >= len(modes) - 2) & ~is_held)
    ]


def _close_pairs(terms: Terms, modes: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """The pairs that may be parallel in one of three modes, as every pair that can be mixed is."""
    blur = 10 * terms.noise_reach(max(terms.shape)) / float(terms.sizes.min())
    widest = min(_WIDEST_PARALLEL, blur + 100 * terms.resolution + 1e-6)
    rank, found = len(terms.sizes), []
    for start in range(0, rank, _STRIP):  # strips of the upper triangle stay in the cache
        columns = (terms.factors[mode][:, start:] for mode in modes)
        cosines = functools.reduce(np.maximum, (np.abs(adjoint(part[:, :_STRIP]) @ part) for part in columns))
        rows, others = np.divmod(np.flatnonzero(cosines > math.sqrt(1 - widest**2)), rank - start)
        rows, others = rows[rows < others], others[rows < others]
        found.append((start + rows, start + others, cosines[rows, others]))
    first, second, cosines = map(np.concatenate, zip(*found, strict=True))
    closest = np.argsort(-cosines, kind="stable")[:_MOST_PAIRS]
    return first[closest], second[closest]


def _sines(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return column_norms(left - right * np.sum(right.conj() * left, axis=0))
