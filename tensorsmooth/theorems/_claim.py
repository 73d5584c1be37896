"""The declaration of a claim: its statement, its source and its experiment."""

import inspect
import numbers
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from tensorsmooth._base.checks import as_count, as_nonnegative, require_choice
from tensorsmooth._base.results import Result, format_summary
from tensorsmooth.theorems._check import Check

Findings: TypeAlias = Iterable[Check | dict[str, Any]]
"""What an experiment yields: checks and charts."""

_KINDS = ("exact", "asymptotic", "conjecture")
_RUNNER_OPTIONS = {"claim_id", "quick", "executor"}


def _not_saved(**_: Any) -> Findings:
    raise ValueError(
        "a saved claim holds no code; give verify the claim's id, or the claim as it is declared"
    )


@dataclass(frozen=True, eq=False, repr=False)
class Claim(Result):
    """A statement and the experiment that tests it. Made by `claim`, which describes the attributes."""

    id: str
    statement: str
    source: str
    kind: str
    correction: str | None
    defaults: dict[str, Any]
    quick: dict[str, Any]
    least: dict[str, int]
    origin: str  # the experiment's module and name
    experiment: Callable[..., Findings] = field(default=_not_saved, metadata={"saved": False})

    def settings(self, changes: Mapping[str, Any], *, quick: bool = False) -> dict[str, Any]:
        """The experiment's settings after `changes`, each of which must be of its default's kind."""
        chosen = (self.quick if quick else {}) | dict(changes)
        if unknown := sorted(set(chosen) - set(self.defaults)):
            known = ", ".join(self.defaults) or "none"
            raise TypeError(f"{self.id} has no setting {unknown[0]!r}; its settings are: {known}")
        return self.defaults | {
            name: _like(self.defaults[name], value, name, self.least.get(name, 1))
            for name, value in chosen.items()
        }

    def summary(self) -> str:
        facts = {
            "statement": self.statement,
            "source": self.source or None,
            "correction": self.correction,
            "settings": ", ".join(f"{name}={value!r}" for name, value in self.defaults.items()) or None,
        }
        return format_summary(f"Claim {self.id} ({self.kind})", facts)


def _like(default: Any, value: Any, name: str, least: int) -> Any:
    """The value of a setting, checked to be of its default's kind: a count, a positive number or a tuple."""
    if isinstance(default, tuple) and default:
        is_lone = isinstance(value, str) or not isinstance(value, Iterable)
        values = tuple(_like(default[0], item, name, least) for item in ([value] if is_lone else value))
        if not values:
            raise ValueError(f"{name} is empty; give one or more values, like {default}")
        return values
    if isinstance(default, bool) or not isinstance(default, numbers.Real) or default <= 0:
        return value
    if isinstance(default, numbers.Integral):
        return as_count(value, name, minimum=least)
    return as_nonnegative(value, name, allow_zero=False)


def claim(
    claim_id: str,
    *,
    statement: str,
    source: str = "",
    kind: str = "exact",
    correction: str | None = None,
    quick: Mapping[str, Any] | None = None,
    least: Mapping[str, int] | None = None,
) -> Callable[[Callable[..., Findings]], Claim]:
    """Declare a claim, by decorating its experiment.

    The experiment takes a NumPy generator `rng` and its settings, which need defaults. It yields checks
    (`at_most`, `at_least`, `equal`), at least one `control`, and any number of `chart` figures.

    Parameters
    ----------
    claim_id
        Lower-case letters, digits and hyphens.
    kind
        ``"exact"``; ``"asymptotic"``, where a constant is hidden; or ``"conjecture"``.
    correction
        How `statement` differs from its source. The experiment must then yield a `printed` check.
    quick
        The settings that change in a quick run.
    least
        The least value of a whole-number setting at which the claim is meant to hold; by default 1.

    Examples
    --------
    >>> from tensorsmooth.theorems import at_most, control, probability, verify
    >>> @claim("chebyshev", statement="P[|X| > 2] ≤ 1/4 if X has mean 0 and variance 1.")
    ... def chebyshev(rng, trials=1000):
    ...     draws = abs(rng.standard_normal(trials))
    ...     yield at_most("Gaussian X", probability(draws > 2), 1 / 4)
    ...     yield control(at_most("variance 100", probability(10 * draws > 2), 1 / 4))
    >>> verify(chebyshev).passed
    True
    """
    if not isinstance(claim_id, str) or not re.fullmatch(r"[a-z0-9][a-z0-9-]*", claim_id):
        raise ValueError(f"claim_id is {claim_id!r}; give lower-case letters, digits and hyphens")
    require_choice(kind, "kind", _KINDS)

    def declare(experiment: Callable[..., Findings]) -> Claim:
        defaults, limits = _defaults(experiment), dict(least or {})
        origin = f"{experiment.__module__}.{experiment.__name__}"
        declared = Claim(
            claim_id,
            statement,
            source,
            kind,
            correction,
            defaults,
            dict(quick or {}),
            limits,
            origin,
            experiment,
        )
        declared.settings(limits, quick=True)
        # The claim takes over the function's name, so pickle must look for the function inside it.
        experiment.__qualname__ += ".experiment"
        return declared

    return declare


def _defaults(experiment: Callable[..., Findings]) -> dict[str, Any]:
    parameters = dict(inspect.signature(experiment).parameters)
    if parameters.pop("rng", None) is None:
        raise TypeError("the experiment has no parameter rng; add one, and draw from it alone")
    for name, parameter in parameters.items():
        if name in _RUNNER_OPTIONS:
            raise TypeError(f"the experiment's setting {name} is an option of verify; rename it")
        if parameter.default is parameter.empty:
            raise TypeError(f"the experiment's setting {name} has no default; give it one")
    return {name: parameter.default for name, parameter in parameters.items()}
