"""Linear programs in MPS files. highspy parses them; whatever it would drop or relax is an error here."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import highspy
import numpy as np
from scipy import sparse

from tensorsmooth._base.files import PathLike
from tensorsmooth._base.results import Result, format_summary, plural
from tensorsmooth.io._source import existing_file, open_text, parsing

_SMALLEST_ENTRY = 1e-12  # the least that highspy can be set to keep
_INFINITY = 1e20
_HEADINGS = "ROWS|COLUMNS|RHS|RANGES|BOUNDS|OBJSENSE|SOS|SETS|QUADOBJ|QMATRIX|ENDATA"
_KEYWORDS = "NAME|OBJSENSE|QSECTION|QCMATRIX|CSECTION"  # those that highspy accepts with more on their line


@dataclass(frozen=True, eq=False, repr=False)
class LinearProgram(Result):
    """Minimise, or `maximize`, ``c @ x + offset`` with ``row_lower <= A @ x <= row_upper`` and `bounds` on x.

    `A` is a SciPy sparse array, `bounds` has shape (n, 2), and an absent bound is infinite.
    """

    c: np.ndarray
    A: Any
    row_lower: np.ndarray
    row_upper: np.ndarray
    bounds: np.ndarray
    offset: float
    maximize: bool
    row_names: tuple[str, ...]
    column_names: tuple[str, ...]

    def _row_kinds(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows with an upper limit, those with a lower one, and the equalities. A range is in two."""
        is_equality = self.row_lower == self.row_upper
        at_most, at_least = (
            np.isfinite(limits) & ~is_equality for limits in (self.row_upper, self.row_lower)
        )
        return np.flatnonzero(at_most), np.flatnonzero(at_least), np.flatnonzero(is_equality)

    def to_linprog(self) -> dict[str, Any]:
        """The keyword arguments of `linprog`, ours or SciPy's, for the same program as a minimisation."""
        at_most, at_least, equal = self._row_kinds()
        return {
            "c": -self.c if self.maximize else self.c,
            "A_ub": sparse.vstack([self.A[at_most], -self.A[at_least]], format="csr"),
            "b_ub": np.concatenate([self.row_upper[at_most], -self.row_lower[at_least]]),
            "A_eq": self.A[equal],
            "b_eq": self.row_upper[equal],
            "bounds": self.bounds,
        }

    def objective(self, x: Any) -> float:
        """The file's objective at x, with its own sense and constant."""
        return float(self.c @ x + self.offset)

    def by_row(self, ineqlin: np.ndarray, eqlin: np.ndarray) -> np.ndarray:
        """Multipliers of the rows of `to_linprog`, as one multiplier for each row of `A`."""
        at_most, at_least, equal = self._row_kinds()
        multipliers = np.zeros(len(self.row_names))
        multipliers[at_most] += ineqlin[: len(at_most)]
        multipliers[at_least] -= ineqlin[len(at_most) :]
        multipliers[equal] += eqlin
        return multipliers

    def summary(self) -> str:
        facts = {"rows": self.A.shape[0], "columns": self.A.shape[1], "non-zero entries": self.A.nnz}
        return format_summary(f"Linear program to {'maximise' if self.maximize else 'minimise'}", facts)


def read_mps(path: PathLike) -> LinearProgram:
    """Read a linear program from a free or fixed MPS file, gzipped if its name ends in ``.gz``.

    RANGES, OBJSENSE, OBJNAME and an objective constant are honoured, and a limit of 1e20 or more is infinite.
    Integer columns, a quadratic objective, undefined names, repeated entries and entries of at most 1e-12 are
    errors. Time and memory are linear in the file's size.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> lines = ["ROWS", " N cost", " G need", "COLUMNS", " x cost 2 need 1", "RHS", " r need 3", "ENDATA"]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "a.mps").write_text("\\n".join(lines))
    ...     program = read_mps(pathlib.Path(folder, "a.mps"))
    >>> from tensorsmooth.lp import linprog
    >>> program.objective(linprog(**program.to_linprog()).x)
    6.0
    """
    file = existing_file(path)
    with parsing(file, "an MPS file"):
        with open_text(file) as stream:
            text = _in_highspy_dialect(stream.read())
        listed = _check_text(text)
        model = _parse(text)
    lp = model.lp_
    _refuse_nonlinear(file, model)
    if unlisted := [name for name in lp.col_names_ if name.partition(" ")[0] not in listed]:
        raise ValueError(
            f"{file} refers to the column {unlisted[0]!r}, which COLUMNS lacks; correct the name"
        )
    if not np.isfinite(costs := np.array(lp.col_cost_)).all():
        raise ValueError(f"{file} has a cost of {_INFINITY:g} or more; rescale the objective")
    entries = lp.a_matrix_
    return LinearProgram(
        c=costs,
        A=sparse.csc_array(
            (entries.value_, entries.index_, entries.start_), (lp.num_row_, lp.num_col_)
        ).tocsr(),
        row_lower=np.array(lp.row_lower_),
        row_upper=np.array(lp.row_upper_),
        bounds=np.column_stack([lp.col_lower_, lp.col_upper_]),
        offset=lp.offset_,
        maximize=lp.sense_ == highspy.ObjSense.kMaximize,
        row_names=tuple(lp.row_names_),
        column_names=tuple(lp.col_names_),
    )


def _section(text: str, name: str) -> list[list[str]]:
    """The words on each line of a section, without its comments."""
    found = re.search(rf"(?ims)^[ \t]*{name}[ \t]*$(.*?)^[ \t]*(?:{_HEADINGS})[ \t]*$", text)
    lines = found[1].splitlines() if found else []
    return [line.split() for line in lines if line.strip() and not line.startswith("*")]


def _check_text(text: str) -> set[str]:
    """Refuse the damage that highspy would pass over, and return the first words under COLUMNS."""
    if not re.search(r"(?im)^[ \t]*ENDATA", text):
        raise ValueError("it has no ENDATA line")
    if not (columns := _section(text, "COLUMNS")):
        raise ValueError("it has no entries under COLUMNS")
    for words in columns + _section(text, "RHS") + _section(text, "RANGES"):
        if len(words) > 1 and not re.match(r"[-+.\d']|inf", words[-1], re.IGNORECASE):
            raise ValueError(f"the line {' '.join(words)[:80]!r} lacks a number")
    if re.search(r"(?im)^OBJSENSE\b", text):
        sense = _section(text, "OBJSENSE")
        if not sense or sense[0][0][:3].upper() not in ("MAX", "MIN"):
            raise ValueError("OBJSENSE is followed by neither MAX nor MIN")
    elif stray := re.search(r"(?im)^(?:\*SENSE:)?[ \t]*MAX(?:IMI[SZ]E)?[ \t]*$", text):
        raise ValueError(f"it says {stray[0].strip()!r} outside OBJSENSE: add OBJSENSE MAX above ROWS")
    for words in columns + _section(text, "RHS") + _section(text, "RANGES"):
        if len(words) > 1 and re.fullmatch(_KEYWORDS, words[0], re.IGNORECASE):
            raise ValueError(f"the name {words[0]!r} cannot be told from a heading: rename it")
    return {words[0] for words in columns if "'MARKER'" not in words}


def _parse(text: str) -> Any:
    reader = highspy.Highs()
    log: list[str] = []
    reader.setOptionValue("log_to_console", False)
    reader.setOptionValue("small_matrix_value", _SMALLEST_ENTRY)
    reader.setOptionValue("large_matrix_value", _INFINITY)
    reader.cbLogging.subscribe(lambda event: log.append(" ".join(event.message.split())))
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "model.mps")  # highspy goes by the suffix
        copy.write_text(text, encoding="utf-8")
        status = reader.readModel(str(copy))
    model = reader.getModel()
    faults = [line for line in log if re.match(r"ERROR|WARNING.*(ignored|same name)", line, re.IGNORECASE)]
    if any("|value" in line for line in faults):
        raise ValueError(f"it has entries outside {_SMALLEST_ENTRY:g} to {_INFINITY:g}: rescale or drop them")
    # On an unknown name, highspy assumes fixed-format names with spaces and reads the file again.
    if not any(" " in name for name in (*model.lp_.col_names_, *model.lp_.row_names_)):
        lines = re.findall(r'Line (".*?") of .* with spaces', "\n".join(log))
        faults = [f"ERROR: the line {line} names no known row" for line in lines] + faults
    if faults:
        raise ValueError(faults[0].partition(": ")[2].removesuffix(": ignored"))
    if status == highspy.HighsStatus.kError or not model.lp_.num_col_:
        raise ValueError("it defines no linear program")
    return model


def _in_highspy_dialect(text: str) -> str:
    """highspy passes over MAXIMIZE unless it has its own line, and wants row and bound types in capitals."""
    text = re.sub(r"(?im)^[ \t]*OBJSENSE(?:[ \t]*$|[ \t]+(?=M[AI][XN]\w*[ \t]*$))", "OBJSENSE\n    ", text)
    text = _objective_first(text)
    return re.sub(
        r"(?ims)^(?:ROWS|BOUNDS)[ \t]*$.*?^(?:COLUMNS|RANGES|RHS|ENDATA|Q[A-Z]+)[ \t]*$",
        lambda section: re.sub(r"(?m)^[ \t]*[a-z]{1,2}[ \t]", lambda code: code[0].upper(), section[0]),
        text,
    )


def _objective_first(text: str) -> str:
    """Put the row that OBJNAME names first, since highspy always takes the first N row as the objective."""
    rows = re.search(r"(?im)^[ \t]*ROWS[ \t]*\n", text)
    named = re.search(r"(?im)^[ \t]*OBJNAME\s+(\S+).*\n", text[: rows.start()]) if rows else None
    if not rows or not named:
        return text
    head, body = text[: rows.end()].replace(named[0], ""), text[rows.end() :]
    if not (line := re.search(rf"(?m)^[ \t]*[Nn][ \t]+{re.escape(named[1])}[ \t]*\n", body)):
        raise ValueError(f"OBJNAME is {named[1]!r}, which is not an N row")
    return head + line[0] + body[: line.start()] + body[line.end() :]


def _refuse_nonlinear(file: Path, model: Any) -> None:
    kinds = zip(model.lp_.col_names_, model.lp_.integrality_, strict=False)  # empty if all are continuous
    if discrete := [name for name, kind in kinds if kind != highspy.HighsVarType.kContinuous]:
        raise ValueError(
            f"{file} has {plural(len(discrete), 'integer or semi-continuous column')}, such as "
            f"{discrete[0]!r}, so it is not a linear program; use a mixed-integer solver such as HiGHS"
        )
    if model.hessian_.dim_:
        raise ValueError(f"{file} has a quadratic objective, so it is not a linear program; use HiGHS")
