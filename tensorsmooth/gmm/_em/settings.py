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
    tolerance: float | None
    most_steps: int
    fresh_starts: int | None
    start: GivenStart | None
    """With one, EM runs alone, with no search and no repair."""
