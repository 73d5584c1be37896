"""What singular values say about the rank: a gap in a flattening's, or the spread of each mode's.

A *crowd* is a large number of terms of like size. There may be more of them than any flattening has singular
values, so no gap shows, but the spread of the values still counts them.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from tensorsmooth._base.arrays import Array, adjoint, namespace, to_host
from tensorsmooth._base.linalg import gram, squared_column_norms, unit_columns
from tensorsmooth.cp._data.compress import leading_directions
from tensorsmooth.cp._plan import squarest_sides
from tensorsmooth.cp._problem import Problem
from tensorsmooth.multilinear._contract import mode_product
from tensorsmooth.multilinear._flatten import Groups, unfold
from tensorsmooth.multilinear._model import Model
from tensorsmooth.multilinear._symmetry import packed_flattening

FEW = 40
"""So many terms are sought in any tensor. More are sought only where a spectrum points to them."""

_GRAM_FLOOR = 1e-7
"""Singular values that come from a Gram matrix are rounding below this share of the largest."""
_GAP = 2.0
"""The value before a gap is this multiple of the edge of the noise after it."""
_FEWEST_AFTER_GAP = 16
"""The noise after a gap must span this many entries, because the last few values can be small by chance."""
_LEVEL = 8.0
"""Terms of like size give values that fall by less than this over their first half."""
_NEARLY_ALL = 0.9
"""Measured data spans at least this share of the dimensions in a flattening's rows that are not empty."""
_QUIET = 1.2
"""A small singular value is blamed on a quiet slice if that slice's norm is under this multiple of it."""
_DEVIATIONS = 4.0
"""A spread counts as more than that of noise at this many standard deviations."""
_UNSURE = 2.0
"""Counts and proportional noise give a spread of up to this multiple of what their unevenness predicts."""
_EDGE = 1.5
"""Terms of unequal size widen the Marchenko-Pastur law by up to this factor."""
_SHARED = 8.0
"""A fall by this factor in a mode's eigenvalues ends the directions that many components share."""


@dataclass(frozen=True)
class Spectrum:
    values: np.ndarray
    """Relative to the largest."""
    signal: int
    """How many come before the rest looks like white noise."""
    gap: int | None
    """How many come before a clear gap with only white noise or rounding after it, if there is one."""
    is_gap_above_noise: bool
    is_nearly_full: bool
    """Whether so few values are zero that empty, repeated or centred slices could explain them."""

    def is_level(self, count: int) -> bool:
        """Whether the first `count` values are of like size, which in measured data they are not."""
        return count < 2 or bool(self.values[count // 2] > self.values[1] / _LEVEL)

    @property
    def noise_share(self) -> float:
        """The share of the energy that is noise, if the values after the gap are."""
        after = self.values[self.gap or 0 :]
        return float(np.mean(after**2) / np.mean(self.values**2)) if after.size else 0.0

    def steepest_fall(self) -> tuple[int, float]:
        """The rank after which the signal falls most, and by what factor. The first value holds the mean."""
        head = self.values[1 : min(self.signal + 1, len(self.values) // 2 + 2)]
        falls = head[:-1] / np.maximum(head[1:], _GRAM_FLOOR)
        return (int(np.argmax(falls)) + 2, float(falls.max())) if falls.size else (1, 1.0)


def spectrum_of(problem: Problem, rng: np.random.Generator) -> Spectrum:
    """That of the squarest flattening, from a copy of the data with room for all the signal that it shows."""
    if not problem.data.has_core:
        return Spectrum(np.zeros(0), 0, None, False, False)
    room, shape = FEW, None
    while (tensor := problem.data.overview(room, problem.ties, rng).tensor).shape != shape:
        spectrum, shape = _read(problem, tensor), tensor.shape
        if shape == problem.shape or spectrum.gap is not None:
            break
        room = max(room, 3 * spectrum.signal)
    # Filled-in entries make gaps of their own.
    return spectrum if problem.data.evenness == 1 else replace(spectrum, gap=None, is_gap_above_noise=False)


def _read(problem: Problem, tensor: Array) -> Spectrum:
    sides = squarest_sides(tuple(tensor.shape), problem.ties)
    matrix = packed_flattening(problem.tied_part(tensor), sides, problem.ties)
    squares = np.clip(to_host(namespace(matrix).linalg.eigvalsh(matrix @ adjoint(matrix)))[::-1], 0, None)
    values = np.sqrt(squares / (squares[0] or 1.0))
    # Zeros end the spectrum of exact data, but also that of noisy data with empty or centred slices.
    span = max(1, int(np.sum(values > _GRAM_FLOOR)))
    kept, rows, columns = values[:span], span - np.arange(span), matrix.shape[1] - np.arange(span)
    # If all from the k-th value on is white noise, that value lies at its edge, σ (√rows + √columns).
    edges = np.sqrt(np.cumsum(kept[::-1] ** 2)[::-1] / (rows * columns)) * (
        np.sqrt(rows) + np.sqrt(columns) + 1
    )
    is_white = kept <= edges
    is_telling = (rows * columns >= _FEWEST_AFTER_GAP) & ((span == len(values)) | (2 * rows > span))
    gaps = np.flatnonzero((is_white & is_telling)[1:] & (kept[:-1] > _GAP * edges[1:])) + 1
    # A few slices that are far quieter than the rest make a gap of their own.
    lengths = np.sqrt(to_host(squared_column_norms(matrix.mT)) / (squares[0] or 1.0))
    quiet = np.sum(lengths[:, None] < _QUIET * values[gaps], axis=0)
    gaps = gaps[(2 * gaps <= len(values)) | (gaps + quiet < len(values))]
    gap = int(gaps[-1]) if gaps.size else span if span < len(values) else None
    filled = int(np.count_nonzero(lengths))
    return Spectrum(values, int(np.argmax(is_white)), gap, gaps.size > 0, span + 1 > _NEARLY_ALL * filled)


def crowd_in(problem: Problem, model: Model, rng: np.random.Generator) -> int | None:
    """The number of terms that the model's residual seems to hold, if a fit could identify about so many."""
    if not problem.data.has_core:
        return None
    size = crowd_size(problem.tied_part(problem.data.residual(model, problem.ties, rng).tensor), problem.ties)
    return size if size and size <= 2 * problem.identifiable_rank else None


def crowd_size(tensor: Array, ties: Groups) -> int | None:
    """About how many terms of like size the tensor holds, or None if it does not look like such a crowd.

    The Gram matrix of a d x n unfolding of r such terms follows the Marchenko-Pastur law, with variance over
    squared mean d/r + d/n. White noise gives d/n alone, and measured data breaks the law's shape. Rows are
    first scaled to one length, so that noise of uneven size does not count.
    """
    tensor, kept = _without_shared_directions(tensor, ties)
    sizes = [round(float(shares.sum())) for shares in kept]
    excesses, pairs, noises, unevenness = [], [], [], 0.0
    for mode, *_ in ties:
        size = sizes[mode]
        rows, columns = sorted((size, math.prod(sizes) // size))
        if rows < 2:
            continue
        matrix = unfold(tensor, [mode])
        units = unit_columns(matrix.mT if rows == size else matrix)
        lengths = np.sqrt(kept[mode]) if rows == size else np.ones(units.shape[1])
        values = np.linalg.eigvalsh(to_host(gram(units)) * lengths * lengths[:, None])[-rows:]
        values /= values.mean() or 1.0
        spread = float(values.var())
        low, high = max(0, 1 - math.sqrt(spread)) ** 2, (1 + math.sqrt(spread)) ** 2
        if not low / _EDGE**2 - _GRAM_FLOOR <= values[0] <= values[-1] <= high * _EDGE:
            return None
        # A pair of rows has a mean squared correlation of 1/r, plus what it would have with random signs.
        overlaps = to_host(gram(abs(units) ** 2))
        chance = (overlaps.sum() - overlaps.trace()) / (len(overlaps) * (len(overlaps) - 1))
        noises.append(max(1 / columns, chance))
        unevenness = max(unevenness, chance - 1 / columns)
        excesses.append(spread / (rows - 1) - noises[-1])
        pairs.append(rows * (rows - 1) / 2)
    if not pairs:
        return None
    excess, noise, scatter = np.array(excesses), np.array(noises), np.sqrt(2 / np.array(pairs))
    mean = np.average(excess, weights=pairs)
    # Taking out the shared directions mixes uneven noise, so the part of `chance` that it causes is unsure.
    doubt = _DEVIATIONS * np.linalg.norm(noise * scatter * pairs) / sum(pairs) + _UNSURE * unevenness
    # Terms show in every mode alike, and blurred noise does not.
    modes_agree = np.all(excess + _DEVIATIONS * (mean + noise) * scatter > mean / _EDGE)
    return round(1 / mean) if mean > doubt and modes_agree and 1 / mean > max(2, min(sizes) / 2) else None


def _without_shared_directions(tensor: Array, ties: Groups) -> tuple[Array, list[np.ndarray]]:
    """The tensor less its mean, or the base points that smoothed components lie near.

    For each mode it also gives the share of every slice's energy that this leaves to white noise.
    """
    kept = [np.ones(size) for size in tensor.shape]
    for group in ties:
        size = tensor.shape[group[0]]
        if size > 2 and size**2 < math.prod(tensor.shape):
            directions, squares = leading_directions(unfold(tensor, group[:1]), size // 2 + 1)
            falls = np.flatnonzero(to_host(squares[:-1] > _SHARED * squares[1:]))
            leading = directions[:, : int(falls[-1]) + 1 if falls.size else 1]
            for mode in group:
                tensor = tensor - mode_product(mode_product(tensor, adjoint(leading), mode), leading, mode)
                kept[mode] = np.abs(1 - to_host(squared_column_norms(leading.mT)))
    return tensor, kept
