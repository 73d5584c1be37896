"""What an experiment hands to its figure."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from tensorsmooth._base.checks import require_choice
from tensorsmooth._base.results import Result, plural
from tensorsmooth.theorems._check import Measurement, as_estimate


@dataclass(frozen=True, eq=False, repr=False)
class Curve(Result):
    """A measurement, or a value of a bound, at each x. `role` is "measured", "bound" or "control".

    Examples
    --------
    >>> Curve("d²", [1, 2, 3], [1, 4, 9], role="bound")
    Curve of 3 points: d²
    """

    label: str
    x: Any
    y: Any
    role: str = "measured"

    def __post_init__(self) -> None:
        require_choice(self.role, "role", ("measured", "bound", "control"))
        measured: Iterable[Measurement] = self.y
        object.__setattr__(self, "x", [float(value) for value in self.x])
        object.__setattr__(self, "y", [as_estimate(value) for value in measured])
        if len(self.x) != len(self.y) or not self.x:
            raise ValueError(f"x has {len(self.x)} values and y has {len(self.y)}; give one y for each x")

    def to_dict(self) -> dict[str, Any]:
        values, lows, highs = zip(*((point.value, point.low, point.high) for point in self.y), strict=True)
        intervals = {} if lows == highs else {"low": lows, "high": highs}
        return {"label": self.label, "role": self.role, "x": self.x, "y": values, **intervals}

    def summary(self) -> str:
        return f"Curve of {plural(len(self.x), 'point')}: {self.label}"


def chart(x_label: str, y_label: str, *curves: Curve, log: str = "xy") -> dict[str, Any]:
    """A figure of the curves, as the plain data that `plot.claim_chart` draws. `log` names the log axes.

    Examples
    --------
    >>> chart("d", "steps", Curve("d²", [1, 2], [1, 4], role="bound"))["curves"][0]["y"]
    (1.0, 4.0)
    """
    require_choice(log, "log", ("", "x", "y", "xy"))
    if not curves or not all(isinstance(curve, Curve) for curve in curves):
        raise TypeError("a chart needs curves; give one or more Curve objects after the two labels")
    return {
        "x_label": x_label,
        "y_label": y_label,
        "log": log,
        "curves": [curve.to_dict() for curve in curves],
    }
