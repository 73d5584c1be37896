import numpy as np
import pandas as pd
import pytest

from tensorsmooth.io import load_tensor

LABELS = {
    "Region": ("NA", "EU", "Asia, east"),
    "dose": ("0.5", "2", "10"),
    "day": ("2020-01-02", "2020-01-09"),
}
TENSOR = np.random.default_rng(0).standard_normal((3, 3, 2))


@pytest.fixture
def frame():
    index = pd.MultiIndex.from_product([LABELS["Region"], [0.5, 2, 10], LABELS["day"]], names=list(LABELS))
    return pd.DataFrame({"signal": TENSOR.ravel()}, index=index).reset_index()


@pytest.fixture
def load(tmp_path):
    def load(table, **options):
        text = table if isinstance(table, str) else table.to_csv(index=False)
        (tmp_path / "t.csv").write_bytes(text.encode())
        return load_tensor(tmp_path / "t.csv", **options)

    return load


@pytest.mark.parametrize("form", [{}, {"sep": ";", "decimal": ","}, {"sep": "\t"}, {"index": True}])
@pytest.mark.parametrize("title", ["", "\ufeffPlate 4\r\n\r\n"])
def test_values_and_labels(load, frame, form, title):
    tensor = load(title + frame.to_csv(**{"index": False} | form))
    np.testing.assert_array_equal(tensor.values, TENSOR)
    assert list(tensor.labels.items()) == list(LABELS.items())


@pytest.mark.parametrize(
    "labels", [("007", "02134"), ("1.1", "1.10"), ("9" * 22 + "1", "9" * 22 + "2"), ("1E5", "2E5")]
)
def test_labels_are_kept_as_typed(load, labels):
    rows = "".join(f"{a},{b},{c},1\n" for a in labels for b in "xy" for c in "pq")
    assert load("id,b,c,value\n" + rows).labels["id"] == labels


def test_no_header_and_numbers_in_any_order(load):
    rows = [f"{i},{j},{k},{value}\n" for (i, j, k), value in np.ndenumerate(TENSOR)]
    np.testing.assert_array_equal(load("".join(rows[::-1])).values, TENSOR)


def test_absent_and_empty_cells_are_missing(load, frame):
    frame = frame.astype({"signal": object})
    frame.loc[0, "signal"], frame.loc[2, "signal"] = "", "NA"
    expected = TENSOR.copy()
    expected.flat[[0, 2, 5]] = np.nan
    np.testing.assert_array_equal(load(frame.drop(5)).values, expected)


@pytest.mark.parametrize("shape", [(30, 30, 30), (12, 12, 12, 12, 12)])
def test_a_thinly_observed_tensor_keeps_every_mode(load, shape):
    cells = np.random.default_rng(1).choice(np.prod(shape), 120, replace=False)
    table = pd.DataFrame(dict(zip("abcde", np.unravel_index(cells, shape), strict=False))).assign(y=1.5)
    values = load(table).values
    assert (values.ndim, np.nansum(values)) == (len(shape), 180)


def test_notes_and_groups_are_not_modes(load, frame):
    frame.insert(1, "group", frame["Region"].map({"NA": "west", "EU": "west", "Asia, east": "east"}))
    frame.insert(0, "id", [f"well {row}" for row in frame.index])
    with pytest.warns(UserWarning, match="left out: id, group, note"):
        np.testing.assert_array_equal(load(frame.assign(note="checked")).values, TENSOR)


def test_the_only_measured_column_may_stand_anywhere(load, frame):
    np.testing.assert_array_equal(load(frame.iloc[:, ::-1]).values, TENSOR.T)


def test_a_misspelt_label_is_pointed_out(load, frame):
    frame.loc[7, "Region"] = "eu"
    with pytest.warns(UserWarning, match="line 9, column 'Region' holds 'eu'"):
        load(frame)


def test_a_second_measurement_is_not_guessed_at(load, frame):
    frame["spread"] = np.abs(frame["signal"]) / 7
    with pytest.raises(ValueError, match=r"may hold the values \(signal, spread\)"):
        load(frame)
    with pytest.warns(UserWarning, match="left out: spread"):
        np.testing.assert_array_equal(load(frame, variable="SIGNAL").values, TENSOR)
    np.testing.assert_array_equal(load(frame, columns="day,dose,region,signal").values, TENSOR.T)


@pytest.mark.parametrize("values", [TENSOR.ravel(), np.arange(18) % 4])
def test_values_in_the_first_column_are_not_taken_for_a_mode(load, values):
    indices = np.argwhere(TENSOR)
    table = pd.DataFrame({"y": values, "i": indices[:, 0], "j": indices[:, 1], "k": indices[:, 2]})
    with pytest.raises(ValueError, match=r"may hold the values \(y, k\)"):
        load(table)
    np.testing.assert_array_equal(load(table, variable="y").values.ravel(), values)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda frame: pd.concat([frame, frame[1:2]]), "lines 3 and 20, give the same entry"),
        (lambda frame: frame.assign(Region=frame["Region"].mask(frame.index == 4)), "line 6.*no label"),
        (
            lambda frame: frame.assign(signal=frame["signal"].mask(frame.index == 4, np.inf)),
            "line 6.*infinite",
        ),
        (lambda frame: frame.assign(signal=["#REF!", *frame["signal"][1:]]), "line 2.*#REF!"),
        (lambda frame: frame[::2].drop(columns="day"), "only 2 columns"),
        (lambda frame: frame.assign(spread=frame["signal"] / 7, note="ok"), "no numbers in its last column"),
        (lambda frame: frame.assign(dose=["#REF!", *frame["dose"][1:]]), "line 2.*other labels are numbers"),
    ],
)
def test_faults_are_named(load, frame, change, cause):
    with pytest.raises(ValueError, match=cause):
        load(change(frame))
