import base64
import io
import queue
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import av
import numpy as np
import pytest
from PIL import Image

from demosmith.corpus import open_corpus
from demosmith.corpus.edits_file import read_edits
from demosmith.errors import DemosmithError
from tests.builders import edit_json, number_in, snapshot
from tests.corpus.test_formats import aloha, replay_buffer, robomimic
from tests.exporting.datasets import depth_recording, small
from tests.planted import operators, write_takes
from tests.reviewing.asking import ask, audited, change, get
from tests.stamped import stamped_plan, write_stamped


def film(server, path):
    status, content = ask(server, path)
    assert status == 200, content
    with av.open(io.BytesIO(content)) as container:
        return [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]


def test_only_the_owner_gets_in(serve, recording):
    server = serve(recording)
    key = urlsplit(server.url).path
    for path in ("/", "/list", "/episodes/0/cameras/0.mp4", f"{key[:-2]}/list", f"{key[:-1]}x/list", "/%C3%A9/list"):
        assert ask(server, path)[0] == 403
    strangers = [{"Origin": origin} for origin in ("http://example.test", "null", "http://127.0.0.1:1")]
    strangers += [{"Host": host} for host in ("example.test", "localhost.example.test", "127.0.0.1.example.test:80")]
    for headers in strangers:
        assert ask(server, "list", **headers)[0] == 403
        assert ask(server, "edits", change(0, verdict="exclude"), **headers)[0] == 403
    assert not server.edits.exists()
    # SSH may forward another port.
    assert ask(server, "edits", change(0, verdict="keep"), Host="localhost:9", Origin="http://localhost:9")[0] == 200


def test_it_listens_on_loopback_only(serve, recording, monkeypatch):
    bound, create = [], socket.create_server
    monkeypatch.setattr(socket, "create_server", lambda *given: bound.append(create(*given)) or bound[0])
    assert ("127.0.0.1", serve(recording).port) == bound[0].getsockname()


def test_the_address_on_the_browsers_command_line_works_once(serve, recording, monkeypatch):
    opened = queue.Queue()
    monkeypatch.setattr("webbrowser.open", opened.put)
    server = serve(recording, browser=True)
    ticket = urlsplit(opened.get(timeout=30)).path
    assert [ask(server, ticket)[0] for _ in range(2)] == [307, 403]


def test_no_file_outside_the_dataset_is_served(serve, recording, tmp_path):
    server = serve(recording)
    (tmp_path / "secret.txt").write_text("secret")
    up = "../" * 20 + str(tmp_path / "secret.txt")[1:]
    for path in ("../app.py", "%2e%2e/app.py", up, up.replace("/", "%2f"), f"episodes/0/cameras/{up}", "episodes/99"):
        assert ask(server, path)[0] == 404


@pytest.mark.parametrize("place", ["../other/videos", "{outside}/videos"])
def test_metadata_cannot_lead_outside_the_dataset(serve, tmp_path, place):
    root, other = (small(tmp_path / name, video="libx264") for name in ("mine", "other"))
    place = place.format(outside=other)
    edit_json(root / "meta/info.json", lambda info: info.update(video_path=info["video_path"].replace("videos", place)))
    with pytest.raises(DemosmithError, match="leads outside the dataset"):
        serve(root)


def test_two_tabs_and_two_servers_keep_each_others_changes(serve, recording):
    servers = serve(recording), serve(recording)
    before = snapshot(recording)
    changes = [change(n, **after) for n in range(5) for after in ({"verdict": "exclude"}, {"task": f"task {n}"})]
    with ThreadPoolExecutor(4) as pool:
        assert {status for status, _ in pool.map(ask, servers * 5, ["edits"] * 10, changes)} == {200}
    assert ask(servers[0], "edits", change(0, task="unaware of task 0"))[0] == 409
    assert ask(servers[0], "edits", change(1, {"verdict": "exclude"}, verdict=None))[0] == 200
    edits = read_edits(servers[1].edits, [open_corpus(recording)])
    assert (edits.exclude, edits.tasks) == ({0, 2, 3, 4}, {n: f"task {n}" for n in range(5)})
    assert snapshot(recording) == before


def test_a_bad_change_or_a_broken_file_loses_nothing(serve, recording, tmp_path):
    typed = "exclude: [1]  # dropped the cup\n"
    (tmp_path / "edits.yaml").write_text(typed)
    server = serve(recording)
    for body in (
        change(9, verdict="keep"),
        change(0, trim=[5, 5]),
        change(0, trim=[0, 9999]),
        change(0, task=" "),
        [1],
    ):
        assert ask(server, "edits", body)[0] == 422
    assert server.edits.read_text() == typed
    assert ask(server, "edits", change(0, verdict="keep"))[0] == 200
    assert (tmp_path / "edits.yaml.typed").read_text() == typed
    server.edits.write_text(server.edits.read_text() + "# later\n")
    assert ask(server, "edits", change(3, verdict="keep"))[0] == 200
    assert re.findall("# (.+)", (tmp_path / "edits.yaml.typed").read_text()) == ["dropped the cup", "later"]
    server.edits.write_text("exclude: [1")
    assert (ask(server, "edits", change(2, verdict="keep"))[0], server.edits.read_text()) == (422, "exclude: [1")
    with pytest.raises(DemosmithError, match="inside"):
        serve(recording, edits=recording / "edits.yaml")


@pytest.mark.parametrize(
    "options",
    [{"aligned": False}, {"version": "v2.1"}, {"video": "mpeg4"}, {"video": "libx265"}, {"video": "png"}],
    ids=str,
)
def test_frame_n_of_a_video_is_row_n(serve, tmp_path, options):
    server = serve(write_stamped(tmp_path / "d", count=3, **options))
    signals = get(server, "episodes/1")["before"]
    stamps = np.frombuffer(base64.b64decode(signals["action"]), "<f4")[-signals["length"] :]
    times, pictures = zip(*film(server, "episodes/1/cameras/0.mp4"), strict=True)
    assert list(map(number_in, pictures)) == stamps.tolist() == [1000 + n for n in range(len(times))]
    np.testing.assert_allclose(times, np.arange(len(times)) / 20, atol=1e-3)
    assert number_in(np.array(Image.open(io.BytesIO(ask(server, "episodes/1/cameras/0.jpg?first")[1])))) == 1000


def test_a_plan_is_shown_as_it_is_served_with_its_cuts(serve, tmp_path):
    root = write_stamped(tmp_path / "d")
    (tmp_path / "trim.yaml").write_text("trim: {1: [0.2, end]}\nexclude: [0]")
    server = serve(root, plan=stamped_plan(root, tmp_path / "plan", edits=tmp_path / "trim.yaml"))
    after = get(server, "episodes/1")["after"]
    stamps = np.frombuffer(base64.b64decode(after["action"]), "<f4")[-after["length"] :]
    shown = [number_in(picture) for _, picture in film(server, "episodes/1/cameras/0.mp4?retimed")]
    np.testing.assert_allclose(shown, stamps, atol=0.501)
    assert [(cut["frames"][0], cut["reason"]) for cut in after["cuts"][:2]] == [
        (0, "trimmed by the plan's edits"),
        (4, "idle before the first motion"),
    ]
    assert "leaves this episode out" in get(server, "episodes/0")["problem"]


@pytest.mark.parametrize("write", [aloha, robomimic, replay_buffer, lambda root: depth_recording(root, "u2")])
def test_other_formats_play(serve, tmp_path, write):
    write(tmp_path / "d")
    server = serve(tmp_path / "d", fps=20)
    episode = get(server, "episodes/1")
    lengths = [len(film(server, f"episodes/1/cameras/{camera}.mp4")) for camera in episode["cameras"]]
    assert set(lengths) == {get(server, "list")["length"][1]} == {episode["before"]["length"]}


def test_a_spoilt_take_is_the_most_urgent_and_idle_ends_are_proposed_for_trimming(serve, tmp_path):
    takes = operators(count=8, frames=60, idle=True, closes_at=0.5)
    takes[5].actions[40] = np.nan
    server = serve(write_takes(tmp_path / "d", takes))
    overview = audited(server)
    assert np.argmax(overview["urgency"]) == 5
    assert any(mark["frames"] == [[40, 41]] for mark in get(server, "episodes/5")["marks"])
    sound = [0, 1, 2, 3, 4, 6, 7]
    assert np.corrcoef([overview["speed"][n] for n in sound], [takes[n].speed for n in sound])[0, 1] > 0.95
    idlest = max(sound, key=lambda n: np.sum(takes[n].places == 0))
    start, stop = get(server, f"episodes/{idlest}")["proposed"]
    moving = np.flatnonzero(np.diff(takes[idlest].places))
    assert moving[0] - 10 <= start <= moving[0] < moving[-1] < stop
