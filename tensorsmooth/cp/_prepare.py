"""From the caller's tensor and options to a problem."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from tensorsmooth._base.arrays import Array, is_complex, item_bytes, like, namespace, real, to_host
from tensorsmooth._base.checks import as_count
from tensorsmooth._base.memory import require_memory
from tensorsmooth._base.names import named
from tensorsmooth.conditioning._units import unit_terms
from tensorsmooth.cp._data import Counts, Data, Dense, Sparse
from tensorsmooth.cp._options import (
    as_constraints,
    as_sigma,
    known_columns,
    nonnegative_modes,
    require_compatible,
)
from tensorsmooth.cp._plan import PROBES, SLICES, make_plan
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._read import as_array, is_sparse, mode_pairs, read_dense, read_sparse
from tensorsmooth.multilinear import _blocks
from tensorsmooth.multilinear._blocks import Blocked
from tensorsmooth.multilinear._cells import Grid
from tensorsmooth.multilinear._flatten import Groups, group_sizes, other_modes
from tensorsmooth.multilinear._labelled import aligned, split_labels
from tensorsmooth.multilinear._model import Model, as_model
from tensorsmooth.multilinear._symmetry import as_ties, untied

_TOLERATED_RANK = 100
_MISSED_ZEROS = 10
"""Where so many zero counts are expected, none is seen once in 20,000 tensors."""
_WEIGHTED_COPIES = 10
"""A fit with weights holds about this many arrays of the tensor's size."""


def prepare(
    tensor: Any,
    rng: np.random.Generator,
    *,
    rank: Any = None,
    symmetric: Any = False,
    nonnegative: Any = False,
    fixed: Any = None,
    mask: Any = None,
    sigma: Any = None,
    loss: str = "squared",
    may_lack_slices: bool = False,
) -> Problem:
    """The options are those of `decompose`."""
    values, labels = split_labels(tensor, "tensor")
    sparse = read_sparse(values) if is_sparse(values) else None
    array = None if sparse else as_array(values)
    shape, prototype = (sparse or Blocked(array)).shape, (sparse or Blocked(array)).prototype
    order, is_plain = len(shape), loss == "squared" and sigma is None
    require_feasible(shape, rank, prototype, is_read_in_passes=is_plain and not sparse)
    declared = None if symmetric is None else as_ties(symmetric, shape)
    bounded = nonnegative_modes(nonnegative, order, labels)
    known = known_columns(fixed, shape, labels, rank, prototype)
    is_used = {"complex": is_complex(prototype), "sparse": bool(sparse), "fixed": bool(known)}
    is_used |= {"symmetric": len(declared or shape) < order, "nonnegative=True": bool(bounded)}
    require_compatible(loss, is_used | {"mask": mask is not None, "sigma": sigma is not None})
    if not (is_plain or sparse):
        needed = _WEIGHTED_COPIES * math.prod(shape) * item_bytes(prototype)
        require_memory(
            needed, "a fit with sigma or another loss", "fit a part of the tensor", beside=prototype
        )
    # Constrained terms cannot always be symmetric when their sum is: a ⊗ b + b ⊗ a.
    groups = declared or ((tuple(range(order)),) if is_plain and not (bounded or known) else untied(order))
    mask, named_modes = aligned(mask, labels, "mask")
    mask = np.broadcast_to(mask, shape) if labels and named_modes else mask
    data, equal = (sparse, set()) if sparse else read_dense(values, array, mask, groups, rng)
    if data.observed is not None and not may_lack_slices:
        _require_every_slice(data.observed)
    ties = declared or _connect(equal, order)
    constraints = as_constraints(set(range(order)) if loss == "poisson" else bounded, known, ties, loss)
    problem = Problem(data, ties, constraints, equal >= set(mode_pairs(shape, ties)), labels, loss)
    if is_plain:
        return problem
    if data.in_memory() is None and not sparse:
        data = Dense(Blocked(np.asarray(array), data.scale), data.energy, data.precision)
    if loss == "poisson":
        counts = _as_counts(data)
        if not may_lack_slices:
            _require_possible(counts, known, rank)
        return replace(problem, data=counts, stated_noise=counts.noise_level)
    problem = replace(problem, data=data, is_symmetric=len(ties) == order)
    return problem if sigma is None else _weighted(problem, as_sigma(sigma, shape, labels, data.observed))


def _as_counts(data: Data) -> Counts:
    values = data.tensor.load()
    if bool(namespace(values).any(values < 0)):
        least = float(namespace(values).min(values)) / data.scale
        option = named("loss='poisson'")
        raise ValueError(
            f"{option} needs counts, but tensor holds {least:g}; "
            "give the counts from before any background was subtracted, or leave the option out"
        )
    cells = data.cells if isinstance(data, Sparse) else Grid(data.shape, data.observed)
    return Counts.of(
        cells, Blocked(values if data.scale == 1 else values / data.scale, data.scale), data.precision
    )


def _require_possible(counts: Counts, known: dict[int, Array], rank: int | None) -> None:
    """Refuse counts that no model could have given."""
    for mode, columns in known.items():
        is_ruled_out = ~to_host(columns).any(axis=1) & (counts.slice_sums(counts.values, mode) > 0)
        if columns.shape[1] == rank and is_ruled_out.any():
            raise ValueError(
                f"the fixed columns of mode {mode} are all 0 at index {is_ruled_out.argmax()}, where tensor "
                "has counts; add a component for the background, or remove that slice"
            )
    if counts.observed is not None:
        seen = to_host(counts.tensor.array)[to_host(counts.observed) != 0]
        ones, twos = np.sum(seen == 1), np.sum(seen == 2)
        if seen.all() and ones**2 > 2 * _MISSED_ZEROS * (
            twos + 1
        ):  # Chao's lower bound on the number of zeros
            raise ValueError(
                "tensor has missing entries and many counts of 1, but no count of 0, so its zeros seem to "
                "be marked as missing; set them to 0, as in series.to_xarray().fillna(0)"
            )


def _weighted(problem: Problem, sigma: np.ndarray) -> Problem:
    """The weights are 1 / σ², scaled to a mean of 1 on the observed entries."""
    data, least = problem.data, np.nanmin(sigma)
    weights = np.broadcast_to(np.nan_to_num((least / sigma) ** 2), data.shape)
    weights = weights if data.observed is None else weights * to_host(data.observed)
    mean = float(weights.mean()) / data.coverage or 1.0
    weighted = problem.with_entries(data.tensor.load(), like(weights / mean, real(data.prototype)))
    return replace(weighted, sigma=sigma, stated_noise=least / math.sqrt(mean) * data.scale)


def _require_every_slice(observed: Array) -> None:
    for mode in range(observed.ndim):
        totals = namespace(observed).sum(observed, axis=other_modes([mode], observed.ndim))
        if (empty := np.flatnonzero(to_host(totals) == 0)).size:
            raise ValueError(
                f"tensor has no observed entry at index {empty[0]} of mode {mode}, so its loading cannot be "
                "found; remove that slice (in mask, True marks an observed entry)"
            )


def _connect(pairs: set[tuple[int, int]], order: int) -> Groups:
    groups: list[list[int]] = []
    for mode in range(order):
        group = next((group for group in groups if (group[0], mode) in pairs), None)
        groups.append([mode]) if group is None else group.append(mode)
    return tuple(map(tuple, groups))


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


def require_feasible(
    shape: tuple[int, ...], rank: Any, prototype: Array, *, is_read_in_passes: bool = True
) -> None:
    """Refuse a rank that is no count, or that no tensor of this shape has, and a job that exceeds memory."""
    order, most, entry_bytes = len(shape), math.prod(shape) // max(shape), item_bytes(prototype)
    require_memory(
        30 * max(shape) * entry_bytes,
        f"fitting a tensor of shape {shape}",
        "number the indices in use from 0",
        beside=prototype,
    )
    if rank is not None:
        rank = as_count(rank, "rank")
        entries = (10 + 4 * order) * rank**2 + 10 * order * max(shape) * rank
        require_memory(entries * entry_bytes, f"fitting rank {rank}", "give a lower rank", beside=prototype)
        if rank > max(_TOLERATED_RANK, most):
            raise ValueError(
                f"{named('rank')} is {rank}, but no tensor of shape {shape} needs more than {most} "
                "components; give a lower rank"
            )
    is_large = is_read_in_passes and math.prod(shape) > _blocks.LARGE_ENTRIES
    if is_large and (groups := make_plan(shape, untied(order), rank).groups):
        first, second, third = group_sizes(shape, groups)
        entries = 2 * second * (first * min(third, SLICES) + third * min(first, PROBES))
        cure = "give a rank, or fit a part of the tensor" if rank is None else "fit a part of the tensor"
        require_memory(
            entries * entry_bytes, f"decomposing a tensor of shape {shape}", cure, beside=prototype
        )
