import json

import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat

import tensorsmooth as ts
from tensorsmooth.cli import main


@pytest.fixture(autouse=True)
def truth(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tensor, model = ts.planted((5, 5, 7), 3, symmetric=[(0, 1)], rng=1)
    np.savez("t.npz", signal=tensor)
    return model


def decompose(capsys, *argv):
    assert main(["decompose", *map(str, argv), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_the_rank_is_found_and_the_result_saved(capsys, truth):
    report = decompose(capsys, "t.npz", "--out", "r.npz")
    saved = ts.io.load("r.npz")
    assert (report["rank"], report["converged"], report["weights"]) == (3, True, saved.weights.tolist())
    assert report["relative_error"] < 1e-10
    assert (report["unique"], report["component_errors"]) == (True, saved.component_errors.tolist())
    assert ts.match(truth, saved).max_error < 1e-8


def test_amino_acids(capsys, shared_data):
    path = shared_data / "tensors" / "amino_claus.mat"
    report = decompose(capsys, path, "--out", "r.npz")
    assert (report["rank"], round(report["fit"], 6)) == (3, 0.974951)
    concentrations = ts.io.load_tensor(path, variable="y")
    correlations = np.corrcoef(concentrations.T, ts.io.load("r.npz").factors[0].T)[:3, 3:]
    assert np.abs(correlations).max(axis=1).min() >= 0.998


def test_labels_and_missing_rows_carry_from_table_to_table(capsys, truth, tmp_path):
    rows = [f"s{i};{j};{k};{value}\n" for (i, j, k), value in np.ndenumerate(truth.to_tensor())]
    del rows[40::17]
    (tmp_path / "t.csv").write_text("site;dose;day;y\n" + "".join(rows).replace(".", ","))
    assert decompose(capsys, "t.csv", "--rank", 3, "--out", "r.CSV")["relative_error"] < 1e-8
    assert (tmp_path / "r.CSV").read_text().splitlines()[2].startswith("site,s0,")


def test_tied_modes_share_a_factor(capsys, truth):
    noisy = truth.to_tensor() + 1e-4 * np.random.default_rng(0).standard_normal(truth.shape)
    np.save("t.npy", noisy)
    decompose(capsys, "t.npy", "--rank", 3, "--symmetric-modes", "0,1", "--out", "r.npz")
    np.testing.assert_array_equal(*ts.io.load("r.npz").factors[:2])


def test_options_reach_the_solver(capsys, monkeypatch, truth):
    result, calls = ts.decompose(truth.to_tensor()), []
    monkeypatch.setattr(
        ts.cp, "decompose", lambda _, rank, **options: calls.append((rank, options)) or result
    )
    decompose(capsys, "--symmetric", "t.npz", "--rank=2", "--nonnegative", "--max-seconds=1.5", "--seed=7")
    assert calls == [
        (
            2,
            {
                "init": None,
                "symmetric": True,
                "nonnegative": True,
                "sigma": None,
                "loss": "squared",
                "max_seconds": 1.5,
                "rng": 7,
            },
        )
    ]


def test_a_saved_result_can_be_the_start(capsys, truth):
    decompose(capsys, "t.npz", "--rank", 2, "--out", "two.npz")
    assert decompose(capsys, "t.npz", "--rank", 3, "--init", "two.npz", "--out", "r.npz")["status"] == "exact"
    assert ts.io.load("r.npz").route.startswith("the given model")


def test_plain_output(capsys):
    assert main(["decompose", "t.npz", "--out", "r.mat"]) == 0
    printed = capsys.readouterr().out
    assert "5 x 5 x 7" in printed
    assert printed.endswith("Saved to r.mat\n")


@pytest.mark.parametrize(
    ("argv", "cause"),
    [
        ("absent.npy", "absent.npy does not exist"),
        ("t.npz --variable other", "signal (5 x 5 x 7)"),
        ("t.npz --rank 0 --out r.npz", "--rank is 0"),
        ("t.npz --max-seconds -1", "error: --max-seconds is -1"),
        ("t.npz --init t.npz", "t.npz was not written by"),
        ("t.npz --seed -1", "error: --seed is -1"),
        ("t.npz --symmetric-modes 1,2", "error: --symmetric-modes ties the modes"),
        ("t.npz --symmetric", "error: --symmetric ties the modes"),
        ("t.npz --columns a,b", "error: --columns is"),
        ("t.npz --rank 1000000000 --out r.npz", "rank"),
        ("t.npz --out ./t.npz", "is the input file"),
        # The input is absent too, so these show that the target is checked first.
        ("absent.npy --out r.xlsx", ".npz, .mat or .csv"),
        ("absent.npy --out nowhere/r.npz", "folder nowhere does not exist"),
        ("absent.npy --plot nowhere/r.png", "folder nowhere does not exist"),
        ("absent.npy --plot r.txt", "--plot is 'r.txt'; end the name in one of .png"),
    ],
)
def test_bad_input_is_one_line_and_changes_no_file(capsys, tmp_path, argv, cause):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(["decompose", *argv.split()]) == 2
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert cause in printed.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_slow_trust_figures_wait_to_be_asked_for(tmp_path, capsys):
    np.save(tmp_path / "high.npy", ts.planted((6,) * 7, 201, rng=0).tensor)
    for flags, unique in (([], None), (["--trust"], True)):
        assert main(["decompose", str(tmp_path / "high.npy"), "--json", *flags]) == 0
        printed = json.loads(capsys.readouterr().out)
        assert (printed["rank"], printed["unique"]) == (201, unique)


@pytest.fixture
def noisy():
    np.save("noisy.npy", ts.planted((9, 10, 11), 2, noise=0.05, rng=0).tensor)
    return "noisy.npy"


def test_a_scan_is_printed_and_drawn(capsys, noisy, tmp_path):
    report = decompose(capsys, noisy, "--scan", "--rank", 3, "--plot", "scan.png")
    assert (report["chosen"], report["rank"], report["sound"][1:]) == (2, [1, 2, 3], [True, False])
    assert (tmp_path / "scan.png").read_bytes().startswith(b"\x89PNG")


def test_the_rank_can_be_cross_validated(capsys, noisy):
    assert decompose(capsys, noisy, "--rank", "cv")["rank"] == 2


def test_exports_can_carry_the_errors(capsys, noisy):
    expected = ts.decompose(np.load(noisy)).loading_errors
    for name in ("r.csv", "r.mat"):
        decompose(capsys, noisy, "--out", name, "--errors")
    np.testing.assert_allclose(pd.read_csv("r.csv")[["error 0", "error 1"]][1:], np.vstack(expected))
    np.testing.assert_allclose(loadmat("r.mat")["loading_errors"].ravel()[2], expected[2])
