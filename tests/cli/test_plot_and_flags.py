import json
import os
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure

import tensorsmooth as ts
from tensorsmooth.cli import main

PROGRAM = "ROWS\n N cost\n G need\nCOLUMNS\n _x$\\bad$ cost 3 need 1\nRHS\n rhs need 2\nENDATA\n"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("t.npy", ts.planted((9, 10, 11), 2, noise=0.01, rng=0).tensor)
    np.save("zeros.npy", np.zeros((2, 3, 4)))
    np.save("noise.npy", np.random.default_rng(0).standard_normal((15, 15, 15)))
    np.savetxt("s.csv", ts.gmm.sample([0.5, 0.5], [[0, 0], [8, 8]], 200, rng=0), delimiter=",")
    (tmp_path / "p.mps").write_text(PROGRAM)


@pytest.mark.filterwarnings("ignore:the tensor has rank 0")
@pytest.mark.parametrize(
    ("argv", "start"),
    [
        ("decompose t.npy --plot f.PNG", b"\x89PNG"),
        ("decompose t.npy --rank 2 --plot f.pdf", b"%PDF"),
        ("decompose zeros.npy --plot f.jpg", b"\xff\xd8"),
        ("gmm s.csv -k 2 --plot f.png", b"\x89PNG"),
        ("lp p.mps --plot f.svg", b"<?xml"),
    ],
)
def test_the_suffix_gives_the_format_and_json_stays_json(capsys, tmp_path, argv, start):
    assert main([*argv.split(), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)
    assert (tmp_path / argv.split()[-1]).read_bytes().startswith(start)


def test_no_screen_is_needed_and_names_stay_text(tmp_path):
    environment = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    command = [sys.executable, "-m", "tensorsmooth", "lp", "p.mps", "--plot", "f.svg"]
    subprocess.run(command, env=environment | {"MPLBACKEND": "tkagg"}, check=True, capture_output=True)
    assert r"_x$\bad$" in (tmp_path / "f.svg").read_text("utf-8")


def test_a_failed_drawing_leaves_the_old_figure(tmp_path, monkeypatch):
    def fail(_, file, **options):
        file.write(b"half")
        raise OSError("disk full")

    (tmp_path / "f.png").write_bytes(b"old")
    before = set(tmp_path.iterdir())
    monkeypatch.setattr(Figure, "savefig", fail)
    assert main(["lp", "p.mps", "--plot", "f.png"]) == 2
    assert ((tmp_path / "f.png").read_bytes(), set(tmp_path.iterdir())) == (b"old", before)


@pytest.mark.filterwarnings("always")
def test_no_answer_gives_no_figure_and_says_so(capsys, tmp_path):
    assert main(["lp", "p.mps", "--max-iterations", "0", "--plot", "f.png"]) == 1
    assert "f.png was not written" in capsys.readouterr().err
    assert not (tmp_path / "f.png").exists()


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        ("demo --plot nowhere/f.png", "folder nowhere does not exist"),
        ("lp absent.mps --plot f", "--plot is 'f'"),
        ("gmm absent.csv -k 2 --plot f.doc", "--plot is 'f.doc'"),
        ("gmm absent.csv -k 2 --labels nowhere/l.csv", "folder nowhere does not exist"),
        ("gmm s.csv -k 2 --labels f.png --plot ./f.png", "name the same file"),
        ("demo --seed -1", "error: --seed is -1"),
        ("decompose noise.npy", "as in --rank 3"),
        ("lp p.mps --max-iterations -1", "error: --max-iterations is -1"),
        ("lp p.mps --time-limit -1", "error: --time-limit is -1"),
        ("gmm s.csv -k 2000", "error: --components is 2000"),
        ("gmm s.csv -k 2 --max-iterations 0", "error: --max-iterations is 0"),
        ("gmm s.csv -k 2 --order 1", "error: --order is 1"),
        ("gmm s.csv -k 2 --seed -1", "error: --seed is -1"),
    ],
)
def test_errors_name_flags_and_a_bad_target_is_noticed_first(capsys, argv, message):
    assert main(argv.split()) == 2
    assert message in capsys.readouterr().err


@pytest.mark.filterwarnings("always")
def test_warnings_name_nothing_of_python(capsys):
    assert main(["gmm", "s.csv", "-k", "auto", "--max-components", "2"]) == 0
    assert "at --max-components = 2" in capsys.readouterr().err
    assert main(["decompose", "t.npy", "--rank", "4"]) == 0
    assert '"supported" in the output of --json' in capsys.readouterr().err


def test_file_names_are_left_alone_and_python_keeps_its_own_names(capsys):
    assert main(["decompose", "my rank=3 nonnegative=True .npy"]) == 2
    assert "my rank=3 nonnegative=True .npy" in capsys.readouterr().err
    with pytest.raises(ValueError, match=r"^rank is 0"):
        ts.decompose(np.ones((2, 2, 2)), 0)
