"""Drawing one component's vector in one mode, as a line, bars or dots, with its errors."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tensorsmooth.plot._panels import PALETTE
from tensorsmooth.plot._shown import Shown
from tensorsmooth.plot._style import INK

if TYPE_CHECKING:
    from matplotlib.axes import Axes

KINDS = ("line", "bar", "dot")
PARTS: dict[str, tuple[Any, str]] = {
    "real": (np.real, "real part of loading"),
    "imag": (np.imag, "imaginary part of loading"),
    "abs": (np.abs, "magnitude of loading"),
}
MOST_ENTRIES = 4000
"""A longer vector is thinned before it is drawn. This is several entries for each pixel of a panel."""
_MOST_MARKERS = 15
_CROWDED = 100


@dataclass(frozen=True)
class Vector:
    """What is drawn of one vector: the entries at `indices`, out of `size`."""

    size: int
    indices: np.ndarray
    values: np.ndarray
    limits: tuple[np.ndarray, np.ndarray] | None
    """The lower and upper ends of the error bars, if there are any."""
    colour: str
    is_doubtful: bool


def quantity_name(factor: np.ndarray, part: str) -> str:
    return "loading" if part == "real" and not np.iscomplexobj(factor) else PARTS[part][1]


def read_vector(shown: Shown, mode: int, place: int, part: str) -> Vector:
    """The vector in `mode` of the component that comes at `place` in the selection."""
    whole = PARTS[part][0](shown.factors[mode][:, place])
    indices, is_doubtful = _visible_entries(whole), bool(shown.doubtful[place])
    values, reach = whole[indices], shown.bars[mode][indices, place]
    lower = values - reach
    if part == "abs" or mode in shown.nonnegative:
        lower = np.maximum(lower, np.minimum(values, 0))  # a fixed column may have negative entries
    limits = (lower, values + reach) if reach.any() and not is_doubtful else None
    return Vector(len(whole), indices, values, limits, PALETTE[place % len(PALETTE)], is_doubtful)


def _visible_entries(values: np.ndarray) -> np.ndarray:
    """All indices of a short vector. Of a long one, the lowest and highest entry of each short stretch."""
    size = len(values)
    if size <= MOST_ENTRIES:
        return np.arange(size)
    width = math.ceil(2 * size / MOST_ENTRIES)
    stretches = np.pad(values, (0, -size % width), mode="edge").reshape(-1, width)
    starts = np.arange(0, size, width)
    return np.unique(np.r_[0, starts + stretches.argmin(axis=1), starts + stretches.argmax(axis=1), size - 1])


def draw_vector(ax: "Axes", vector: Vector, positions: np.ndarray, kind: str, marker: str = "o") -> Any:
    """Draw the vector with entry i at ``positions[i]``, and return a handle for a legend."""
    from matplotlib.lines import Line2D

    places, style = positions[vector.indices], _line_style(vector, kind, marker)
    if kind == "bar":
        _draw_bars(ax, vector, places)
    else:
        ax.plot(places, vector.values, **style)
    if vector.limits is not None and kind == "line":
        ax.fill_between(places, *vector.limits, color=vector.colour, alpha=0.25, linewidth=0)
    elif vector.limits is not None:
        width, alpha = (1.2, 0.8) if vector.size < _CROWDED else (0.5, 0.3)
        colour = INK if kind == "bar" and vector.size < _CROWDED else vector.colour
        ax.vlines(places, *vector.limits, colour, linewidth=width, alpha=alpha)
    style.update(markersize=4.5, linewidth=1.5)
    return Line2D([], [], **style)


def _line_style(vector: Vector, kind: str, marker: str) -> dict[str, Any]:
    style: dict[str, Any] = {
        "color": vector.colour,
        "linewidth": 1.5 if vector.size < 300 else 0.7,
        "linestyle": "none" if kind != "line" else "--" if vector.is_doubtful else "-",
        "marker": "none" if kind == "line" and vector.size > _MOST_MARKERS else marker,
        "markersize": 4.5 if vector.size <= 30 else 3 if vector.size < _CROWDED else 1.8,
    }
    return style | {"markerfacecolor": "white"} if vector.is_doubtful else style


def _draw_bars(ax: "Axes", vector: Vector, places: np.ndarray) -> None:
    if vector.size < _CROWDED:
        face = "white" if vector.is_doubtful else vector.colour
        ax.bar(places, vector.values, 0.7, facecolor=face, edgecolor=vector.colour, linewidth=0.8)
    else:  # thin lines look the same as narrow rectangles, and are much quicker to draw
        alpha = 0.35 if vector.is_doubtful else 1
        ax.vlines(places, 0, vector.values, vector.colour, linewidth=0.6, alpha=alpha)
