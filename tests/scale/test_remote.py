"""S3 against moto's server, and the Hub through its real client. Both are on loopback."""

import json
import os
import shutil
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

import demosmith
from demosmith.corpus import open_corpus
from demosmith.corpus.places import locate
from demosmith.corpus.remote import cache
from tests.corpus.test_formats import aloha, replay_buffer, robomimic
from tests.corpus.test_threads import check_reads_from_threads, lerobot
from tests.planted import operators, write_takes
from tests.reviewing.asking import ask, get
from tests.scale.servers import COMMIT, NEWER, TOKEN, line_to

SECRET = "notARealSecret"


@pytest.fixture(scope="module")
def moto_port():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield server.get_host_and_port()[1]
    server.stop()


@pytest.fixture
def s3(moto_port, monkeypatch, tmp_path_factory):
    """The line to the server. `put` uploads a folder, and gives its URL."""
    import boto3

    with line_to(moto_port) as line:
        settings = {
            "ACCESS_KEY_ID": "test",
            "SECRET_ACCESS_KEY": SECRET,
            "DEFAULT_REGION": "us-east-1",
            "MAX_ATTEMPTS": "1",
        }
        settings |= {"EC2_METADATA_DISABLED": "true", "ENDPOINT_URL": f"http://127.0.0.1:{line.server_address[1]}"}
        for name, value in settings.items():
            monkeypatch.setenv(f"AWS_{name}", value)
        client, bucket = boto3.client("s3"), f"b-{line.server_address[1]}"
        client.create_bucket(Bucket=bucket)

        def put(root):
            for path in filter(Path.is_file, root.rglob("*")):
                client.put_object(Bucket=bucket, Key=path.relative_to(root.parent).as_posix(), Body=path.read_bytes())
            return f"s3://{bucket}/{root.name}"

        line.put = put
        yield line


def folders(server):
    return {name.partition("/")[0] for name, _ in server.sent}


def forget():
    shutil.rmtree(Path(os.environ["DEMOSMITH_CACHE"]) / "remote")


@pytest.mark.parametrize("command", ["audit", "stats", "debias", "export"])
def test_the_hub_gives_the_result_of_the_folder(on_hub, outcome, command):
    assert outcome(command, "--workers", 1, dataset="lab/cups@v3.0") == outcome(command, "--workers", 1)


def test_only_what_a_job_needs_is_fetched_and_only_once(on_hub, tmp_path):
    demosmith.audit("lab/cups", meta_only=True)
    subset = demosmith.sample("lab/cups", tmp_path / "s.json", bytes="60kB")
    assert folders(on_hub) == {"meta"}
    demosmith.export("lab/cups", tmp_path / "part", subset=tmp_path / "s.json")
    assert {name for name, _ in on_hub.sent} == {*subset.files, "README.md"}
    assert len(subset.episodes) < 12
    on_hub.sent.clear()
    demosmith.debias("lab/cups", tmp_path / "first", encoder="none")
    assert folders(on_hub) == {"data"}
    on_hub.sent.clear()
    demosmith.debias("lab/cups", tmp_path / "second", encoder="none")
    assert on_hub.sent == []


def test_only_the_needed_columns_are_fetched_as_estimated(on_hub, tmp_path):
    takes = operators(count=6, frames=100)
    bulk = [np.random.default_rng(0).random((len(take.actions), 1000)) + n for n, take in enumerate(takes)]
    on_hub.root = write_takes(tmp_path / "d", takes, more={"observation.points": bulk})
    estimate = demosmith.debias_estimate("lab/cups")
    demosmith.debias("lab/cups", tmp_path / "plan")
    fetched = sum(size for name, size in on_hub.sent if name.startswith("data/"))
    assert (
        estimate.download_bytes
        <= fetched
        < min(estimate.download_bytes + 20_000, 0.05 * sum(points.size * 4 for points in bulk))
    )


def test_an_id_is_read_at_the_revision_that_lerobot_reads(on_hub):
    def commit(dataset):
        return str(locate(dataset)).rpartition("@")[2]

    assert (commit("lab/cups"), commit("lab/cups@main")) == (COMMIT, NEWER)
    on_hub.tags = ["v2.1"]
    assert commit("lab/cups") == COMMIT
    on_hub.tags = ["first-try"]
    assert commit("lab/cups") == NEWER


def test_a_plan_keeps_the_commit_and_never_the_token(on_hub, tmp_path, run, filmed):
    _, *said = run("debias", "lab/cups", "--out", tmp_path / "plan")
    assert json.loads((tmp_path / "plan/plan.json").read_text())["source"]["paths"] == [
        f"hf://datasets/lab/cups@{COMMIT}"
    ]
    stored = [
        path.read_bytes()
        for top in (tmp_path, Path(os.environ["DEMOSMITH_CACHE"]))
        for path in top.rglob("*")
        if path.is_file()
    ]
    assert not any(TOKEN.encode() in content for content in (*stored, *map(str.encode, said)))
    remote, local = (demosmith.load_plan(tmp_path / "plan", source).chunk(4, 30)[0] for source in (None, filmed))
    np.testing.assert_array_equal(remote, local)


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        ("lab/gated", "is gated.\nAsk for access"),
        ("lab/missing", "lab/missing is no local folder, and hf://datasets/lab/missing does not exist, or is private"),
        ("lab/busy", "refusing so many requests"),
        ("lab/cups@v9", "has no such revision"),
        (f"s3://me:{SECRET}@bucket/cups", "has a login"),
        ("nosuch://cups", "knows no protocol"),
    ],
)
def test_refusals_are_explained(on_hub, run, dataset, message):
    status, _, errors = run("audit", dataset)
    assert (status, message in errors, TOKEN in errors or SECRET in errors) == (2, True, False), errors


def test_the_cache_stays_within_its_limit(on_hub, outcome, monkeypatch, filmed):
    largest = max(path.stat().st_size for path in filmed.rglob("*.*") if path.is_file())
    monkeypatch.setenv("DEMOSMITH_CACHE_GB", str(1.5 * largest / 1e9))
    assert outcome("audit", "--workers", 1, dataset="lab/cups") == outcome("audit", "--workers", 1)
    entries = Path(os.environ["DEMOSMITH_CACHE"], "remote").glob("*/*")
    assert 0 < sum(path.stat().st_size for path in entries) <= 1.5 * largest


@pytest.mark.parametrize("write", [lerobot, robomimic])
def test_threads_share_a_remote_corpus_and_its_cache(tmp_path, write):
    actions = write(tmp_path / "d")
    check_reads_from_threads(open_corpus((tmp_path / "d").as_uri()), actions, reads=30)


def test_neither_cache_nor_dataset_is_blamed_for_the_other(on_hub, run, filmed, tmp_path, monkeypatch):
    on_hub.root = shutil.copytree(filmed, tmp_path / "d")
    with (on_hub.root / "data/chunk-000/file-001.parquet").open("r+b") as file:
        file.write(b"PAR1" + b"\xff" * 200)
    assert "file-001.parquet cannot be read" in run("stats", "lab/cups")[2]
    monkeypatch.setenv("DEMOSMITH_CACHE", str(tmp_path))
    (tmp_path / "locks").touch()
    status, _, errors = run("audit", "lab/cups")
    assert (status, "cannot write to the cache" in errors) == (2, True), errors


def test_the_cache_keeps_what_is_in_use_and_seldom_looks_at_all_entries(monkeypatch):
    monkeypatch.setenv("DEMOSMITH_CACHE_GB", "1e-4")
    with patch.object(cache, "_evict", wraps=cache._evict) as evict:
        for number in range(300):
            for key in (number, "in use"):
                cache.cached(key, lambda path: path.write_bytes(bytes(1000))).close()
    assert [cache.is_cached(key) for key in (0, 180, 230, 299, "in use")] == [False, False, True, True, True]
    assert evict.call_count < 25


@pytest.mark.parametrize("form", ["folder", "zip", "version 2"])
def test_a_remote_zarr_store_gives_the_result_of_the_local_one(on_hub, tmp_path, form):
    on_hub.root, name = tmp_path / "hub", "cups.zarr.zip" if form == "zip" else "cups.zarr"
    on_hub.root.mkdir()
    with pytest.importorskip("zarr").config.set(default_zarr_format=2 if form == "version 2" else 3):
        replay_buffer(stored := (tmp_path if form == "zip" else on_hub.root) / "cups.zarr")
    if form == "zip":
        shutil.make_archive(on_hub.root / "cups.zarr", "zip", stored)
    remote, local = (demosmith.audit(f"{top}/{name}", fps=20) for top in ("hf://datasets/lab/cups", on_hub.root))
    assert remote.to_dict() == local.to_dict()
    assert remote.to_dict()["frames"] > 100
    size = sum(path.stat().st_size for path in on_hub.root.rglob("*") if path.is_file())
    assert demosmith.sample(on_hub.root / name, fps=20, bytes="1GB").bytes == size


@pytest.mark.heavy
def test_s3_through_several_workers_and_in_another_format(s3, outcome, filmed, tmp_path):
    assert outcome("debias", "--workers", 2, dataset=s3.put(filmed)) == outcome("debias", "--workers", 1)
    aloha(tmp_path / "aloha")
    remote, local = (
        demosmith.audit(place, fps=20, workers=1).to_dict()
        for place in (s3.put(tmp_path / "aloha"), tmp_path / "aloha")
    )
    assert remote == local


@pytest.mark.heavy
@pytest.mark.parametrize("command", ["audit", "debias", "export"])
def test_after_a_cut_connection_a_rerun_gives_the_same(s3, outcome, arguments, run, filmed, tmp_path, command):
    url = s3.put(filmed)
    before, expected = s3.passed, outcome(command, "--workers", 1, dataset=url)
    needed = s3.passed - before
    forget()
    for share in np.random.default_rng(len(command)).uniform(0.2, 0.45, 2):
        s3.left = share * needed
        status, _, errors = run(*arguments(command, dataset=url), "--workers", 1)
        assert (status, "cannot be reached" in errors, (tmp_path / "out").exists()) == (2, True, False), errors
    s3.left = float("inf")
    assert outcome(command, "--workers", 1, dataset=url) == expected


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("name", "fps"),
    [
        ("agibot_gong_v30_novideo", None),
        ("bridge_rlds", 5),
        ("gr1_sim_v20", None),
        ("pusht_images_v21", None),
        ("robosuite_handover_hdf5", None),
        ("so101_cloth_v21", None),
        ("so101_cube_v30", None),
    ],
)
def test_a_real_recording_gives_the_same_by_url(demos, tmp_path, name, fps):
    """With all that real folders hold beside their episodes: cards, licences, annotations."""

    def results(place, out):
        exported = demosmith.export(place, out, fps=fps, episodes=[0, 1], workers=1).out
        audited = demosmith.audit(place, fps=fps, html=out.with_suffix(".html"), workers=1).to_dict()
        return (
            json.dumps(audited).replace(str(place), "DATASET"),  # as the remedies name it
            demosmith.sample(place, count=2, fps=fps, files=out.with_suffix(".txt")).to_dict(),
            {path.relative_to(exported): path.read_bytes() for path in exported.rglob("*") if path.is_file()},
        )

    assert results((demos / name).as_uri(), tmp_path / "remote") == results(demos / name, tmp_path / "local")


def test_a_review_fetches_only_what_is_looked_at(on_hub, tmp_path):
    with demosmith.review("lab/cups", edits=tmp_path / "edits.yaml", browser=False) as server:
        assert (len(get(server, "list")["episode"]), folders(on_hub)) == (12, {"meta"})
        assert ask(server, "episodes/4/cameras/0.mp4")[0] == 200
    assert len({name for name, _ in on_hub.sent if name.startswith("videos/")}) == 1
