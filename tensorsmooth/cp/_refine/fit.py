"""What the refiner returns."""

import enum
from dataclasses import dataclass

from tensorsmooth.multilinear._model import Model


class Stop(enum.Enum):
    """Why the refiner stopped."""

    STATIONARY = "further steps would gain next to nothing"
    DEGENERATE = "terms grow without bound and cancel, so that no best fit of this rank lies ahead"
    UNFINISHED = "the steps or the time ran out, or the goal was out of reach"
    ROUGH = "it went only as far as a comparison of ranks needs"
    UNREFINED = "no optimum was sought"


@dataclass(frozen=True)
class Fit:
    """A model with unit columns, its squared residual, and the methods that led to it."""

    model: Model
    loss: float
    stop: Stop
    route: tuple[str, ...] = ()
    is_minimal: bool = False
    """Whether the start has shown already that fewer terms cannot fit as well."""
    scatter: float | None = None
    """As in `Slope`."""

    @property
    def rank(self) -> int:
        return self.model.rank

    @property
    def is_stationary(self) -> bool:
        return self.stop is Stop.STATIONARY

    @property
    def is_stuck(self) -> bool:
        return self.stop in (Stop.UNFINISHED, Stop.DEGENERATE)

    @property
    def is_degenerate(self) -> bool:
        return self.stop is Stop.DEGENERATE
