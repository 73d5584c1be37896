"""Monte Carlo experiments: the distribution of σ_min, and medians along a sweep."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tensorsmooth._base.arrays import to_host
from tensorsmooth._base.checks import require_choice
from tensorsmooth.plot._claim import claim_chart
from tensorsmooth.plot._style import COLOURS, INK, legend_below, plain_log_axis, styled_axes
from tensorsmooth.smoothing import Distribution, SigmaMinSweep, SmoothedSigmaMin

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_AXIS_NAMES = {
    "dimension": "dimension d",
    "fill": "columns / rows",
    "n_components": "components k",
    "n_samples": "samples n",
    "order": "order",
    "rank": "rank k",
    "rho": "smoothing ρ",
    "separation": "separation",
}
_SYMBOLS = {"dimension": "d", "n_components": "k", "n_samples": "n", "rank": "k", "rho": "ρ"}
_QUANTITIES = {"sigma_min": "σ_min", "leave_one_out": "leave-one-out distance"}
_MIXTURE_SETTINGS = ["n_samples", "dimension", "n_components", "order", "separation", "rho"]
_KEYS = ("x", "y", "low", "high")


def sigma_min_distribution(result: Distribution, *, ax: "Axes | None" = None) -> "Axes":
    """The share of trials at or below each value, on logarithmic axes, where the lower tail shows.

    Parameters
    ----------
    result
        From `smoothed_sigma_min`, which also draws the leave-one-out distance and Theorem 2's scale, or
        from `smoothing.smoothed_projection`. If a draw is 0, the horizontal axis is linear.

    Examples
    --------
    >>> from tensorsmooth import base_points, smoothed_sigma_min
    >>> bases = [base_points("equal", 4, 8)] * 2
    >>> len(sigma_min_distribution(smoothed_sigma_min(*bases, rho=0.1, trials=50, rng=0)).lines)
    3
    """
    if not isinstance(result, Distribution):
        raise TypeError(f"result is a {type(result).__name__}; give the result of smoothed_sigma_min")
    ax, draws = styled_axes(ax), {"draws": result}
    if isinstance(result, SmoothedSigmaMin):
        draws = dict(zip(_QUANTITIES.values(), [result, result.leave_one_out], strict=True))
    keys = {}
    for (name, distribution), colour in zip(draws.items(), COLOURS, strict=False):
        values = np.sort(to_host(distribution.samples))
        shares = np.arange(1, len(values) + 1) / len(values)
        (keys[name],) = ax.step(values, shares, where="post", color=colour, linewidth=1.5)
    if isinstance(result, SmoothedSigmaMin) and result.theorem_applies:
        keys["Theorem 2's scale"] = ax.axvline(result.bound, color=INK, linestyle="--", linewidth=1.3)
    ax.set(xlabel="value t", ylabel="share of trials at most t", yscale="log")
    ax.set_xscale("log" if to_host(result.samples).min() > 0 else "linear")
    for axis in (ax.xaxis, ax.yaxis):
        plain_log_axis(axis)
    legend_below(ax, list(keys.values()), list(keys))
    return ax


def sigma_min_sweep(
    sweep: SigmaMinSweep, x: str | None = None, *, quantity: str = "sigma_min", ax: "Axes | None" = None
) -> "Axes":
    """Medians and their intervals against one setting, with a curve for each combination of the others.

    Parameters
    ----------
    sweep
        The result of `smoothing.sweep_sigma_min`.
    x
        ``"rho"``, ``"dimension"``, ``"rank"`` or ``"fill"``; by default, the one with the most values.
    quantity
        ``"sigma_min"`` or ``"leave_one_out"``.

    Examples
    --------
    >>> from tensorsmooth.smoothing import sweep_sigma_min
    >>> sigma_min_sweep(sweep_sigma_min(dimension=[3, 4], rho=0.1, trials=20, rng=0)).get_xlabel()
    'dimension d'
    """
    if not isinstance(sweep, SigmaMinSweep):
        raise TypeError(f"sweep is a {type(sweep).__name__}; give the result of sweep_sigma_min")
    require_choice(quantity, "quantity", _QUANTITIES)
    table = sweep.table
    numeric = ["rho", "dimension", "fill" if "fill" in table else "rank"]
    x = _chosen_axis(table, x, numeric)
    curves = _curves(table, x, ["base", *numeric], [quantity, f"{quantity}_low", f"{quantity}_high"])
    return _chart(curves, x, f"median {_QUANTITIES[quantity]}", ax)


def error_sweep(table: "pd.DataFrame", x: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
    """Each method's error against one setting. Against n, the slope of 1/√n is drawn too.

    Parameters
    ----------
    table
        The result of `gmm.error_sweep`, or some of its rows.
    x
        A setting, such as ``"n_samples"`` or ``"rho"``; by default, the one with the most values.

    Examples
    --------
    >>> from tensorsmooth import gmm
    >>> error_sweep(gmm.error_sweep(3, 2, n_samples=[500, 5000], trials=2, rng=0)).get_xlabel()
    'samples n'
    """
    columns = ["error", "low", "high"]
    if missing := [name for name in _MIXTURE_SETTINGS + columns if name not in getattr(table, "columns", ())]:
        raise ValueError(f"table lacks the columns {', '.join(missing)}; give the result of gmm.error_sweep")
    x = _chosen_axis(table, x, _MIXTURE_SETTINGS)
    curves = _curves(table, x, ["method"] * ("method" in table) + _MIXTURE_SETTINGS, columns)
    if x == "n_samples":
        ends = np.array([table[x].min(), table[x].max()])
        level = 0.7 * (table["error"] * np.sqrt(table[x])).min()  # just under every curve
        curves.append({"label": "slope of 1/√n", "role": "bound", "x": ends, "y": level / np.sqrt(ends)})
    return _chart(curves, x, "median of the worst mean's error", ax)


def _chosen_axis(table: "pd.DataFrame", x: str | None, settings: Sequence[str]) -> str:
    if table.empty:
        raise ValueError("the table has no rows; select at least one")
    x = max(settings, key=lambda name: table[name].nunique()) if x is None else x
    require_choice(x, "x", settings)
    return x


def _curves(table: "pd.DataFrame", x: str, settings: list[str], columns: list[str]) -> list[dict[str, Any]]:
    """A curve along `x` for each combination of the other settings that vary."""
    others = [name for name in settings if name != x and table[name].nunique(dropna=False) > 1]
    groups = table.groupby(others, sort=False, dropna=False) if others else [((), table)]
    return [
        {"label": ", ".join(map(_setting, others, values)) or "median, with its interval"}
        | {key: rows.sort_values(x)[name] for key, name in zip(_KEYS, [x, *columns], strict=True)}
        for values, rows in groups
    ]


def _setting(name: str, value: Any) -> str:
    if isinstance(value, str):
        return value
    return f"{_SYMBOLS.get(name, name)} = {'default' if np.isnan(value) else f'{value:g}'}"


def _chart(curves: list[dict[str, Any]], x: str, y_label: str, ax: "Axes | None") -> "Axes":
    """Each axis is logarithmic unless that would hide a zero."""
    log = "".join(key for key in "xy" if all(np.all(curve[key] > 0) for curve in curves))
    return claim_chart({"x_label": _AXIS_NAMES[x], "y_label": y_label, "log": log, "curves": curves}, ax=ax)
