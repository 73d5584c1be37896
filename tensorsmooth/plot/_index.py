"""The axis along one mode, which shows numbers, dates or names according to the mode's labels."""

import itertools
import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorsmooth.plot._panels import count_axis, shortened
from tensorsmooth.plot._style import literal

MOST_NAMES = 20
_SAMPLED_NAMES = 8
_LEVEL_CHARACTERS = 36
_YEAR_FIRST = re.compile(r"\d{4}[-/]\d\d")


def index_positions(labels: Sequence[str] | None, size: int) -> np.ndarray | None:
    """Where each index lies on the axis, or None if the labels are neither numbers nor dates in order."""
    if labels is None:
        return np.arange(size)
    for read in (_numbers, _dates):
        try:
            values = read(labels)
        except ValueError:
            continue
        is_ordered = (values[1:] > values[:-1]).all() or (values[1:] < values[:-1]).all()
        return values if is_ordered and np.isfinite(values).all() else None
    return None


def _numbers(labels: Sequence[str]) -> np.ndarray:
    return np.array(labels, dtype=float)


def _dates(labels: Sequence[str]) -> np.ndarray:
    """Dates that start with the year, in the time zone of the first. Other spellings are ambiguous."""
    if not _YEAR_FIRST.match(labels[0]):
        raise ValueError(f"{labels[0]!r} is not a date")
    import pandas as pd

    dates = pd.to_datetime(list(labels), format="ISO8601", utc=True)
    return dates.tz_convert(pd.Timestamp(labels[0]).tz).tz_localize(None).to_numpy()


def draw_index(axis: Any, name: str, labels: Sequence[str] | None, positions: np.ndarray | None) -> None:
    """Name the axis and its ticks. If `positions` is None, the entries are taken to lie at 0, 1, 2, ..."""
    if labels is None:
        count_axis(axis, name)
        return
    axis.set_label_text(literal(shortened(name, 40)))
    if positions is None:
        _name_ticks(axis, labels)
    elif positions.dtype.kind == "M":
        _date_ticks(axis)
    elif _is_geometric(positions):
        axis.axes.set_xscale("log")
    elif np.all(positions % 1 == 0):  # no tick at 2020.5 between two years
        count_axis(axis, axis.get_label_text())


def _date_ticks(axis: Any) -> None:
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    locator = AutoDateLocator(minticks=3, maxticks=7)
    axis.set_major_locator(locator)
    axis.set_major_formatter(ConciseDateFormatter(locator))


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
    borders, every = np.cumsum(lengths) - 0.5, _name_step(len(runs), axis)
    names = [shortened(name) for name, _ in runs[::every]]
    is_crowded = len(runs) < len(labels) or len(names) * max(map(len, names)) > _LEVEL_CHARACTERS
    slanted = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    style = slanted if is_crowded and axis.axis_name == "x" else {}
    axis.set_ticks((borders - lengths / 2)[::every], map(literal, names), fontsize="small", **style)
    if every == 1 and axis.axis_name == "x":
        axis.set_ticks(borders[:-1], minor=True)
        separate_names(axis)


def _name_step(count: int, axis: Any) -> int:
    """How far apart the names that are written lie. Where not all fit, a horizontal axis gets only a few."""
    is_sampled = count > MOST_NAMES and axis.axis_name == "x"
    return math.ceil(count / (_SAMPLED_NAMES if is_sampled else MOST_NAMES))


def separate_names(axis: Any) -> None:
    """Move the grid lines from the names to the borders between them."""
    axis.grid(False)
    axis.grid(True, which="minor", alpha=0.4, linewidth=0.6)
    axis.set_tick_params(which="minor", length=0)
