"""A chart that compares a theorem's bound with measurements."""

import itertools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from tensorsmooth._base.checks import require_choice
from tensorsmooth.plot._style import (
    ALERT,
    COLOURS,
    INK,
    MARKERS,
    legend_below,
    literal,
    plain_log_axis,
    styled_axes,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_MARKERS = 15


def claim_chart(chart: Mapping[str, Any], *, ax: "Axes | None" = None) -> "Axes":
    """Draw measurements with their intervals, bounds as dashed lines, and controls in red.

    Parameters
    ----------
    chart
        Plain data, as in a verdict's ``charts`` or a saved report: ``x_label``, ``y_label``, ``log``
        (``""``, ``"x"``, ``"y"`` or ``"xy"``) and ``curves``. Each curve has a ``label``, ``x`` and ``y``,
        and may have ``low``, ``high`` and a ``role``: ``"measured"``, ``"bound"`` or ``"control"``.

    Examples
    --------
    >>> curve = {"label": "bound", "role": "bound", "x": [1, 10], "y": [1, 100]}
    >>> claim_chart({"x_label": "d", "y_label": "steps", "log": "xy", "curves": [curve]}).get_yscale()
    'log'
    """
    from matplotlib.ticker import MaxNLocator

    if not isinstance(chart, Mapping) or not chart.get("curves"):
        raise ValueError("chart has no curves; give a dictionary such as one of a verdict's charts")
    log = chart.get("log", "")
    require_choice(log, "log", ("", "x", "y", "xy"))
    ax = styled_axes(ax)
    styles = {
        "measured": itertools.cycle({"color": c, "marker": m} for c, m in zip(COLOURS, MARKERS, strict=True)),
        "bound": itertools.cycle({"color": INK, "linestyle": dashes} for dashes in ("--", ":", "-.")),
        "control": itertools.cycle({"color": ALERT, "marker": marker} for marker in "x+"),
    }
    lines, labels = [], []
    for curve in chart["curves"]:
        require_choice(role := curve.get("role", "measured"), "a curve's role", styles)
        lines.append(_draw_curve(ax, curve, next(styles[role]), log))
        labels.append(f"control: {curve['label']}" if role == "control" else curve["label"])
    ax.set(xlabel=literal(chart.get("x_label", "")), ylabel=literal(chart.get("y_label", "")))
    ax.set(xscale="log" if "x" in log else "linear", yscale="log" if "y" in log else "linear")
    for axis in (ax.xaxis, ax.yaxis):
        plain_log_axis(axis)
    positions = np.unique(np.concatenate([line.get_xdata() for line in lines]))
    if np.all(positions % 1 == 0) and "x" not in log:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    elif np.all(positions % 1 == 0) and len(positions) <= 8:
        ax.set_xticks(positions, [f"{position:g}" for position in positions])
        ax.set_xticks([], minor=True)
    legend_below(ax, lines, labels)
    return ax


def _draw_curve(ax: "Axes", curve: Mapping[str, Any], style: dict[str, Any], log: str) -> Any:
    x, y = np.array(curve["x"], dtype=float), np.array(curve["y"], dtype=float)
    if "y" in log:
        y[y <= 0] = np.nan
    every = max(1, len(x) // _MOST_MARKERS)
    (line,) = ax.plot(x, y, linewidth=1.3, markersize=4.5, markevery=every, **style)
    if "low" in curve:
        low, high = np.array(curve["low"], dtype=float), np.array(curve["high"], dtype=float)
        shown = np.isfinite(y) & np.isfinite(low) & np.isfinite(high)
        # Intervals do not stretch the axes: at high confidence they may reach down to nearly zero.
        bars = [[(at, start), (at, end)] for at, start, end in np.column_stack([x, low, high])[shown]]
        ax.add_collection(_bars(bars, style["color"]), autolim=False)
    return line


def _bars(segments: list, colour: str) -> Any:
    from matplotlib.collections import LineCollection

    return LineCollection(segments, colors=colour, linewidths=3, alpha=0.35)
