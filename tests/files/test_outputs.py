import os
from pathlib import Path

import pytest

from demosmith.errors import UsageError
from demosmith.files.outputs import check_file, check_output, check_page, staged_folder, write_file
from tests.planted import operators, write_takes


def test_paths_that_cannot_be_written_are_refused_before_the_work(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "loop").symlink_to("loop")
    for name in ("x" * 300, "x" * 250, "é" * 130 + "/out", "a/" * 3000, "file/out", "loop"):
        for check in (check_output, check_page):
            with pytest.raises(UsageError, match=r"(?s)cannot write.*Choose another path"):
                check(tmp_path / name)
    (tmp_path / "empty").mkdir()
    with pytest.raises(UsageError, match="is a folder"):
        check_file(tmp_path / "empty")
    write_file(tmp_path / ("x" * 237), "fits")
    assert (tmp_path / ("x" * 237)).read_text() == "fits"


def test_no_route_leads_into_a_source(tmp_path, monkeypatch):
    source, disk = tmp_path / "source", tmp_path / "disk"
    for folder in (source / "videos", disk / "data", disk / "wrist"):
        folder.mkdir(parents=True)
    (source / "data").symlink_to(disk / "data")
    (source / "videos/wrist").symlink_to(disk / "wrist")
    (source / "up").symlink_to(tmp_path)
    (source / "dangling").symlink_to(tmp_path / "nothing")
    (tmp_path / "alias").symlink_to(source)
    monkeypatch.chdir(source / "data")
    inside = (source / "data/out", disk / "data/a/b", disk / "wrist/out", tmp_path / "alias/out", source / "dangling")
    for out in (*inside, Path("out"), Path()):
        with pytest.raises(UsageError, match="inside the dataset"):
            check_output(out, [source])
    for out in (disk / "out", source / "../out", tmp_path / "source2"):
        check_output(out, [source])


@pytest.mark.parametrize("command", ["debias", "export"])
def test_an_empty_folder_is_filled_and_kept(tmp_path, monkeypatch, run, command):
    root, out = write_takes(tmp_path / "d", operators(count=6, frames=30)), tmp_path / "out"
    (out / "lost+found").mkdir(parents=True)
    before = out.stat().st_ino
    monkeypatch.chdir(out)
    assert run(command, root, "--out", ".")[0] == 0
    assert out.stat().st_ino == before
    assert len(list(Path().iterdir())) > 2
    assert not [*tmp_path.glob(".*"), *out.glob(".*")]


def test_a_failed_run_leaves_an_empty_folder_empty(tmp_path):
    def fail():
        with staged_folder(tmp_path) as folder:
            (folder / "half").touch()
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("exists", [False, True])
def test_a_second_run_never_replaces_the_first(tmp_path, exists):
    out = tmp_path / "out"
    if exists:
        out.mkdir()
    with staged_folder(out) as folder:
        (folder / "result").write_text("first")
        with pytest.raises(UsageError, match="another run is writing"):
            check_output(out)
    with pytest.raises(UsageError, match="already exists"), staged_folder(out):
        pytest.fail("the second run began its work")
    assert [path.read_text() for path in out.iterdir()] == ["first"]


def test_a_file_that_appears_meanwhile_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: (tmp_path / "out").write_text("first"))
    with pytest.raises(UsageError, match="already exists"):
        write_file(tmp_path / "out", "second")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["first"]
