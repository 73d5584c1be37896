"""The evidence for a rank: a scan over ranks, and the record of how one was chosen."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorsmooth._base.results import Result, format_summary


@dataclass(frozen=True, eq=False, repr=False)
class RankScan(Result):
    """Fits of rank 1, 2, ... from several starts each. Every array has one entry per rank.

    Attributes
    ----------
    ranks
        The ranks that were fitted.
    relative_errors
        That of the best start.
    agreement
        The least congruence between a component of the best start and its partner in the second best:
        1 where both found the same components.
    term_conditioning
        The condition number of the best start's unit terms. It is 1 for orthogonal terms, and grows without
        bound as terms become dependent or cancel.
    sound
        Whether the fit is stationary, the starts agree, and no component could be noise.
    rank
        The best-supported rank: the last sound one after which the gain in fit collapses, or else the last
        of the first run of sound ones.
    """

    ranks: np.ndarray
    relative_errors: np.ndarray
    agreement: np.ndarray
    term_conditioning: np.ndarray
    sound: np.ndarray
    rank: int

    def to_frame(self) -> Any:
        """The scan as a pandas table, one row per rank."""
        import pandas as pd

        return pd.DataFrame(
            {
                "rank": self.ranks,
                "relative_error": self.relative_errors,
                "agreement": self.agreement,
                "term_conditioning": self.term_conditioning,
                "sound": self.sound,
            }
        )

    def summary(self) -> str:
        rows = zip(
            self.ranks, self.relative_errors, self.agreement, self.term_conditioning, self.sound, strict=True
        )
        lines = [
            f"  {rank:>4}  {1 - error:8.6f}  {agreement:9.3f}  {spread:12.3g}  {'yes' if sound else 'no'}"
            for rank, error, agreement, spread, sound in rows
        ]
        title = f"Rank scan: rank {self.rank} is best supported"
        return "\n".join([title, "  rank       fit  agreement  conditioning  sound", *lines])


@dataclass(frozen=True, eq=False, repr=False)
class RankChoice(Result):
    """How the rank was found.

    Attributes
    ----------
    clear
        True where the model leaves only rounding or white noise, and every component stands well above it.
        False where the rank is a choice that the evidence supports best.
    reason
        The evidence, in words.
    singular_values
        Those of the flattening that was examined, relative to the largest.
    scan
        The scan over ranks, where one was needed.
    """

    clear: bool
    reason: str
    singular_values: np.ndarray
    scan: RankScan | None = None

    def describe(self) -> str:
        return f"{'found' if self.clear else 'a choice'}: {self.reason}"

    def summary(self) -> str:
        leading = np.array2string(self.singular_values[:8], precision=3)
        return format_summary(f"Rank {self.describe()}", {"leading singular values": leading})
