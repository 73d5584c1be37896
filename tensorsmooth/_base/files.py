"""Writing a file whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]


def require_writable(path: PathLike, *, source: PathLike | None = None) -> None:
    """Refuse a target that cannot be written, or that is the input file `source` under any name."""
    target = Path(path)
    if not target.parent.is_dir():
        raise ValueError(f"cannot write {target}: the folder {target.parent} does not exist; create it first")
    if target.exists() and not target.is_file():
        raise ValueError(f"cannot write {target}: it is a folder or a device; give a file name")
    if source is not None and target.exists() and Path(source).exists() and target.samefile(source):
        raise ValueError(f"cannot write {target}: it is the input file; choose another name")
    if not os.access(target.resolve().parent, os.W_OK) or (
        target.exists() and not os.access(target, os.W_OK)
    ):
        raise ValueError(f"cannot write {target}: it or its folder is read-only; choose another place")


@contextmanager
def atomic_write(path: PathLike) -> Iterator[IO[bytes]]:
    """Yield a binary file that replaces `path` only when the block ends without an error.

    A symbolic link stays, and the file that it points to is replaced.
    """
    require_writable(path)
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():  # a private file stays private
                draft.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
