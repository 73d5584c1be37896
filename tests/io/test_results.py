import dataclasses
import json

import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat

import tensorsmooth as ts
from tensorsmooth.io import load, save


@pytest.fixture(scope="module")
def result():
    rng = np.random.default_rng(0)
    tensor = np.einsum("ir,jr,kr->ijk", *(rng.standard_normal((3, 2)) for _ in range(3)))
    labels = {"=site": ("a", "=1+1", "Zürich"), "shift": ("-1", "0", "1"), "day": ("Mon", "Tue", "Wed")}
    return ts.decompose(ts.LabelledTensor(tensor + 1e-4 * rng.standard_normal(tensor.shape), labels), 2)


def assert_same(loaded, saved):
    assert type(loaded) is type(saved)
    if dataclasses.is_dataclass(saved):
        for field in dataclasses.fields(saved):
            assert_same(getattr(loaded, field.name), getattr(saved, field.name))
    elif isinstance(saved, dict):
        assert_same(list(loaded.items()), list(saved.items()))
    elif isinstance(saved, list | tuple):
        for pair in zip(loaded, saved, strict=True):
            assert_same(*pair)
    else:
        np.testing.assert_array_equal(loaded, saved, strict=True)


def test_a_decomposition_loads_back_whole(tmp_path, result):
    save(tmp_path / "r.npz", result)
    assert_same(load(tmp_path / "r.npz"), result)
    with np.load(tmp_path / "r.npz") as arrays:
        np.testing.assert_array_equal(arrays["factors.1"], result.factors[1])


def test_every_kind_of_field_loads_back(tmp_path):
    inner = ts.Model(np.ones(0, "f4"), [np.ones((2, 0), "c8")] * 3)
    fields = (None, True, 2**70, float("inf"), float("nan"), "é", np.float32(0.1), {(0, 1): [inner]}, ())
    save(tmp_path / "r.npz", ts.Model(np.ones(1), fields))
    assert_same(load(tmp_path / "r.npz").factors, fields)


def test_arrays_of_other_libraries_load_as_numpy(tmp_path, to_library):
    save(tmp_path / "r.npz", ts.Model(to_library(np.ones(1)), [to_library(np.ones((2, 1)))] * 3))
    assert_same(load(tmp_path / "r.npz"), ts.Model(np.ones(1), [np.ones((2, 1))] * 3))


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"version": 3, "result": None}, "format version 3.*upgrade"),
        ({"version": 1, "result": {"class": "builtins.dict", "fields": {}}}, "not one of"),
        ({"version": 1, "result": {"class": "tensorsmooth.io.save", "fields": {}}}, "not one of"),
        ({"version": 1, "result": {"class": "tensorsmooth.__main__.main", "fields": {}}}, "not one of"),
        ({"version": 1, "result": {"array": "pickled"}}, "allow_pickle"),
    ],
)
def test_a_file_can_name_only_results_and_plain_arrays(tmp_path, record, cause):
    np.savez(tmp_path / "r.npz", tensorsmooth=json.dumps(record), pickled=np.array([{}]))
    with pytest.raises(ValueError, match=cause):
        load(tmp_path / "r.npz")


def test_a_failed_save_keeps_the_old_file(tmp_path):
    (tmp_path / "r.npz").write_bytes(b"old")
    with pytest.raises(TypeError, match=r"result\.factors\.0"):
        save(tmp_path / "r.npz", ts.Model(np.ones(1), [np.array([{}])]))
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_bad_arguments(tmp_path, result):
    with pytest.raises(ValueError, match=r"\.npz, \.mat or \.csv"):
        save(tmp_path / "r.xlsx", result)
    with pytest.raises(TypeError, match=r"save\(path, result\)"):
        save(result, tmp_path / "r.npz")
    with pytest.raises(TypeError, match="no factors"):
        save(tmp_path / "r.csv", ts.io.Table(np.ones((1, 1)), ("x",)))


def test_matlab_export(tmp_path, result):
    save(tmp_path / "r.mat", result)
    variables = loadmat(tmp_path / "r.mat")
    np.testing.assert_array_equal(variables["weights"], result.weights[:, None])
    np.testing.assert_array_equal(list(variables["factors"].ravel()), result.factors)
    assert variables["relative_error"].item() == result.relative_error
    assert [label.item() for label in variables["labels"][0, 0].ravel()] == ["a", "=1+1", "Zürich"]


def test_csv_export(tmp_path, result):
    save(tmp_path / "r.csv", result, errors=False)
    table = pd.read_csv(tmp_path / "r.csv")
    np.testing.assert_allclose(table.iloc[:, 2:], np.vstack([result.weights, *result.factors]), rtol=1e-12)
    assert table["mode"].unique().tolist() == ["weight", "'=site", "shift", "day"]
    assert table["label"][1:5].tolist() == ["a", "'=1+1", "Zürich", "-1"]


@pytest.mark.parametrize("options", [{}, {"errors": True}])
def test_exports_carry_the_errors(tmp_path, result, options):
    save(tmp_path / "r.csv", result, **options)
    table = pd.read_csv(tmp_path / "r.csv")
    assert list(table) == ["mode", "label", "component 0", "component 1", "error 0", "error 1"]
    np.testing.assert_allclose(table.iloc[1:, 4:], np.vstack(result.loading_errors), rtol=1e-9)
    save(tmp_path / "r.mat", result, **options)
    errors = loadmat(tmp_path / "r.mat")["loading_errors"]
    np.testing.assert_array_equal(list(errors.ravel()), result.loading_errors)


def test_errors_can_be_left_out_or_demanded(tmp_path, result):
    model = ts.Model(result.weights, result.factors)
    for saved, errors in [(result, False), (model, None)]:
        save(tmp_path / "r.mat", saved, errors=errors)
        assert "loading_errors" not in loadmat(tmp_path / "r.mat")
    with pytest.raises(TypeError, match="no error estimates"):
        save(tmp_path / "r.mat", model, errors=True)


@pytest.mark.parametrize("name", ["r.csv", "r.mat"])
def test_a_result_without_components_is_exported(tmp_path, name):
    empty = ts.decompose(np.zeros((2, 3, 4)))
    save(tmp_path / name, empty)
    assert (empty.rank, (tmp_path / name).exists()) == (0, True)


def test_csv_export_of_complex_factors_without_labels(tmp_path):
    save(tmp_path / "r.csv", ts.Model(np.array([2.0]), [np.array([[1 - 3j]])] * 3))
    assert (tmp_path / "r.csv").read_text().splitlines()[:3] == [
        "mode,label,component 0 real,component 0 imaginary",
        "weight,,2.0,0.0",
        "mode 0,0,1.0,-3.0",
    ]
