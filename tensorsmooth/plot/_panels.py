"""Figures of several panels, and the axes and colours that the figures of results share."""

import math
from typing import TYPE_CHECKING, Any

from tensorsmooth.plot._style import COLOURS, styled_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


# The second five are from Paul Tol's muted scheme, which colour-blind readers can tell apart too.
PALETTE = (*COLOURS, "#332288", "#882255", "#999933", "#117733", "#444444")
_PANEL = (4.4, 3.5)


def new_panels(count: int, figure: "Figure | None" = None) -> "list[Axes]":
    """`count` axes in rows of at most three, on `figure` or a new one, which is sized to hold them."""
    rows = math.ceil(count / 3)
    columns = math.ceil(count / rows)
    size = (6.4, 4.8) if count == 1 else (_PANEL[0] * columns, _PANEL[1] * rows + 0.3)
    figure = sized_figure(figure, size, pad=0.1)
    return [styled_axes(figure.add_subplot(rows, columns, place + 1)) for place in range(count)]


def sized_figure(figure: "Figure | None", size: tuple[float, float], *, pad: float) -> "Figure":
    """`figure`, or a new one from pyplot, with this size and this space around each panel, in inches."""
    if figure is None:
        import matplotlib.pyplot as plt

        figure = plt.figure()
    figure.set_layout_engine("constrained", h_pad=pad, w_pad=pad)
    figure.set_size_inches(size)
    return figure


def count_axis(axis: Any, name: str) -> None:
    """An axis of whole numbers."""
    from matplotlib.ticker import MaxNLocator

    axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    axis.set_label_text(name)


def shortened(text: object, width: int = 20) -> str:
    """A user's label on one line. If it is longer than `width`, its middle is cut out."""
    line = "".join(character if character.isprintable() else " " for character in str(text))
    return line if len(line) <= width else f"{line[: width // 2]}…{line[1 - width // 2 :]}"
