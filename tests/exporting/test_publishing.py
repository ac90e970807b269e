"""An export holds the dataset's terms, and nothing private."""

import json
import os
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from huggingface_hub import DatasetCard

import demosmith
from demosmith.errors import DatasetError, UsageError
from demosmith.exporting.publishing.local_paths import LocalPaths
from tests.builders import CAMERA, edit_json, edit_parquet
from tests.exporting.datasets import all_rows, edit_lines, files_in, info_of, put, small


def header_of(root):
    return DatasetCard.load(root / "README.md").data.to_dict()


def with_camera(root, name):
    def rename(info):
        info["features"][name] = info["features"].pop(CAMERA)
        info["video_path"] = info["video_path"].replace("{video_key}", CAMERA)

    edit_json(small(root, count=1, video="mpeg4") / "meta/info.json", rename)
    return root


@pytest.mark.parametrize("name", ["../../../mine", "a/../../../..", "/mine", "..\\..\\mine", "C:mine", ".", "x" * 300])
@pytest.mark.parametrize("version", ["v3.0", "v2.1"])
def test_a_camera_name_that_leads_elsewhere_is_refused(tmp_path, name, version):
    source = with_camera(tmp_path / "d", name)
    before = files_in(tmp_path)
    with pytest.raises(DatasetError, match="cannot be a folder"):
        demosmith.export(source, tmp_path / "a/b/out", format=version)
    assert files_in(tmp_path) == before


@pytest.mark.parametrize("name", ["{episode_index}", "wrist/left", "top..view"])
def test_odd_but_harmless_camera_names_stay(tmp_path, name):
    out = demosmith.export(with_camera(tmp_path / "d", name), tmp_path / "out").out
    assert f"videos/{name}/chunk-000/file-000.mp4" in files_in(out)


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_the_header_is_kept_without_what_describes_the_old_files(tmp_path, encoding, newline):
    card = """---
license:
- cc-by-nc-4.0
extra_gated_prompt: Nur für Forschung
extra_gated_fields: {Company: text}
tags: [so101]
configs: [{config_name: old, data_files: gone/*.parquet}]
dataset_info: {dataset_size: 5}
---
Recorded on a Monday.
"""
    source = put(small(tmp_path / "d"), {"README.md": card.replace("\n", newline).encode(encoding)})
    out = demosmith.export(source, tmp_path / "out").out
    assert header_of(out) == {
        "license": ["cc-by-nc-4.0"],
        "extra_gated_prompt": "Nur für Forschung",
        "extra_gated_fields": {"Company": "text"},
        "tags": ["so101", "LeRobot", "demosmith"],
        "task_categories": ["robotics"],
        "configs": [{"config_name": "default", "data_files": "data/*/*.parquet"}],
    }
    assert "> Recorded on a Monday." in (out / "README.md").read_text(encoding="utf-8")


def test_a_merge_keeps_the_terms_of_every_source(tmp_path):
    own = "---\nlicense: other\nlicense_name: lab-1\nlicense_link: LICENSE\nextra_gated_prompt: Ask us\n---\n"
    sources = [
        put(small(tmp_path / "a"), {"README.md": "---\nlicense: mit\nextra_gated_prompt: Cite\n---", "LICENSE": "MIT"}),
        put(small(tmp_path / "b"), {"README.md": own, "LICENSE": "Research only"}),
        small(tmp_path / "c"),
    ]
    out = demosmith.export(sources, tmp_path / "out").out
    header = header_of(out)
    assert header["license"] == ["mit", "other", "unknown"]
    assert (header["license_name"], header["extra_gated_prompt"]) == ("lab-1", "Cite\n\nAsk us")
    assert (out / "LICENSE").read_text() == "MIT"
    assert (out / header["license_link"]).read_text() == "Research only"
    assert files_in(demosmith.export(out, tmp_path / "again").out) >= {"LICENSE", "LICENSE-2"}


def test_licence_files_arrive_by_any_usual_name_and_private_ones_do_not(tmp_path):
    licences = {"LICENSE-data.txt", "license-mit.txt", "DATA_LICENSE", "COPYING.LESSER", "LICENSES/CC-BY-4.0.txt"}
    private = {"mosek_license.txt", "DRIVERS_LICENSE.pdf", "LICENSE.dat", "license.py", "LICENSES/solver.lic"}
    sources = [put(small(tmp_path / name), dict.fromkeys(licences | private, name)) for name in "ab"]
    result = demosmith.export(sources, tmp_path / "out")
    assert files_in(result.out) & (licences | private) == licences
    assert result.files_left_out == [sorted(private)] * 2
    assert (result.out / "LICENSES/CC-BY-4.0-2.txt").read_text() == "b"


def test_a_header_that_cannot_be_read_is_refused_and_a_rule_is_no_header(tmp_path):
    bomb = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))
    source = small(tmp_path / "d")
    for header, cause in ((bomb, "aliases"), ("license: [mit\n", "README.md, line")):
        with pytest.raises(DatasetError, match=cause):
            demosmith.export(put(source, {"README.md": f"---\n{header}---\n"}), tmp_path / "out")
    out = demosmith.export(put(source, {"README.md": "---\nOur cups\n---\n"}), tmp_path / "out").out
    assert "> Our cups" in (out / "README.md").read_text()


def test_stray_files_are_named_and_come_only_when_asked_for(run, tmp_path):
    strays = [
        "consent.csv",
        "data/chunk-000/old.txt",
        "license_key.txt",
        "meta/token.json",
        "setup/rig.urdf",
        "videos/chunk-000/undeclared/episode_000000.mp4",
    ]
    source = put(small(tmp_path / "d"), dict.fromkeys([*strays, ".env", "LICENSE.md"], "{}"))
    result = demosmith.export(source, tmp_path / "out")
    assert files_in(result.out) & {*strays, ".env", "LICENSE.md"} == {"LICENSE.md"}
    assert result.files_left_out == [strays]
    assert all(name in " ".join(result.notes) for name in [*strays, "--include"])
    assert run("export", source, "--out", tmp_path / "more", "--include", "setup/", "--include", "*.csv")[0] == 0
    assert files_in(tmp_path / "more") & set(strays) == {"consent.csv", "setup/rig.urdf"}
    for pattern in ("nothing*", "../d/consent.csv", "data/chunk-000/old.txt"):
        with pytest.raises(UsageError, match="matches no side file"):
            demosmith.export(source, tmp_path / "none", include=[pattern])


def test_links_that_lead_outside_are_not_followed(tmp_path):
    private = put(tmp_path / "private", {"key": "secret", "episode_000000.json": '"secret"'})
    source = put(small(tmp_path / "d"), {"notes.txt": "ours"})
    links = {
        "LICENSE": private / "key",
        "README.md": private / "key",
        "annotations": private,
        "self": "self",
        "up": ".",
    }
    for name, target in (links | {"same.txt": "notes.txt"}).items():
        (source / name).symlink_to(target)
    result = demosmith.export(source, tmp_path / "out", include="*")
    assert result.files_left_out == [sorted(links)]
    assert not any(b"secret" in (result.out / name).read_bytes() for name in files_in(result.out))
    assert (result.out / "same.txt").read_text() == "ours"


def test_a_snapshot_in_the_hub_cache_exports_whole(tmp_path):
    files = {"README.md": "---\nlicense: mit\n---\n", "LICENSE": "MIT", "meta/modality.json": "{}"}
    plain = put(small(tmp_path / "plain"), files)
    repository = tmp_path / "datasets--lab--cups"
    snapshot = repository / "snapshots/0a1b"
    (repository / "blobs").mkdir(parents=True)
    for number, name in enumerate(files_in(plain)):
        blob = shutil.copy(plain / name, repository / f"blobs/{number}")
        (snapshot / name).parent.mkdir(parents=True, exist_ok=True)
        (snapshot / name).symlink_to(os.path.relpath(blob, (snapshot / name).parent))
    result = demosmith.export(snapshot, tmp_path / "out")
    assert (result.notes, header_of(result.out)["license"]) == ([], "mit")
    assert files_in(result.out) >= set(files)
    assert "From `cups`" in (result.out / "README.md").read_text()


@pytest.mark.parametrize(("place", "quoted"), [("lift", True), ("lift/demo.hdf5", False)])
def test_the_terms_of_another_format_arrive(tmp_path, place, quoted):
    h5py = pytest.importorskip("h5py")
    put(tmp_path / "lift", {"LICENSE": "MIT", "README.md": "---\nlicense: mit\n---\nMy notes", "token.txt": "x"})
    with h5py.File(tmp_path / "lift/demo.hdf5", "w") as file:
        file["data/demo_0/actions"] = [[0.0, 1.0]] * 5
    result = demosmith.export(tmp_path / place, tmp_path / "out", fps=10)
    assert ((result.out / "LICENSE").read_text(), header_of(result.out)["license"]) == ("MIT", "mit")
    assert ("My notes" in (result.out / "README.md").read_text()) == quoted
    assert result.files_left_out == [["token.txt"] if quoted else []]


@pytest.mark.parametrize("version", ["v3.0", "v2.1"])
def test_no_local_path_is_published(tmp_path, version):
    home = "/home/someone/cups"
    source = small(tmp_path / "d", count=1, video="png", tasks=[f"replay {home}/0.bag"])
    line = json.dumps({"call": json.dumps({"root": home})})
    put(source, {"more/a.csv": f"{home}/é.bag,{home}/1.bag".encode("utf-16"), "more/a.jsonl": line, "more/a.yml": home})
    put(source, {"README.md": f"Recorded to {home}.", "annotations/episode_000000.json": json.dumps([home])})
    (source / "scores").mkdir()
    pq.write_table(
        pa.table({"score": [1], "of": [home]}, metadata={"info": json.dumps({"model": home})}),
        source / "scores/a.parquet",
    )
    edit_lines(source, [{"raw": {"files": [f"{home}/0.bag"]}}])

    def name_files(rows):
        for row in rows:
            row[CAMERA]["path"] = f"{home}/frame.png"
            row["bag"] = f"{home}/0.bag"
            row["raw"] = [{"files": [f"{home}/0.png"]}]

    def name_root(info):
        info["root"] = str(source)
        info["features"]["raw"] = {"dtype": "language", "shape": [1]}
        info["features"][CAMERA]["calibration"] = "C:\\Users\\someone\\top.json"

    edit_parquet(source / "data/chunk-000/episode_000000.parquet", name_files)
    edit_json(source / "meta/info.json", name_root)
    out = demosmith.export(source, tmp_path / "out", format=version, include="more").out
    assert (out / "more/a.csv").read_text(encoding="utf-8") == "é.bag,1.bag"
    assert json.loads(json.loads((out / "more/a.jsonl").read_text())["call"]) == {"root": "cups"}
    assert all_rows(out)["raw"][0].as_py() == [{"files": ["0.png"]}]
    assert (info_of(out)["root"], info_of(out)["features"][CAMERA]["calibration"]) == ("d", "top.json")
    assert "scores/a.parquet" in files_in(out)
    for path in (out / name for name in files_in(out)):
        table = pq.read_table(path) if path.suffix == ".parquet" else None
        text = f"{table.to_pydict()}{table.schema.metadata}" if table else path.read_text(encoding="utf-8")
        assert "someone" not in text
        assert str(tmp_path) not in text


@pytest.mark.parametrize(
    ("text", "published"),
    [
        ("/Users/a b/My Data/take 1.bag", "take 1.bag"),
        ("/home/someone", "~"),
        ("record --root=/mnt/disk/cups --fps 30", "record --root=cups --fps 30"),
        ('{"from": "D:/my robots/cups"}', '{"from": "cups"}'),
        ("file:///srv/cups", "cups"),
        (r"In C:\Users\Some One\my data (old)\cups, and D:\x\y.", "In cups, and y."),
        (r"In C:\Users\Some One and /Users/some one/My Data/cups", "In ~ and cups"),
        ("In /mnt/disk/cups at 2 m/s", "In cups at 2 m/s"),
        *((same, same) for same in ("/dev/ttyACM0", "/camera/color/raw", "https://x.org/home/a", "m/s", "data/*/a")),
    ],
)
def test_paths_are_told_from_other_text(text, published):
    assert LocalPaths().removed(text, "") == published
