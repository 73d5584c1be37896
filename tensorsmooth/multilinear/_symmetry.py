"""Modes that are tied: those that a tensor is symmetric in, and so share one factor."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorsmooth._base.arrays import Array, like, namespace, take
from tensorsmooth._base.names import named
from tensorsmooth.multilinear._flatten import Groups, regroup
from tensorsmooth.multilinear.packed import dense_positions, multiplicities, packed_positions, packed_size


def untied(order: int) -> Groups:
    return tuple((mode,) for mode in range(order))


def as_ties(symmetric: Any, shape: Sequence[int], name: str = "symmetric") -> Groups:
    """Every mode in one sorted group of tied modes: all for True, none for False, or the groups given."""
    order = len(shape)
    if isinstance(symmetric, bool | np.bool_):
        symmetric = [range(order)] if symmetric else []
    wanted = f"give True, False, or disjoint groups of the modes 0 to {order - 1}, like [(0, 1)]"
    try:
        groups = [tuple(sorted(mode.__index__() for mode in group)) for group in symmetric]
    except (TypeError, AttributeError) as error:
        raise TypeError(f"{named(name)} is {symmetric!r}; {wanted}") from error
    tied = sum(groups, ())
    if not all(groups) or len(set(tied)) < len(tied) or not set(tied) <= set(range(order)):
        raise ValueError(f"{named(name)} is {symmetric!r}; {wanted}")
    for group in groups:
        if len({shape[mode] for mode in group}) > 1:
            raise ValueError(
                f"{named(name)} ties the modes {group}, but the shape is {tuple(shape)}; "
                "tie only modes of one size"
            )
    return tuple(sorted(groups + [(mode,) for mode in range(order) if mode not in tied]))


def tie_of_mode(ties: Groups) -> list[int]:
    """For each mode, the position of its group in `ties`."""
    positions = {mode: position for position, group in enumerate(ties) for mode in group}
    return [positions[mode] for mode in sorted(positions)]


def symmetrised(tensor: Array, ties: Groups) -> Array:
    """The average of the tensor over all permutations of tied modes, by one coset at a time."""
    xp = namespace(tensor)
    for group in ties:
        for position in range(1, len(group)):
            swaps = (swapped(group[position], earlier, tensor.ndim) for earlier in group[:position])
            tensor = sum((xp.permute_dims(tensor, swap) for swap in swaps), tensor) / (position + 1)
    return tensor


def swapped(first: int, second: int, order: int) -> tuple[int, ...]:
    """The permutation that exchanges two modes."""
    return tuple({first: second, second: first}.get(mode, mode) for mode in range(order))


def ties_within(modes: Sequence[int], ties: Groups) -> Groups:
    """The groups of tied modes, cut down to `modes`."""
    groups = (tuple(mode for mode in group if mode in modes) for group in ties)
    return tuple(group for group in groups if group)


def distinct_entries(shape: Sequence[int], ties: Groups) -> int:
    """The dimension of the space of tensors on the modes in `ties` that have these symmetries."""
    return math.prod(packed_size(shape[group[0]], len(group)) for group in ties)


class Packing:
    """An isometry from symmetric tensors on the modes in `ties`, raveled in that order, to packed ones."""

    def __init__(self, shape: Sequence[int], ties: Groups) -> None:
        self._dense, self._packed, self._roots = np.zeros(1, np.intp), np.zeros(1, np.intp), np.ones(1)
        self.is_identity = all(len(group) == 1 for group in ties)
        for size, order in () if self.is_identity else ((shape[group[0]], len(group)) for group in ties):
            self._dense = np.add.outer(self._dense * size**order, dense_positions(size, order)).ravel()
            self._packed = np.add.outer(
                self._packed * packed_size(size, order), packed_positions(size, order)
            ).ravel()
            self._roots = np.outer(self._roots, np.sqrt(multiplicities(size, order))).ravel()

    def pack(self, rows: Array) -> Array:
        return rows if self.is_identity else take(rows, self._dense) * like(self._roots, rows)

    def unpack(self, rows: Array) -> Array:
        return rows if self.is_identity else take(rows / like(self._roots, rows), self._packed)


def packed_flattening(tensor: Array, sides: Groups, ties: Groups) -> Array:
    """The matrix with two groups of modes down and across, less what symmetry repeats."""
    rows, columns = (ties_within(side, ties) for side in sides)
    matrix = regroup(tensor, (sum(rows, ()), sum(columns, ())))
    return Packing(tensor.shape, rows).pack(Packing(tensor.shape, columns).pack(matrix).mT).mT
