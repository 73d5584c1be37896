"""One comparison of a measurement with a bound, and the one rule that judges it."""

import math
import numbers
from dataclasses import dataclass, replace
from typing import TypeAlias

from tensorsmooth._base.checks import as_nonnegative
from tensorsmooth._base.results import Result
from tensorsmooth._base.statistics import Estimate

Measurement: TypeAlias = Estimate | float
"""An estimate with its interval, or a number that has no sampling error."""

_RESOLUTION = 0.1
"""The default resolution, as a share of the bound."""


def as_estimate(measured: Measurement) -> Estimate:
    if isinstance(measured, Estimate):
        return measured
    if not isinstance(measured, numbers.Real):
        raise TypeError(
            f"the measurement is a {type(measured).__name__}; give one number, or an estimate such as "
            "median(samples) or probability(events)"
        )
    return Estimate(float(measured), float(measured), float(measured), 1.0)


@dataclass(frozen=True, eq=False, repr=False)
class Check(Result):
    """A measurement against a bound. Made by `at_most`, `at_least` and `equal`.

    Attributes
    ----------
    label : str
        What was measured.
    value, low, high : float
        The measurement and its interval.
    relation : str
        ``"≤"``, ``"≥"`` or ``"="``, which should hold with `bound`, give or take `tolerance`.
    role : str
        A ``"claim"`` must not be violated. A ``"control"`` and a ``"printed"`` form must be.
    resolution : float
        The size of the violation that a pass must rule out.
    """

    label: str
    value: float
    low: float
    high: float
    relation: str
    bound: float
    tolerance: float = 0.0
    role: str = "claim"
    resolution: float = 0.0

    @property
    def outcome(self) -> str:
        """Where the interval lies: ``"holds"`` within the allowed range, ``"violated"`` outside it.

        Across the edge, it is ``"consistent"`` if it ends within the resolution, and else ``"undecided"``.
        """
        least = -math.inf if self.relation == "≤" else self.bound - self.tolerance
        most = math.inf if self.relation == "≥" else self.bound + self.tolerance
        if self.high < least or self.low > most:
            return "violated"
        if least <= self.low and self.high <= most:
            return "holds"
        is_resolved = least - self.resolution <= self.low and self.high <= most + self.resolution
        return "consistent" if is_resolved else "undecided"

    @property
    def rules_out(self) -> str:
        """The violations that the measurement rules out, in words; empty unless it is a claim that passed."""
        if self.role != "claim" or not self.passed:
            return ""
        return "any violation" if self.outcome == "holds" else f"a violation above {self.resolution:.2g}"

    @property
    def passed(self) -> bool:
        return self.outcome in (("holds", "consistent") if self.role == "claim" else ("violated",))

    @property
    def slack(self) -> float | None:
        """The measurement divided by the bound, so 1 where the bound is tight; None for a zero bound or
        opposite signs."""
        return self.value / self.bound if self.bound and self.value / self.bound >= 0 else None

    @property
    def measured(self) -> str:
        """The measurement and its interval, in words."""
        if math.isnan(self.value):
            return "no estimate"
        low, high = f"{self.low:.3g}", f"{self.high:.3g}"
        return f"{self.value:.4g}" + ("" if low == high else f" ({low} to {high})")

    @property
    def rule(self) -> str:
        """The bound, in words. A tolerance that only allows for rounding is left out."""
        shown = self.tolerance > 1e-5 * abs(self.bound)
        sign = {"≤": "+", "≥": "-", "=": "±"}[self.relation]
        return f"{self.relation} {self.bound:.4g}" + (f" {sign} {self.tolerance:g}" if shown else "")

    def summary(self) -> str:
        line = f"{self.role:<7}  {self.outcome:<10}  {self.label}: {self.measured}; claimed {self.rule}"
        return f"{line}; rules out {self.rules_out}" if self.rules_out and self.outcome != "holds" else line


def _check(
    label: str, measured: Measurement, relation: str, bound: float, tolerance: float, resolution: float | None
) -> Check:
    found, tolerance, bound = as_estimate(measured), as_nonnegative(tolerance, "tolerance"), float(bound)
    if resolution is None:
        resolution = max(_RESOLUTION * abs(bound), tolerance) if math.isfinite(bound) else 0.0
    resolution = as_nonnegative(resolution, "resolution")
    return Check(
        str(label), found.value, found.low, found.high, relation, bound, tolerance, "claim", resolution
    )


def at_most(
    label: str,
    measured: Measurement,
    bound: float,
    *,
    tolerance: float = 0.0,
    resolution: float | None = None,
) -> Check:
    """The check measured ≤ bound + tolerance. It is violated only if the whole interval is above.

    It passes only if the interval ends within `resolution` of that limit. By default the resolution is a
    tenth of the bound, or the tolerance if that is larger.

    Examples
    --------
    >>> at_most("steps", 12, 16)
    claim    holds       steps: 12; claimed ≤ 16
    """
    return _check(label, measured, "≤", bound, tolerance, resolution)


def at_least(
    label: str,
    measured: Measurement,
    bound: float,
    *,
    tolerance: float = 0.0,
    resolution: float | None = None,
) -> Check:
    """The check measured ≥ bound - tolerance. It is violated only if the whole interval is below.

    See `at_most` for `resolution`.

    Examples
    --------
    >>> at_least("rank", 20, 21).outcome
    'violated'
    """
    return _check(label, measured, "≥", bound, tolerance, resolution)


def equal(
    label: str,
    measured: Measurement,
    expected: float,
    *,
    tolerance: float = 0.0,
    resolution: float | None = None,
) -> Check:
    """The check |measured - expected| ≤ tolerance. It is violated only if the whole interval misses.

    See `at_most` for `resolution`.

    Examples
    --------
    >>> equal("exponent", 1.99, 2, tolerance=0.05).outcome
    'holds'
    """
    return _check(label, measured, "=", expected, tolerance, resolution)


def control(check: Check) -> Check:
    """Mark a check made with a hypothesis broken. It must be violated, which shows that it can fail.

    Examples
    --------
    >>> control(at_most("steps on an infeasible cone", 1000, 16)).passed
    True
    """
    return replace(check, role="control")


def printed(check: Check) -> Check:
    """Mark a check of a statement as its source prints it, before correction. It must be violated.

    Examples
    --------
    >>> printed(equal("entries of a 9 x 9 x 2 array", 162, 3**5)).passed
    True
    """
    return replace(check, role="printed")
