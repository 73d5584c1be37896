"""The influence plot: which samples do not belong."""

from typing import TYPE_CHECKING

import numpy as np

from tensorsmooth.cp import Decomposition, Influence
from tensorsmooth.plot._panels import shortened
from tensorsmooth.plot._style import ALERT, COLOURS, MARKERS, MUTED, legend_below, literal, styled_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMED = 10


def influence(
    fitted: Influence | Decomposition, new: Influence | None = None, *, ax: "Axes | None" = None
) -> "Axes":
    """Each slice's residual against its leverage. Those beyond a dashed limit are marked and named.

    Parameters
    ----------
    fitted
        ``result.influence(mode)``, or the result itself for its first mode.
    new
        ``result.influence(mode, new)``, to show new slices beside the fitted ones.
    ax
        Where to draw; by default, on a new figure.

    Examples
    --------
    >>> from tensorsmooth import decompose, planted
    >>> influence(decompose(planted((30, 8, 9), 2, noise=0.1, rng=0).tensor, 2)).get_xlabel()
    'leverage'
    """
    fitted = fitted.influence() if isinstance(fitted, Decomposition) else fitted
    groups = {"fitted": fitted} | ({} if new is None else {"new": new})
    for name, group in groups.items():
        if not isinstance(group, Influence):
            raise TypeError(f"{name} is a {type(group).__name__}; give what result.influence() returns")
    ax, keys = styled_axes(ax), {}
    for (name, group), colour, marker in zip(groups.items(), COLOURS, MARKERS, strict=False):
        size = 24 if len(group.labels) < 500 else 4
        colours = np.where(group.unusual, ALERT, colour)
        ax.scatter(group.leverages, group.residuals, size, colours, marker=marker, linewidths=0, zorder=3)
        (keys[name],) = ax.plot([], [], marker, color=colour)
        excess = np.fmax(
            group.residuals / (group.residual_limit or 1), group.leverages / group.leverage_limit
        )
        for index in np.argsort(-excess)[: min(_MOST_NAMED, int(group.unusual.sum()))]:
            place = group.leverages[index], group.residuals[index]
            text = literal(shortened(group.labels[index]))
            ax.annotate(text, place, (5, 3), textcoords="offset points", fontsize="small")
    keys["limits for an ordinary slice"] = ax.axhline(
        fitted.residual_limit, color=MUTED, linestyle="--", linewidth=1
    )
    ax.axvline(fitted.leverage_limit, color=MUTED, linestyle="--", linewidth=1)
    ax.margins(0.12)
    ax.set(xlabel="leverage", ylabel="root mean square residual", xlim=(0, None), ylim=(0, None))
    ax.set_title(literal(shortened(fitted.mode, 40)), fontsize="medium")
    legend_below(ax, list(keys.values()), list(keys), columns=3)
    return ax
