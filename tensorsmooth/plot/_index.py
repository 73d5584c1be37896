"""The axis along one mode: numbers where the labels are numbers, and names where they are names."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorsmooth.plot._panels import count_axis, shortened
from tensorsmooth.plot._style import literal

_MOST_NAMES = 20
_LEVEL_CHARACTERS = 36


def index_positions(labels: Sequence[str] | None, size: int) -> np.ndarray | None:
    """Where each index lies on a numeric axis, or None if the labels are not numbers in order."""
    if labels is None:
        return np.arange(size)
    try:
        values = np.array(labels, dtype=float)
    except ValueError:
        return None
    return values if np.isfinite(values).all() and abs(np.sign(np.diff(values)).sum()) == size - 1 else None


def draw_index(axis: Any, name: str, labels: Sequence[str] | None, positions: np.ndarray | None) -> None:
    """Name the axis and its ticks. With no `positions`, index i lies at i."""
    if labels is None:
        count_axis(axis, name)
        return
    axis.set_label_text(literal(shortened(name, 40)))
    if positions is None:
        _name_ticks(axis, labels)
    elif _is_geometric(positions):
        axis.axes.set_xscale("log")


def _is_geometric(values: np.ndarray) -> bool:
    """Whether the values span decades and lie more evenly on a logarithmic axis, as doses do."""
    if len(values) < 3 or not 0 < 50 * values.min() < values.max():
        return False
    plain, logarithmic = (np.abs(np.diff(v)).max() / np.ptp(v) for v in (values, np.log(values)))
    return bool(logarithmic < plain)


def _name_ticks(axis: Any, labels: Sequence[str]) -> None:
    """One tick in the middle of each run of equal labels, thinned out where there are many."""
    runs = [(name, len(list(run))) for name, run in itertools.groupby(labels)]
    lengths = np.array([length for _, length in runs])
    borders, every = np.cumsum(lengths) - 0.5, math.ceil(len(runs) / _MOST_NAMES)
    names = [shortened(name) for name, _ in runs[::every]]
    is_crowded = len(runs) < len(labels) or len(names) * max(map(len, names)) > _LEVEL_CHARACTERS
    slanted = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    style = slanted if is_crowded and axis.axis_name == "x" else {}
    axis.set_ticks((borders - lengths / 2)[::every], map(literal, names), fontsize="small", **style)
    if every == 1 and axis.axis_name == "x":  # lines between the groups, not through them
        axis.set_ticks(borders[:-1], minor=True)
        axis.grid(False)
        axis.grid(True, which="minor", alpha=0.4, linewidth=0.6)
        axis.set_tick_params(which="minor", length=0)
