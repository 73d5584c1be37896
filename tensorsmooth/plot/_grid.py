"""A decomposition as a grid, with one row for each component and one column for each mode."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tensorsmooth._base.checks import require_choice
from tensorsmooth.plot._index import MOST_NAMES, draw_index, index_positions, separate_names
from tensorsmooth.plot._panels import shortened, sized_figure
from tensorsmooth.plot._shown import Shown, read_model
from tensorsmooth.plot._style import ALERT, INK, MUTED, literal, styled_axes
from tensorsmooth.plot._vectors import (
    KINDS,
    MOST_ENTRIES,
    PARTS,
    Vector,
    draw_vector,
    quantity_name,
    read_vector,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_ROWS = 20
_MOST_BARS = 30
_SHORTEST_CURVE = 8


def component_grid(
    result: Any,
    *,
    select: Sequence[int] | None = None,
    errors: Any = True,
    part: str = "real",
    kinds: Mapping[int | str, str] | None = None,
    axes: Any = None,
) -> np.ndarray:
    """One row for each component and one column for each mode, with the error of every loading.

    A mode whose labels are numbers or dates in order is drawn as a line with a band. A mode with other labels
    gets bars, or dots if it has from 31 to 4,000 entries. A mode without labels gets a line if its vectors
    are smooth. Bands and error bars stop at zero in a non-negative mode. Each row gives its component's
    weight, and says if the component is swamped or not supported.

    Of a mode with over 4,000 entries, only the lowest and highest entry of each short stretch are drawn.
    Every peak stays visible, and the figure does not grow with the length of the mode.

    Parameters
    ----------
    result, errors, part
        As in `components`.
    select
        The components to draw, at most 20; by default, all.
    kinds
        ``"line"``, ``"bar"`` or ``"dot"`` for any mode, by its name or number, such as ``{"trial": "dot"}``.
    axes
        An array of axes with one row for each selected component and one column for each mode, or an empty
        Matplotlib ``Figure``, which is resized and filled. By default a new figure is made.

    Returns
    -------
    ndarray of Axes, shape (components, modes)

    Examples
    --------
    >>> from tensorsmooth import decompose, planted
    >>> result = decompose(planted((6, 30, 40), 2, noise=0.1, rng=0).tensor)
    >>> component_grid(result, kinds={2: "line"}).shape
    (2, 3)
    """
    require_choice(part, "part", PARTS)
    shown = read_model(result, select, errors)
    _require_rows(len(shown.numbers))
    chosen = _chosen_kinds(shown, kinds)
    grid = _as_grid(axes, shown)
    for mode, column in enumerate(grid.T):
        _draw_column(column, shown, mode, part, chosen.get(mode))
    rows = zip(grid[:, 0], shown.numbers, shown.captions(), shown.doubtful, strict=True)
    for ax, number, caption, is_doubtful in rows:
        text = "\n".join([f"component {number}", *caption])
        colour = ALERT if is_doubtful else INK
        ax.set_ylabel(text, rotation=0, ha="right", va="center", labelpad=10, color=colour)
    grid[0, 0].figure.align_ylabels(grid[:, 0])
    return grid


def _require_rows(count: int) -> None:
    if count == 0:
        raise ValueError("there is no component to draw; fit or select at least one")
    if count > MOST_ROWS:
        raise ValueError(
            f"a grid of {count} components would be too tall to read; draw at most {MOST_ROWS} at a time, as "
            f"with select=range({MOST_ROWS}), or use plot.decomposition, which shows them all as heat maps"
        )


def _chosen_kinds(shown: Shown, kinds: Any) -> dict[int, str]:
    if kinds is None:
        return {}
    if not isinstance(kinds, Mapping):
        raise TypeError(f"kinds is {kinds!r}; give a dictionary from modes to kinds, such as {{0: 'bar'}}")
    for mode, kind in kinds.items():
        require_choice(kind, f"kinds[{mode!r}]", KINDS)
    return {shown.mode_number(mode, "a key of kinds"): kind for mode, kind in kinds.items()}


def _as_grid(axes: Any, shown: Shown) -> np.ndarray:
    from matplotlib.figure import Figure

    rows, columns = len(shown.numbers), len(shown.factors)
    if axes is None or isinstance(axes, Figure):
        widths = [1.7 if len(factor) <= 4 else 2.4 if len(factor) <= 12 else 3.3 for factor in shown.factors]
        height = rows * (1.45 if rows <= 5 else 1.0) + 1.2
        figure = sized_figure(axes, (sum(widths) + 1.3, height), pad=0.05)
        axes = figure.subplots(rows, columns, squeeze=False, width_ratios=widths)
    grid = np.array(axes, dtype=object)
    if grid.shape not in ((rows, columns), (rows * columns,)):
        raise ValueError(
            f"axes has shape {grid.shape}; give {rows} x {columns}: "
            "one row for each component and one column for each mode"
        )
    for ax in grid.flat:
        styled_axes(ax)
    return grid.reshape(rows, columns)


def _draw_column(column: np.ndarray, shown: Shown, mode: int, part: str, kind: str | None) -> None:
    factor, (name, labels) = shown.factors[mode], shown.modes[mode]
    positions = index_positions(labels, len(factor))
    kind = kind or _natural_kind(_is_smooth(factor) if labels is None else positions is not None, len(factor))
    if kind == "bar":  # bars are evenly spaced, whatever their labels are
        positions = None
    _share_index(column)
    draw_index(column[-1].xaxis, name, labels, positions)
    names = labels if positions is None and labels is not None else ()
    places = np.arange(len(factor)) if positions is None else positions
    has_hidden_names = len(set(names)) > MOST_NAMES
    for place, ax in enumerate(column):
        vector = read_vector(shown, mode, place, part)
        ax.axhline(0, color=MUTED, linewidth=0.8)
        draw_vector(ax, vector, places, kind)
        ax.locator_params(axis="y", nbins=3)
        ax.tick_params(labelsize="small")
        if positions is None:
            separate_names(ax.xaxis)
        if has_hidden_names:
            _name_largest(ax, vector, names)
    title = f"mode {mode}" if labels is None else column[-1].get_xlabel()
    quantity = quantity_name(factor, part)
    column[0].set_title(title if quantity == "loading" else f"{title}\n{quantity}", fontsize="medium")
    column[-1].set_xlabel("index" if labels is None else title)


def _natural_kind(is_ordered: bool, size: int) -> str:
    if is_ordered:
        return "line"
    return "dot" if _MOST_BARS < size <= MOST_ENTRIES else "bar"  # thinned dots would look like two clusters


def _is_smooth(factor: np.ndarray) -> bool:
    """Whether neighbouring entries have a correlation above one half, in at least half of the columns."""
    if len(factor) < _SHORTEST_CURVE:
        return False
    steps = np.mean(np.abs(np.diff(factor, axis=0)) ** 2, axis=0)  # 2 (1 - correlation) times the variance
    return bool(np.mean(steps < factor.var(axis=0)) >= 0.5)


def _share_index(column: np.ndarray) -> None:
    """Give a column one horizontal axis, whose tick labels appear only at the bottom."""
    for ax in column[:-1]:
        if not ax.get_shared_x_axes().joined(ax, column[-1]):
            ax.sharex(column[-1])
        ax.tick_params(axis="x", which="both", labelbottom=False)
        ax.xaxis.offsetText.set_visible(False)


def _name_largest(ax: "Axes", vector: Vector, labels: Sequence[str]) -> None:
    """Write its label beside the largest entry, for a mode that has too many labels to show them all."""
    largest = np.abs(vector.values).argmax()
    index = vector.indices[largest]
    side, offset = ("left", 4) if 2 * index < vector.size else ("right", -4)
    text, point = literal(shortened(labels[index], 24)), (index, vector.values[largest])
    ax.annotate(text, point, (offset, 0), textcoords="offset points", ha=side, va="center", fontsize="small")
    ax.margins(y=0.12)
