import json
import re
import shutil
import socket

import pytest
from huggingface_hub import constants, file_download

import demosmith
from tests.planted import operators, write_takes
from tests.scale.servers import TOKEN, hub
from tests.scale.small_shards import shrink_shards
from tests.tiny_siglip import write_tiny_siglip


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    resolve = socket.getaddrinfo

    def guarded(host, *rest, **named):
        assert host in ("127.0.0.1", b"127.0.0.1"), f"a test tried to reach {host}"
        return resolve(host, *rest, **named)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)


@pytest.fixture
def on_hub(monkeypatch, filmed):
    with hub(filmed) as server:
        endpoint = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(
            file_download, "HUGGINGFACE_CO_URL_TEMPLATE", template, raising=False
        )  # an old client's copy
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        yield server


@pytest.fixture(scope="session")
def filmed(tmp_path_factory):
    takes = operators(count=12, frames=60, idle=True, closes_at=0.5)
    root = tmp_path_factory.mktemp("filmed") / "cups"
    write_takes(root, takes, video="libx264", per_file=3, tasks=["stack", "pour"] * 6)
    (root / "README.md").write_bytes(b"---\r\nlicense: mit\r\n---\r\nCups.\r\n")
    return root


@pytest.fixture(scope="session")
def commands(filmed, tmp_path_factory):
    """Each command's options, but for its dataset and its --out."""
    folder = tmp_path_factory.mktemp("commands")
    return {
        "audit": [],
        "stats": [],
        "debias": [
            "--inputs",
            "both",
            "--method",
            "paper",
            "--drop-pauses",
            "--encoder",
            write_tiny_siglip(folder / "siglip"),
        ],
        "export": ["--plan", demosmith.debias(filmed, folder / "plan").plan],
    }


@pytest.fixture
def arguments(commands, filmed, tmp_path):
    def arguments(command, dataset=filmed, out="out"):
        place = ["--out", tmp_path / out] if command in ("debias", "export") else []
        return [str(own) for own in (command, dataset, *commands[command], *place, "--json")]

    return arguments


@pytest.fixture
def result_of(tmp_path):
    """All that a command printed and wrote, less what names its places or depends on the feature cache."""

    def result_of(printed, out="out"):
        printed = re.sub(r"(?<=export |debias )\S+/cups\S*|cups@\w+", "cups", printed)
        said = {
            key: own
            for key, own in json.loads(printed).items()
            if key not in ("images_encoded", "plan", "report", "out")
        }
        paths = [
            path
            for path in (tmp_path / out).rglob("*.*")
            if path.is_file() and path.name not in ("report.html", "plan.json")
        ]
        written = {path.relative_to(tmp_path / out): path.read_bytes() for path in paths}
        shutil.rmtree(tmp_path / out, ignore_errors=True)
        return said, written

    return result_of


@pytest.fixture
def outcome(run, arguments, result_of, monkeypatch):
    """Run a command to its end, in small shards."""
    shrink_shards(monkeypatch.setattr)

    def outcome(command, *options, **where):
        status, printed, errors = run(*arguments(command, **where), *options)
        assert status == 0, errors
        return result_of(printed)

    return outcome
