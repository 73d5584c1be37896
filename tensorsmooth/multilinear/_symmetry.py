"""Modes that are tied: those that a tensor is symmetric in, and so share one factor."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorsmooth.multilinear._flatten import Groups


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
        raise TypeError(f"{name} is {symmetric!r}; {wanted}") from error
    named = sum(groups, ())
    if not all(groups) or len(set(named)) < len(named) or not set(named) <= set(range(order)):
        raise ValueError(f"{name} is {symmetric!r}; {wanted}")
    for group in groups:
        if len({shape[mode] for mode in group}) > 1:
            raise ValueError(
                f"{name} ties the modes {group}, but the shape is {tuple(shape)}; tie only modes of one size"
            )
    return tuple(sorted(groups + [(mode,) for mode in range(order) if mode not in named]))


def tie_of_mode(ties: Groups) -> list[int]:
    """For each mode, the position of its group in `ties`."""
    positions = {mode: position for position, group in enumerate(ties) for mode in group}
    return [positions[mode] for mode in sorted(positions)]
