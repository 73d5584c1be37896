"""What every row shares: the registry, timing, time limits and the printed line.

pyTensorlab's environment imports this module too, so it needs only the standard library.
"""

import multiprocessing
import resource
import signal
import statistics
import time
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SHARED_DATA = ROOT.parent / "shared" / "data"
PEER_MEMORY_BYTES = 12 * 2**30


@dataclass(frozen=True)
class Options:
    seeds: int | None = None  # for success rates; None means the number that the row's target names
    first_seed: int = 1000
    peer_seeds: int = 3
    peer_seconds: float = 60
    tensorlab: str | None = None  # the interpreter of pyTensorlab's environment, if there is one

    def seed_range(self, default: int) -> range:
        return range(self.first_seed, self.first_seed + (self.seeds or default))


def format_seconds(seconds: float) -> str:
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def format_ratio(ratio: float) -> str:
    return f"{ratio:.0f}x" if ratio >= 99.95 else f"{ratio:.3g}x"


@dataclass(frozen=True)
class Measurement:
    """One printed line. `met` is the row's whole target: speed, accuracy and success rate.

    Where no peer succeeds, `peer` says so and `peer_seconds` is None. There is then no ratio, and `met`
    rests on the rest of the target.
    """

    case: str
    seconds: float
    target: str
    met: bool
    peer: str = ""
    peer_seconds: float | None = None
    error: float | None = None
    right: tuple[int, int] | None = None
    note: str = ""
    peer_right: tuple[int, int] | None = None  # for a peer that is timed whether or not it is right
    rival: str = ""  # a second program that the row is compared with
    rival_seconds: float | None = None

    @property
    def ratio(self) -> float | None:
        return None if self.peer_seconds is None else self.peer_seconds / self.seconds

    @property
    def verdict(self) -> str:
        if not self.met:
            return "MISSED"
        if self.target == REPORT:
            return "no target"
        if self.peer and self.peer_seconds is None:
            return "right; no ratio"
        if self.rival and self.rival_seconds is None:
            return f"met against the peer; no ratio against {self.rival}"
        return "met"

    @property
    def peer_label(self) -> str:
        return self.peer + (" (right on {} of {})".format(*self.peer_right) if self.peer_right else "")

    def cells(self) -> list[str]:
        notes = [self.note] * bool(self.note)
        if self.rival_seconds is not None:
            ratio = format_ratio(self.rival_seconds / self.seconds)
            notes.insert(0, f"{ratio} against {self.rival} ({format_seconds(self.rival_seconds)})")
        return [
            self.case,
            format_seconds(self.seconds),
            self.peer_label + ("" if self.ratio is None else f", {format_seconds(self.peer_seconds)}"),
            "" if self.ratio is None else format_ratio(self.ratio),
            "" if self.error is None else f"{self.error:.1e}",
            "" if self.right is None else "{}/{}".format(*self.right),
            self.target,
            self.verdict,
            "; ".join(notes),
        ]


class NotRun(Exception):
    """Raised by a row that cannot run here, with the reason."""


class OutOfTime(BaseException):
    """Raised by `_deadline`. It is no Exception, so that a peer's own handlers let it through."""


REPORT = "report"
"""The target of a line that has none."""
HEADER = ["row", "case", "time", "peer", "ratio", "error", "right", "target", "verdict", "note"]
ROWS: dict[str, Callable[[Options], Iterator[Measurement]]] = {}


def row(name: str):
    """Register a generator of measurements under a row's name."""

    def register(function):
        ROWS[name] = function
        return function

    return register


def timed(function, *args, **kwargs):
    """The result of one call, and its seconds."""
    start = time.perf_counter()
    result = function(*args, **kwargs)
    return result, time.perf_counter() - start


def warm(function, *, repeats: int = 7, budget: float = 3.0):
    """The result, and the median time of `repeats` warm calls, or of as many as fit in `budget` seconds."""
    result, first = timed(function)
    if first > budget:
        return result, first
    count = max(1, min(repeats, int(budget / first)))
    return result, statistics.median(timed(function)[1] for _ in range(count))


def median_seconds(function, *, repeats: int = 7, budget: float = 3.0) -> float:
    return warm(function, repeats=repeats, budget=budget)[1]


def settle() -> None:
    """Wait for idle BLAS threads, which spin for a while after a call and slow those of another library."""
    time.sleep(0.2)


@contextmanager
def _deadline(seconds: float):
    """Raise OutOfTime in the block once `seconds` have passed."""

    def interrupt(*_):
        raise OutOfTime

    previous = signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def timed_within(seconds: float, function, *args, failures=(), **kwargs):
    """As `timed`, but the result is None if the call outlasts `seconds`, or raises one of `failures`."""
    start = time.perf_counter()
    try:
        with _deadline(seconds):
            return timed(function, *args, **kwargs)
    except (OutOfTime, MemoryError, *failures):
        return None, time.perf_counter() - start


def peak_bytes(function) -> int:
    """The most memory that one call holds through Python and NumPy."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def limit_memory() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (PEER_MEMORY_BYTES, PEER_MEMORY_BYTES))


def _run_limited(connection, function, args):
    limit_memory()
    try:
        connection.send(function(*args))
    except MemoryError:
        connection.send(None)


def capped(function, *args, seconds: float):
    """``function(*args)`` in a process of its own, or None if it exceeds `seconds` or the memory cap.

    The function times itself, so that starting the process is not counted against it.
    """
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_run_limited, args=(sender, function, args))
    process.start()
    sender.close()  # so that a peer that crashes raises EOFError here, and is not counted as slow
    try:
        return receiver.recv() if receiver.poll(seconds + 3) else None
    finally:
        process.kill()
        process.join()
