"""Grouping the modes of a tensor, and of its factors, into three."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from tensorsmooth._base.arrays import Array, namespace
from tensorsmooth._base.checks import as_floating
from tensorsmooth.multilinear._products import as_factors, column_products, split_columns

Groups: TypeAlias = tuple[tuple[int, ...], ...]


def as_groups(groups: Any, order: int) -> Groups:
    """Three groups that hold each mode once; by default the lecture's, of p, p and l - 2p modes."""
    if order < 3:
        raise ValueError(f"the tensor has order {order}; flattening needs order 3 or more")
    if groups is None:
        p = (order - 1) // 2
        return tuple(range(p)), tuple(range(p, 2 * p)), tuple(range(2 * p, order))
    wanted = f"give three non-empty groups that hold each of the modes 0 to {order - 1} once"
    try:
        checked = tuple(tuple(mode.__index__() for mode in group) for group in groups)
    except (TypeError, AttributeError) as error:
        raise TypeError(f"groups is {groups!r}; {wanted}, like ((0, 1), (2, 3), (4,))") from error
    if len(checked) != 3 or not all(checked) or sorted(sum(checked, ())) != list(range(order)):
        raise ValueError(f"groups is {groups!r}; {wanted}")
    return checked


def group_sizes(shape: Sequence[int], groups: Groups) -> tuple[int, ...]:
    return tuple(math.prod(shape[mode] for mode in group) for group in groups)


def other_modes(modes: Sequence[int], order: int) -> tuple[int, ...]:
    return tuple(mode for mode in range(order) if mode not in modes)


def regroup(tensor: Array, groups: Groups) -> Array:
    """One axis per group, without checks; a view where the memory layout allows it."""
    xp = namespace(tensor)
    return xp.reshape(xp.permute_dims(tensor, sum(groups, ())), group_sizes(tensor.shape, groups))


def unfold(tensor: Array, rows: Sequence[int]) -> Array:
    """The matrix with the modes `rows` down and the others across."""
    return regroup(tensor, (tuple(rows), other_modes(rows, tensor.ndim)))


def ungroup(grouped: Array, shape: Sequence[int], groups: Groups) -> Array:
    """The inverse of `regroup`."""
    xp = namespace(grouped)
    modes = sum(groups, ())
    permuted = xp.reshape(grouped, tuple(shape[mode] for mode in modes))
    return xp.permute_dims(permuted, tuple(np.argsort(modes).tolist()))


def flatten(tensor: Any, groups: Sequence[Sequence[int]] | None = None) -> Array:
    """The order-3 array whose axes are three groups of the tensor's modes.

    A sum of rank-one terms stays one, and its factors become Khatri-Rao products (`flatten_factors`).

    Parameters
    ----------
    tensor
        An array of order l >= 3.
    groups
        Three groups of modes, in any order, like ``((0, 1), (2, 3), (4,))``. The default is the first
        p = ⌊(l - 1) / 2⌋ modes, the next p, and the rest.

    Examples
    --------
    >>> flatten(np.ones((2, 3, 4, 5, 6))).shape
    (6, 20, 6)
    """
    array = as_floating(tensor, "tensor")
    return regroup(array, as_groups(groups, array.ndim))


def unflatten(flat: Any, shape: Sequence[int], groups: Sequence[Sequence[int]] | None = None) -> Array:
    """The tensor of the given `shape` that `flatten` turned into `flat` with these `groups`.

    Examples
    --------
    >>> unflatten(np.ones((6, 20, 6)), (2, 3, 4, 5, 6)).shape
    (2, 3, 4, 5, 6)
    """
    array = as_floating(flat, "flat")
    checked = as_groups(groups, len(shape))
    _require_sizes(tuple(array.shape), shape, checked)
    return ungroup(array, shape, checked)


def flatten_factors(factors: Sequence[Any], groups: Sequence[Sequence[int]] | None = None) -> list[Array]:
    """The three factors of the flattened tensor: the Khatri-Rao product of each group's factors."""
    matrices = as_factors(factors, "factors")
    return [column_products([matrices[mode] for mode in group]) for group in as_groups(groups, len(matrices))]


def unflatten_factors(
    factors: Sequence[Any], shape: Sequence[int], groups: Sequence[Sequence[int]] | None = None
) -> list[Array]:
    """One factor per mode from the three factors of a flattened tensor, by a rank-one fit of each column.

    This undoes `flatten_factors` up to scalings inside each term.
    """
    matrices = as_factors(factors, "factors")
    checked = as_groups(groups, len(shape))
    _require_sizes(tuple(matrix.shape[0] for matrix in matrices), shape, checked)
    return split_groups(matrices, shape, checked)


def split_groups(products: Sequence[Array], shape: Sequence[int], groups: Groups) -> list[Array]:
    """`unflatten_factors` without checks, for any number of groups."""
    by_mode: dict[int, Array] = {}
    for product, group in zip(products, groups, strict=True):
        by_mode.update(zip(group, split_columns(product, [shape[mode] for mode in group]), strict=True))
    return [by_mode[mode] for mode in sorted(by_mode)]


def _require_sizes(sizes: tuple[int, ...], shape: Sequence[int], groups: Groups) -> None:
    if sizes != group_sizes(shape, groups):
        raise ValueError(
            f"shape {tuple(shape)} with groups {groups} flattens to sizes {group_sizes(shape, groups)}, "
            f"not {sizes}; give the shape and the groups that were flattened"
        )
