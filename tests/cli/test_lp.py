import json

import pytest

from tensorsmooth.cli import main

# Maximise 3x + 2y + 10 with x + y <= 6, y >= 1 and x <= 4.
MODEL = """OBJSENSE MAX
ROWS
 N profit
 L cap
 G need
COLUMNS
 x profit 3 cap 1
 y profit 2 cap 1
 y need 1
RHS
 rhs cap 6 need 1
 rhs profit -10
BOUNDS
 UP bnd x 4
ENDATA
"""


@pytest.fixture
def run(tmp_path, capsys):
    def run_on(text, *options):
        (tmp_path / "model.mps").write_text(text)
        code = main(["lp", str(tmp_path / "model.mps"), *options])
        printed = capsys.readouterr()
        return code, json.loads(printed.out) if "--json" in options else printed.out + printed.err

    return run_on


def test_an_optimum_is_given_in_the_files_sense(run):
    code, answer = run(MODEL, "--json")
    assert (code, answer["status"], answer["objective"], answer["x"]) == (0, "optimal", 26, {"x": 4, "y": 2})
    assert (answer["duals"], answer["reduced_costs"]) == ({"cap": 2, "need": 0}, {"x": 1, "y": 0})


def test_infeasibility_comes_with_weights(run):
    code, answer = run(MODEL.replace("6 need 1", "6 need 8"), "--json")
    assert (code, answer["status"], answer["objective"]) == (0, "infeasible", None)
    assert (answer["farkas_rows"], answer["farkas_lower"]) == ({"cap": 0.5, "need": -0.5}, {"x": 0.5, "y": 0})


def test_unboundedness_comes_with_a_ray(run):
    code, answer = run(MODEL.replace("L cap", "G cap"), "--json")
    assert (code, answer["status"], answer["ray_direction"]) == (0, "unbounded", {"x": 0, "y": 0.5})


def test_the_report_is_plain_text(run):
    code, text = run(MODEL.replace(" y ", " y\x1b[2J "))
    assert code == 0
    assert text.split()[:4] == ["status", "optimal", "objective", "26"]
    assert "\x1b" not in text


def test_a_limit_is_a_failure(run):
    code, answer = run(MODEL, "--json", "--max-iterations", "0")
    assert (code, answer["status"]) == (1, "limit reached")


@pytest.mark.parametrize("text", ["", MODEL[:60], MODEL.replace("UP bnd x 4", "BV bnd x")])
def test_a_bad_file_gives_one_line(run, text):
    code, message = run(text)
    assert (code, message.count("\n")) == (2, 1)
    assert "model.mps" in message
