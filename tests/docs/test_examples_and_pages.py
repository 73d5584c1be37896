"""Every example and every Python block of the manual runs, offline, in an empty folder."""

import importlib
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tensorsmooth as ts

ROOT = Path(__file__).resolve().parents[2]
BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text("utf-8")
]


def run(script, folder, *arguments):
    environment = os.environ | {"MPLBACKEND": "agg", "PYTHONUTF8": "1"}
    options = {"capture_output": True, "encoding": "utf-8", "timeout": 300}
    finished = subprocess.run([sys.executable, script, *arguments], cwd=folder, env=environment, **options)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def as_script(page):
    """The page's blocks, each on the lines that it has there, so that a traceback's numbers apply."""
    text, script = page.read_text("utf-8"), ""
    for block in BLOCK.finditer(text):
        script += "\n" * (text.count("\n", 0, block.start(2)) - script.count("\n"))
        script += re.sub(rf"(?m)^{block[1]}", "", block[2])
    return script


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_runs_and_prints(script, tmp_path):
    assert run(script, tmp_path).strip()


def test_the_example_with_a_file_scores_held_out_samples_under_their_own_numbers(tmp_path):
    np.save(tmp_path / "data.npy", ts.planted((20, 8, 9), 2, noise=0.05, rng=0).tensor)
    output = run(ROOT / "examples/real_file_to_scores.py", tmp_path, "data.npy")
    assert "Rank scan: rank 2," in output
    assert re.findall(r"(?m)^(\d+) ", output) == ["0", "5", "10", "15"]
    assert {"components.png", "loadings.csv"} <= {path.name for path in tmp_path.iterdir()}


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_a_page_runs(page, tmp_path):
    script, folder = tmp_path / f"{page.name}.py", tmp_path / "empty"
    script.write_text(as_script(page), "utf-8")
    folder.mkdir()
    assert script.read_text("utf-8").strip()
    run(script, folder)


def test_blocks_keep_their_line_numbers(tmp_path):
    (tmp_path / "page.md").write_text(
        "a\n```python\nx = 1\n```\n```sh\nls\n```\n  ```python\n  y = x\n  ```\n"
    )
    assert as_script(tmp_path / "page.md") == "\n\nx = 1\n\n\n\n\n\ny = x\n"


def test_the_reference_has_a_page_for_every_part_and_so_every_public_name():
    text = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/reference/*.md"))
    parts = [importlib.import_module(name) for name in re.findall(r"^::: (\S+)", text, re.MULTILINE)]
    documented = {id(part) for part in parts} | {id(getattr(part, n)) for part in parts for n in part.__all__}
    assert [name for name in ts.__all__ if id(getattr(ts, name)) not in documented] == []
