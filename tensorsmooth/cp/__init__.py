"""CP decomposition: the one call, Jennrich's algorithm alone, the evidence for a rank, and trust.

Words that recur in this package:

- A *term* is one component written out as a tensor of rank one. A *model* is a sum of terms.
- A *flattening* merges the modes into two or three groups. A *core* is a copy of the tensor that is
  compressed to each mode's leading directions, as in PCA.
- A *sweep* updates each factor in turn. A *step* is one Gauss-Newton update of all the factors at once.
- A *start* is a first model, and a *fit* is a model after refining, together with its loss.
- A term's *worth* is how much the residual's norm would grow without it. The *noise weight* is the largest
  worth that pure noise would give to a term.
- A term's *visibility* is its norm on the entries that are observed.
- Modes are *tied* if they share one factor, as in a symmetric tensor.
- The *work* of a step is its cost, counted as the tensor's entries times the rank.
"""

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
