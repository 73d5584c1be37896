import gzip

import numpy as np
import pytest

from tensorsmooth.io import read_mps
from tensorsmooth.lp import linprog

# Maximise 3x + 2y - z + 10 with 2 <= x + y <= 6, x - z >= -1, y + z = 3, 0 <= x <= 4, z free: 25.
MODEL = """NAME demo
* a comment
OBJSENSE
    MAX
ROWS
 N profit
 L range
 G floor
 E link
COLUMNS
 x profit 3 range 1
 x floor 1 link 0
 y profit 2 range 1
 y link 1
 z profit -1 floor -1
 z link 1
RHS
 rhs range 6 floor -1
 rhs link 3 profit -10
RANGES
 rng range 4
BOUNDS
 UP bnd x 4
 FR bnd z
ENDATA
"""


def written(folder, content, name="model.mps"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def test_every_section_is_read(tmp_path):
    program = read_mps(written(tmp_path, MODEL))
    assert (program.maximize, program.offset, program.c.tolist()) == (True, 10, [3, 2, -1])
    assert (program.row_names, program.column_names) == (("range", "floor", "link"), ("x", "y", "z"))
    np.testing.assert_array_equal(program.A.toarray(), [[1, 1, 0], [1, 0, -1], [0, 1, 1]])
    np.testing.assert_array_equal([program.row_lower, program.row_upper], [[2, -1, 3], [6, np.inf, 3]])
    np.testing.assert_array_equal(program.bounds, [[0, 4], [0, np.inf], [-np.inf, np.inf]])


@pytest.mark.parametrize(
    ("name", "content"),
    {
        "plain.mps": MODEL,
        "windows.MPS": "\ufeff" + MODEL.replace("\n", "\r\n"),
        "zipped.mps.gz": gzip.compress(MODEL.encode()),
        "no suffix": MODEL,
        "tabs.txt": MODEL.replace(" ", "\t"),
        "title.mps": "A title\n\n" + MODEL.replace("RHS\n", "\nRHS\n\n"),
        "lower.mps": MODEL.lower(),
        "sense.mps": MODEL.replace("OBJSENSE\n    MAX", "OBJSENSE MAXIMIZE"),
        "latin.mps": MODEL.replace(" y ", " é ").encode("latin-1"),
        "unused.mps": MODEL.replace(" L range", " N spare\n L range").replace("y link 1", "y link 1 spare 7"),
    }.items(),
    ids=lambda value: value if len(value) < 20 else "",
)
def test_files_as_users_save_them(tmp_path, name, content):
    program = read_mps(written(tmp_path, content, name))
    assert program.objective(linprog(**program.to_linprog()).x) == pytest.approx(25)


def test_fixed_format_names_may_hold_spaces(tmp_path):
    lines = [
        "NAME          FIXED",
        "ROWS",
        " N  COST",
        " G  MY ROW",
        "COLUMNS",
        "    MY X      COST      2.0            MY ROW    1.0",
        "RHS",
        "    RHS       MY ROW    3.0",
        "ENDATA",
    ]
    program = read_mps(written(tmp_path, "\n".join(lines)))
    assert (program.column_names, linprog(**program.to_linprog()).fun) == (("MY X",), 6)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (" z profit", " m 'MARKER' 'INTORG'\n z profit", "1 integer"),
        ("UP bnd x 4", "BV bnd x", "integer"),
        ("UP bnd x 4", "SC bnd x 4", "semi-continuous"),
        ("ENDATA", "QUADOBJ\n x x 1\nENDATA", "quadratic"),
        ("y link 1", "y lnik 1", "lnik"),
        ("rhs link", "rhs lnik", "lnik"),
        ("bnd x", "bnd w", "'w', which COLUMNS lacks"),
        ("y link 1", "y link 1 link 2", "duplicate"),
        ("y link 1", "y link", "lacks a number"),
        ("profit -10", "profit", "lacks a number"),
        ("    MAX", "    MOST", "neither MAX nor MIN"),
        (" z link 1", " z link 1\n y floor 2", "same name"),
        ("OBJSENSE\n    MAX", "*SENSE:Maximize", "add OBJSENSE MAX"),
        ("OBJSENSE", "OBJSENCE", "add OBJSENSE MAX"),
        ("y link 1", "y link 1,5", "1,5"),
        ("y link 1", "y link nan", "nan"),
        ("y link 1", "y link 1e-13", "rescale"),
        ("y link 1", "y link 1e25", "rescale"),
        ("y profit 2", "y profit 1e25", "rescale"),
        (" G floor", " G floor\n L floor", "floor"),
    ],
)
def test_nothing_is_dropped_or_relaxed_in_silence(tmp_path, old, new, message):
    with pytest.raises(ValueError, match=message):
        read_mps(written(tmp_path, MODEL.replace(old, new)))


@pytest.mark.parametrize(
    ("name", "whole"),
    [("a.mps", MODEL[:-1].encode()), ("a.gz", gzip.compress(MODEL.encode()))],
    ids=["plain", "gzip"],
)
def test_every_truncation_is_an_error(tmp_path, name, whole):
    for length in range(len(whole)):
        with pytest.raises(ValueError, match=name):
            read_mps(written(tmp_path, whole[:length], name))


@pytest.mark.parametrize(
    "content",
    [
        b"\n",
        b"a,b\n1,2\n",
        bytes(range(256)),
        b"Minimize\n obj: x\nEnd\n",
        b"ROWS\nCOLUMNS\nENDATA\n",
        b"COLUMNS\n* none\nENDATA\n",
    ],
)
def test_other_files_are_errors(tmp_path, content):
    with pytest.raises(ValueError, match="cannot be read as an MPS file"):
        read_mps(written(tmp_path, content))


def test_absent_files_and_folders(tmp_path):
    with pytest.raises(FileNotFoundError):
        read_mps(tmp_path / "absent.mps")
    with pytest.raises(ValueError, match="folder"):
        read_mps(tmp_path)


def small_program(tmp_path, head, column):
    columns = f" x COST -1 LIM 1\n x ALT -3\n {column} COST -2 LIM 1\n z COST 1 LIM 1\n"
    text = f"NAME T\n{head}ROWS\n N COST\n N ALT\n L LIM\nCOLUMNS\n{columns}RHS\n RHS LIM 4\nENDATA\n"
    (tmp_path / "t.mps").write_text(text)
    return read_mps(tmp_path / "t.mps")


@pytest.mark.parametrize(
    ("head", "costs", "maximize"),
    [
        ("OBJNAME\n    ALT\n", [-3, 0, 0], False),
        ("OBJSENSE\n MAX\nOBJNAME ALT\n", [-3, 0, 0], True),
        (" OBJSENSE MAXIMIZE\n", [-1, -2, 1], True),
        (" OBJSENSE\n  MAX\n", [-1, -2, 1], True),
    ],
)
def test_the_objective_is_the_one_named_in_the_sense_given(tmp_path, head, costs, maximize):
    program = small_program(tmp_path, head, "y")
    assert (program.c.tolist(), program.maximize) == (costs, maximize)


@pytest.mark.parametrize(
    "name", ["rhs", "ROWS", "bounds", "max", "MIN", "objname", "ranges", "endata", "sos"]
)
def test_a_column_may_be_named_like_most_headings(tmp_path, name):
    program = small_program(tmp_path, "", name)
    assert (program.c.tolist(), program.column_names) == ([-1, -2, 1], ("x", name, "z"))


@pytest.mark.parametrize("name", ["name", "OBJSENSE", "qsection"])
def test_a_column_that_would_be_lost_as_a_heading_is_refused(tmp_path, name):
    with pytest.raises(ValueError, match="rename it"):
        small_program(tmp_path, "", name)
