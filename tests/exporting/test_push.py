"""`export --push`, through the Hub's real client."""

import os
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.scale.servers import TOKEN, writable_hub


@pytest.fixture
def hub():
    with writable_hub() as server:
        yield server


@pytest.fixture
def push(hub, recording, tmp_path):
    """The client reads its address when it is imported, so each push is a process."""

    def push(*options, source=recording, token=TOKEN, command=None):
        environment = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path / "hf")}
        environment |= {"HF_TOKEN": token, "HF_HUB_DISABLE_XET": "1", "HF_HUB_OFFLINE": "0"}
        command = command or ["demosmith", "export", source, "--out", tmp_path / "out", "--push", *options]
        return subprocess.run(
            [sys.executable, "-m", *command], env=os.environ | environment, capture_output=True, text=True
        )

    return push


def test_every_file_arrives_in_a_private_dataset_with_the_tag_that_lerobot_loads(hub, push, tmp_path):
    done = push("lab/cups", "--for", "groot")
    assert "datasets/lab/cups, as private" in done.stdout, done.stderr
    out = tmp_path / "out"
    files = {path.relative_to(out).as_posix(): path.read_bytes() for path in out.rglob("*") if path.is_file()}
    assert hub.repos == {"lab/cups": {"private": True, "files": files, "tags": ["v2.1"]}}


def test_a_public_dataset_keeps_its_sources_gate(hub, push, recording, tmp_path):
    source = shutil.copytree(recording, tmp_path / "gated")
    (source / "README.md").write_text("---\nextra_gated_prompt: For research only\n---\n")
    assert push("lab/cups", "--public", source=source).returncode == 0
    assert (hub.repos["lab/cups"]["private"], hub.repos["lab/cups"]["gated"]) == (False, "manual")


@pytest.mark.parametrize(
    ("existing", "token", "message"),
    [
        ({"private": True, "files": {"README.md": b"mine"}}, TOKEN, "already has files"),
        ({"private": False, "files": {}}, TOKEN, "exists and is public"),
        ({"private": True, "files": {}}, "hf_another", "hf auth login"),
    ],
)
def test_a_push_that_would_replace_or_expose_data_is_refused_before_the_export(
    hub, push, tmp_path, existing, token, message
):
    hub.repos["lab/cups"] = existing
    done = push("lab/cups", token=token)
    assert (done.returncode, message in done.stderr, (tmp_path / "out").exists()) == (2, True, False)


def test_a_failed_upload_is_finished_by_the_command_that_it_prints(hub, push, tmp_path):
    hub.refuses_commits = True
    failed = push("lab/cups", "--for", "groot")
    assert (failed.returncode, "the export is complete" in failed.stderr) == (2, True)
    out = tmp_path / "out"
    files = {path.relative_to(out).as_posix(): path.read_bytes() for path in out.rglob("*") if path.is_file()}
    hub.repos["lab/cups"]["files"]["meta/info.json"] = files["meta/info.json"]
    hub.refuses_commits = False
    assert push(command=shlex.split(failed.stderr.rpartition("Then: ")[2])).returncode == 0
    assert hub.repos == {"lab/cups": {"private": True, "files": files, "tags": ["v2.1"]}}


def test_only_an_export_is_pushed_as_it_is(hub, push, recording):
    assert ("is no export" in push(command=["demosmith", "push", recording, "lab/cups"]).stderr, hub.repos) == (
        True,
        {},
    )
