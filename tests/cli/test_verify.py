import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tensorsmooth import theorems
from tensorsmooth.cli import main
from tensorsmooth.lp import _perceptron


def run_json(capsys, *arguments):
    status = main([*arguments, "--json"])
    return status, json.loads(capsys.readouterr().out)


def test_the_list_names_every_claim_and_describes_one(capsys):
    assert main(["verify", "--list"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == list(theorems.claims())
    assert main(["verify", "--list", "alpha-rule"]) == 0
    assert "reach=12" in capsys.readouterr().out
    assert run_json(capsys, "verify", "--list")[1][0]["settings"]["dimension"] == 20


def test_a_run_shows_each_verdict_and_writes_a_report(capsys, tmp_path):
    assert main(["verify", "alpha-rule", "echelon-basis", "--quick", "--report", str(tmp_path / "out")]) == 0
    output = capsys.readouterr().out
    assert "[1/2] alpha-rule: passed" in output
    assert "2 of 2 claims passed" in output
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["report.html", "report.json"]


def test_the_printed_command_repeats_the_run(capsys):
    changes = ["--set", "rhos=1e-5,0.003", "--set", "trials=50"]
    status, (first,) = run_json(capsys, "verify", "smoothing-repairs-two-bases", "--seed", "7", *changes)
    assert (status, first["passed"], first["settings"]["rhos"]) == (0, True, [1e-5, 0.003])
    _, (again,) = run_json(capsys, *shlex.split(first["command"])[1:])
    assert again["checks"] == first["checks"]


def test_a_violated_claim_gives_status_1(capsys, monkeypatch):
    monkeypatch.setattr(_perceptron, "choose_step", lambda values, changes: 1.0)
    status, verdicts = run_json(capsys, "verify", "alpha-rule", "echelon-basis", "--quick")
    assert (status, [verdict["passed"] for verdict in verdicts]) == (1, [False, True])


def test_workers_and_a_plain_ascii_stream():
    command = [sys.executable, "-m", "tensorsmooth", "verify", "alpha-rule", "start-vector", "--quick"]
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    result = subprocess.run([*command, "--workers", "2"], capture_output=True, text=True, env=environment)
    assert result.returncode == 0, result.stderr
    assert "2 of 2 claims passed" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["chernoff"], "did you mean chi-square-chernoff"),
        (["--set", "trials"], "give a name and numbers"),
        (["--set", "trials=many"], "give a name and numbers"),
        (["--set", "trails=5"], "no chosen claim has a setting 'trails'"),
        (["--seed", "-1"], "--seed is -1"),
        (["--workers", "0"], "--workers is 0"),
        (["--report", __file__], "name a folder"),
    ],
)
def test_bad_input_is_one_line_before_anything_runs(capsys, arguments, message):
    assert main(["verify", *arguments]) == 2
    output = capsys.readouterr()
    assert output.out == ""
    assert message in output.err
    assert output.err.count("\n") == 1


def test_a_file_of_claims_runs_in_workers_beside_built_in_ones():
    example = Path(__file__).resolve().parents[2] / "examples" / "own_claim.py"
    command = [sys.executable, "-m", "tensorsmooth", "verify", example, "flatten-shape", "--workers", "2"]
    output = subprocess.check_output(command, text=True, encoding="utf-8")
    assert "smoothed-square: passed" in output
    assert "1 as printed, and 1 only once corrected" in output


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("no_claims.py", "x = 1", "declares no claim"),
        ("raises.py", "1 / 0", "ZeroDivisionError"),
        ("json.py", "", "another name"),
    ],
)
def test_a_bad_file_of_claims_is_one_line(capsys, monkeypatch, tmp_path, name, text, cause):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / name).write_text(text)
    assert main(["verify", str(tmp_path / name)]) == 2
    assert cause in capsys.readouterr().err
