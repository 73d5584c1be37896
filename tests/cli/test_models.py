"""Constraints, losses, sparse files and new samples on the command line."""

import json

import numpy as np
import pandas as pd
import pytest

import tensorsmooth as ts
from tensorsmooth.cli import main

RNG = np.random.default_rng(0)
TRUTH = ts.Model(np.full(2, 5.0), [RNG.gamma(1, 1, (size, 2)) for size in (12, 9, 10)])
COUNTS, SIGMA = RNG.poisson(TRUTH.to_tensor()) * 1.0, RNG.uniform(1, 3, (12, 1, 10))


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, array in {"t": COUNTS, "new": COUNTS[:3], "sigma": SIGMA, "few": SIGMA[:3]}.items():
        np.save(name, array)
    pd.DataFrame({"pure": TRUTH.factors[1][:, 0]}).to_csv("known.csv", index=False)
    pd.DataFrame({"pure": TRUTH.factors[1][:, 0]}, 250 + 5 * np.arange(9)).to_csv(
        "axis.csv", index_label="nm"
    )


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--loss poisson", {"loss": "poisson"}),
        ("--loss Robust --sigma sigma.npy --new-sigma few.npy", {"loss": "robust", "sigma": SIGMA}),
        (
            "--nonnegative-modes 0,2 --fixed 1=known.csv",
            {"nonnegative": [0, 2], "fixed": {1: TRUTH.factors[1][:, 0]}},
        ),
        ("--sparse --loss poisson", {"loss": "poisson"}),
    ],
)
def test_flags_fit_the_model_that_the_arguments_do(flags, options, capsys):
    argv = f"decompose t.npy --rank 2 {flags} --new new.npy --scores s.csv --out f.csv --json"
    assert main(argv.split()) == 0
    expected, facts = ts.decompose(COUNTS, 2, **options), json.loads(capsys.readouterr().out)
    np.testing.assert_allclose(facts["weights"], expected.weights, rtol=1e-3)
    scores = pd.read_csv("s.csv").query("group == 'new'")[["score 0", "score 1"]]
    np.testing.assert_allclose(scores, (expected.factors[0] * expected.weights)[:3], rtol=0.02, atol=0.1)
    assert "error 1" in pd.read_csv("f.csv")


def test_a_large_coordinate_file_stays_sparse(capsys):
    places = np.argwhere(COUNTS)
    np.savetxt("t.tns", np.column_stack([places * 3000 + 1, COUNTS[COUNTS > 0]]), "%d")
    assert main(["decompose", "t.tns", "--rank", "2", "--loss", "poisson", "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert facts["shape"] == [33001, 24001, 27001]
    np.testing.assert_allclose(facts["weights"], ts.decompose(COUNTS, 2, loss="poisson").weights, rtol=1e-3)


def test_figures_are_written_and_advice_names_flags(capsys, tmp_path):
    assert (
        main(["decompose", "t.npy", "--rank", "2", "--plot-components", "c.png", "--plot-influence", "i.png"])
        == 0
    )
    assert "--loss poisson" in capsys.readouterr().out
    assert all((tmp_path / name).read_bytes().startswith(b"\x89PNG") for name in ("c.png", "i.png"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (
            "--loss poisson --sigma sigma.npy",
            "--loss poisson takes the noise from the counts themselves; leave --sigma",
        ),
        ("--sparse --loss robust", "--no-sparse"),
        ("--fixed 0=known.csv", "known.csv has shape (9, 1); give 12 rows"),
        ("--fixed 1=axis.csv", "may be an axis"),
        ("--fixed 1=known.csv --scan", "leave out --fixed"),
        ("--fixed 1=known.csv --out known.csv", "known.csv"),
        ("--nonnegative-modes 7", "a mode in --nonnegative-modes is 7"),
        ("--sample-mode day", "--sample-mode is 'day'"),
        ("--scores a.csv --out a.csv", "the same file"),
    ],
)
def test_errors_name_flags(flags, message, capsys):
    assert main(f"decompose t.npy --rank 2 {flags}".split()) == 2
    assert message in capsys.readouterr().err
