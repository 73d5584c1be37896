"""A decomposition: its components in each mode, their weights and their errors."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tensorsmooth._base.checks import require_choice
from tensorsmooth.cp._errors import SWAMPED
from tensorsmooth.cp._result import Decomposition
from tensorsmooth.plot._index import draw_index, index_positions
from tensorsmooth.plot._panels import PALETTE, count_axis, new_panels
from tensorsmooth.plot._shown import Shown, read_model
from tensorsmooth.plot._style import ALERT, COLOURS, MARKERS, MUTED, legend_below, plain_log_axis, styled_axes
from tensorsmooth.plot._vectors import PARTS, draw_vector, quantity_name, read_vector

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def components(
    result: Any,
    mode: int | str = 0,
    *,
    select: Sequence[int] | None = None,
    errors: Any = True,
    part: str = "real",
    ax: "Axes | None" = None,
) -> "Axes":
    """The loadings of one mode, with their error bars. More than ten components are drawn as a heat map.

    The bars are ``result.loading_errors``, and they stop at zero in a non-negative mode. A swamped or
    unsupported component is dashed or hollow, and has no bars.

    Parameters
    ----------
    result
        A `Decomposition`, whose labels name the axis, or any ``(weights, factors)``.
    mode
        Its number, from 0, or its name.
    select
        The components to draw, such as ``[0, 4]``; by default, all.
    errors
        True for the result's own, False for none, or one angle θ per component, such as
        ``result.noise_errors``. Each of n entries then gets the bar ±θ/√n, and θ decides what is swamped.
    part
        What to draw of complex entries: ``"real"``, ``"imag"`` or ``"abs"``.
    ax
        Where to draw; by default, on a new figure.

    Examples
    --------
    >>> from tensorsmooth import decompose, planted
    >>> result = decompose(planted((20, 30, 40), 3, noise=0.1, rng=0).tensor)
    >>> components(result, 1).get_xlabel()
    'index in mode 1'
    """
    require_choice(part, "part", PARTS)
    shown = read_model(result, select, errors)
    mode, ax = shown.mode_number(mode), styled_axes(ax)
    if handles := _draw_mode(ax, shown, mode, part):
        beside: dict[str, Any] = {
            "loc": "upper left",
            "bbox_to_anchor": (1, 1),
            "fontsize": "small",
            "alignment": "left",
        }
        ax.legend(handles, shown.legend(), title="component", frameon=False, **beside)
    return ax


def weights(result: Any, *, select: Sequence[int] | None = None, ax: "Axes | None" = None) -> "Axes":
    """The size of each component. Those that noise could explain are hollow; arguments as in `components`.

    Examples
    --------
    >>> weights(([3.0, 2.0], [np.eye(2)] * 3)).get_ylabel()
    'weight'
    """
    shown, ax = read_model(result, select, errors=False), styled_axes(ax)
    sizes = np.abs(shown.weights)
    is_wide = sizes.size > 0 and 0 < 100 * sizes.min() < sizes.max()
    _points(ax, shown, sizes if is_wide else shown.weights, hollow=~shown.supported)
    is_folded = is_wide and shown.weights.min() < 0
    ax.set(ylabel="magnitude of weight" if is_folded else "weight", yscale="log" if is_wide else "linear")
    if not is_wide:
        ax.axhline(0, color=MUTED, linewidth=0.8)
    if not shown.supported.all():
        (key,) = ax.plot([], [], "o", color=MUTED, markerfacecolor="white")
        legend_below(ax, [key], ["noise could explain it"])
    return ax


def component_errors(
    result: Decomposition, *, select: Sequence[int] | None = None, ax: "Axes | None" = None
) -> "Axes":
    """Each component's estimated error. If white noise alone would cause much less, that is marked too.

    Examples
    --------
    >>> from tensorsmooth import decompose, planted
    >>> component_errors(decompose(planted((8, 9, 10), 3, noise=0.1, rng=0).tensor, 3)).get_yscale()
    'log'
    """
    if not isinstance(result, Decomposition):
        raise TypeError(
            f"result is a {type(result).__name__}, which has no error estimates; "
            "give the result of decompose, or of diagnose(tensor, model)"
        )
    shown, ax = read_model(result, select, errors=True), styled_axes(ax)
    ax.set(ylabel="estimated error (radians)", yscale="log")
    _points(ax, shown, shown.angles, hollow=shown.doubtful)
    keys = {"swamped above this": ax.axhline(SWAMPED, color=ALERT, linestyle="--", linewidth=1)}
    least = shown.angles if result.status == "exact" else result.noise_errors[shown.numbers]
    if np.any(least < shown.angles / 1.5):
        (keys["if the residual is noise"],) = ax.plot(shown.numbers, least, "_", color="black", markersize=9)
    plain_log_axis(ax.yaxis)
    legend_below(ax, list(keys.values()), list(keys))
    return ax


def decomposition(
    result: Any,
    *,
    select: Sequence[int] | None = None,
    errors: Any = True,
    part: str = "real",
    axes: "Sequence[Axes] | None" = None,
) -> "list[Axes]":
    """`components` in every mode, then the `weights`, under one legend.

    Parameters
    ----------
    result, select, errors, part
        As in `components`.
    axes
        One for each mode and one more; by default, the panels of a new figure.

    Examples
    --------
    >>> from tensorsmooth import planted
    >>> len(decomposition(planted((8, 9, 10), 3, rng=0).model))
    4
    """
    require_choice(part, "part", PARTS)
    shown = read_model(result, select, errors)
    count = len(shown.factors) + 1
    panels = new_panels(count) if axes is None else [styled_axes(ax) for ax in np.ravel(np.array(axes))]
    if len(panels) != count:
        raise ValueError(
            f"axes holds {len(panels)}; give {count}: one for each mode, and one for the weights"
        )
    for mode, ax in enumerate(panels[:-1]):
        handles = _draw_mode(ax, shown, mode, part)
    weights(result, select=select, ax=panels[-1])
    if handles:
        below: dict[str, Any] = {"loc": "outside lower center", "ncols": min(3, len(handles))}
        panels[0].figure.legend(handles, shown.legend(), title="component", frameon=False, **below)
    return panels


def _draw_mode(ax: "Axes", shown: Shown, mode: int, part: str) -> list[Any]:
    """Draw one factor, and return the legend's handles, if it needs a legend."""
    factor, (name, labels) = shown.factors[mode], shown.modes[mode]
    quantity, count = quantity_name(factor, part), len(shown.numbers)
    if count > len(PALETTE):
        _heat_map(ax, shown, PARTS[part][0](factor), quantity)
        draw_index(ax.yaxis, name, labels, None)
        return []
    positions = index_positions(labels, len(factor))
    draw_index(ax.xaxis, name, labels, positions)
    ax.axhline(0, color=MUTED, linewidth=0.8)
    ax.set_ylabel(quantity)
    handles = []
    for place in range(count):
        vector, marker = read_vector(shown, mode, place, part), MARKERS[place % len(MARKERS)]
        if positions is None:  # the components stand side by side, so that their bars do not overlap
            shift = (place - (count - 1) / 2) * min(0.16, 0.7 / count)
            handles.append(draw_vector(ax, vector, np.arange(len(factor)) + shift, "dot", marker))
        else:
            handles.append(draw_vector(ax, vector, positions, "line", marker))
    return handles


def _heat_map(ax: "Axes", shown: Shown, values: np.ndarray, quantity: str) -> None:
    from matplotlib.ticker import FuncFormatter

    largest, numbers = np.abs(values).max(), shown.numbers
    image = ax.imshow(values, cmap="RdBu_r", vmin=-largest, vmax=largest, aspect="auto", interpolation="none")
    ax.figure.colorbar(image, ax=ax, label=quantity)
    ax.grid(False)
    count_axis(ax.xaxis, "component")
    ax.xaxis.set_major_formatter(
        FuncFormatter(lambda x, _: str(numbers[int(x)]) if 0 <= x < len(numbers) else "")
    )
    if (doubtful := np.flatnonzero(shown.doubtful)).size:
        above, heights = ax.get_xaxis_transform(), np.full(len(doubtful), 1.025)
        ax.plot(doubtful, heights, "v", color=ALERT, markersize=3, transform=above, clip_on=False)
        ax.set_title(f"▼ swamped or not supported: {len(doubtful)}", color=ALERT, fontsize="small", pad=11)


def _points(ax: "Axes", shown: Shown, values: np.ndarray, *, hollow: np.ndarray) -> None:
    """One point per component. Up to ten get the colours of their curves, and more all get the same one."""
    is_few = len(values) <= len(PALETTE)
    colours = list(PALETTE[: len(values)]) if is_few else [COLOURS[0]] * len(values)
    faces = ["white" if is_hollow else colour for is_hollow, colour in zip(hollow, colours, strict=True)]
    ax.scatter(shown.numbers, values, 45 if is_few else 9, facecolors=faces, edgecolors=colours, zorder=3)
    count_axis(ax.xaxis, "component")
    if is_few and len(values):
        ax.set_xticks(shown.numbers)
        ax.set_xlim(shown.numbers.min() - 0.6, shown.numbers.max() + 0.6)
    ax.margins(y=0.08)
