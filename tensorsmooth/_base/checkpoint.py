"""The finished cells of a sweep, as JSON in an SQLite file.

Each cell is one transaction under its own primary key, so a crash at any moment loses no finished
cell, and no cell can be stored twice.
"""

import functools
import hashlib
import json
import sqlite3
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import array_api_compat
import numpy as np

from tensorsmooth._base.arrays import to_host
from tensorsmooth._base.files import PathLike

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"TSsw")


def plain(value: Any) -> Any:
    """The value as it comes back from JSON: lists, dictionaries and Python scalars."""
    return json.loads(json.dumps(value, default=_listed))


def canonical(value: Any) -> str:
    """The same text for equal values, whatever their order of keys or number types: 1.0 becomes 1."""
    parsed = json.loads(json.dumps(value, default=_identity), parse_float=_simplest_number)
    return json.dumps(parsed, sort_keys=True)


def _simplest_number(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number


def _listed(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind != "c":
        return value.tolist()
    raise TypeError(
        f"a sweep cannot record the {type(value).__name__} {value!r}; "
        "use real numbers, strings, None, and lists or dictionaries of them"
    )


def _identity(value: Any) -> Any:
    """A stand-in that JSON can hold: a function's name, or an array's type, shape and hash."""
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if callable(value):
        name = getattr(value, "__qualname__", "<object>")
        if "<" in name:
            raise TypeError(f"a checkpoint cannot identify {value!r}; give a module-level function")
        return f"{value.__module__}.{name}"
    if array_api_compat.is_array_api_obj(value) and value.ndim > 0:
        array = to_host(value)
        return f"{array.dtype} array {array.shape} {hashlib.sha256(array.tobytes()).hexdigest()[:16]}"
    return _listed(value)


class Checkpoint:
    """The file of one sweep. Opening creates it, or checks that it has these settings and this seed.

    With `adopt_seed`, the file's seed replaces the given one. The settings named in `drawn` came from the
    same `rng` as the seed, so they are not compared; ``self.drawn`` holds the file's values for them.
    """

    def __init__(
        self,
        path: PathLike,
        settings: Mapping[str, Any],
        seed: int,
        *,
        adopt_seed: bool,
        drawn: Collection[str] = (),
    ) -> None:
        self.path = Path(path).absolute()
        if not self.path.parent.is_dir():
            raise ValueError(f"checkpoint is {path}, but its folder does not exist; create it first")
        wanted = {name: canonical(value) for name, value in settings.items()}
        with self._transaction() as database:
            if self.path.stat().st_size == 0:
                _create(database, wanted, seed)
            self._require_format(database)
            text, self.seed = database.execute("SELECT settings, seed FROM sweep").fetchone()
        saved = json.loads(text)
        adopted = {name: saved[name] for name in drawn if name in saved}
        self._require_same(saved, wanted | adopted)
        self.drawn = {name: json.loads(value) for name, value in adopted.items()}
        if not adopt_seed and self.seed != seed:
            raise self._refusal("was made with another rng", "pass the same rng or None")

    def load(self) -> dict[str, Any]:
        with self._transaction() as database:
            return {
                key: json.loads(text) for key, text in database.execute("SELECT cell, outcome FROM cells")
            }

    def save(self, key: str, outcome: Any) -> None:
        with self._transaction() as database:
            database.execute("INSERT OR IGNORE INTO cells VALUES (?, ?)", (key, json.dumps(outcome)))

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=60)) as database, database:
                database.execute("BEGIN IMMEDIATE")
                yield database
        except sqlite3.DatabaseError as error:
            raise self._refusal(f"cannot be used ({error})", "name the file of an earlier sweep") from error

    def _require_format(self, database: sqlite3.Connection) -> None:
        if database.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
            raise self._refusal("is the file of another program", "name the file of an earlier sweep")
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version != FORMAT_VERSION:
            raise self._refusal(
                f"has format version {version}, not {FORMAT_VERSION}", "use the tensorsmooth that wrote it"
            )

    def _require_same(self, saved: Mapping[str, str], wanted: Mapping[str, str]) -> None:
        changes = [
            f"{name} was {saved.get(name, 'absent')} and is now {wanted.get(name, 'absent')}"
            for name in sorted({*saved, *wanted})
            if saved.get(name) != wanted.get(name)
        ]
        if changes:
            raise self._refusal(f"was made with other settings ({', '.join(changes)})", "restore them")

    def _refusal(self, fault: str, cure: str) -> ValueError:
        return ValueError(f"checkpoint {self.path} {fault}; {cure}, or name a new file")


def _create(database: sqlite3.Connection, settings: Mapping[str, str], seed: int) -> None:
    database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
    database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    database.execute("CREATE TABLE sweep (settings TEXT, seed INTEGER)")
    database.execute("CREATE TABLE cells (cell TEXT PRIMARY KEY, outcome TEXT)")
    database.execute("INSERT INTO sweep VALUES (?, ?)", (json.dumps(settings), seed))
