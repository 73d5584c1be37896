"""The evidence for a rank: a flattening's singular values, and a scan over ranks."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from tensorsmooth._base.arrays import to_host
from tensorsmooth.cp import Decomposition, RankScan
from tensorsmooth.cp._rank.walk import EQUAL
from tensorsmooth.plot._panels import count_axis, new_panels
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
    """The relative error at each rank, on the fitted entries and on held-out ones.

    Fits whose components do not replicate are hollow, and the chosen rank is marked.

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
    _require_scan(scan)
    ax, errors = styled_axes(ax), np.maximum(scan.relative_errors, np.finfo(float).eps / 10)
    ax.plot(scan.ranks, errors, color=COLOURS[0], linewidth=1.3)
    keys = {}
    if scan.held_out_error is not None and not np.isnan(scan.held_out_error).all():
        (keys["held out"],) = ax.plot(
            scan.ranks, scan.held_out_error, "s--", color=COLOURS[3], markersize=4, zorder=1
        )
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


def rank_evidence(scan: RankScan, *, axes: "Sequence[Axes] | None" = None) -> "list[Axes]":
    """Four panels for a scan: explained variance, held-out error, split-half agreement, core consistency.

    Parameters
    ----------
    scan
        The result of `scan_ranks`.
    axes
        Four of them; by default, new ones. A figure with no others gets the rank's reason as its title.

    Examples
    --------
    >>> from tensorsmooth import planted, scan_ranks
    >>> rank_evidence(scan_ranks(planted((9, 10, 11), 2, noise=0.05, rng=0).tensor))[2].get_ylabel()
    'split-half agreement'
    """
    _require_scan(scan)
    columns = scan._columns()
    curves = {
        "explained (%)": 100 * scan.explained,
        "held-out relative error": columns["held_out_error"],
        "split-half agreement": columns["split_half"],
        "core consistency (%, at least 0)": np.maximum(columns["core_consistency"], 0),
    }
    panels = new_panels(len(curves)) if axes is None else [styled_axes(ax) for ax in np.ravel(np.array(axes))]
    if len(panels) != len(curves):
        raise ValueError(f"axes holds {len(panels)}; give {len(curves)}, one for each figure of the scan")
    for ax, (name, values) in zip(panels, curves.items(), strict=True):
        ax.plot(scan.ranks, values, "o-", color=COLOURS[0], linewidth=1.3)
        ax.axvline(scan.rank, color=ALERT, linestyle="--", linewidth=1, zorder=1)
        ax.set_ylabel(name)
        count_axis(ax.xaxis, "rank")
    panels[2].axhline(EQUAL, color=MUTED, linestyle=":", linewidth=1)
    if len(panels[0].figure.axes) == len(panels):
        panels[0].figure.suptitle(
            textwrap.fill(f"Rank {scan.rank}, because {scan.reason}.", 95), fontsize="medium"
        )
    return panels


def _require_scan(scan: object) -> None:
    if not isinstance(scan, RankScan):
        raise TypeError(f"scan is a {type(scan).__name__}; give the result of scan_ranks")
