"""The evidence for a rank: a flattening's singular values, and a scan over ranks."""

from typing import TYPE_CHECKING

import numpy as np

from tensorsmooth._base.arrays import to_host
from tensorsmooth.cp import Decomposition, RankScan
from tensorsmooth.plot._panels import count_axis
from tensorsmooth.plot._style import ALERT, COLOURS, MUTED, legend_below, plain_log_axis, styled_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LEAST_SHOWN = 20


def singular_values(result: Decomposition, *, ax: "Axes | None" = None) -> "Axes":
    """The singular values that were examined to choose the rank, up to three times that rank or the 20th.

    Parameters
    ----------
    result
        From `decompose` or `jennrich`, called with no rank.

    Examples
    --------
    >>> from tensorsmooth import decompose, planted
    >>> result = decompose(planted((9, 10, 11), 3, noise=0.05, rng=0).tensor)
    >>> singular_values(result).get_legend().texts[0].get_text()
    'rank 3, found'
    """
    if not isinstance(result, Decomposition):
        raise TypeError(f"result is a {type(result).__name__}; give the result of decompose itself")
    if (choice := result.rank_choice) is None or not len(choice.singular_values):
        raise ValueError(
            "result holds no singular values, as its rank was not read from any; call decompose with no rank"
        )
    spectrum = to_host(choice.singular_values)[: max(_LEAST_SHOWN, 3 * result.rank)]
    spectrum = np.maximum(spectrum, np.finfo(float).eps / 10)  # a logarithmic axis has no zero
    ax, places = styled_axes(ax), np.arange(1, len(spectrum) + 1)
    colours = np.where(places <= result.rank, COLOURS[0], MUTED)
    ax.scatter(places, spectrum, 22 if len(places) < 50 else 6, colours, zorder=3)
    cut = ax.axvline(result.rank + 0.5, color=ALERT, linestyle="--", linewidth=1)
    ax.set(ylabel="singular value / largest", yscale="log")
    count_axis(ax.xaxis, "place in the flattening's spectrum")
    plain_log_axis(ax.yaxis)
    legend_below(ax, [cut], [f"rank {result.rank}, {'found' if choice.clear else 'a choice'}"])
    return ax


def rank_scan(scan: RankScan, *, ax: "Axes | None" = None) -> "Axes":
    """The relative error at each rank. Unsound fits are hollow, and the best-supported rank is marked.

    Parameters
    ----------
    scan
        The result of `scan_ranks`, or ``result.rank_choice.scan``.

    Examples
    --------
    >>> from tensorsmooth import planted, scan_ranks
    >>> rank_scan(scan_ranks(planted((9, 10, 11), 2, noise=0.05, rng=0).tensor)).get_xlabel()
    'rank'
    """
    if not isinstance(scan, RankScan):
        raise TypeError(f"scan is a {type(scan).__name__}; give the result of scan_ranks")
    ax, errors = styled_axes(ax), np.maximum(scan.relative_errors, np.finfo(float).eps / 10)
    ax.plot(scan.ranks, errors, color=COLOURS[0], linewidth=1.3)
    keys = {}
    for name, chosen, face in [
        ("sound", scan.sound, COLOURS[0]),
        ("unstable or noise", ~scan.sound, "white"),
    ]:
        if chosen.any():
            (keys[name],) = ax.plot(scan.ranks[chosen], errors[chosen], "o", color=COLOURS[0], mfc=face)
    keys[f"best: {scan.rank}"] = ax.axvline(scan.rank, color=ALERT, linestyle="--", linewidth=1, zorder=1)
    ax.set(ylabel="relative error", yscale="log" if errors.max() > 10 * errors.min() else "linear")
    count_axis(ax.xaxis, "rank")
    plain_log_axis(ax.yaxis)
    legend_below(ax, list(keys.values()), list(keys), columns=3)
    return ax
