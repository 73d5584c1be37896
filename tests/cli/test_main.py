import json
import subprocess
import sys
import warnings

import numpy as np
import pytest

from tensorsmooth.cli import _demo, main
from tensorsmooth.cli._output import print_json


@pytest.mark.parametrize("command", [[], ["demo"], ["decompose"]])
def test_help_imports_nothing_numerical(command):
    finished = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "tensorsmooth", *command, "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert finished.stdout.startswith("usage: tensorsmooth")
    assert "argparse" in finished.stderr
    assert "numpy" not in finished.stderr


@pytest.mark.parametrize("argv", [[], ["factorise"], ["decompose"], ["decompose", "t.npy", "--rank", "2.5"]])
def test_a_wrong_command_line_shows_the_usage(capsys, argv):
    with pytest.raises(SystemExit, match="2"):
        main(argv)
    assert "usage:" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("error", "status", "line"),
    [
        (ValueError("two\n  lines"), 2, "tensorsmooth: error: two lines\n"),
        (OSError("disk full"), 2, "tensorsmooth: error: disk full\n"),
        (KeyboardInterrupt(), 130, "tensorsmooth: interrupted\n"),
    ],
)
def test_an_error_is_one_line_and_a_status(monkeypatch, capsys, error, status, line):
    def fail(_):
        raise error

    monkeypatch.setattr(_demo, "run", fail)
    assert main(["demo"]) == status
    assert capsys.readouterr() == ("", line)


@pytest.mark.filterwarnings("always")
def test_a_warning_is_one_line_on_standard_error(monkeypatch, capsys):
    monkeypatch.setattr(_demo, "run", lambda _: warnings.warn("take care", stacklevel=1) or 0)
    assert main(["demo"]) == 0
    assert capsys.readouterr() == ("", "tensorsmooth: warning: take care\n")


def test_json_is_strict(capsys):
    print_json({"values": np.array([1.5, np.nan, np.inf]), "flag": np.True_})
    assert json.loads(capsys.readouterr().out) == {"values": [1.5, None, None], "flag": True}
