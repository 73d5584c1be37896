"""Files that an earlier release wrote must always open whole. Never regenerate them."""

import functools
import json
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import tensorsmooth as ts

FOLDER = Path(__file__).resolve().parents[1] / "released" / "format-1"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
DECOMPOSITIONS = ["exact-symmetric.npz", "labelled.npz", "masked-nonnegative.npz", "noisy.npz", "scanned.npz"]
SWEEP = {"dimension": 4, "rho": [0.01, 0.1], "trials": 20, "progress": False}


def assert_holds(value, node, arrays):
    """Check a value against one node of an archive's record, and take the arrays it names out of `arrays`."""
    match node:
        case {"class": name, "fields": fields}:
            assert type(value) is functools.reduce(getattr, name.split(".")[1:], ts)
            for field, item in fields.items():
                assert_holds(getattr(value, field), item, arrays)
        case {"array": name} | {"scalar": name}:
            assert isinstance(value, np.ndarray if "array" in node else np.generic)
            np.testing.assert_array_equal(value, arrays.pop(name), strict=True)
        case {"dict": pairs}:
            assert_holds(list(value.items()), pairs, arrays)
        case {"tuple": items} | ([*_] as items):
            assert isinstance(value, list if items is node else tuple)
            for part, item in zip(value, items, strict=True):
                assert_holds(part, item, arrays)
        case _:
            assert type(value) is type(node)
            np.testing.assert_equal(value, node)


def assert_holds_all_of(result, name):
    with np.load(FOLDER / name) as archive:
        arrays = dict(archive)
    record = json.loads(arrays.pop("tensorsmooth").item())
    assert record["version"] == 1
    assert_holds(result, record["result"], arrays)
    assert not arrays


def assert_matches(value, expected):
    if isinstance(expected, dict):
        assert list(value) == list(expected)
        assert_matches(list(value.values()), list(expected.values()))
    elif isinstance(expected, list):
        for pair in zip(value, expected, strict=True):
            assert_matches(*pair)
    elif isinstance(expected, float):
        assert value == pytest.approx(expected, rel=1e-9, abs=0)  # some are computed anew
    else:
        assert value == expected


def test_every_file_is_covered():
    assert {path.name for path in FOLDER.iterdir()} == {*EXPECTED, "expected.json", "sweep.db"}
    is_decomposition = [name for name in EXPECTED if isinstance(ts.io.load(FOLDER / name), ts.Decomposition)]
    assert sorted(is_decomposition) == DECOMPOSITIONS


@pytest.mark.parametrize("name", EXPECTED)
def test_it_opens_with_every_stored_field_and_expected_value(name):
    result = ts.io.load(FOLDER / name)
    assert_holds_all_of(result, name)
    for path, expected in EXPECTED[name].items():
        assert_matches(functools.reduce(getattr, path.split("."), result), expected)


@pytest.mark.parametrize("name", EXPECTED)
def test_it_prints_and_survives_saving_again(name, tmp_path):
    result = ts.io.load(FOLDER / name)
    printed = repr(result)
    assert printed.strip()
    assert "object at 0x" not in printed
    ts.io.save(tmp_path / name, result)
    again = ts.io.load(tmp_path / name)
    assert_holds_all_of(again, name)
    assert repr(again) == printed


@pytest.mark.parametrize("name", DECOMPOSITIONS)
def test_a_decomposition_gives_its_trust_figures(name):
    result = ts.io.load(FOLDER / name)
    assert result.unique is (None if name == "scanned.npz" else True)
    assert result.uniqueness.condition in repr(result)
    assert 1 <= result.condition_number < 100
    assert result.component_errors.shape == result.swamped.shape == (result.rank,)
    assert np.all(result.noise_errors > 0)
    assert np.all(result.noise_errors <= result.component_errors)
    assert np.all(result.component_errors <= (np.pi / 2 if name == "scanned.npz" else 0.1))


class CountingExecutor(ThreadPoolExecutor):
    tasks = 0

    def submit(self, *arguments):
        self.tasks += 1
        return super().submit(*arguments)


@pytest.mark.parametrize("rng", [0, None])
@pytest.mark.parametrize("more", [[], [1.0]])
def test_the_checkpoint_resumes_and_computes_only_new_cells(tmp_path, rng, more):
    copy = shutil.copyfile(FOLDER / "sweep.db", tmp_path / "sweep.db")
    with closing(sqlite3.connect(copy)) as database:
        rows = database.execute("SELECT cell, outcome FROM cells").fetchall()
    stored = sorted(
        (json.loads(cell) | json.loads(outcome) for cell, outcome in rows), key=lambda r: r["rho"]
    )
    with CountingExecutor(1) as executor:
        settings = SWEEP | {"rho": SWEEP["rho"] + more}
        result = ts.smoothing.sweep_sigma_min(**settings, rng=rng, checkpoint=copy, executor=executor)
    assert executor.tasks == len(more)
    assert result.table.to_dict("records")[:2] == stored
    assert f"{2 + len(more)} cells" in repr(result)
