"""What all figures share: axes, colours and safe text. Matplotlib's global settings are never changed."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SIZE = (5.6, 3.6)
INK, MUTED, ALERT = "#222222", "#777777", "#D55E00"
# Okabe and Ito's palette, which colour-blind readers can tell apart; its vermilion is kept for ALERT.
COLOURS = ("#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
MARKERS = ("o", "s", "^", "D", "v")


def styled_axes(ax: "Axes | None") -> "Axes":
    """`ax`, or the axes of a new figure, with a light grid and no frame above or to the right."""
    from matplotlib.axes import Axes

    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(figsize=SIZE, layout="constrained")
    if not isinstance(ax, Axes):
        raise TypeError(f"ax is a {type(ax).__name__}; give one Matplotlib Axes, or None for a new figure")
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color=MUTED, alpha=0.2, linewidth=0.6)
    ax.set_axisbelow(True)
    return ax


def literal(text: object) -> str:
    """Text that Matplotlib shows as it stands, never as mathematics."""
    return str(text).replace("$", r"\$")


def legend_below(ax: "Axes", handles: list, labels: list[str], *, columns: int = 2) -> None:
    """A legend under the axes, where it hides no data."""
    from matplotlib.transforms import ScaledTranslation

    ax.legend(
        handles,
        [literal(label) for label in labels],
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=ax.transAxes + ScaledTranslation(0, -0.5, ax.figure.dpi_scale_trans),
        ncols=columns,
        frameon=False,
        fontsize="small",
    )


def plain_log_axis(axis: Any) -> None:
    """On a logarithmic axis that spans less than a factor of 100, write plain ticks such as 1, 2, 5, 10."""
    from matplotlib.ticker import LogLocator

    low, high = axis.get_view_interval()
    if axis.get_scale() == "log" and high < 100 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter("")
