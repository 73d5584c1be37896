"""What every row shares: the registry, timing, capped peers and the printed line."""

import multiprocessing
import resource
import statistics
import time
import tracemalloc
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
PEER_MEMORY_BYTES = 12 * 2**30


@dataclass(frozen=True)
class Options:
    seeds: int | None  # for success rates; None means the number that the row's target names
    first_seed: int
    peer_seeds: int
    peer_seconds: float

    def seed_range(self, default: int) -> range:
        return range(self.first_seed, self.first_seed + (self.seeds or default))


@dataclass(frozen=True)
class Measurement:
    """One printed line. `met` is the row's whole target: speed, accuracy and success rate."""

    case: str
    seconds: float
    target: str
    met: bool
    peer: str = ""
    peer_seconds: float | None = None
    error: float | None = None
    right: tuple[int, int] | None = None
    note: str = ""

    def cells(self) -> list[str]:
        timed = self.peer_seconds is not None
        return [
            self.case,
            f"{self.seconds:.3g} s",
            f"{self.peer} {self.peer_seconds:.3g} s" if timed else self.peer,
            f"{self.peer_seconds / self.seconds:.3g}x" if timed else "",
            "" if self.error is None else f"{self.error:.1e}",
            "" if self.right is None else "{}/{}".format(*self.right),
            self.target,
            "met" if self.met else "MISSED",
            self.note,
        ]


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


def median_seconds(function, *, repeats: int = 7, budget: float = 3.0) -> float:
    """The median time of warm calls: `repeats` of them, or as many as fit in `budget` seconds."""
    _, first = timed(function)
    if first > budget:
        return first
    count = max(1, min(repeats, int(budget / first)))
    return statistics.median(timed(function)[1] for _ in range(count))


def peak_bytes(function) -> int:
    """The most memory that one call holds through Python and NumPy."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def _run_limited(connection, function, args):
    resource.setrlimit(resource.RLIMIT_DATA, (PEER_MEMORY_BYTES, PEER_MEMORY_BYTES))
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
