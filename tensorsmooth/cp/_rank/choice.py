"""The evidence for a rank: a scan over ranks, and the record of how one was chosen."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorsmooth._base.results import Result, format_summary
from tensorsmooth.cp._rank.walk import EQUAL, SIMILAR


@dataclass(frozen=True, eq=False, repr=False)
class RankScan(Result):
    """Least-squares fits of rank 1, 2, ... and the evidence for each. Every array has one entry per rank.

    Attributes
    ----------
    ranks
        The ranks that were fitted.
    relative_errors
        That of the best start. `explained` is the share of the squared norm that it explains.
    agreement
        The least congruence between a component of the best start and its partner in the second best:
        1 where both found the same components.
    term_conditioning
        The condition number of the best start's unit terms. It is 1 for orthogonal terms, and grows without
        bound as terms become dependent or cancel.
    sound
        Whether the components replicate: none could be noise, none cancel, and `split_half` is 0.95 or more.
    rank, reason
        The rank that `decompose` chooses, and why.
    held_out_error
        The relative error on 15% of the entries, of a fit to the others. It is NaN in the scan that
        `decompose` keeps, which does not need it.
    split_half
        The least congruence between a vector fitted to one half of the data and its partner fitted to the
        other half, with the noise evened out.
    core_consistency
        In percent. It is near 100 where the components do not interact, and falls at too high a rank.
    """

    ranks: np.ndarray
    relative_errors: np.ndarray
    agreement: np.ndarray
    term_conditioning: np.ndarray
    sound: np.ndarray
    rank: int
    held_out_error: np.ndarray | None = None
    split_half: np.ndarray | None = None
    core_consistency: np.ndarray | None = None
    reason: str = "it is the best supported"

    @property
    def explained(self) -> np.ndarray:
        return 1 - self.relative_errors**2

    def _columns(self) -> dict[str, np.ndarray]:
        """Files of format version 1 lack three of the columns, which are then NaN."""
        columns = {
            "rank": self.ranks,
            "relative_error": self.relative_errors,
            "agreement": self.agreement,
            "term_conditioning": self.term_conditioning,
            "sound": self.sound,
            "explained": self.explained,
            "held_out_error": self.held_out_error,
            "split_half": self.split_half,
            "core_consistency": self.core_consistency,
        }
        return {
            name: np.full(len(self.ranks), np.nan) if each is None else each for name, each in columns.items()
        }

    def to_frame(self) -> Any:
        """The scan as a pandas table, one row per rank."""
        import pandas as pd

        return pd.DataFrame(self._columns())

    def summary(self) -> str:
        columns = self._columns()
        cells = {
            "rank": [str(rank) for rank in self.ranks],
            "explained": [f"{share:.4%}" for share in self.explained],
            "held-out error": [f"{error:.4g}" for error in columns["held_out_error"]],
            "split half": [f"{cosine:.3f}" for cosine in columns["split_half"]],
            "core consistency": [
                "<0%" if each < 0 else f"{each:.0f}%" for each in columns["core_consistency"]
            ],
            "replicates": np.select(
                [self.sound, (columns["split_half"] >= SIMILAR) & (columns["split_half"] < EQUAL)],
                ["yes", "roughly"],
                "no",
            ).tolist(),
        }
        shown = [[name, *own] for name, own in cells.items() if not all("nan" in cell for cell in own)]
        aligned = ([cell.rjust(max(map(len, column))) for cell in column] for column in shown)
        lines = ("  " + "  ".join(row) for row in zip(*aligned, strict=True))
        return "\n".join([f"Rank scan: rank {self.rank}, because {self.reason}.", *lines])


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
