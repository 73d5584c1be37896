"""A progress bar that appears on long runs in a terminal or notebook, and is silent otherwise."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_DELAY_SECONDS = 1.0


def _is_interactive() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def progress_bar(
    description: str, total: int | None, show: bool | None, *, unit: str = "step"
) -> Iterator[Callable[..., None]]:
    """Yield ``advance(count=1, note=None)``. `show` forces the bar on or off; None decides by the stream."""
    if not (_is_interactive() if show is None else show):
        yield lambda count=1, note=None: None
        return

    from tqdm.auto import tqdm

    with tqdm(
        desc=description, total=total, unit=unit, leave=False, delay=0 if show else _DELAY_SECONDS
    ) as bar:

        def advance(count: int = 1, note: str | None = None) -> None:
            if note is not None:
                bar.set_postfix_str(note, refresh=False)
            bar.update(count)

        yield advance
