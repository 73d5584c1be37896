"""The checked options of one fit."""

from dataclasses import dataclass

from tensorsmooth.gmm._em.given import GivenStart


@dataclass(frozen=True)
class Settings:
    components: int | None
    """None to choose, up to `most_components`."""
    most_components: int
    covariance_type: str
    """One of `FAMILIES`, or "auto"."""
    variance: float | str | None
    order: int | None
    floor: float | None
    """The user's `reg_covar`."""
    tolerance: float | None
    most_steps: int
    fresh_starts: int | None
    """How many k-means++ starts to try after the first start; None lets the search decide."""
    start: GivenStart | None
    """The user's own start. EM then runs from it, with no search and no repair."""
