import gzip
import tracemalloc

import h5py
import numpy as np
import pytest
from scipy.io import savemat
from scipy.io.matlab import MatlabObject

from tensorsmooth.io import _npy, load_tensor
from tensorsmooth.io._matlab import MatlabOpaque, matio

RNG = np.random.default_rng(0)
WEIGHTS, FACTORS = np.array([3.0, 2.0]), [RNG.standard_normal((size, 2)) for size in (2, 3, 4)]
TENSOR = np.einsum("r,ir,jr,kr->ijk", WEIGHTS, *FACTORS)


def as_v5(value):
    if isinstance(value, tuple):
        kind, fields = value
        record = np.empty((1, 1), dtype=[(name, object) for name in fields])
        record[0, 0] = tuple(map(as_v5, fields.values()))
        return record if kind == "struct" else MatlabObject(record, kind)
    if isinstance(value, list):
        return np.fromiter(value, dtype=object)
    return value


@pytest.fixture(params=["v5", "v7.3"])
def matlab_file(request, tmp_path, save_v73):
    def write(**variables):
        if request.param == "v5":
            savemat(tmp_path / "t.MAT", {name: as_v5(value) for name, value in variables.items()})
        else:
            save_v73(tmp_path / "t.MAT", variables)
        return tmp_path / "t.MAT"

    return write


@pytest.mark.parametrize("tensor", [TENSOR, TENSOR * (1 + 2j), TENSOR[:1], TENSOR[:, None]])
def test_matlab_arrays_keep_their_axes(matlab_file, tensor):
    np.testing.assert_array_equal(load_tensor(matlab_file(X=tensor, y=np.eye(2))), tensor, strict=True)


@pytest.mark.parametrize(
    ("value", "name"),
    [
        (("tensor", {"data": TENSOR, "size": np.array([2, 3, 4])}), "X"),
        (("dataset", {"data": TENSOR, "userdata": np.ones((2, 2, 2))}), "X"),
        (
            (
                "sptensor",
                {"subs": np.argwhere(TENSOR) + 1, "vals": TENSOR.ravel(), "size": np.array([2, 3, 4])},
            ),
            "X",
        ),
        (("ktensor", {"lambda": WEIGHTS, "u": FACTORS}), "X"),
        (("struct", {"run": ("struct", {"signal": TENSOR})}), "X.run.signal"),
        ([np.eye(2), TENSOR], "X{2}"),
    ],
)
def test_matlab_objects_and_containers(matlab_file, value, name):
    path = matlab_file(X=value)
    np.testing.assert_allclose(load_tensor(path), TENSOR, atol=1e-14)
    np.testing.assert_allclose(load_tensor(path, variable=name), TENSOR, atol=1e-14)


def test_a_tucker_core_is_not_taken_for_the_tensor(matlab_file):
    with pytest.raises(ValueError, match="no array of order 3"):
        load_tensor(matlab_file(X=("ttensor", {"core": np.ones((2, 2, 2)), "u": FACTORS})))


def test_several_tensors_are_listed_and_one_can_be_chosen(matlab_file):
    path = matlab_file(A=TENSOR, B=2 * TENSOR[:, :2], y=np.eye(2))
    with pytest.raises(ValueError, match=r"several tensors: A \(2 x 3 x 4\), B \(2 x 2 x 4\);"):
        load_tensor(path)
    with pytest.raises(ValueError, match=r"named 'C'.*y \(2 x 2\)"):
        load_tensor(path, variable="C")
    np.testing.assert_array_equal(load_tensor(path, variable="b"), 2 * TENSOR[:, :2])


def test_plain_hdf5_keeps_its_axes_and_may_hold_cycles(tmp_path):
    with h5py.File(tmp_path / "t.h5", "w") as file:
        file["scan/signal"], file["scan/note"], file["scan/count"] = TENSOR, "text", 3
        file["scan/loop"], file["dangling"] = file["scan"], h5py.SoftLink("/absent")
    for variable in (None, "/scan/signal"):
        np.testing.assert_array_equal(load_tensor(tmp_path / "t.h5", variable=variable), TENSOR)


def test_numpy_files(tmp_path):
    np.save(tmp_path / "t.npy", np.asfortranarray(TENSOR, dtype=">f4"))
    np.testing.assert_array_equal(load_tensor(tmp_path / "t.npy"), TENSOR.astype("f4"), strict=True)
    np.savez_compressed(tmp_path / "t.npz", X=TENSOR, axis=np.arange(3), notes=np.array([{}]))
    np.testing.assert_array_equal(load_tensor(tmp_path / "t.npz"), TENSOR)


def test_a_large_npy_file_is_mapped_and_read_only(tmp_path):
    shape = (_npy.MAPPED_BYTES // 8 // 100 + 1, 10, 10)
    np.lib.format.open_memmap(tmp_path / "t.npy", mode="w+", shape=shape)[-1, -1, -1] = 7
    tensor = load_tensor(tmp_path / "t.npy")
    assert isinstance(tensor, np.memmap)
    assert (tensor.shape, tensor[-1, -1, -1], tensor.flags.writeable) == (shape, 7, False)


def test_pickled_arrays_are_refused(tmp_path):
    np.save(tmp_path / "t.npy", TENSOR.astype(object))
    with pytest.raises(ValueError, match="Python objects"):
        load_tensor(tmp_path / "t.npy")


def test_compressed_frostt(tmp_path):
    lines = [f"{i + 1}\t{j} {k + 1} {value}\r\n" for (i, j, k), value in np.ndenumerate(TENSOR)]
    (tmp_path / "t.tns.gz").write_bytes(gzip.compress(("\ufeff# note\n\n" + "".join(lines[::-1])).encode()))
    np.testing.assert_array_equal(load_tensor(tmp_path / "t.tns.gz"), TENSOR)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 1 1 2\n1 1 1 3\n", r"\(1, 1, 1\) twice"),
        ("1 1.5 1 2\n", "1.5 as an index"),
        ("1 -1 1 2\n", "-1 as an index"),
        ("1 1 1 2\n1 2 3\n", "at the line '1 2 3'.*same count"),
        ("# note\n1 1 1 2\n1 2 1 0,5\n2 2 2 1\n", "at the line '1 2 1 0,5'.*decimal mark"),
        ("# nothing\n", "no entries"),
        ("sptensor\n3\n2 2 2\n2\n1 1 1 5\n", "4 numbers for the entries.*calls for 8"),
        ("sptensor\n3\n2 2 2\n1\n1 3 1 5\n", "outside its shape"),
        ("tensor\n3\n2 2 2\n1\n2\n", "calls for 8"),
        ("ktensor\n3\n2 2 2\n1\n1\nmatrix\n2\n2 1\n1\n1\n", "lacks the 2 x 1 matrix"),
    ],
)
def test_tns_faults_are_named(tmp_path, text, cause):
    (tmp_path / "t.tns").write_text(text)
    with pytest.raises(ValueError, match=cause):
        load_tensor(tmp_path / "t.tns")


def test_huge_sparse_files_are_refused_before_allocating(tmp_path, matlab_file):
    (tmp_path / "frostt.tns").write_text("1 1 1 1\n1000000 1000000 1000000 2\n")
    (tmp_path / "toolbox.tns").write_text("sptensor\n3\n1000000 1000000 1000000\n1\n1 1 1 1\n")
    with h5py.File(tmp_path / "t.h5", "w") as file:
        file.create_dataset("X", shape=(10**6,) * 3, dtype="f8", chunks=(10, 10, 10))
    matlab_file(X=("sptensor", {"subs": np.ones((1, 3)), "vals": np.ones(1), "size": np.full(3, 1e6)}))
    tracemalloc.start()
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match=r"1000000 x 1000000 x 1000000 .* needs about"):
            load_tensor(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e7


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("matrix\n2\n2 3\n1\n2\n3\n4\n5\n6\n", [[1, 3, 5], [2, 4, 6]]),
        ("matrix\n2\n2 3\n1 3 5\n2 4 6\n", [[1, 3, 5], [2, 4, 6]]),
        ("3\n1 2 2\n1 1 2 5.5\n", [[[0, 5.5], [0, 0]]]),
        ("3 1\n1 2 2\n1 1 2 5.5\n", [[[0, 5.5], [0, 0]]]),
    ],
)
def test_text_matrices_and_shape_lines(tmp_path, text, expected):
    (tmp_path / "t.tns").write_text(text)
    np.testing.assert_array_equal(load_tensor(tmp_path / "t.tns"), expected)


def test_hdf5_fill_values_and_packing_are_decoded(tmp_path):
    with h5py.File(tmp_path / "t.h5", "w") as file:
        file["packed"] = np.array([[[-99, 2, 4]]], "int16")
        file["packed"].attrs.update({"_FillValue": [-99], "scale_factor": 0.5, "add_offset": 10.0})
        file.create_dataset("unwritten", (1, 1, 3), "f8", fillvalue=-1e30)[0, 0, 1:] = [11, 12]
    for name in ("packed", "unwritten"):
        np.testing.assert_array_equal(load_tensor(tmp_path / "t.h5", variable=name), [[[np.nan, 11, 12]]])


def cells(*rows):
    array = np.empty((len(rows), len(rows[0])), dtype=object)
    for row, column in np.ndindex(array.shape):
        array[row, column] = np.array(rows[row][column], ndmin=1)
    return array


@pytest.mark.parametrize(
    ("saved", "field"), [("old", "includ"), ("old", "include"), ("v7", "include"), ("v7.3", "include")]
)
def test_a_dataset_keeps_its_exclusions_and_axes(tmp_path, saved, field):
    fields = {
        "data": TENSOR,
        field: cells([[1.0, 2]], [[1.0, 3]], [[2.0, 3, 4]]),
        "axisscale": cells([[], ""], [[250.0, 260, 270], "nm"], [[], ""]),
        "label": cells([["a ", "bb"], "sample"], [[], ""], [[], ""]),
    }
    if saved == "old":
        savemat(tmp_path / "t.mat", {"X": as_v5(("dataset", fields))})
    else:
        matio.save_to_mat(tmp_path / "t.mat", {"X": MatlabOpaque(fields, "dataset")}, version=saved)
    tensor = load_tensor(tmp_path / "t.mat")
    np.testing.assert_array_equal(tensor.values, TENSOR[:, ::2, 1:])
    assert tensor.labels == {"sample": ("a", "bb"), "nm": (250, 270), "mode 3": (2, 3, 4)}


def test_a_damaged_variable_blocks_no_other(tmp_path):
    path = tmp_path / "t.mat"
    savemat(path, {"bad": np.arange(50.0), "X": TENSOR}, do_compression=True)
    content = path.read_bytes()
    path.write_bytes(content[:150] + bytes(8) + content[158:])
    np.testing.assert_array_equal(load_tensor(path, variable="X"), TENSOR)
    with pytest.warns(UserWarning, match="a damaged variable"):
        np.testing.assert_array_equal(load_tensor(path), TENSOR)
    with pytest.raises(ValueError, match="a damaged variable"):
        load_tensor(path, variable="bad")


def test_options_that_do_not_apply_are_refused(tmp_path):
    np.save(tmp_path / "t.npy", TENSOR)
    with pytest.raises(ValueError, match="holds one array"):
        load_tensor(tmp_path / "t.npy", variable="X")
    with pytest.raises(ValueError, match="not a table"):
        load_tensor(tmp_path / "t.npy", columns=[1, 2])
    with pytest.raises(ValueError, match="no known format"):
        load_tensor((tmp_path / "t.npy").rename(tmp_path / "t.xlsx"))


class TestPublishedFiles:
    @pytest.fixture
    def load(self, shared_data):
        return lambda name: load_tensor(shared_data / "tensors" / name)

    def test_amino_acids_as_array_and_as_object(self, load):
        assert load("amino_claus.mat").shape == (5, 201, 61)
        np.testing.assert_allclose(load("aminoacids_ttb.mat"), load("amino_claus.mat"))

    def test_missing_cells_and_small_integers(self, load):
        assert np.isnan(load("sugar.mat")).sum() == 16 * 268
        assert (load("brod.mat").shape, load("brod.mat").dtype) == ((10, 11, 8), np.float64)

    @pytest.mark.parametrize("name", ["matjl_v7_array.mat", "matjl_v73_array.mat"])
    def test_axis_order(self, load, name):
        np.testing.assert_array_equal(load(name), np.dstack([[[1, 3], [4, 2]], [[1, 2], [3, 4]]]))

    @pytest.mark.parametrize("name", ["pyttb_tensor", "pyttb_sptensor", "pyttb_ktensor"])
    def test_toolbox_text_against_pyttb(self, load, shared_data, name):
        reference = pytest.importorskip("pyttb").import_data(str(shared_data / "tensors" / f"{name}.tns"))
        expected = reference.double()
        np.testing.assert_array_equal(load(f"{name}.tns"), expected)

    def test_counting_from_zero(self, load):
        np.testing.assert_array_equal(load("pyttb_sptensor_0_based.tns"), load("pyttb_sptensor.tns"))
        np.testing.assert_array_equal(load("splatt_small4_zeroidx.tns"), load("splatt_small4.tns"))

    def test_absent_cells_are_zeros(self, load):
        expected = np.zeros((3, 3, 3))
        np.fill_diagonal(expected, [1, 2, 3])
        np.testing.assert_array_equal(load("ttb_sptensor_small.tns"), expected)
        assert load("splatt_small.tns").tolist() == [[[0, 3], [1, 0], [2, 0]], [[4, 0], [0, 6], [5, 0]]]

    @pytest.mark.parametrize(
        ("name", "cause"),
        [
            ("pyttb_invalid_dims.tns", "3 numbers for the shape"),
            ("pyttb_invalid_type.tns", "starts with 'list'"),
            ("matjl_v73_struct.mat", r"no array of order 3.*s\.b \(1 x 2\)"),
            ("matjl_v73_complex.mat", r"imaginary \(1 x 7\)"),
        ],
    )
    def test_refusals(self, load, name, cause):
        with pytest.raises(ValueError, match=cause):
            load(name)
