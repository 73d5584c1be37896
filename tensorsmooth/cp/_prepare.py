"""The caller's input, checked and surveyed once: what is observed, how large it is, and its symmetries."""

import itertools
import math
from typing import Any

import array_api_compat
import numpy as np

from tensorsmooth._base.arrays import (
    Array,
    double,
    epsilon,
    is_complex,
    is_dask,
    item_bytes,
    like,
    namespace,
    to_host,
)
from tensorsmooth._base.checks import as_count, as_floating
from tensorsmooth._base.linalg import inner
from tensorsmooth._base.memory import require_memory
from tensorsmooth._base.random import normal_like
from tensorsmooth.conditioning._units import unit_terms
from tensorsmooth.cp._constraints import FREE, NONNEGATIVE
from tensorsmooth.cp._data import Dense, Streamed, Weighted
from tensorsmooth.cp._data.base import DOUBLE_EPSILON
from tensorsmooth.cp._plan import PROBES, SLICES, make_plan, require_order
from tensorsmooth.cp._problem import Problem
from tensorsmooth.multilinear import _blocks
from tensorsmooth.multilinear._blocks import Blocked, Sum, Window
from tensorsmooth.multilinear._contract import term_products
from tensorsmooth.multilinear._flatten import Groups, group_sizes, other_modes
from tensorsmooth.multilinear._labelled import LabelledTensor
from tensorsmooth.multilinear._model import Model, as_model
from tensorsmooth.multilinear._symmetry import as_ties, swapped, untied

_TOLERATED_RANK = 100


def prepare(
    tensor: Any,
    rng: np.random.Generator,
    *,
    rank: Any = None,
    symmetric: Any = False,
    nonnegative: bool = False,
    mask: Any = None,
) -> Problem:
    """Check the input, in one pass for a complete tensor of ordinary magnitude."""
    labels = tensor.labels if isinstance(tensor, LabelledTensor) else None
    values = tensor.values if isinstance(tensor, LabelledTensor) else tensor
    array = _as_tensor(values)
    shape = tuple(array.shape)
    require_feasible(shape, rank, Blocked(array).prototype)
    if not isinstance(nonnegative, bool | np.bool_):
        raise TypeError(f"nonnegative is {nonnegative!r}; give True or False")
    if nonnegative and is_complex(_sample(array)):
        raise ValueError(
            "nonnegative=True needs a real tensor, but this one is complex; leave the option out"
        )
    declared = None if symmetric is None else as_ties(symmetric, shape)
    # Non-negative terms cannot always be symmetric when their sum is: a ⊗ b + b ⊗ a.
    pairs = _pairs(shape, declared or (untied(len(shape)) if nonnegative else (tuple(range(len(shape))),)))

    blocked, observed = Blocked(array), None
    if mask is not None:
        blocked, observed = _hide_missing(blocked, mask)
    pairs = _plausible(blocked.array, pairs)
    energy, differences = _survey(blocked, pairs, rng)
    if math.isnan(energy) and observed is None:
        blocked, observed = _hide_missing(blocked, None)
        energy, differences = _survey(blocked, pairs, rng)
    if not 1e-30 < energy < 1e30:
        blocked = _rescaled(blocked)
        energy, differences = _survey(blocked, pairs, rng)

    precision = _stored_precision(values, array)
    tolerance = max(1000 * DOUBLE_EPSILON, 8 * epsilon(_sample(array))) * math.sqrt(energy)
    equal = {pair for pair, difference in zip(pairs, differences, strict=True) if difference <= tolerance}
    ties = declared or _connect(equal, len(shape))
    kind = Weighted if observed is not None else Streamed if blocked.is_large else Dense
    seen = math.prod(shape) if observed is None else int(namespace(observed).count_nonzero(observed))
    return Problem(
        kind(blocked, energy, precision, observed, seen / math.prod(shape)),
        ties,
        constraints=(NONNEGATIVE if nonnegative else FREE,) * len(shape),
        is_symmetric=equal >= set(_pairs(shape, ties)),
        labels=labels,
    )


def as_start(problem: Problem, model: Any, name: str) -> Model:
    """Anyone's model of the tensor, checked, with unit columns and in the problem's library."""
    given, prototype = as_model(model, name), problem.data.prototype
    if given.shape != problem.shape:
        raise ValueError(
            f"{name} has shape {given.shape} and tensor {problem.shape}; give one factor of shape (size, "
            "rank) for each mode, in the tensor's order"
        )
    if any(map(is_complex, (given.weights, *given.factors))) and not is_complex(prototype):
        raise ValueError(f"{name} is complex and tensor is real; convert tensor to a complex type")
    weights, factors = unit_terms(given, name)
    return Model(like(weights, prototype), [like(to_host(f).copy(), prototype) for f in factors])


def require_feasible(shape: tuple[int, ...], rank: Any, prototype: Array) -> None:
    """Refuse a rank that is no count, or that no tensor of this shape has, and a job that exceeds memory."""
    order, most, entry_bytes = len(shape), math.prod(shape) // max(shape), item_bytes(prototype)
    if rank is not None:
        rank = as_count(rank, "rank")
        entries = (10 + 4 * order) * rank**2 + 10 * order * max(shape) * rank
        require_memory(entries * entry_bytes, f"fitting rank {rank}", "give a lower rank", beside=prototype)
        if rank > max(_TOLERATED_RANK, most):
            raise ValueError(
                f"rank is {rank}, but no tensor of shape {shape} needs more than {most} components; "
                "give a lower rank"
            )
    if math.prod(shape) > _blocks.LARGE_ENTRIES and (groups := make_plan(shape, untied(order), rank).groups):
        first, second, third = group_sizes(shape, groups)
        entries = 2 * second * (first * min(third, SLICES) + third * min(first, PROBES))
        cure = "give a rank, or fit a part of the tensor" if rank is None else "fit a part of the tensor"
        require_memory(
            entries * entry_bytes, f"decomposing a tensor of shape {shape}", cure, beside=prototype
        )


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


def _as_tensor(values: Any) -> Any:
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
    shape = tuple(array.shape)
    require_order(shape)
    if 0 in shape:
        raise ValueError(f"tensor has shape {shape}, with an empty axis; give at least one index per mode")
    return np.ascontiguousarray(array) if isinstance(array, np.ndarray) and not is_large else array


def _pairs(shape: tuple[int, ...], groups: Groups) -> list[tuple[int, int]]:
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


def _connect(pairs: set[tuple[int, int]], order: int) -> Groups:
    groups: list[list[int]] = []
    for mode in range(order):
        group = next((group for group in groups if (group[0], mode) in pairs), None)
        groups.append([mode]) if group is None else group.append(mode)
    return tuple(map(tuple, groups))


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
    for mode in range(array.ndim):
        empty = np.flatnonzero(~to_host(xp.any(seen, axis=other_modes([mode], array.ndim))))
        if empty.size:
            raise ValueError(
                f"tensor has no observed entry at index {empty[0]} of mode {mode}, so its loading cannot be "
                "found; remove that slice (in mask, True marks an observed entry)"
            )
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
