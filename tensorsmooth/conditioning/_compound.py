"""The compound-matrix condition (De Lathauwer 2006; Jiang and Sidiropoulos 2004).

Three factors A, B, C with r columns give a unique decomposition if C has independent columns, and so has Φ,
whose r(r - 1)/2 columns are (aᵢ ∧ aⱼ) ⊗ (bᵢ ∧ bⱼ). Φ is never formed: an entry of its Gram matrix is a
2 x 2 minor of AᴴA times the same minor of BᴴB.

The factors come from noisy data, so the condition must also hold for the true ones.

Let K = A ⊙ B, and let X be the symmetric matrix with entries xᵢⱼ and a zero diagonal. Then Φx is an
orthogonal projection of KXKᵀ, and whether Φ has independent columns depends only on the span of K. The model
unfolds as KZ, with Z = diag(w)Cᵀ. If it differs by E from the truth, K - EZ⁺ lies in the true span, and going
there changes Φx by at most 2‖E‖₂‖Z⁺XKᵀ‖. So the truth meets the condition too if ‖Φx‖ exceeds that for every
x. Both squares are quadratic forms in x, and one Cholesky factorisation of their difference decides.
"""

import functools
import math
from collections.abc import Sequence

import numpy as np

from tensorsmooth._base.arrays import adjoint
from tensorsmooth._base.linalg import cholesky, column_norms, gram, invert_lower, unit_columns
from tensorsmooth.conditioning._independence import sigma_min
from tensorsmooth.conditioning._kruskal import Doubt, Modes, three_way_splits
from tensorsmooth.conditioning._lanczos import largest_eigenvalue
from tensorsmooth.conditioning._terms import Terms
from tensorsmooth.multilinear._flatten import Groups
from tensorsmooth.multilinear._products import entrywise_product
from tensorsmooth.multilinear._symmetry import distinct_entries, ties_within

LARGEST_RANK = 130
"""The work is r⁶/24 and the memory r⁴/8 numbers: here several seconds and 300 MB, for real factors."""
_FEW_TRIES, _MANY_TRIES, _MANY_TRIES_RANK = 3, 24, 30
_PANEL = 192


def compound_certificate(terms: Terms, doubt: Doubt) -> tuple[Groups, float] | None:
    """The modes of A, B and C, and the margin, if one of the `compound_groupings` meets the condition.

    Any k unit columns of a group of modes count as independent if their σ_min is above ``doubt(modes, k)``.
    """
    rank = len(terms.sizes)
    for groups in compound_groupings(terms.shape, terms.ties, rank):
        third = float(sigma_min(*(terms.factors[mode] for mode in groups[2])))
        if third <= doubt(groups[2], rank):
            continue
        levelled = {
            mode: _levelled(terms.factors[mode], math.sqrt(rank) * doubt((mode,), 1))
            for mode in groups[0] + groups[1]
        }
        lengths = entrywise_product(map(column_norms, levelled.values()))
        first, second = (_cosines([levelled[mode] for mode in modes]) for modes in groups[:2])
        if margin := _margin(first, second, _error_form(terms, groups, third, lengths)):
            return groups, min(margin, third)
    return None


def compound_work(terms: Terms) -> float:
    """The most real operations that `compound_certificate` can spend on its factorisations."""
    rank = len(terms.sizes)
    each = math.comb(rank, 2) ** 3 / 3 * (4 if any(map(np.iscomplexobj, terms.factors)) else 1)
    return each * len(compound_groupings(terms.shape, terms.ties, rank))


def compound_groupings(shape: tuple[int, ...], ties: Groups, rank: int) -> list[Groups]:
    """The groupings to try: the first few `roomy_groupings`, and none above `LARGEST_RANK`."""
    if rank > LARGEST_RANK:
        return []
    return roomy_groupings(shape, ties, rank)[: _MANY_TRIES if rank <= _MANY_TRIES_RANK else _FEW_TRIES]


@functools.lru_cache(maxsize=16)
def roomy_groupings(shape: tuple[int, ...], ties: Groups, rank: int) -> list[Groups]:
    """The groupings of modes into A, B and C where C and Φ have enough rows for independent columns.

    Those with the largest ratio of rows to columns come first.
    """
    spare, pairs = dict[Groups, float](), max(1, math.comb(rank, 2))
    for first, second, third in three_way_splits(len(shape)):
        if (rows := distinct_entries(shape, ties_within(third, ties))) >= rank:
            room = compound_room(shape, ties, first, second)
            spare[*sorted((first, second)), third] = min(rows / rank, room / pairs)
    # Groupings that differ by an exchange of tied modes have the same factors.
    distinct = {
        tuple(len(set(modes) & set(tie)) for modes in groups for tie in ties): groups
        for groups in sorted(spare, reverse=True)
        if spare[groups] >= 1
    }
    return sorted(distinct.values(), key=lambda groups: (-spare[groups], groups))


def compound_room(shape: Sequence[int], ties: Groups, first: Modes, second: Modes) -> int:
    """A bound on the dimension of the space in which Φ's columns lie."""
    rows, columns = (distinct_entries(shape, ties_within(modes, ties)) for modes in (first, second))
    # They are symmetric products of two terms, orthogonal to the square of every rank-one term.
    joint = ties_within(first + second, ties)
    squares = distinct_entries(shape, tuple(group + group for group in joint))
    products = math.comb(distinct_entries(shape, joint) + 1, 2)
    return min(math.comb(rows, 2) * math.comb(columns, 2), products - squares)


def _levelled(factor: np.ndarray, floor: float) -> np.ndarray:
    """The factor with its singular values capped at the median of those above `floor`.

    This moves nearly parallel columns apart. The map is invertible, so it does not change whether the
    condition holds, and it stretches nothing, so it enlarges no error.
    """
    _, values, rows = np.linalg.svd(factor, full_matrices=False)
    level = values[np.count_nonzero(values > floor) // 2]
    return np.minimum(values, level)[:, None] * rows


def _cosines(factors: Sequence[np.ndarray]) -> np.ndarray:
    """The Gram matrix of the Khatri-Rao product, with its columns scaled to length 1."""
    return entrywise_product(gram(unit_columns(factor)) for factor in factors)


def _error_form(terms: Terms, groups: Groups, third: float, lengths: np.ndarray) -> np.ndarray:
    """The matrix F for which errors in the data change Φx by at most ‖√F XKᵀ‖; see the top of this file.

    `third` is σ_min of C, and `lengths` are those of K's columns after `_levelled`.
    """
    rank, joint = len(terms.sizes), ties_within(groups[0] + groups[1], terms.ties)
    # Only the block of E that lies outside the span of K and inside that of C counts. In a symmetric tensor,
    # each draw of noise appears in several entries.
    outside = distinct_entries(terms.shape, joint) - rank
    repeats = math.prod(math.factorial(len(group)) for group in terms.ties)
    noise = math.sqrt(repeats) * (terms.noise_reach(outside) + terms.noise * math.sqrt(rank))
    scales = (noise + terms.misfit) / terms.sizes / lengths
    if all(len(group) % 2 == 0 for group in terms.ties):  # the weights have signs, which are not known
        inverse = np.eye(rank) / third**2
    else:
        values, vectors = np.linalg.eigh(_cosines([terms.factors[mode] for mode in groups[2]]).conj())
        inverse = vectors / np.maximum(values - _rounding(rank), third**2) @ adjoint(vectors)
    # The factors' own rounding is a second change in K, and (2a + 2b)² ≤ 8a² + 8b².
    return 8 * (inverse * np.outer(scales, scales) + np.diag((100 * terms.precision / lengths) ** 2))


def _rounding(size: int) -> float:
    """What rounding can add to an eigenvalue of a Gram matrix of columns no longer than 1."""
    return 100 * size * math.ulp(1.0)


def _margin(first: np.ndarray, second: np.ndarray, errors: np.ndarray) -> float:
    """σ_min of Φ after allowing for errors, or 0 if errors could make its columns dependent.

    It is a Cholesky factorisation of ΦᴴΦ minus the errors' matrix, one block of columns at a time.
    """
    pairs = np.array(np.triu_indices(len(first), 1))
    size, panels = pairs.shape[1], list[np.ndarray]()
    # Dividing by a block of L through its inverse adds up to ε/σ_min, which must stay below σ_min² too.
    shift = _rounding(size) + math.ulp(1.0) ** (2 / 3)
    for start in range(0, size, _PANEL):
        rows, columns = pairs[:, start:], pairs[:, start : start + _PANEL]
        panel = compound_gram(first, second, rows, columns) - error_gram(
            errors, first * second, rows, columns
        )
        width = panel.shape[1]
        for earlier in panels:
            panel -= earlier[-len(panel) :] @ adjoint(earlier[-len(panel) :][:width])
        pivot = cholesky(panel[:width] - shift * np.eye(width))
        if pivot is None:
            return 0.0
        panel[:width] = invert_lower(pivot)
        panel[width:] = panel[width:] @ adjoint(panel[:width])
        panels.append(panel)
    return largest_eigenvalue(functools.partial(_solve, panels), size, tolerance=0.02) ** -0.5


def compound_gram(first: np.ndarray, second: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """A block of ΦᴴΦ, from AᴴA and BᴴB. `rows` and `columns` hold pairs of terms, with shape (2, count)."""
    (i, j), (k, m) = rows, columns
    minors = (g.take(k, 1)[i] * g.take(m, 1)[j] - g.take(m, 1)[i] * g.take(k, 1)[j] for g in (first, second))
    return entrywise_product(minors)


def error_gram(errors: np.ndarray, cosines: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The same block of the matrix of the form ‖√F XKᵀ‖², from F and KᴴK."""
    block = np.zeros((rows.shape[1], columns.shape[1]), np.result_type(errors, cosines))
    for i, j in (rows, rows[::-1]):
        for k, m in (columns, columns[::-1]):
            block += errors.take(k, 1)[i] * cosines.take(m, 1)[j]
    return block


def _solve(panels: Sequence[np.ndarray], vector: np.ndarray) -> np.ndarray:
    """(LLᴴ)⁻¹ times a vector. Each panel is a block column of L, with its diagonal block inverted."""
    result = vector.astype(panels[0].dtype)
    parts = [(panel, *np.split(result[-len(panel) :], [panel.shape[1]])) for panel in panels]
    for panel, own, later in parts:
        own[:] = panel[: len(own)] @ own
        later -= panel[len(own) :] @ own
    for panel, own, later in reversed(parts):
        own[:] = ((own.conj() - later.conj() @ panel[len(own) :]) @ panel[: len(own)]).conj()
    return result
