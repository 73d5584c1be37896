"""The time limit and the progress bar, which every loop of a fit shares."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from tensorsmooth._base.checks import as_nonnegative
from tensorsmooth._base.progress import progress_bar

_BRIEF_STEPS = 12


@dataclass(frozen=True)
class Budget:
    deadline: float
    advance: Callable[..., None]
    is_brief: bool = False
    """Whether every loop is cut short, by a count and not by the clock, so that the result is repeatable."""
    is_shown: bool | None = False
    """The caller's `progress`, for work that has a bar of its own."""

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    @property
    def expired(self) -> bool:
        return self.seconds_left <= 0

    def steps(self, count: int, note: str) -> Iterator[int]:
        """Count up to `count` while there is time. The first step always runs, so that there is a result."""
        for step in range(min(count, _BRIEF_STEPS) if self.is_brief else count):
            if step and self.expired:
                return
            self.advance(note=note)
            yield step


@contextmanager
def budgeted(
    description: str, max_seconds: float | None, progress: bool | None, *, brief: bool = False
) -> Iterator[Budget]:
    seconds = (
        math.inf if max_seconds is None else as_nonnegative(max_seconds, "max_seconds", allow_zero=False)
    )
    with progress_bar(description, None, progress) as advance:
        yield Budget(time.monotonic() + seconds, advance, brief, progress)
