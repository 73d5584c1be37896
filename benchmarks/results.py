"""Running rows, and keeping what each gave in a JSON file with the code and the machine that it ran on."""

import hashlib
import importlib
import json
import os
import platform
import re
import subprocess
import traceback
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import asdict, dataclass, field
from importlib import metadata
from multiprocessing import get_context
from pathlib import Path

from benchmarks.harness import HEADER, ROOT, ROWS, SHARED_DATA, Measurement, NotRun, Options, timed

CODE = ["tensorsmooth", "benchmarks"]
LIBRARIES = ["NumPy", "SciPy", "TensorLy", "pyttb", "scikit-learn"]
FAMILIES = {"C": 18, "O": 7, "R": 5, "M": 7, "P": 4, "S": 6, "G": 11, "L": 7, "X": 5}
"""How many rows each family must have. The page names any of them that has no result."""


@dataclass(frozen=True)
class Record:
    """What one row gave. If it crashed, the lines from before the crash are kept."""

    lines: list[Measurement] = field(default_factory=list)
    not_run: str = ""
    crash: str = ""
    setup: dict = field(default_factory=dict)
    seconds: float = 0.0

    @property
    def has_failed(self) -> bool:
        return bool(self.crash) or not all(line.met for line in self.lines)

    def cells(self) -> list[list[str]]:
        cells = [line.cells() for line in self.lines]
        if self.crash or self.not_run:
            cells.append([""] * 7 + ["CRASHED" if self.crash else "not run", self.crash or self.not_run])
        return cells


def family(name: str) -> str:
    return name.rstrip("0123456789")


def in_order(names) -> list[str]:
    places = {letter: place for place, letter in enumerate(FAMILIES)}
    return sorted(names, key=lambda name: (places.get(family(name), len(places)), len(name), name))


def load_rows() -> list[str]:
    for path in Path(__file__).parent.glob("rows_*.py"):
        importlib.import_module(f"benchmarks.{path.stem}")
    return in_order(ROWS)


def table_line(cells: list[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def table_head(header: list[str] = HEADER) -> str:
    return table_line(header) + "\n" + "|---" * len(header) + "|"


def _run_row(name: str, options: Options) -> dict:
    load_rows()
    lines = []
    try:
        for line in ROWS[name](options):
            lines.append(line)
    except NotRun as reason:
        return {"lines": lines, "not_run": str(reason)}
    except Exception as error:
        traceback.print_exc()
        return {"lines": lines, "crash": f"it raised {type(error).__name__}"}
    return {"lines": lines, "not_run": "" if lines else "its data files are absent"}


def run_rows(names: list[str], options: Options, setup: dict) -> Iterator[tuple[str, Record]]:
    """The rows share one process, and with it their caches. It is replaced if a row brings it down."""
    waiting = list(names)
    while waiting:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            while waiting:
                name = waiting.pop(0)
                try:
                    outcome, seconds = timed(pool.submit(_run_row, name, options).result)
                except BrokenProcessPool:
                    yield name, Record(crash="its process died", setup=setup)
                    break
                yield name, Record(**outcome, setup=setup, seconds=seconds)


def _output(*command) -> str:
    """What a command prints, or nothing if it fails."""
    try:
        return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return ""


def tensorlab_version(python: str) -> str:
    return _output(python, "-c", "from importlib.metadata import version; print(version('pytensorlab'))")


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return found[1] if found else platform.processor() or platform.machine()


def describe_setup(options: Options) -> dict:
    import numpy  # noqa: F401  (loads the BLAS that is described)
    import psutil
    from threadpoolctl import threadpool_info

    sources = sorted(path for folder in CODE for path in (ROOT / folder).rglob("*.py"))
    blas = next(pool for pool in threadpool_info() if pool["user_api"] == "blas")
    return {
        "commit": _output("git", "rev-parse", "--short", "HEAD") or "unknown",
        "is_modified": bool(_output("git", "status", "--porcelain", *CODE)),
        "code": hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest(),
        "options": {name: value for name, value in asdict(options).items() if name != "tensorlab"},
        "tensorlab": tensorlab_version(options.tensorlab) if options.tensorlab else "",
        "has_data": SHARED_DATA.is_dir(),
        "machine": {
            "processor": _processor(),
            "cores": os.cpu_count(),
            "gigabytes": round(psutil.virtual_memory().total / 1e9),
            "blas": blas["internal_api"].replace("openblas", "OpenBLAS"),
            "kernels": blas.get("architecture"),
            "threads": blas["num_threads"],
            "versions": {"Python": platform.python_version()}
            | {name: metadata.version(name) for name in LIBRARIES},
        },
    }


def is_current(record: Record | None, setup: dict) -> bool:
    """Whether a kept row need not run again. A commit that leaves the code alone changes nothing."""
    if record is None or record.crash:
        return False
    return all(record.setup[key] == setup[key] for key in setup.keys() - {"commit", "is_modified"})


def write_atomically(contents: dict[Path, bytes]) -> None:
    """No file is touched until all are written out, and none is ever seen half written."""
    drafts = {path: path.with_name(f".{path.name}.draft") for path in contents}
    for path, draft in drafts.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(contents[path])
    for path, draft in drafts.items():
        draft.replace(path)


def save(path: Path, records: dict[str, Record]) -> None:
    plain = {name: asdict(record) for name, record in records.items()}
    write_atomically({path: json.dumps(plain, indent=1, default=lambda scalar: scalar.item()).encode()})


def load(path: Path) -> dict[str, Record]:
    plain = json.loads(path.read_text()) if path.exists() else {}
    return {
        name: Record(**fields | {"lines": [Measurement(**line) for line in fields["lines"]]})
        for name, fields in plain.items()
    }
