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

_SUFFIXES = (".png", ".pdf", ".svg", ".jpg", ".jpeg", ".tif", ".tiff")


def add_plot_option(parser: argparse.ArgumentParser, subject: str) -> None:
    parser.add_argument("--plot", metavar="FIGURE", help=f"draw {subject} into a .png, .pdf or .svg file")


def require_figure_target(path: str | None, *, source: str | None = None) -> None:
    """Refuse a bad ``--plot`` before the work starts."""
    if path is None:
        return
    if Path(path).suffix.lower() not in _SUFFIXES:
        raise ValueError(f"--plot is {path!r}; end the name in one of {', '.join(_SUFFIXES)}")
    require_writable(path, source=source)


@contextmanager
def figure_file(arguments: argparse.Namespace, panels: int) -> Iterator["list[Axes]"]:
    """Yield the axes of a figure, then write it to ``--plot``, whole or not at all."""
    from matplotlib.figure import Figure

    from tensorsmooth.plot._panels import new_panels

    figure = Figure()
    yield new_panels(panels, figure)
    image = io.BytesIO()  # Matplotlib's writers turn a failed write into errors of their own
    figure.savefig(image, format=Path(arguments.plot).suffix[1:].lower(), dpi=150)
    with atomic_write(arguments.plot) as file:
        file.write(image.getbuffer())
    if not arguments.json:
        print(f"Figure saved to {arguments.plot}")
