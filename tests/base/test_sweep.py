import functools
import multiprocessing
import os
import signal
import sqlite3
import sys
import threading
import warnings
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from tensorsmooth._base.sweep import grid, run_cells, run_tasks, sweep

CELLS = grid(size=range(1, 9))
SPAWN = multiprocessing.get_context("spawn")


def experiment(*, size, rng, folder=None, scale=1):
    """Logs each finished run. A file named ``stop-<size>`` or ``kill-<size>`` spoils that cell, once."""
    if folder is not None:
        if (stop := Path(folder, f"stop-{size}")).exists():
            stop.unlink()
            raise KeyboardInterrupt
        if (kill := Path(folder, f"kill-{size}")).exists():
            kill.unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        with Path(folder, "log").open("a") as log:
            log.write(f"{size}\n")
    return {"mean": np.sum(scale) * rng.random(size).mean(), "missing": np.nan}


def finished(folder):
    return sorted(map(int, (folder / "log").read_text().split()))


@pytest.fixture
def expected():
    return sweep(experiment, CELLS, rng=7)


def test_rows_follow_their_cells():
    table = sweep(
        lambda size, rng: [{"index": index} for index in range(size)], grid(size=np.array([2, 0, 1]))
    )
    assert table.to_dict("list") == {"size": [2, 2, 1], "index": [0, 1, 0]}


def test_a_cell_has_its_own_draws_whatever_the_other_cells():
    def draw(rng, **cell):
        return rng.random()

    draws = run_cells(draw, grid(a=[1, 2], b=[1, 2]), rng=0)
    assert len(set(draws)) == 4
    assert run_cells(draw, [{"b": np.int64(1), "a": 2.0}], rng=0) == [draws[2]]
    assert run_cells(draw, [{"a": 2, "b": 1}], rng=1) != [draws[2]]


@pytest.mark.parametrize("make", [lambda: ThreadPoolExecutor(3), lambda: ProcessPoolExecutor(2, SPAWN)])
def test_any_executor_gives_the_same_table(make, expected):
    with make() as pool:
        assert sweep(experiment, CELLS, rng=7, executor=pool).equals(expected)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_dask_worker_killed_mid_run_changes_nothing(tmp_path, expected, open_cluster):
    (tmp_path / "kill-4").touch()
    with open_cluster() as client:
        settings = {"folder": str(tmp_path)}
        table = sweep(
            experiment, CELLS, settings=settings, rng=7, executor=client, checkpoint=tmp_path / "saved"
        )
    assert not (tmp_path / "kill-4").exists()
    assert table.equals(expected)


def test_an_interrupted_sweep_resumes_and_runs_each_cell_once(tmp_path, expected):
    options = {"settings": {"folder": str(tmp_path)}, "checkpoint": tmp_path / "saved"}
    (tmp_path / "stop-4").touch()
    with pytest.raises(KeyboardInterrupt):
        sweep(experiment, CELLS, rng=7, **options)
    assert finished(tmp_path) == [1, 2, 3]
    for rng in (None, 7):
        assert sweep(experiment, CELLS, rng=rng, **options).equals(expected)
        assert finished(tmp_path) == list(range(1, 9))


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_sweep_resumes_and_runs_each_cell_once(tmp_path, expected):
    options = {"settings": {"folder": str(tmp_path)}, "checkpoint": tmp_path / "saved", "rng": 7}
    (tmp_path / "kill-6").touch()
    process = SPAWN.Process(target=run_cells, args=(experiment, CELLS), kwargs=options)
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    assert sweep(experiment, CELLS, **options).equals(expected)
    assert finished(tmp_path) == list(range(1, 9))


def test_a_failure_keeps_what_has_finished_and_cancels_the_rest():
    futures = [Future() for _ in range(40)]
    futures[20].set_exception(ZeroDivisionError())
    for index in set(range(39)) - {20}:
        futures[index].set_result(-index)

    class Prepared(Executor):
        def submit(self, task):
            return futures[task]

    recorded = []
    with pytest.raises(ZeroDivisionError):
        run_tasks(range(40), lambda *pair: recorded.append(pair), executor=Prepared())
    assert sorted(recorded) == [(index, -index) for index in range(39) if index != 20]
    assert futures[39].cancelled()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rng": 8}, "another rng"),
        ({"settings": {"scale": np.eye(2)[::-1]}}, "scale was .* and is now"),
        ({"settings": {}}, "is now absent"),
        ({"experiment": functools.partial(experiment, folder=None)}, "experiment was"),
    ],
)
def test_a_checkpoint_of_other_settings_is_refused_and_kept(tmp_path, change, message):
    path = tmp_path / "saved"
    call = {"experiment": experiment, "cells": CELLS, "settings": {"scale": np.eye(2)}, "rng": 7}
    run_cells(**call, checkpoint=path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=message):
        run_cells(**call | change, checkpoint=path)
    assert path.read_bytes() == before


def test_other_files_are_refused_and_kept(tmp_path):
    (tmp_path / "text").write_text("size,mean\n1,0.5\n")
    (tmp_path / "byte").write_text("x")
    run_cells(experiment, CELLS, checkpoint=tmp_path / "newer")
    for name, statement in [("newer", "PRAGMA user_version = 2"), ("foreign", "CREATE TABLE notes (text)")]:
        with closing(sqlite3.connect(tmp_path / name)) as database:
            database.execute(statement)
    faults = {
        "text": "not a database",
        "byte": "another program",
        "newer": "version 2",
        "foreign": "another program",
    }
    for name, message in faults.items():
        before = (tmp_path / name).read_bytes()
        with pytest.raises(ValueError, match=message):
            run_cells(experiment, CELLS, checkpoint=tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


def test_what_cannot_be_saved_is_refused(tmp_path):
    with pytest.raises(ValueError, match="folder does not exist"):
        run_cells(experiment, CELLS, checkpoint=tmp_path / "absent" / "saved")
    with pytest.raises(TypeError, match="module-level function"):
        run_cells(lambda size, rng: 0, CELLS, checkpoint=tmp_path / "saved")
    with pytest.raises(TypeError, match="cannot record the set"):
        run_cells(lambda size, rng: {size}, CELLS)


def test_cells_that_silence_warnings_in_threads_leave_the_callers_filters_alone():
    first_in, second_in, first_out = (threading.Event() for _ in range(3))

    def overlapping(*, turn, rng):
        if turn == 0:
            with warnings.catch_warnings(action="ignore"):
                first_in.set()
                assert second_in.wait(10)
            first_out.set()
        else:
            assert first_in.wait(10)
            with warnings.catch_warnings(action="ignore"):
                second_in.set()
                assert first_out.wait(10)

    before = list(warnings.filters)
    with ThreadPoolExecutor(2) as pool:
        run_cells(overlapping, grid(turn=[0, 1]), executor=pool)
    assert warnings.filters == before
