"""The two phase diagrams: where recovery succeeds, and how σ_min grows with the smoothing."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tensorsmooth.plot._claim import claim_chart
from tensorsmooth.plot._style import ALERT, COLOURS, MARKERS, legend_below, styled_axes

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


def recovery_diagram(table: Any, *, ax: "Axes | None" = None) -> "Axes":
    """The share of tensors that a solver recovers, over rank and ρ, with Theorem 1's limit.

    Several solvers get one line each, over the rank, with all values of ρ taken together.

    Parameters
    ----------
    table
        The result of `theorems.sweep_recovery`: a data frame, or its rows, with the columns ``rank``,
        ``rho``, ``recovered`` and ``limit``.

    Examples
    --------
    >>> rows = [dict(rank=k, rho=rho, recovered=k < 9, limit=8.91) for k in (6, 12) for rho in (0.1, 1)]
    >>> recovery_diagram(rows).get_xlabel()
    'rank k'
    """
    table = _as_table(table, ["rank", "rho", "recovered", "limit"], "theorems.sweep_recovery")
    is_comparison = "solver" in table and table["solver"].nunique() > 1
    _require_one_setting(table, ["rank", "rho", *["solver"] * is_comparison], "limit")
    ax = styled_axes(ax)
    (_solver_lines if is_comparison else _share_mesh)(table, ax)
    limit = float(table["limit"].iloc[0])
    ax.axvline(limit, color=ALERT, linestyle="--", linewidth=2, label=f"Theorem 1's limit, k = {limit:.4g}")
    ax.set(xlabel="rank k")
    legend_below(ax, list(ax.lines), [str(line.get_label()) for line in ax.lines])
    return ax


def _share_mesh(table: "pd.DataFrame", ax: "Axes") -> None:
    shares = table.pivot(index="rho", columns="rank", values="recovered").astype(float)
    ax.grid(False)
    ranks, rhos = _edges(shares.columns.to_numpy(float)), np.exp(_edges(np.log(shares.index.to_numpy(float))))
    mesh = ax.pcolormesh(ranks, rhos, shares.to_numpy(), cmap="Blues", vmin=0, vmax=1, edgecolors="face")
    ax.figure.colorbar(mesh, ax=ax, label="share recovered")
    ax.set(ylabel="smoothing ρ", yscale="log")


def _solver_lines(table: "pd.DataFrame", ax: "Axes") -> None:
    styles = itertools.cycle(zip(COLOURS, MARKERS, strict=True))
    for (solver, rows), (colour, marker) in zip(table.groupby("solver", sort=False), styles, strict=False):
        shares = rows.groupby("rank")["recovered"].mean()
        ax.plot(shares.index, shares, color=colour, marker=marker, fillstyle="none", label=solver)
    ax.set(ylabel="share recovered", ylim=(-0.05, 1.05))


def sigma_min_diagram(sweep: Any, *, ax: "Axes | None" = None) -> "Axes":
    """The median σ_min against ρ for each family of base points, with Theorem 2's scale.

    Parameters
    ----------
    sweep
        The result of `smoothing.sweep_sigma_min` over ``rho`` and ``base`` at one size, or its table.

    Examples
    --------
    >>> from tensorsmooth.smoothing import sweep_sigma_min
    >>> sweep = sweep_sigma_min(dimension=4, rho=[0.01, 0.1], base=["zero", "random"], trials=20, rng=0)
    >>> len(sigma_min_diagram(sweep).lines)
    3
    """
    columns = {"x": "rho", "y": "sigma_min", "low": "sigma_min_low", "high": "sigma_min_high"}
    table = _as_table(getattr(sweep, "table", sweep), ["base", "bound", *columns.values()], "sweep_sigma_min")
    _require_one_setting(table, ["base", "rho"], "rank")
    curves = [
        {"label": base} | {key: rows.sort_values("rho")[name] for key, name in columns.items()}
        for base, rows in table.groupby("base", sort=False)
    ]
    scale = table.groupby("rho")["bound"].first()
    curves.append({"label": "Theorem 2's scale", "role": "bound", "x": scale.index, "y": scale})
    chart = {"x_label": "smoothing ρ", "y_label": "median σ_min", "log": "xy", "curves": curves}
    return claim_chart(chart, ax=ax)


def _as_table(rows: Any, columns: Sequence[str], maker: str) -> "pd.DataFrame":
    """The rows with ρ > 0, which a logarithmic axis can show."""
    import pandas as pd

    table = pd.DataFrame(rows)
    if missing := [name for name in columns if name not in table]:
        raise ValueError(f"the table lacks the columns {', '.join(missing)}; give the result of {maker}")
    if not (table["rho"] > 0).any():
        raise ValueError("the table has no rho above 0, and the axis is logarithmic; sweep positive values")
    return table[table["rho"] > 0]


def _require_one_setting(table: "pd.DataFrame", axes: list[str], fixed: str) -> None:
    if table.duplicated(axes).any() or (fixed in table and table[fixed].nunique() > 1):
        raise ValueError(f"the table varies more than {' and '.join(axes)}; select the rows of one size")


def _edges(centres: np.ndarray) -> np.ndarray:
    """The borders of cells around increasing centres."""
    gaps = np.diff(centres) if len(centres) > 1 else np.ones(1)
    return np.concatenate([centres[:1] - gaps[0] / 2, centres[:-1] + gaps / 2, centres[-1:] + gaps[-1] / 2])
