import json

import numpy as np
import pytest

from tensorsmooth import gmm
from tensorsmooth.cli import main

MEANS = [[0, 0], [8, 8]]
ROWS, LABELS = gmm.sample([0.25, 0.75], MEANS, 1000, return_labels=True, rng=0)


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "samples.csv"
    np.savetxt(path, np.column_stack([np.arange(1000), ROWS]), delimiter=",", header="id,x,y", comments="")
    return path


def report(capsys, *arguments):
    assert main(["gmm", *map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize(
    "options",
    [
        ["-k", "auto"],
        ["--components", 2, "--covariance", "full"],
        ["-k", 2, "--no-refine", "--variance", 1, "--order", 3],
    ],
)
def test_chosen_columns_give_the_mixture(capsys, table, options):
    found = report(capsys, table, "--columns", "x,y", *options)
    assert (found["columns"], found["components"], found["converged"]) == (["x", "y"], 2, True)
    np.testing.assert_allclose(found["weights"], [0.25, 0.75], atol=0.03)
    np.testing.assert_allclose(found["means"], MEANS, atol=0.2)


def test_npy_gives_the_same_as_csv(capsys, table, tmp_path):
    np.save(tmp_path / "samples.npy", ROWS)
    from_csv = report(capsys, table, "--components", 2, "--columns", "2-3")
    np.testing.assert_allclose(
        report(capsys, tmp_path / "samples.npy", "--components", 2)["means"], from_csv["means"]
    )


def test_labels_are_written_and_a_summary_is_printed(capsys, table, tmp_path):
    labels = tmp_path / "labels.csv"
    assert main(["gmm", str(table), "-k", "2", "--columns", "x,y", "--labels", str(labels)]) == 0
    assert "Mixture of 2 Gaussians" in capsys.readouterr().out
    np.testing.assert_array_equal(np.loadtxt(labels, delimiter=",", skiprows=1)[:, 0], LABELS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-k", "2000"], "distinct rows"),
        (["-k", "2", "--columns", "z"], "z"),
        (["-k", "2", "--labels", "{table}"], "is the input file"),
    ],
)
def test_bad_input_is_one_line_and_loses_nothing(capsys, table, options, message):
    before = table.read_bytes()
    assert main(["gmm", str(table), *(option.format(table=table) for option in options)]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert table.read_bytes() == before
