"""Linear programs in MPS files. highspy parses them; whatever it would drop or relax is an error here."""

import gzip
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
from tensorsmooth.io._source import existing_file, parsing

_SMALLEST_ENTRY = 1e-12  # the least that highspy can be set to keep
_INFINITY = 1e20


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

    RANGES, OBJSENSE and an objective constant are honoured, and a limit of 1e20 or more is infinite. Integer
    columns, a quadratic objective, undefined names, repeated entries and entries of at most 1e-12 are errors.
    Time and memory are linear in the file's size.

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
    opener = gzip.open if file.suffix.lower() == ".gz" else open
    with parsing(file, "an MPS file"):
        with opener(file, "rt", encoding="utf-8-sig", errors="backslashreplace") as stream:
            text = stream.read()
        columns = _columns_section(text)
        model = _parse(text)
    lp = model.lp_
    _refuse_nonlinear(file, model)
    if (last := lp.col_names_[-1]).split()[0] not in columns.split():  # highspy appends such a name
        raise ValueError(f"{file} bounds the column {last!r}, which COLUMNS lacks; correct the name")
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


def _columns_section(text: str) -> str:
    """The lines under COLUMNS, after checking for the damage that highspy would pass over."""
    heading = re.search(r"^[ \t]*COLUMNS[ \t]*$", text, re.MULTILINE | re.IGNORECASE)
    if heading is None:
        raise ValueError("it has no COLUMNS section")
    if not re.search(r"^[ \t]*ENDATA", text, re.MULTILINE | re.IGNORECASE):
        raise ValueError("it ends before ENDATA")
    next_heading = r"^[ \t]*(?:RHS|RANGES|BOUNDS|ENDATA|OBJSENSE.*|SOS|SETS|Q[A-Z]+)[ \t]*$"
    columns = re.split(next_heading, text[heading.end() :], maxsplit=1, flags=re.MULTILINE | re.IGNORECASE)[0]
    for line in columns.splitlines():
        words = line.split()
        if len(words) in (2, 4) and line[0] != "*" and words[-1][0] not in "+-.0123456789'":
            raise ValueError(f"the line {line.strip()[:80]!r} lacks a number")
    if not columns.strip():
        raise ValueError("its COLUMNS section is empty")
    return columns


def _parse(text: str) -> Any:
    reader = highspy.Highs()
    log: list[str] = []
    reader.setOptionValue("log_to_console", False)
    reader.setOptionValue("small_matrix_value", _SMALLEST_ENTRY)
    reader.setOptionValue("large_matrix_value", _INFINITY)
    reader.cbLogging.subscribe(lambda event: log.append(" ".join(event.message.split())))
    # highspy goes by the file's suffix, and reads MAXIMIZE only on a line of its own.
    text = re.sub(r"(?im)^OBJSENSE[ \t]+(?=M)", "OBJSENSE\n    ", text)
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "model.mps")
        copy.write_text(text, encoding="utf-8")
        status = reader.readModel(str(copy))
    faults = [line for line in log if re.match(r"ERROR|WARNING.*(ignored|same name)", line)]
    if faults or status == highspy.HighsStatus.kError:
        raise ValueError(faults[0].partition(": ")[2].removesuffix(": ignored") if faults else "parser error")
    return reader.getModel()


def _refuse_nonlinear(file: Path, model: Any) -> None:
    kinds = zip(model.lp_.col_names_, model.lp_.integrality_, strict=False)  # no kinds: all continuous
    if discrete := [name for name, kind in kinds if kind != highspy.HighsVarType.kContinuous]:
        raise ValueError(
            f"{file} has {plural(len(discrete), 'integer or semi-continuous column')}, such as "
            f"{discrete[0]!r}, so it is not a linear program; use a mixed-integer solver such as HiGHS"
        )
    if model.hessian_.dim_:
        raise ValueError(f"{file} has a quadratic objective, so it is not a linear program; use HiGHS")
