"""What `decompose` and `jennrich` return."""

from dataclasses import dataclass

import numpy as np

from tensorsmooth._base.arrays import Array
from tensorsmooth._base.results import format_summary, plural
from tensorsmooth.cp._choice import RankChoice
from tensorsmooth.multilinear._flatten import Groups
from tensorsmooth.multilinear._labelled import Labels
from tensorsmooth.multilinear._model import Model

STATUSES = {
    "exact": "the model reproduces the tensor to rounding",
    "optimal": "a least-squares optimum that passed the checks",
    "overfactored": "the data supports fewer components than were asked for",
    "unconfirmed": "the best fit found; a better one may exist",
    "degenerate": "components grow without bound and cancel; no best fit of this rank was found",
    "timed out": "the best fit when max_seconds ran out",
    "unrefined": "not refined to a least-squares optimum",
}


@dataclass(frozen=True, eq=False, repr=False)
class Decomposition(Model):
    """A fitted sum of rank-one terms. It unpacks as ``(weights, factors)``, as TensorLy's results do.

    Attributes
    ----------
    weights
        Real, largest magnitude first. They are negative only where every mode is tied to an odd number of
        others, so that no factor can take the sign.
    factors
        One matrix of shape (size, rank) per mode, with unit columns. In all modes but one, each column's
        largest entry is positive.
    relative_error
        ‖tensor - model‖ / ‖tensor‖ over the observed entries.
    status
        ``"exact"`` or ``"optimal"``, which count as converged; ``"overfactored"``, ``"unconfirmed"``,
        ``"degenerate"``, ``"timed out"`` or ``"unrefined"``, which do not.
    route
        The methods that produced the result, in words.
    noise_level
        The deviation of the noise in each independent entry, if the residual is all noise.
    supported
        For each component, whether it explains more than noise of that level could.
    ties
        The modes, in groups that share one factor.
    nonnegative
        Whether the fit was constrained to non-negative factors.
    observed
        True on the entries that were fitted, or None if all were.
    rank_choice
        The evidence for the rank, or None if it was given.
    labels
        The labels of a `LabelledTensor`, or None.
    """

    relative_error: float
    status: str
    route: str
    noise_level: float
    supported: np.ndarray
    ties: Groups
    nonnegative: bool = False
    observed: Array | None = None
    rank_choice: RankChoice | None = None
    labels: Labels | None = None

    @property
    def converged(self) -> bool:
        return self.status in ("exact", "optimal")

    @property
    def fit(self) -> float:
        """1 - `relative_error`."""
        return 1 - self.relative_error

    @property
    def explained(self) -> float:
        """The share of the tensor's squared norm that the model explains."""
        return 1 - self.relative_error**2

    def summary(self) -> str:
        tied = [group for group in self.ties if len(group) > 1]
        doubtful = np.flatnonzero(~self.supported).tolist()
        facts = {
            "status": f"{self.status}: {STATUSES[self.status]}",
            "rank": self.rank_choice and self.rank_choice.describe(),
            "fit": f"{self.fit:.6f} (relative error {self.relative_error:.3g})",
            "route": self.route,
            "symmetric in": ", ".join(f"modes {group}" for group in tied) or None,
            "not supported": f"components {doubtful}, which noise could explain" if doubtful else None,
        }
        title = f"Decomposition of a {' x '.join(map(str, self.shape))} tensor into {plural(self.rank, 'component')}"
        return format_summary(title, facts)
