"""How smoothed σ_min scales with the dimension, the rank and ρ."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tensorsmooth._base.checks import as_count, as_nonnegative, require_choice
from tensorsmooth._base.files import PathLike
from tensorsmooth._base.memory import require_memory
from tensorsmooth._base.random import Seed
from tensorsmooth._base.results import Result, plural
from tensorsmooth._base.statistics import Estimate, fit_exponent, log_error
from tensorsmooth._base.sweep import Workers, grid, sweep
from tensorsmooth.smoothing._model import BASE_KINDS, base_points
from tensorsmooth.smoothing._monte_carlo import smoothed_sigma_min
from tensorsmooth.smoothing._trials import require_shareable

if TYPE_CHECKING:
    import pandas as pd

_QUANTITIES = ("sigma_min", "leave_one_out")
_CONFIDENCE = 0.95


@dataclass(frozen=True, eq=False, repr=False)
class SigmaMinSweep(Result):
    """The outcome of `sweep_sigma_min`. Every interval is at 95%.

    Attributes
    ----------
    table : pandas.DataFrame
        One row per cell: its settings; the medians ``sigma_min`` and ``leave_one_out``; Theorem 2's
        scale ``bound``; the ``failure_probability`` of falling below it; and the ``least`` draw.
        Each estimate has its interval in columns that end in ``_low`` and ``_high``.
    exponents : pandas.DataFrame
        One row per straight line through the logarithms of the medians: the ``quantity``, the
        ``variable``, the settings held fixed, and the ``exponent`` from ``low`` to ``high``. A line
        through a median of 0 has no exponent, and gets NaN.
    """

    table: "pd.DataFrame"
    exponents: "pd.DataFrame"

    def exponent(self, variable: str, *, quantity: str = "sigma_min", **held: Any) -> Estimate:
        """The exponent of `quantity` in `variable`. Where there are several lines, `held` picks one."""
        lines = self.exponents
        for name, value in {"quantity": quantity, "variable": variable, **held}.items():
            require_choice(name, "a setting", list(lines.columns))
            lines = lines[lines[name] == value]
        if len(lines) != 1:
            raise ValueError(
                f"{len(lines)} fitted lines give {quantity} against {variable!r}; sweep two or more of its "
                "values, and pick one row of .exponents by its other settings, such as base='equal'"
            )
        line = lines.iloc[0]
        return Estimate(float(line["exponent"]), float(line["low"]), float(line["high"]), _CONFIDENCE)

    def summary(self) -> str:
        title = f"Sweep of smoothed sigma_min over {plural(len(self.table), 'cell')}"
        lines = self.exponents[self.exponents["quantity"] == "sigma_min"].drop(columns="quantity")
        if lines.empty:
            return title
        text = lines.dropna(axis=1, how="all").to_string(
            index=False, na_rep="-", max_rows=20, float_format="%.4g"
        )
        return f"{title}, with fitted exponents\n{text}"


def sweep_sigma_min(
    *,
    dimension: Any,
    rho: Any,
    rank: Any = None,
    fill: Any = None,
    base: Any = "equal",
    factors: int = 2,
    shared: bool = False,
    trials: int = 200,
    rng: Seed = None,
    executor: Workers = None,
    checkpoint: PathLike | None = None,
    progress: bool | None = None,
) -> SigmaMinSweep:
    """`smoothed_sigma_min` at every combination of settings, with the exponent in each one that varies.

    Parameters
    ----------
    dimension, rho : one value or several
    rank, fill : one value or several, optional
        The number of columns k, or else its fraction of ``dimension ** factors`` (by default, half).
    base : one name or several
        Kinds of `base_points`. They are drawn once, from a fixed seed, and serve every ρ.
    factors : int
        The number of matrices in the Khatri-Rao product.
    shared, trials, rng, executor, progress
        As in `smoothed_sigma_min`. The executor runs whole cells.
    checkpoint : path, optional
        A file that keeps each finished cell. Repeat the call to resume, or to add cells.

    Examples
    --------
    >>> result = sweep_sigma_min(dimension=6, rho=[1e-4, 1e-3, 1e-2], rng=0)
    >>> round(result.exponent("rho").value, 1)
    2.0
    """
    if rank is not None and fill is not None:
        raise ValueError("rank and fill both set the number of columns; give only one")
    size = {"rank": rank} if rank is not None else {"fill": 0.5 if fill is None else fill}
    factors, trials = as_count(factors, "factors"), as_count(trials, "trials")
    require_shareable([], shared)
    cells = [_checked_cell(cell, factors) for cell in grid(base=base, dimension=dimension, **size, rho=rho)]
    table = sweep(
        _measure_cell,
        cells,
        settings={"factors": factors, "shared": bool(shared), "trials": trials},
        rng=rng,
        executor=executor,
        checkpoint=checkpoint,
        progress=progress,
    )
    return SigmaMinSweep(table, _fit_lines(table, ["base", "dimension", *size, "rho"]))


def _checked_cell(cell: dict[str, Any], factors: int) -> dict[str, Any]:
    """The cell with its rank. Checking here refuses a bad sweep before any of it runs."""
    require_choice(cell["base"], "base", BASE_KINDS)
    checked = {"base": cell["base"], "dimension": as_count(cell["dimension"], "dimension")}
    rows = checked["dimension"] ** factors
    if "fill" in cell:
        checked["fill"] = as_nonnegative(cell["fill"], "fill", allow_zero=False)
        rank = max(1, math.floor(round(checked["fill"] * min(rows, 10**100), 9)))
    else:
        rank = as_count(cell["rank"], "rank")
    needed = 32 * rank * max(min(rows, rank), factors * checked["dimension"])
    require_memory(needed, f"a cell with {rank:.4g} columns", "lower dimension, rank or fill")
    return {**checked, "rank": rank, "rho": as_nonnegative(cell["rho"], "rho")}


def _measure_cell(
    *, base: str, dimension: int, rank: int, factors: int, fill: float | None = None, **options: Any
) -> dict[str, Any]:
    # The two-bases example, and a symmetric tensor, both need the same base points in every factor.
    is_repeated = base == "two-bases" or options["shared"]
    bases = [base_points(base, dimension, rank, rng=0 if is_repeated else index) for index in range(factors)]
    result = smoothed_sigma_min(*bases, **options, progress=False)
    return {
        "trials": result.trials,
        **_columns("sigma_min", result.median),
        **_columns("leave_one_out", result.leave_one_out.median),
        "bound": result.bound,
        **_columns("failure_probability", result.failure_probability()),
        "least": result.samples.min(),
    }


def _columns(name: str, estimate: Estimate) -> dict[str, float]:
    return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}


def _fit_lines(table: "pd.DataFrame", axes: list[str]) -> "pd.DataFrame":
    """The exponent in each numeric setting, at each combination of the others. `axes` starts with "base"."""
    import pandas as pd

    rows = []
    for variable in axes[1:]:
        held = [axis for axis in axes if axis != variable]
        for values, line in table[table[variable] > 0].groupby(held, sort=False):
            settings = {"variable": variable, **dict(zip(held, values, strict=True))}
            if len(line) > 1:
                rows += [{"quantity": name, **settings, **_fit(line, variable, name)} for name in _QUANTITIES]
    return pd.DataFrame(rows, columns=["quantity", "variable", *axes, "exponent", "low", "high"])


def _fit(line: "pd.DataFrame", variable: str, quantity: str) -> dict[str, float]:
    medians = line[[quantity, f"{quantity}_low", f"{quantity}_high"]].to_numpy()
    if not np.all(medians[:, 0] > 0):
        return {}
    errors = [log_error(Estimate(value, low, high, _CONFIDENCE)) for value, low, high in medians]
    fitted = fit_exponent(line[variable], medians[:, 0], log_errors=errors, confidence=_CONFIDENCE)
    return {"exponent": fitted.value, "low": fitted.low, "high": fitted.high}
