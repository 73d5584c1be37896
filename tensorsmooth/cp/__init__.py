"""CP decomposition: the one call, Jennrich's algorithm alone, the evidence for a rank, and trust."""

from tensorsmooth.cp._decompose import decompose
from tensorsmooth.cp._diagnose import diagnose
from tensorsmooth.cp._influence import Influence
from tensorsmooth.cp._jennrich import HypothesisError, jennrich
from tensorsmooth.cp._plan import Plan, plan
from tensorsmooth.cp._rank.choice import RankChoice, RankScan
from tensorsmooth.cp._result import Decomposition
from tensorsmooth.cp._scan import scan_ranks

__all__ = [
    "Decomposition",
    "HypothesisError",
    "Influence",
    "Plan",
    "RankChoice",
    "RankScan",
    "decompose",
    "diagnose",
    "jennrich",
    "plan",
    "scan_ranks",
]
