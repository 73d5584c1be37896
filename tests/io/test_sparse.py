import gzip
import tracemalloc

import numpy as np
import pytest
from scipy.io import savemat
from scipy.io.matlab import MatlabObject
from scipy.sparse import coo_array

from tensorsmooth.io import load_tensor

FORMS = ["frostt.tns", "frostt.tns.gz", "sptensor.tns", "shape.tns", "count.tns", "v5.mat", "v73.mat"]


@pytest.fixture
def write(tmp_path, save_v73):
    """Writes entries, given as {indices from 0: value}, in the form that the name says."""

    def written(name, entries, shape):
        path, form = tmp_path / name, name.partition(".")[0]
        fields = {"subs": np.array([*entries]) + 1.0, "vals": np.array([*entries.values()])}
        fields["size"] = np.array(shape, float)
        if form == "v5":
            record = np.empty((1, 1), dtype=[(field, object) for field in fields])
            record[0, 0] = tuple(fields.values())
            savemat(path, {"X": MatlabObject(record, "sptensor")})
        elif form == "v73":
            save_v73(path, {"X": ("sptensor", fields)})
        else:
            order, sizes, count = len(shape), " ".join(map(str, shape)), len(entries)
            text = {
                "frostt": "",
                "sptensor": f"sptensor\n{order}\n{sizes}\n{count}\n",
                "shape": f"{order}\n{sizes}\n",
                "count": f"{order} {count}\n{sizes}\n",
            }[form]
            text += "".join(f"{' '.join(str(i + 1) for i in at)} {value}\n" for at, value in entries.items())
            path.write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
        return path

    return written


def entries_of(tensor):
    assert isinstance(tensor, coo_array)
    return dict(zip(map(tuple, np.transpose(tensor.coords).tolist()), tensor.data.tolist(), strict=True))


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize("shape", [(2, 3, 4), (10**6,) * 3, (10**12, 10**6, 10**6, 10**6)])
def test_coordinates_stay_sparse(write, name, shape):
    entries = {tuple(size - 1 for size in shape): 2.5, (1,) * len(shape): -1.0}
    path = write(name, entries | {(0,) * len(shape): 0.0}, shape)
    tensor = load_tensor(path, sparse=True)
    assert (tensor.shape, tensor.dtype, entries_of(tensor)) == (shape, np.float64, entries)


@pytest.mark.parametrize("name", ["frostt.tns", "shape.tns"])
def test_memory_follows_the_entries(write, name):
    indices = np.random.default_rng(0).integers(10**6, size=(20_000, 3))
    path = write(name, dict.fromkeys(map(tuple, indices.tolist()), 1.0), (10**6,) * 3)
    tracemalloc.start()
    tensor = load_tensor(path, sparse=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert tensor.nnz == 20_000
    assert peak < 200 * tensor.nnz


def test_repeats_are_told_from_cells_whose_numbers_differ_by_two_to_the_64(write):
    entries = {(first, 5, 7): 1.0 for first in range(3)}
    path = write("shape.tns", entries, (3, 2**32, 2**32))
    assert entries_of(load_tensor(path, sparse=True)) == entries
    path.write_text(path.read_text() + "2 6 8 4\n")
    with pytest.raises(ValueError, match=r"\(2, 6, 8\) twice"):
        load_tensor(path, sparse=True)


def test_a_file_may_list_no_entries(tmp_path):
    (tmp_path / "t.tns").write_text("sptensor\n3\n2 3 4\n0\n")
    tensor = load_tensor(tmp_path / "t.tns", sparse=True)
    assert (tensor.shape, tensor.nnz) == ((2, 3, 4), 0)


@pytest.mark.parametrize("name", ["frostt.tns", "v5.mat", "v73.mat"])
def test_too_large_a_dense_array_names_the_option(write, name):
    with pytest.raises(ValueError, match=r"needs about .* sparse=True \(--sparse\)"):
        load_tensor(write(name, {(10**6 - 1,) * 3: 1.0}, (10**6,) * 3))


@pytest.mark.parametrize(
    ("cells", "count", "value", "expected"),
    [
        (2**20, 1, 1.0, np.ndarray),
        (2**20 + 1, 1, 1.0, coo_array),
        (2**20 + 1, 1, np.nan, np.ndarray),
        (1_100_000, 110_000, 1.0, np.ndarray),
        (1_100_000, 109_999, 1.0, coo_array),
    ],
)
def test_none_keeps_only_large_and_thin_tensors_sparse(write, cells, count, value, expected):
    path = write("shape.tns", {(0, 0, index): value for index in range(count)}, (1, 1, cells))
    assert type(load_tensor(path, sparse=None)) is expected


def test_a_dense_file_gives_its_nonzero_entries_only_on_request(tmp_path):
    values = np.zeros((2, 1024, 1024), "f4")
    values[1, 2, 3] = 4
    np.save(tmp_path / "t.npy", values)
    tensor = load_tensor(tmp_path / "t.npy", sparse=True)
    assert (tensor.shape, tensor.dtype, entries_of(tensor)) == (values.shape, np.float32, {(1, 2, 3): 4})
    assert type(load_tensor(tmp_path / "t.npy", sparse=None)) is np.ndarray


def test_missing_entries_and_labels_are_never_dropped(tmp_path, write):
    np.save(tmp_path / "t.npy", [[[1, np.nan]]])
    for path in (tmp_path / "t.npy", write("frostt.tns", {(0, 0, 0): np.nan}, (1, 1, 1))):
        with pytest.raises(ValueError, match=r"missing entries \(1 NaN\).*sparse=False"):
            load_tensor(path, sparse=True)
    rows = "".join(f"{i},{j},{k},1.5\n" for i, j, k in np.ndindex(2, 2, 2))
    (tmp_path / "t.csv").write_text("a,b,c,value\n" + rows)
    with pytest.raises(ValueError, match=r"has labels.*sparse=False"):
        load_tensor(tmp_path / "t.csv", sparse=True)
    assert list(load_tensor(tmp_path / "t.csv", sparse=None).labels) == ["a", "b", "c"]
    with pytest.raises(TypeError, match="give True, False, or None"):
        load_tensor(tmp_path / "t.npy", sparse="no")
