"""The cache, the temporary folder and the output on a file system that really runs out."""

import subprocess

import numpy as np
import pytest

pytestmark = pytest.mark.heavy


@pytest.fixture
def small_disk(tmp_path):
    """Mounts one on `tmp_path`, and gives the function that resizes it."""

    def mount(options):
        return subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", tmp_path], capture_output=True)

    if mount("size=1m").returncode:
        pytest.skip("mounting a file system needs Linux and root")
    yield lambda **limits: mount(",".join(["remount", *(f"{k}={v}" for k, v in limits.items())])).check_returncode()
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


@pytest.mark.parametrize(("scarce", "room"), [("size", 4096), ("nr_inodes", 3)])
@pytest.mark.parametrize("command", ["audit", "stats", "debias", "export"])
def test_each_run_says_so_until_there_is_room_and_then_gives_the_same(
    small_disk, on_hub, outcome, arguments, result_of, run, tmp_path, monkeypatch, command, scarce, room
):
    small_disk(size="1g")
    expected, rng, failures = outcome(command, "--workers", 1), np.random.default_rng(len(command)), 0
    monkeypatch.setenv("DEMOSMITH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    while True:
        small_disk(**{scarce: room})
        status, printed, errors = run(*arguments(command, dataset="lab/cups"), "--workers", 1)
        if status == 0:
            break
        assert (status, "Free some space" in errors, (tmp_path / "out").exists()) == (2, True, False), printed + errors
        room, failures = round(room * rng.uniform(1.2, 1.7)), failures + 1
    assert failures > 3
    assert result_of(printed) == expected
