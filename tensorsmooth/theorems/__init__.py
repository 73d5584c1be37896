"""The claims of two papers as experiments that can fail, and a runner for claims of one's own."""

from tensorsmooth.theorems._catalogue import claims
from tensorsmooth.theorems._chart import Curve, chart
from tensorsmooth.theorems._check import Check, at_least, at_most, control, equal, printed
from tensorsmooth.theorems._claim import Claim, claim
from tensorsmooth.theorems._estimates import exponent, largest_ratio, least_ratio, median, probability
from tensorsmooth.theorems._recovery import sweep_recovery
from tensorsmooth.theorems._report import write_report
from tensorsmooth.theorems._runner import verify, verify_all
from tensorsmooth.theorems._verdict import Verdict

__all__ = [
    "Check",
    "Claim",
    "Curve",
    "Verdict",
    "at_least",
    "at_most",
    "chart",
    "claim",
    "claims",
    "control",
    "equal",
    "exponent",
    "largest_ratio",
    "least_ratio",
    "median",
    "printed",
    "probability",
    "sweep_recovery",
    "verify",
    "verify_all",
    "write_report",
]
