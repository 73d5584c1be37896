"""The caller's tensor, checked and surveyed once: what is observed, how large it is, and its symmetries."""

import itertools
import math
import sys
from typing import Any

import array_api_compat
import numpy as np

from tensorsmooth._base.arrays import (
    Array,
    double,
    epsilon,
    is_dask,
    like,
    namespace,
    to_host,
)
from tensorsmooth._base.checks import as_floating
from tensorsmooth._base.linalg import inner
from tensorsmooth._base.memory import require_memory
from tensorsmooth._base.random import normal_like
from tensorsmooth.cp._data import Data, Dense, Sparse, Streamed, Weighted
from tensorsmooth.cp._data.base import DOUBLE_EPSILON
from tensorsmooth.cp._plan import require_order
from tensorsmooth.multilinear._blocks import Blocked, Sum, Window
from tensorsmooth.multilinear._cells import Coordinates, repeated_cell
from tensorsmooth.multilinear._contract import term_products
from tensorsmooth.multilinear._flatten import Groups
from tensorsmooth.multilinear._symmetry import swapped


def is_sparse(values: Any) -> bool:
    return (sparse := sys.modules.get("scipy.sparse")) is not None and sparse.issparse(values)


def read_sparse(values: Any) -> Sparse:
    """SciPy's sparse array, with the values of repeated coordinates added up as SciPy does."""
    listed = values.tocoo()
    shape = tuple(map(int, listed.shape))
    _require_shape(shape)
    # SciPy takes many times longer to find that no cell is repeated.
    if not listed.has_canonical_format and repeated_cell(np.transpose(listed.coords), shape):
        listed = listed.copy()
        listed.sum_duplicates()
    numbers = as_floating(listed.data, "tensor")
    if not np.isfinite(numbers).all():
        raise ValueError(
            "tensor is sparse and holds NaN or infinite entries; replace them, or convert it with toarray() "
            "if NaN marks missing entries"
        )
    kept, index_type = np.flatnonzero(numbers), np.int32 if max(shape) < 2**31 else np.int64
    cells = Coordinates(shape, tuple(index[kept].astype(index_type, copy=False) for index in listed.coords))
    largest = float(np.abs(numbers).max(initial=0))
    scale = 1.0 if 1e-15 < (largest or 1) < 1e15 else 2.0 ** -max(math.frexp(largest)[1], -1023)
    return Sparse.of(cells, Blocked(double(numbers[kept]), scale), epsilon(numbers))


def read_dense(
    values: Any, array: Any, mask: Any, groups: Groups, rng: np.random.Generator
) -> tuple[Data, set[tuple[int, int]]]:
    """The data, and the pairs of modes within `groups` that it is symmetric in.

    `array` is ``as_array(values)``. A complete tensor of ordinary magnitude takes one pass.
    """
    blocked, observed, entries = Blocked(array), None, math.prod(array.shape)
    if mask is not None:
        blocked, observed = _hide_missing(blocked, mask)
    pairs = _plausible(blocked.array, mode_pairs(blocked.shape, groups))
    energy, differences = _survey(blocked, pairs, rng)
    if math.isnan(energy) and observed is None:
        blocked, observed = _hide_missing(blocked, None)
        energy, differences = _survey(blocked, pairs, rng)
    if not 1e-30 < energy < 1e30:
        blocked = _rescaled(blocked)
        energy, differences = _survey(blocked, pairs, rng)

    tolerance = max(1000 * DOUBLE_EPSILON, 8 * epsilon(_sample(array))) * math.sqrt(energy)
    equal = {pair for pair, difference in zip(pairs, differences, strict=True) if difference <= tolerance}
    kind = Weighted if observed is not None else Streamed if blocked.is_large else Dense
    seen = entries if observed is None else int(namespace(observed).count_nonzero(observed))
    return kind(blocked, energy, _stored_precision(values, array), observed, seen / entries), equal


def _sample(array: Any) -> Array:
    """An array in the floating-point type that this one's entries count as, without converting them all."""
    is_numpy = is_dask(array) or isinstance(array, np.ndarray)
    return as_floating(np.empty(0, array.dtype), "tensor") if is_numpy else array


def _stored_precision(values: Any, array: Any) -> float:
    """The machine epsilon of the caller's own type, which for half precision is not that of `array`."""
    if array_api_compat.is_array_api_obj(values) and values.dtype != _sample(array).dtype:
        xp = np if is_dask(values) else namespace(values)
        if xp.isdtype(values.dtype, "real floating"):
            return max(float(xp.finfo(values.dtype).eps), DOUBLE_EPSILON)
    return epsilon(_sample(array))


def as_array(values: Any) -> Any:
    """A floating-point array, or a large one as it is."""
    if is_dask(values) and any(math.isnan(size) for size in values.shape):
        raise ValueError("tensor has chunks of unknown size; call its compute_chunk_sizes() first")
    is_masked = np.ma.isMaskedArray(values._meta if is_dask(values) else values)
    is_large = (
        (is_dask(values) or isinstance(values, np.ndarray)) and Blocked(values).is_large and not is_masked
    )
    if is_large and values.dtype.kind in "biufc":
        array = values if is_dask(values) else np.asarray(values)
    else:
        array = as_floating(values.compute() if is_dask(values) else values, "tensor")
    _require_shape(tuple(array.shape))
    return np.ascontiguousarray(array) if isinstance(array, np.ndarray) and not is_large else array


def _require_shape(shape: tuple[int, ...]) -> None:
    require_order(shape)
    if 0 in shape:
        raise ValueError(f"tensor has shape {shape}, with an empty axis; give at least one index per mode")


def mode_pairs(shape: tuple[int, ...], groups: Groups) -> list[tuple[int, int]]:
    """The pairs of modes within a group that the tensor could be symmetric in."""
    pairs = (pair for group in groups for pair in itertools.combinations(group, 2))
    return [(first, second) for first, second in pairs if shape[first] == shape[second] > 1]


def _plausible(array: Any, pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The pairs of modes in which a corner of the tensor is not plainly asymmetric."""
    if is_dask(array) or not pairs:
        return pairs
    corner = double(to_host(array[tuple(slice(min(size, 2)) for size in array.shape)])) / 4
    with np.errstate(invalid="ignore"):
        tolerance = 1e-3 * np.abs(corner).max()
        return [pair for pair in pairs if not np.abs(corner - np.swapaxes(corner, *pair)).max() > tolerance]


def _survey(
    tensor: Blocked, pairs: list[tuple[int, int]], rng: np.random.Generator
) -> tuple[float, np.ndarray]:
    """The squared norm, and for each pair of modes an estimate of the change that exchanging them makes."""
    sums = [Sum(lambda block, _: like([inner(block, block)], block), (), 1)]
    order = len(tensor.shape)
    if pairs:  # contract with two sets of random vectors, as drawn and with each pair exchanged
        probes = [normal_like(rng, (size, 2), tensor.prototype) for size in tensor.shape]
        orders = [range(order), *(swapped(*pair, order) for pair in pairs)]
        xp = namespace(probes[0])
        sums.append(term_products([xp.concat([probes[o[m]] for o in orders], axis=1) for m in range(order)]))
    with np.errstate(all="ignore"):
        energy, *products = tensor.sums(sums)
        values = to_host(products[0]).reshape(-1, 2) if pairs else np.zeros((1, 2))
        return float(to_host(energy)[0].real), np.abs(values[1:] - values[0]).max(axis=1)


def _rescaled(tensor: Blocked) -> Blocked:
    """The tensor times the power of two that brings its entries near 1, so that squares cannot overflow."""

    def magnitudes(block: Array, _: Window) -> Array:
        xp = namespace(block)
        largest = float(xp.max(xp.abs(block)))
        return like([largest * 2.0**-40, largest], block)

    with np.errstate(all="ignore"):
        shrunk, total = np.abs(to_host(tensor.sums([Sum(magnitudes, (), 2)])[0]))
    if not math.isfinite(shrunk):
        raise ValueError(
            "tensor holds infinite entries; replace them, or set them to NaN to mark them missing"
        )
    exponent = math.frexp(total)[1] if math.isfinite(total) else 1023
    return Blocked(tensor.array, 2.0 ** -max(exponent, -1023))


def _hide_missing(tensor: Blocked, mask: Any) -> tuple[Blocked, Array | None]:
    """Zeros in place of NaN and unobserved entries, and the weights that leave them out."""
    needed = 5 * 8 * math.prod(tensor.shape)
    require_memory(
        needed,
        "fitting a tensor with missing entries",
        "fill them in, or fit a part of the tensor",
        beside=tensor.array,
    )
    array = tensor.array.compute() if is_dask(tensor.array) else tensor.array
    xp = namespace(array)
    seen = ~xp.isnan(array)
    if mask is not None:
        seen &= like(_as_mask(mask, tensor.shape), array, xp.bool)
    if bool(xp.all(seen)):
        return Blocked(array), None
    return Blocked(xp.where(seen, array, xp.zeros_like(array))), xp.astype(seen, xp.float32)


def _as_mask(mask: Any, shape: tuple[int, ...]) -> np.ndarray:
    flags = to_host(as_floating(mask, "mask"))
    if flags.shape != shape:
        raise ValueError(f"mask has shape {flags.shape} and tensor {shape}; give one flag per entry")
    if not np.all((flags == 0) | (flags == 1)):
        raise ValueError(
            "mask holds values other than 0 and 1; give True or 1 where observed, else False or 0"
        )
    return flags == 1
