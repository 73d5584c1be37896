"""Jennrich's algorithm on a few random slices of a flattening, and the steps that win back its digits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tensorsmooth._base.arrays import (
    Array,
    adjoint,
    conj,
    eye_like,
    is_complex,
    like,
    namespace,
    real,
    to_host,
)
from tensorsmooth._base.linalg import inner, linalg_errors, norm, squared_column_norms, unit_columns
from tensorsmooth._base.random import normal_like
from tensorsmooth.cp._plan import PROBES, SLICES
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._terms import normalised, term_gram
from tensorsmooth.multilinear._contract import contraction
from tensorsmooth.multilinear._flatten import Groups, group_sizes, regroup
from tensorsmooth.multilinear._model import Model
from tensorsmooth.multilinear._products import column_products, split_columns

_FIRST_WIDTH = 128


@dataclass(frozen=True)
class Sketch:
    """All that Jennrich's algorithm reads of the flattening T = Σ aᵢ ⊗ bᵢ ⊗ cᵢ, from one pass."""

    groups: Groups
    mixing: Array
    slices: list[Array]
    """T(·, ·, x) for each column x of `mixing`."""
    probes: Array
    probed: Array
    """T(y, ·, ·) for each column y of `probes`, with the axes (second group, probe, third group)."""


@dataclass(frozen=True)
class Span:
    """An orthonormal basis of a random part of the slices' column space, and that part's singular values."""

    basis: Array
    spectrum: np.ndarray
    rank: int


@dataclass(frozen=True)
class PencilFit:
    model: Model
    loss: float
    """The squared residual, estimated from the slices."""
    complex_pairs: int
    """Pairs of eigenvalues that are not real, although the tensor is."""
    needs_complex: bool
    """Whether the tensor is real, and its exact decomposition of this rank is not."""


def sketch(problem: Problem, groups: Groups, rng: np.random.Generator) -> Sketch | None:
    """None where the data has no exact slices."""
    tensor, xp = problem.data, namespace(problem.data.prototype)
    first, _, third = group_sizes(tensor.shape, groups)
    mixing = xp.linalg.qr(normal_like(rng, (third, min(third, SLICES)), tensor.prototype))[0]
    probes = xp.linalg.qr(normal_like(rng, (first, min(first, PROBES)), tensor.prototype))[0]
    sums = tensor.sketch(
        [contraction(tensor.shape, groups[2], mixing), contraction(tensor.shape, groups[0], probes)]
    )
    if sums is None:
        return None
    mixed, probed = sums
    rows, columns = _axes(groups[0], groups[1])
    slices = [1 * regroup(mixed[..., k], (rows, columns)) for k in range(mixing.shape[1])]
    rows, columns = _axes(groups[1], groups[2])
    return Sketch(groups, mixing, slices, probes, regroup(probed, (rows, (probed.ndim - 1,), columns)))


def _axes(*groups: tuple[int, ...]) -> Groups:
    """Where the modes of these groups lie once the other modes are contracted away."""
    kept = sorted(sum(groups, ()))
    return tuple(tuple(kept.index(mode) for mode in group) for group in groups)


def span(slices: Sequence[Array], rank: int | None, precision: float, rng: np.random.Generator) -> Span:
    """The slices' column space, as far as `rank` and two more dimensions, or in full if `rank` is None.

    Smoothed factors give genuine singular values near 1e-9 of the largest, which a Gram matrix would lose.
    """
    xp, (rows, columns) = namespace(slices[0]), slices[0].shape
    most = min(rows, columns + 2, 2 * columns)
    width = min(most, _FIRST_WIDTH if rank is None else rank + 2)
    while True:
        if width >= 0.8 * columns:  # a slice is as good a sample as its product with a random matrix
            sample = xp.concat([slices[0], slices[1][:, :2]], axis=1)[:, :width]
            sample = sample + slices[1] @ like(
                (rng.random((columns, width)) - 0.5) * (3 / math.sqrt(columns)), sample
            )
        else:
            sample = slices[0] @ normal_like(rng, (columns, width), slices[0])
            sample += slices[1] @ normal_like(rng, (columns, width), sample)
        basis, triangle = xp.linalg.qr(sample)
        # The columns are random, so a diagonal that stays well above rounding shows their independence.
        spectrum = np.abs(to_host(xp.linalg.diagonal(triangle)))
        if rank is None or not spectrum[:rank].min() > max(1e-10, 100 * precision) * spectrum.max():
            spectrum = to_host(xp.linalg.svdvals(triangle))
        found = _numerical_rank(spectrum / (np.linalg.norm(spectrum) or 1.0), precision)
        if rank is not None or found < width or width == most:
            return Span(basis, spectrum, found)
        width = min(most, 8 * width)


def _numerical_rank(spectrum: np.ndarray, precision: float) -> int:
    """The count above rounding. Data that was kept to 11 digits stays above that, after a wide gap."""
    count = int(np.sum(spectrum > max(5e-14, 2 * precision)))
    gaps = np.flatnonzero((spectrum[1:] < 1e-10) & (spectrum[:-1] > 1e5 * spectrum[1:]))
    is_sharp = 0 < count < len(spectrum) and spectrum[count - 1] > 10 * spectrum[count]
    return int(gaps[-1]) + 1 if gaps.size and not is_sharp else count


def diagonalise(
    problem: Problem, data: Sketch, left: Array, right: Array, rng: np.random.Generator
) -> PencilFit:
    """The decomposition whose first two flattened factors lie in the spans of `left` and `right`."""
    xp, left, right = namespace(left), adjoint(left), conj(right)
    top, bottom = (left @ matrix @ right for matrix in data.slices[:2])
    first, second, complex_pairs = _eigenfactors(top, bottom)
    needs_complex = (
        complex_pairs > 0
        and norm(top) > (1 - 1e-12) * norm(data.slices[0])
        and commute(data.slices, adjoint(left), 1e-10, rng)
    )
    del top, bottom
    for _ in range(3):
        duals = xp.linalg.solve(first, left), xp.linalg.solve(second, right.mT).mT
        mix_first, mix_second = _mixing_errors(data.slices, *duals)
        first, second = first + first @ mix_first, second + second @ mix_second.mT
        correction = max(float(xp.max(xp.abs(mix))) for mix in (mix_first, mix_second))
        if correction < 1e-7 or correction > 10:  # the next would be its square, or it cannot converge
            break
    del duals, mix_first, mix_second
    model = normalised(
        _complete(problem.shape, data, adjoint(left) @ first, conj(right) @ second), problem.ties
    )
    return PencilFit(model, _sketched_loss(data, model), complex_pairs, needs_complex)


def _eigenfactors(top: Array, bottom: Array) -> tuple[Array, Array, int]:
    """A and B from two slices A D Bᵀ: the columns of A are the eigenvectors of top · bottom⁻¹."""
    xp = namespace(top)
    values, vectors = np.linalg.eig(to_host(xp.linalg.solve(bottom.mT, top.mT).mT))
    complex_pairs = 0
    if not is_complex(top) and np.iscomplexobj(vectors):
        # The real and imaginary parts of a conjugate pair span the plane of the two real components.
        vectors = np.where(values.imag < 0, vectors.imag, vectors.real)
        complex_pairs = int(np.sum(values.imag > 1e-6 * np.abs(values)))
    first = like(vectors, top)
    # Weighting by the eigenvalue uses both slices, so that a term that is faint in one is not lost.
    shares = like(np.conj(values) if is_complex(top) else values.real, top)
    dual = xp.linalg.inv(first)
    return first, unit_columns((dual @ top).mT * shares + (dual @ bottom).mT), complex_pairs


def commute(slices: Sequence[Array], basis: Array, tolerance: float, rng: np.random.Generator) -> bool:
    """Whether S₀⁻¹S₁ and S₀⁻¹S₂ commute on the span of `basis`, as with shared eigenvectors."""
    xp, size, columns = namespace(basis), basis.shape[1], slices[0].shape[1]
    picked = eye_like(size, basis) if columns == size else normal_like(rng, (columns, size), basis)
    first, second, third = (adjoint(basis) @ matrix @ picked for matrix in (slices[0], slices[1], slices[-1]))
    try:
        inverse = xp.linalg.inv(first)
    except linalg_errors():  # singular slices say nothing
        return True
    probe = normal_like(rng, (size, 1), basis)
    forward, backward = second @ (inverse @ (third @ probe)), third @ (inverse @ (second @ probe))
    return norm(forward - backward) <= tolerance * norm(forward)


def _mixing_errors(slices: Sequence[Array], left: Array, right: Array) -> tuple[Array, Array]:
    """E and F for one first-order step of joint diagonalisation.

    Between the dual bases `left` and `right`, slice k is Dₖ + E Dₖ + Dₖ F, so entry (i, j) of all slices
    gives a least-squares problem in the two unknowns Eᵢⱼ and Fᵢⱼ.
    """
    xp = namespace(left)
    along_column = xp.zeros((left.shape[0],) * 2, dtype=left.dtype, device=left.device)
    along_row, diagonals = xp.zeros_like(along_column), []
    for matrix in slices:
        nearly_diagonal = left @ matrix @ right
        diagonals.append(1 * xp.linalg.diagonal(nearly_diagonal))
        along_column += nearly_diagonal * conj(diagonals[-1])
        along_row += nearly_diagonal * conj(diagonals[-1])[:, None]
    loadings = xp.stack(diagonals)
    cross, squares = adjoint(loadings) @ loadings, squared_column_norms(loadings)
    scale = squares[:, None] * squares
    determinant = scale - real(cross * conj(cross))
    # Terms with parallel loadings, and each term with itself, have nothing to correct.
    inverse = xp.where(determinant > 1e-13 * scale, 1 / xp.maximum(determinant, 1e-13 * scale + 1e-300), 0.0)
    mix_first = (squares[:, None] * along_column - conj(cross) * along_row) * inverse
    mix_second = (squares * along_row - cross * along_column) * inverse
    return mix_first, mix_second


def _complete(shape: Sequence[int], data: Sketch, first: Array, second: Array) -> list[Array]:
    """One factor per mode: split the two Khatri-Rao products, then solve for the third group."""
    xp = namespace(first)
    factors: dict[int, Array] = {}
    for group, product in zip(data.groups, (first, second), strict=False):
        pieces = split_columns(product, [shape[mode] for mode in group])
        factors.update(zip(group, map(unit_columns, pieces), strict=True))
    probed_first = data.probes.mT @ column_products([factors[mode] for mode in data.groups[0]])
    second = column_products([factors[mode] for mode in data.groups[1]])
    rows, count, size = data.probed.shape
    target = xp.reshape(data.probed, (rows, count * size))
    inverse = xp.linalg.inv(term_gram([probed_first, second], 1e-300))

    def solve(residual: Array) -> Array:
        products = xp.reshape(adjoint(second) @ residual, (-1, count, size))
        return inverse @ (adjoint(probed_first)[:, None, :] @ products)[:, 0, :]

    third = solve(target)  # the normal equations square the conditioning; one more round undoes that
    third += solve(target - second @ column_products([probed_first, third.mT]).mT)
    group = data.groups[2]
    factors.update(zip(group, split_columns(third.mT, [shape[mode] for mode in group]), strict=True))
    return [factors[mode] for mode in range(len(shape))]


def _sketched_loss(data: Sketch, model: Model) -> float:
    """The squared residual, from the random slices: exact if they span all, else unbiased."""
    first, second, third = (column_products([model.factors[mode] for mode in group]) for group in data.groups)
    loadings, loss = (data.mixing.mT @ third) * model.weights, 0.0
    for k, matrix in enumerate(data.slices):
        residual = (first * loadings[k, :]) @ second.mT - matrix
        loss += inner(residual, residual)
    return loss * data.mixing.shape[0] / data.mixing.shape[1]
