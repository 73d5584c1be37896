"""What a run showed about one claim."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from tensorsmooth._base.results import Result
from tensorsmooth.theorems._catalogue import is_built_in
from tensorsmooth.theorems._check import Check
from tensorsmooth.theorems._claim import Claim

_EXPORTED = (
    "passed", "status", "reason", "settings", "quick", "seed", "seconds", "command", "charts", "trials",
    "resolution",
)  # fmt: skip


@dataclass(frozen=True, eq=False, repr=False)
class Verdict(Result):
    """The checks of one claim, and all that is needed to repeat them.

    Attributes
    ----------
    claim : Claim
    checks : tuple of Check
    charts : tuple of dict
        Figures, for `plot.claim_chart`.
    settings, quick, seed
        The experiment's settings, and the arguments that repeat the run.
    seconds : float
    error : str or None
        The exception that stopped the experiment, in a run of several claims.
    trials : int or None
        The trials of the run that was judged: those of `settings`, doubled until every check was decided.
    """

    claim: Claim
    checks: tuple[Check, ...]
    charts: tuple[dict[str, Any], ...]
    settings: dict[str, Any]
    quick: bool
    seed: int
    seconds: float
    error: str | None = None
    trials: int | None = None

    @property
    def id(self) -> str:
        return self.claim.id

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    @property
    def status(self) -> str:
        """``"passed"``, ``"violated"``, ``"inconclusive"`` (the run decides too little) or ``"error"``."""
        if self.error is not None:
            return "error"
        if any(check.role == "claim" and check.outcome == "violated" for check in self.checks):
            return "violated"
        return "passed" if self.reason is None else "inconclusive"

    @property
    def reason(self) -> str | None:
        """Why the claim did not pass, if it did not."""
        if self.error is not None:
            return self.error
        failed = sorted((check for check in self.checks if not check.passed), key=_gravity)
        if failed:
            check = failed[0]
            fault = "" if check.role == "claim" else f"a {check.role} check was not violated: "
            cure = "; more trials may decide it" if check.outcome in ("undecided", "consistent") else ""
            return f"{fault}{check.label}: {check.measured}; claimed {check.rule}{cure}"
        needed = {"claim", "control", *(["printed"] if self.claim.correction else [])}
        missing = needed - {check.role for check in self.checks}
        return f"the experiment yields no {min(missing)} check" if missing else None

    @property
    def resolution(self) -> str:
        """The resolutions of the checks whose intervals cross their bounds; "exact" if none does."""
        sizes = {check.resolution for check in self.checks if check.rules_out and check.outcome != "holds"}
        return (", ".join(f"{size:.2g}" for size in sorted(sizes)) or "exact") if self.passed else ""

    @property
    def command(self) -> str:
        """The shell command that repeats this run, or for a claim of one's own, the Python call."""
        usual = self.claim.settings({}, quick=self.quick)
        changed = {name: value for name, value in self.settings.items() if repr(value) != repr(usual[name])}
        if not is_built_in(self.claim):
            options = {"quick": self.quick, "rng": self.seed, **changed}
            arguments = ", ".join(f"{name}={value!r}" for name, value in options.items())
            return f"verify({self.claim.origin.rpartition('.')[2]}, {arguments})"
        words = ["tensorsmooth verify", self.id, *["--quick"] * self.quick, f"--seed {self.seed}"]
        return " ".join(words + [f"--set {name}={listed(value)}" for name, value in changed.items()])

    def to_dict(self) -> dict[str, Any]:
        """Everything as plain data, as in the JSON of ``tensorsmooth verify``."""
        judged = [
            asdict(check) | {"outcome": check.outcome, "passed": check.passed, "slack": check.slack}
            for check in self.checks
        ]
        return describe(self.claim) | {name: getattr(self, name) for name in _EXPORTED} | {"checks": judged}

    def summary(self) -> str:
        title = f"{self.id}: {self.status}" + (f" ({self.reason})" if self.reason else "")
        return "\n  ".join([title, *(check.summary() for check in self.checks)])


def headline(verdicts: Sequence[Verdict]) -> str:
    """How many claims passed, and how many of those only in a corrected form."""
    passed = [verdict for verdict in verdicts if verdict.passed]
    corrected = sum(verdict.claim.correction is not None for verdict in passed)
    return (
        f"{len(passed)} of {len(verdicts)} claims passed: {len(passed) - corrected} as printed, "
        f"and {corrected} only once corrected"
    )


def _gravity(check: Check) -> tuple[bool, bool]:
    """A sort key for failed checks: the claim's own come first, and violated ones before undecided ones."""
    return check.role != "claim", check.outcome != "violated"


def describe(claim: Claim) -> dict[str, Any]:
    return {name: getattr(claim, name) for name in ("id", "statement", "source", "kind", "correction")}


def listed(value: Any) -> str:
    """A setting as the command line takes it."""
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
