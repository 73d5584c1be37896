"""MATLAB files of versions 5 to 7.3, through mat-io. Each variable is read alone, so none blocks another."""

import re
import tempfile
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from scipy.io.matlab import matfile_version

from tensorsmooth.io._matlab_tags import copy_sound_variables
from tensorsmooth.io._source import parsing
from tensorsmooth.io._stored import Stored, choose, require_room
from tensorsmooth.io._toolbox import OBJECTS

# Importing mat-io switches one of pandas' options for the whole process, so it is switched back.
_OPTION = "future.infer_string"
with warnings.catch_warnings(action="ignore"), pd.option_context(_OPTION, pd.get_option(_OPTION)):
    import matio
    from matio.utils import MatlabOpaque

_KIND = "a MATLAB file"
_NUMERIC_CLASS = re.compile(r"(complex )?(double|single|logical|u?int\d+)")


def read_matlab(path: Path, variable: str | None) -> Any:
    with parsing(path, _KIND), path.open("rb") as file:
        version, _ = matfile_version(file)
    if version == 0:
        raise ValueError(f"{path} is not a MATLAB file of version 5 or later; save it with -v7")
    if version == 2:
        return _read_chosen(path, path, variable, [])
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "sound.mat")
        with parsing(path, _KIND), source.open("wb") as copy:
            faults = copy_sound_variables(path.read_bytes(), copy)
        return _read_chosen(path, source, variable, faults)


def _read_chosen(path: Path, source: Path, variable: str | None, faults: list[str]) -> Any:
    """`source` is the file to read, and `path` the name to give in messages."""

    def read(name: str) -> Any:
        with parsing(path, _KIND):
            return matio.load_from_mat(source, variable_names=[name], raw_data=True)[name]

    with parsing(path, _KIND):
        listed = _listed_in_hdf5(source) if source == path else matio.whosmat(source)
    wanted = [name for name in listed if name.casefold() == re.split(r"[.({]", variable or "")[0].casefold()]
    arrays: dict[str, Stored] = {}
    for name in wanted or listed:
        shape, kind = listed[name]
        if _NUMERIC_CLASS.fullmatch(kind):
            arrays |= {name: Stored(tuple(shape), partial(read, name))} if all(shape) else {}
        elif kind not in ("char", "sparse"):
            try:
                arrays |= {name + rest: array for rest, array in _arrays_in(path, read(name)).items()}
            except ValueError as error:
                faults.append(f"the variable {name} ({error.__cause__ or error})")
    unread = f"{path} cannot be read whole: it has {faults[0]}" if faults else ""
    try:
        chosen = choose(path, arrays, variable)
    except ValueError as error:
        raise ValueError(f"{unread}. {error}" if unread else str(error)) from None
    if unread and variable is None:
        warnings.warn(f"{unread}, which is passed over", stacklevel=4)
    if chosen.is_dense:
        require_room(path, chosen.shape)
    return chosen.read()


def _listed_in_hdf5(path: Path) -> dict[str, tuple[tuple[int, ...], str]]:
    """Each variable's shape and class. mat-io's own list fails whole on one unreadable variable."""
    listed = {}
    with h5py.File(path, "r") as file:
        for name, node in file.items():
            kind = np.bytes_(node.attrs.get("MATLAB_class", "")).decode()
            if not name.startswith("#") and not {"MATLAB_empty", "MATLAB_sparse"} & set(node.attrs):
                listed[name] = getattr(node, "shape", ())[::-1], kind  # MATLAB's first index runs fastest
    return listed


def _arrays_in(path: Path, value: Any) -> dict[str, Stored]:
    """The numeric arrays in a value, keyed by the way to them: ``.field``, ``{2}``, ``(2).field``."""
    if isinstance(value, MatlabOpaque):
        return _arrays_in_fields(path, value.classname, value.properties)
    if not isinstance(value, np.ndarray):
        return {}
    if value.dtype.kind in "biufc":
        return {"": Stored(value.shape, lambda: np.asarray(value))} if value.size else {}
    arrays: dict[str, Stored] = {}
    for number, item in enumerate(np.asarray(value).ravel(order="F"), start=1):
        if names := value.dtype.names:
            fields = {name: item[name] for name in names}
            inside = _arrays_in_fields(path, getattr(value, "classname", "struct"), fields)
            step = f"({number})" if value.size > 1 else ""
        else:
            inside, step = _arrays_in(path, item), f"{{{number}}}"
        arrays |= {step + rest: array for rest, array in inside.items()}
    return arrays


def _arrays_in_fields(path: Path, matlab_class: str, fields: Any) -> dict[str, Stored]:
    if not isinstance(fields, dict):
        return {}
    if names := getattr(getattr(fields.get("any"), "dtype", None), "names", None):  # what `saveobj` returned
        fields = {name: fields["any"].flat[0][name] for name in names}
    if matlab_class in OBJECTS:
        with parsing(path, f"a MATLAB file with a {matlab_class}"):
            stored = OBJECTS[matlab_class](path, fields)
        return {"": stored} if stored else {}
    return {
        f".{name}{rest}": array
        for name, value in fields.items()
        for rest, array in _arrays_in(path, value).items()
    }
