"""The ``--plot`` option. Figures are drawn without pyplot, so they need no screen."""

import argparse
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from tensorsmooth._base.files import atomic_write, require_writable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SUFFIXES = (".png", ".pdf", ".svg", ".jpg", ".jpeg", ".tif", ".tiff")


def add_plot_option(parser: argparse.ArgumentParser, subject: str) -> None:
    parser.add_argument("--plot", metavar="FIGURE", help=f"draw {subject} into a .png, .pdf or .svg file")


def require_figure_target(path: str | None, *, source: str | None = None, flag: str = "--plot") -> None:
    """Refuse a bad ``--plot`` before the work starts."""
    if path is None:
        return
    if Path(path).suffix.lower() not in _SUFFIXES:
        raise ValueError(f"{flag} is {path!r}; end the name in one of {', '.join(_SUFFIXES)}")
    require_writable(path, source=source)


@contextmanager
def figure_file(arguments: argparse.Namespace, panels: int) -> Iterator["list[Axes]"]:
    """Yield the axes of a figure, then write it to ``--plot``."""
    from tensorsmooth.plot._panels import new_panels

    with empty_figure(arguments.plot, is_quiet=arguments.json) as figure:
        yield new_panels(panels, figure)


@contextmanager
def empty_figure(path: str, *, is_quiet: bool) -> Iterator["Figure"]:
    """Yield a figure, then write it to `path`, whole or not at all."""
    from matplotlib.figure import Figure

    figure = Figure()
    yield figure
    image = io.BytesIO()  # Matplotlib's writers turn a failed write into errors of their own
    figure.savefig(image, format=Path(path).suffix[1:].lower(), dpi=150)
    with atomic_write(path) as file:
        file.write(image.getbuffer())
    if not is_quiet:
        print(f"Figure saved to {path}")
