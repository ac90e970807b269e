"""The same result from any workers, and after any interruption."""

import gc
import os
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest

from demosmith.corpus import open_corpus
from demosmith.corpus.shards import fingerprint
from demosmith.errors import DatasetError, UsageError
from demosmith.running.job import Job, Workers

COMMANDS = ["audit", "stats", "debias", "export"]


def start(arguments, **options):
    line = [sys.executable, "-m", "tests.scale.small_shards", *arguments]
    return psutil.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


class Stage:
    """Work that refers to itself, as a corpus does, and counts its living copies."""

    def __init__(self, number):
        self.number, self.itself = number, self

    def __call__(self, _):
        return sum(type(own) is type(self) for own in gc.get_objects())


def test_a_worker_lets_go_of_earlier_stages():
    with Job(lambda: "stages", Workers(2)) as job:
        assert {count for stage in range(4) for count in job.run(Stage(stage), range(4), "")} == {1}


def checkpoints(tmp_path):
    folders = (Path(os.environ["DEMOSMITH_CACHE"]) / "jobs", tmp_path / ".out.shards")
    return [path for folder in folders for path in folder.glob("*/[0-9]*")]


def wait_until(condition, seconds=120):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.002)


def test_a_rerun_computes_only_what_was_not_finished():
    done = []

    def work(shard):
        if shard == 3 and 3 not in done:
            done.append(3)
            raise KeyboardInterrupt
        done.append(shard)
        return shard**2

    def squares(identity):
        with Job(lambda: identity, Workers(1)) as job:
            return list(job.run(work, range(5), ""))

    with pytest.raises(KeyboardInterrupt):
        squares("a")
    assert (squares("a"), done[4:]) == ([0, 1, 4, 9, 16], [3, 4])
    squares("a")
    assert done[6:] == [0, 1, 2, 3, 4]


def failing(shard):
    time.sleep(0.3 * (shard == 1))
    if shard:
        raise DatasetError(f"shard {shard}")


def test_the_first_failure_is_reported_and_a_dead_worker_is_explained():
    with pytest.raises(DatasetError, match="shard 1"), Job(tuple, Workers(2)) as job:
        job.run(failing, range(4), "")
    with pytest.raises(UsageError, match="a worker stopped"), Job(list, Workers(2)) as job:
        job.run(os._exit, [1, 1], "")


def test_a_changed_dataset_does_not_get_the_old_shards(filmed, tmp_path):
    root = shutil.copytree(filmed, tmp_path / "d")
    before, path = fingerprint(open_corpus(root)), root / "data/chunk-000/file-002.parquet"
    assert fingerprint(open_corpus(root)) == before
    time.sleep(0.02)
    path.write_bytes(path.read_bytes())
    assert fingerprint(open_corpus(root)) != before


@pytest.mark.parametrize("command", COMMANDS)
def test_results_do_not_depend_on_the_number_of_workers(outcome, tmp_path, command):
    assert outcome(command, "--workers", 1) == outcome(command, "--workers", 2)
    assert checkpoints(tmp_path) == list(tmp_path.iterdir()) == []


@pytest.mark.heavy
@pytest.mark.parametrize("command", COMMANDS)
def test_killed_at_random_points_a_rerun_gives_the_same(outcome, arguments, tmp_path, command):
    expected, rng, kills = outcome(command, "--workers", 1), np.random.default_rng(0), 0
    for further in rng.integers(1, 12 if command == "debias" else 3, 2):
        goal, process = len(checkpoints(tmp_path)) + further, start([*arguments(command), "--workers", "2"])
        wait_until(lambda: len(checkpoints(tmp_path)) >= goal or process.poll() is not None)  # noqa: B023
        workers = process.children(recursive=True) if process.poll() is None else []
        if workers:
            process.kill()
        kills += process.wait() != 0
        wait_until(lambda: not any(worker.is_running() and worker.status() != "zombie" for worker in workers))  # noqa: B023
        if (tmp_path / "out").exists():
            break
    assert kills
    shutil.rmtree(tmp_path / "out", ignore_errors=True)
    assert outcome(command, "--workers", 1) == expected


@pytest.mark.heavy
def test_two_runs_share_one_cache(outcome, arguments, result_of, tmp_path, monkeypatch):
    expected = outcome("debias", "--workers", 1)
    monkeypatch.setenv("DEMOSMITH_CACHE", str(tmp_path / "cache"))
    processes = {out: start([*arguments("debias", out=out), "--workers", "1"]) for out in ("a", "b")}
    assert [result_of(process.communicate()[0], out) for out, process in processes.items()] == [expected] * 2


@pytest.fixture
def dask():
    """A client of a real scheduler with one worker, all on loopback."""
    from distributed import Client, LocalCluster

    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    }
    with LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.heavy
def test_a_dask_cluster_gives_the_same_though_workers_are_killed(dask, outcome, tmp_path):
    rng = np.random.default_rng(0)
    dask.cluster.scale(2)

    def kill(worker, after):
        wait_until(lambda: len(checkpoints(tmp_path)) >= after)
        psutil.Process(worker).kill()

    for command in COMMANDS:
        expected = outcome(command, "--workers", 1)
        dask.wait_for_workers(2)
        victim = int(rng.choice(list(dask.run(os.getpid).values())))
        with ThreadPoolExecutor(1) as thread:
            killing = thread.submit(kill, victim, rng.integers(1, 20 if command == "debias" else 3))
            assert outcome(command, "--cluster", dask.cluster.scheduler_address) == expected
            killing.result()
        wait_until(lambda: victim not in dask.run(os.getpid, on_error="ignore").values())  # noqa: B023


@pytest.mark.heavy
def test_workers_that_join_late_are_given_shards(dask):
    with Job(tuple, Workers(cluster=dask.cluster.scheduler_address)) as job:
        assert job.width == 1
        dask.cluster.scale(3)
        wait_until(lambda: job.width == 3)


def test_bad_places_to_run(filmed, run, monkeypatch):
    monkeypatch.setattr("demosmith.running.cluster.CONNECT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert (
            "no Dask scheduler answers"
            in run("stats", filmed, "--cluster", f"tcp://127.0.0.1:{silent.getsockname()[1]}")[2]
        )
    assert "Give 1 or more" in run("stats", filmed, "--workers", 0)[2]
