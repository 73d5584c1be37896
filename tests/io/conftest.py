import h5py
import numpy as np
import pytest


def _store(group, name, value):
    """Lay out a value as MATLAB 7.3 does: (class, fields) for objects, lists for cells, axes reversed."""
    if isinstance(value, tuple):
        node, kind = group.create_group(name), value[0]
        if kind != "struct":
            node.attrs["MATLAB_object_decode"] = np.int32(2)
        for field, item in value[1].items():
            _store(node, field, item)
    elif isinstance(value, list):
        refs = group.file.require_group("#refs#")
        links = [[_store(refs, str(len(refs)), item).ref] for item in value]
        node, kind = group.create_dataset(name, data=links, dtype=h5py.ref_dtype), "cell"
    else:
        data = np.ascontiguousarray(np.atleast_2d(value).T)
        if np.iscomplexobj(data):
            data = data.view([("real", "f8"), ("imag", "f8")])
        node, kind = group.create_dataset(name, data=data), "double"
    node.attrs["MATLAB_class"] = np.bytes_(kind)
    return node


@pytest.fixture(scope="session")
def save_v73():
    def save(path, variables):
        with h5py.File(path, "w", userblock_size=512) as file:
            for name, value in variables.items():
                _store(file, name, value)
        with path.open("r+b") as file:
            file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")

    return save
