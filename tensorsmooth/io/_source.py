"""What every reader shares: one style of error for a file that is absent, empty or damaged."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from tensorsmooth._base.files import PathLike


def existing_file(path: PathLike) -> Path:
    file = Path(path)
    if file.is_dir():
        raise ValueError(f"{file} is a folder; give the name of a file")
    if not file.is_file():
        raise FileNotFoundError(f"{file} does not exist, or is not an ordinary file; check the name")
    if file.stat().st_size == 0:
        raise ValueError(f"{file} is empty; save or copy it again")
    return file


def open_text(path: Path) -> IO[str]:
    """UTF-8 text, gzipped if its name ends in ``.gz``. Other bytes are escaped, as comments may hold them."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig", errors="backslashreplace")


@contextmanager
def parsing(path: Path, kind: str) -> Iterator[None]:
    """Wrap a call into another library's parser, which may raise anything on a damaged file."""
    try:
        yield
    except PermissionError:
        raise
    except Exception as error:
        cause = str(error).strip()[:200] or type(error).__name__
        raise ValueError(
            f"{path} cannot be read as {kind} ({cause}); check that it is whole and its suffix right"
        ) from error
