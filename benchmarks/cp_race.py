"""Which peer is the fastest: medians under one cap, with no run made that could not change the answer."""

import itertools
from dataclasses import dataclass
from math import inf

from benchmarks.cp_peers import Peer, Task

IN_FULL = ("TensorLy", "pyttb")
"""On measured data these are never stopped early, since their best fit is the bar for ours."""


@dataclass(frozen=True)
class Race:
    medians: dict[str, float]
    """By peer. Infinite where it is over the cap, or over the median of a peer before it."""
    cap: float

    @property
    def seconds(self) -> float | None:
        """Those of the fastest peer, or None if none gets there."""
        least = min(self.medians.values())
        return least if least < inf else None

    @property
    def peer(self) -> str:
        if self.seconds is None:
            return f"none gets there in {self.cap:g} s"
        return min(self.medians, key=self.medians.get)

    def allows(self, seconds: float, ratio: float) -> bool:
        """False only where a ratio was measured and falls short."""
        return self.seconds is None or self.seconds >= ratio * seconds

    def __or__(self, other: "Race") -> "Race":
        return Race(self.medians | other.medians, self.cap)


def capped_median(run, tasks: list, limit: float) -> float:
    """The lower median of ``run(task, limit)``, which gives seconds, or infinity for a failure."""
    middle, times = (len(tasks) - 1) // 2, []

    def median_so_far() -> float:
        return sorted(times + [inf] * len(tasks))[middle]

    for task in tasks:
        if times.count(inf) >= len(tasks) - middle:
            break
        allowed = min(limit, median_so_far())
        seconds = run(task, allowed)
        times.append(seconds if seconds <= allowed else inf)
    return median_so_far()


def _race(peers: list[Peer], tasks: list[Task], cap: float, run) -> Race:
    medians: dict[str, float] = {}
    for peer in peers:
        limit = min([cap, *medians.values()])
        medians[peer.name] = capped_median(lambda *args, peer=peer: run(peer, *args), tasks, limit)
    return Race(medians, cap)


def _seconds_to_goal(peer: Peer, task: Task, limit: float) -> float:
    spent = 0.0
    for start in itertools.count():
        is_reached, seconds = peer.attempt(task, start, limit - spent)
        spent += seconds
        if is_reached or spent >= limit:
            break
    return spent if is_reached else inf


def race_to_goal(peers: list[Peer], tasks: list[Task], cap: float) -> Race:
    """Each peer restarts until it reaches the task's goal. Put the likely fastest first."""
    return _race([peer.warmed(tasks[0], cap) for peer in peers], tasks, cap, _seconds_to_goal)


def race_single_starts(
    peers: list[Peer], tasks: list[Task], cap: float, *, iterations: int, tolerance: float
) -> tuple[Race, float]:
    """Each peer makes one start for each task. Also gives the least relative residual of any start.

    The fastest peer and those of `IN_FULL` finish all their starts.
    """
    peers, residuals = [peer.warmed(tasks[0], cap) for peer in peers], {}

    def run(peer: Peer, task: Task, limit: float) -> float:
        allowed = cap if peer.name in IN_FULL else limit
        model, seconds = peer.fit(task, 0, iterations, allowed, tolerance=tolerance)
        if model is not None or allowed == cap:
            residuals[peer, task] = task.gap(model)
        return inf if model is None else seconds

    race = _race(peers, tasks, cap, run)
    for peer, task in itertools.product(peers, tasks):
        if peer.name in (race.peer, *IN_FULL) and (peer, task) not in residuals:
            run(peer, task, cap)
    return race, min(residuals.values())
