"""Results in .npz files: each array under its own name, and all else in one JSON record. No pickle."""

import dataclasses
import importlib
import json
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import array_api_compat
import numpy as np

from tensorsmooth._base.arrays import to_host
from tensorsmooth.io._source import parsing

FORMAT_VERSION = 2
"""Version 2 adds fields that have defaults, so version 1 is read in the same way."""
_RECORD = "tensorsmooth"
_KIND = "a saved result"


def write_archive(file: IO[bytes], result: object) -> None:
    arrays: dict[str, Any] = {}
    record = {"version": FORMAT_VERSION, "result": _encode(result, "", arrays)}
    arrays[_RECORD] = np.bytes_(json.dumps(record))
    np.savez(file, **arrays)


def read_archive(path: Path) -> Any:
    if not zipfile.is_zipfile(path):
        raise ValueError(f"{path} is not a whole .npz file; only results saved as .npz load back")
    with parsing(path, _KIND), np.load(path, allow_pickle=False) as arrays:
        record = json.loads(arrays[_RECORD].item()) if _RECORD in arrays else None
        if record is not None and record["version"] in range(1, FORMAT_VERSION + 1):
            return _decode(record["result"], arrays)
    if record is None:
        raise ValueError(
            f"{path} was not written by tensorsmooth.io.save; read plain arrays with load_tensor"
        )
    raise ValueError(
        f"{path} has format version {record['version']}, and this release reads up to version "
        f"{FORMAT_VERSION}; upgrade tensorsmooth"
    )


def _encode(value: Any, name: str, arrays: dict[str, Any]) -> Any:
    """`value` as JSON, in which every object names its kind. Its arrays go into `arrays`."""

    def part(key: object, item: Any) -> Any:
        return _encode(item, f"{name}.{key}" if name else str(key), arrays)

    if dataclasses.is_dataclass(value):
        instance: Any = value
        state = instance.__getstate__()  # lets a result compute its lazy fields first, as for pickle
        names = [f.name for f in dataclasses.fields(value) if f.init and f.metadata.get("saved", True)]
        fields = {key: part(key, state[key]) for key in names}
        return {"class": _class_name(type(value)), "fields": fields}
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, Mapping):
        return {"dict": [part(number, pair) for number, pair in enumerate(value.items())]}
    if isinstance(value, list | tuple):
        items = [part(number, item) for number, item in enumerate(value)]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, complex | np.generic) or array_api_compat.is_array_api_obj(value):
        arrays[name] = to_host(value)
        if not arrays[name].dtype.hasobject:
            return {"scalar" if isinstance(value, complex | np.generic) else "array": name}
    raise TypeError(
        f"result.{name} is a {type(value).__name__}, which cannot be saved; save its arrays instead"
    )


def _decode(node: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    match node:
        case {"class": name, "fields": fields}:
            return _find_class(name)(**{key: _decode(item, arrays) for key, item in fields.items()})
        case {"dict": pairs}:
            return dict(_decode(pairs, arrays))
        case {"tuple": items}:
            return tuple(_decode(items, arrays))
        case {"array": name}:
            return arrays[name]
        case {"scalar": name}:
            return arrays[name][()]
        case list():
            return [_decode(item, arrays) for item in node]
        case dict():
            raise ValueError(f"unknown kind of value {list(node)}")
    return node


def _class_name(cls: type) -> str:
    """The public name where there is one, so that saved files outlive a move between private modules."""
    if not cls.__module__.startswith("tensorsmooth."):
        raise TypeError(f"result holds a {cls.__name__}, which is not one of tensorsmooth's results")
    part = ".".join(cls.__module__.split(".")[:2])
    is_public = getattr(importlib.import_module(part), cls.__name__, None) is cls
    return f"{part if is_public else cls.__module__}.{cls.__name__}"


def _find_class(name: str) -> Any:
    """The class that a file names. Only this package's dataclasses are allowed, so no other code runs."""
    if re.fullmatch(r"tensorsmooth(\.(?!__)\w+){2,}", name):
        module, _, attribute = name.rpartition(".")
        cls = getattr(importlib.import_module(module), attribute)
        if (
            isinstance(cls, type)
            and dataclasses.is_dataclass(cls)
            and cls.__module__.startswith("tensorsmooth.")
        ):
            return cls
    raise ValueError(f"{name!r} is not one of tensorsmooth's results")
