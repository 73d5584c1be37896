"""The perceptron's path and update counts, and the vectors that answer a linear program."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tensorsmooth._base.checks import as_count, as_floating, as_matrix
from tensorsmooth._base.results import plural
from tensorsmooth.plot._panels import shortened
from tensorsmooth.plot._style import (
    ALERT,
    COLOURS,
    INK,
    MUTED,
    legend_below,
    literal,
    plain_log_axis,
    styled_axes,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from tensorsmooth.lp import PerceptronResult


def perceptron_path(run: "PerceptronResult", rows: Any = None, *, ax: "Axes | None" = None) -> "Axes":
    """The iterates w, and in green the w with ``rows @ w < 0``.

    Above two dimensions the path is projected onto a plane through the last w, and the green wedge is that
    plane's section of the cone. An earlier iterate may then be projected into it.

    Parameters
    ----------
    run
        The result of ``lp.perceptron(rows, trace=True)``.
    rows
        The same rows; without them no wedge is drawn.

    Examples
    --------
    >>> from tensorsmooth.lp import perceptron
    >>> rows = [[1.0, 0.2], [-1.0, 0.2]]
    >>> len(perceptron_path(perceptron(rows, trace=True), rows).patches)
    1
    """
    trace = getattr(run, "trace", None)
    if trace is None or trace.w.shape[1] < 2:
        raise ValueError("run has no path in two or more dimensions; give perceptron(rows, trace=True)")
    is_planar = trace.w.shape[1] == 2
    plane = np.eye(2) if is_planar else _plane_of(trace.w)
    if rows is not None and (rows := as_matrix(rows, "rows")).shape[1] != len(plane):
        raise ValueError(f"rows has {rows.shape[1]} columns and the path {len(plane)}; give the run's rows")
    ax, path = styled_axes(ax), trace.w @ plane
    keys: dict[str, Any] = {}
    width = 1.1 if len(path) < 100 else 0.5
    (keys[plural(run.updates, "update")],) = ax.plot(
        *path.T, ".-", color=COLOURS[0], lw=width, ms=3.5 * width
    )
    (keys["start"],) = ax.plot(*path[0], "o", color=INK, markerfacecolor="white")
    (keys[f"end: {run.status}"],) = ax.plot(*path[-1], "*", color=ALERT, markersize=11)
    ax.plot(0, 0, "+", color=INK)
    if rows is not None and (wedge := _wedge(rows @ plane, 100 * np.abs(path).max())) is not None:
        keys["solutions"] = ax.add_artist(wedge)
    names = ("w₀", "w₁") if is_planar else ("along the last w", "across it")
    ax.set(xlabel=names[0], ylabel=names[1])
    ax.set_aspect("equal", adjustable="datalim")
    ax.margins(0.1)
    legend_below(ax, list(keys.values()), list(keys), columns=2)
    return ax


def _plane_of(path: np.ndarray) -> np.ndarray:
    """The last iterate's direction, and the orthogonal one in which the path spreads most."""
    frame = np.linalg.qr(path[-1][:, None], mode="complete").Q
    along, others = frame[:, 0] * (-1 if frame[:, 0] @ path[-1] < 0 else 1), frame[:, 1:]
    return np.column_stack([along, others @ np.linalg.svd(path @ others, full_matrices=False).Vh[0]])


def _wedge(normals: np.ndarray, radius: float) -> Any:
    """The wedge of directions at over 90° from every normal, which lies in the widest gap between them."""
    from matplotlib.patches import Wedge

    angles = np.sort(np.degrees(np.arctan2(normals[:, 1], normals[:, 0])))
    gaps = np.diff(angles, append=angles[0] + 360)
    if gaps.max() <= 180 or not normals.any(axis=1).all():
        return None
    start = angles[gaps.argmax()]
    wedge = Wedge((0, 0), radius, start + 90, start + gaps.max() - 90, color=COLOURS[1], alpha=0.3)
    wedge.set_in_layout(False)
    return wedge


def update_counts(wiggle_rooms: Any, runs: Sequence[Any], *, ax: "Axes | None" = None) -> "Axes":
    """The perceptron's updates against each cone's wiggle room ν, under the bound 4 (1 + ν) / ν².

    Parameters
    ----------
    wiggle_rooms
        `lp.wiggle_room` of each cone; all above 0.
    runs
        For each cone, the result of `lp.perceptron` or its number of updates. Runs that gave up are marked.

    Examples
    --------
    >>> update_counts([0.1, 0.01], [30, 2500]).get_xlabel()
    'wiggle room ν'
    """
    from tensorsmooth.lp import block_novikoff_bound

    rooms = as_floating(wiggle_rooms, "wiggle_rooms")
    updates = as_floating([getattr(run, "updates", run) for run in runs], "runs")
    if rooms.shape != updates.shape or not rooms.size or not np.all(rooms > 0):
        raise ValueError(f"wiggle_rooms has shape {rooms.shape}; give a number above 0 for each run")
    grid = np.geomspace(rooms.min() / 1.2, min(1, rooms.max() * 1.2))
    bounds, ax, keys = [block_novikoff_bound(nu) for nu in grid], styled_axes(ax), {}
    gave_up = np.array([getattr(run, "status", None) == "gave up" for run in runs])
    for name, chosen, marker, colour in [
        ("solved", ~gave_up, "o", COLOURS[0]),
        ("gave up", gave_up, "^", ALERT),
    ]:
        if chosen.any():
            (keys[name],) = ax.plot(rooms[chosen], updates[chosen], marker, color=colour, ms=4, alpha=0.75)
    (keys["bound 4(1 + ν)/ν²"],) = ax.plot(grid, bounds, "--", color=INK, linewidth=1.3)
    ax.set(xlabel="wiggle room ν", ylabel="updates", xscale="log", yscale="log")
    if updates.min() == 0:
        ax.set_yscale("symlog", linthresh=1)
    plain_log_axis(ax.xaxis)
    legend_below(ax, list(keys.values()), list(keys), columns=3)
    return ax


def largest_entries(values: Mapping[Any, float], *, most: int = 15, ax: "Axes | None" = None) -> "Axes":
    """Bars for the named values of largest magnitude, such as a program's solution or its dual values.

    Examples
    --------
    >>> largest_entries({"tables": 40, "chairs": 0, "shelves": 16}).get_xlabel()
    'value (2 of 3 are not zero)'
    """
    if not isinstance(values, Mapping):
        raise TypeError(
            f"values is a {type(values).__name__}; give names and numbers, as dict(zip(names, x))"
        )
    entries = sorted(((name, value) for name, value in values.items() if value), key=lambda e: -abs(e[1]))
    shown, ax = entries[: as_count(most, "most")], styled_axes(ax)
    bars = ax.barh(range(len(shown)), [value for _, value in shown], 0.7, color=COLOURS[0])
    ax.bar_label(bars, fmt="{:.4g}", padding=3, fontsize="x-small")
    ax.set_yticks(range(len(shown)), [literal(shortened(name)) for name, _ in shown], fontsize="small")
    ax.axvline(0, color=MUTED, linewidth=0.8)
    ax.yaxis.grid(False)
    ax.margins(x=0.25)
    cut = f"; the {len(shown)} largest" if len(shown) < len(entries) else ""
    ax.set(xlabel=f"value ({len(entries)} of {len(values)} are not zero{cut})", ylim=(max(len(shown), 4), -1))
    return ax
