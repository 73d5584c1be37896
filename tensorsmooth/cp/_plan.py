"""Choosing how to group the modes. Planning reads only the shape, the symmetry and the rank."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tensorsmooth._base.checks import as_count
from tensorsmooth._base.results import Result, format_summary
from tensorsmooth.multilinear._flatten import Groups, group_sizes
from tensorsmooth.multilinear._symmetry import as_ties, distinct_entries, ties_within

# Above this share of a flattening's columns, alternating least squares no longer finds the components.
CROWDED = 0.3
SLICES, PROBES = 4, 8  # how many random contractions of the third and first groups Jennrich's algorithm reads
MAX_ORDER = 16
_EXHAUSTIVE_ORDER = 6


@dataclass(frozen=True, eq=False, repr=False)
class Plan(Result):
    """The flattenings that `decompose` uses for a shape, and the ranks that they reach.

    Attributes
    ----------
    groups
        The three groups of modes for Jennrich's algorithm, or None where no flattening holds the rank.
    jennrich_reach
        The largest rank that Jennrich's algorithm can recover from exact data of this shape.
    rows, columns
        The two groups of the matrix whose row space is searched for rank-one tensors.
    subspace_reach
        The largest rank at which that search isolates the components.
    """

    groups: Groups | None
    jennrich_reach: int
    rows: tuple[int, ...]
    columns: tuple[int, ...]
    subspace_reach: int

    def summary(self) -> str:
        pencil = "out of reach" if self.groups is None else f"modes {self.groups}"
        return format_summary(
            "Plan",
            {
                "Jennrich, for exact data": f"{pencil}; reaches rank {self.jennrich_reach}",
                "subspace search": f"modes {self.rows} by {self.columns}; reaches rank {self.subspace_reach}",
            },
        )


def plan(shape: Sequence[int], rank: int | None = None, *, symmetric: Any = False) -> Plan:
    """The flattenings that `decompose` would use for a shape and a rank, and how far each reaches.

    Examples
    --------
    >>> plan((10, 10, 10, 10, 10), 99)
    Plan
      Jennrich, for exact data  modes ((0, 1), (2, 3), (4,)); reaches rank 100
      subspace search           modes (0, 1) by (2, 3, 4); reaches rank 100
    """
    sizes = tuple(as_count(size, "each size in shape") for size in shape)
    require_order(sizes)
    return make_plan(sizes, as_ties(symmetric, sizes), None if rank is None else as_count(rank, "rank"))


def require_order(shape: tuple[int, ...]) -> None:
    if not 3 <= len(shape) <= MAX_ORDER:
        cure = "for a matrix, use its SVD" if len(shape) < 3 else "merge some modes by reshaping"
        raise ValueError(
            f"tensor has order {len(shape)}, shape {shape}; give order 3 to {MAX_ORDER} ({cure})"
        )


@functools.lru_cache(maxsize=256)
def make_plan(shape: tuple[int, ...], ties: Groups, rank: int | None) -> Plan:
    """The plan for a rank, or with None the plan that reaches furthest."""
    sizes = shape if rank is None else tuple(min(size, rank) for size in shape)
    ample = math.inf if rank is None else 1.5 * rank  # more room than this no longer helps the conditioning

    def pencil_merit(groups: Groups) -> tuple[float, ...]:
        first, second, third = group_sizes(shape, groups)
        room = min(capacity(sizes, ties, group) for group in groups[:2])
        return min(room, ample), min(third, 4), -second * (first + third), groups[2][0]

    def matrix_merit(sides: Groups) -> tuple[float, ...]:
        rows, columns = (capacity(sizes, ties, side) for side in sides)
        reach = _subspace_reach(sizes, ties, sides)
        return min(reach, rank or math.inf), min(rows, columns), columns

    pencils = [groups for groups in _groupings(shape, 3) if math.prod(shape[m] for m in groups[2]) >= 2]
    reaches = {groups: min(capacity(shape, ties, group) for group in groups[:2]) for groups in pencils}
    usable = [groups for groups in pencils if reaches[groups] >= (rank or 1)]
    matrices = list(_groupings(shape, 2))
    rows, columns = (sum(ties_within(side, ties), ()) for side in max(matrices, key=matrix_merit))
    return Plan(
        groups=max(usable, key=pencil_merit, default=None),
        jennrich_reach=max(reaches.values(), default=0),
        rows=rows,
        columns=columns,
        subspace_reach=max(_subspace_reach(shape, ties, sides) for sides in matrices),
    )


def capacity(shape: Sequence[int], ties: Groups, modes: Sequence[int]) -> int:
    """The most rank-one tensors on these modes that can be linearly independent."""
    return distinct_entries(shape, ties_within(modes, ties))


def _subspace_reach(shape: Sequence[int], ties: Groups, sides: Groups) -> int:
    """A subspace holds no further rank-one tensors while its codimension exceeds their dimension."""
    rows, columns = sides
    freedom = sum(shape[group[0]] - 1 for group in ties_within(columns, ties))
    return max(1, min(capacity(shape, ties, rows), capacity(shape, ties, columns) - freedom - 1))


@functools.lru_cache(maxsize=256)
def squarest_sides(shape: tuple[int, ...], ties: Groups) -> Groups:
    """The two sides, shorter first, of the matrix flattening that can have the largest rank."""

    def merit(sides: Groups) -> tuple[int, int]:
        rows, columns = (capacity(shape, ties, side) for side in sides)
        return min(rows, columns), columns

    rows, columns = max(_groupings(shape, 2), key=merit)
    return sum(ties_within(rows, ties), ()), columns


def _groupings(shape: Sequence[int], count: int) -> Iterator[Groups]:
    """Ways to split the modes into `count` non-empty groups, with the runs of neighbouring modes first."""
    order = len(shape)
    by_size = sorted(range(order), key=lambda mode: -shape[mode])
    for modes in (list(range(order)), by_size, by_size[::2] + by_size[1::2]):
        for cuts in itertools.combinations(range(1, order), count - 1):
            runs = [tuple(sorted(modes[a:b])) for a, b in itertools.pairwise((0, *cuts, order))]
            yield from itertools.permutations(runs)
    if order <= _EXHAUSTIVE_ORDER and len(set(shape)) > 1:
        for labels in itertools.product(range(count), repeat=order):
            if len(set(labels)) == count:
                yield tuple(tuple(m for m in range(order) if labels[m] == label) for label in range(count))
