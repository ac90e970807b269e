"""Tiny datasets, and ways to look at an export without demosmith."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tests.builders import write_dataset


def small(root, count=3, first=0, version="v2.1", **options):
    """Every action of an episode is `first` plus its number, so it can be recognised anywhere."""
    actions = [np.full((8, 2), float(first + episode)) for episode in range(count)]
    return write_dataset(root, actions, version=version, names=["joint_1.pos", "joint_2.pos"], **options)


def put(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def edit_lines(root, fields):
    """Add to each episode's line of a v2.1 dataset."""
    path = root / "meta/episodes.jsonl"
    lines = [json.loads(line) | own for line, own in zip(path.read_text().splitlines(), fields, strict=True)]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


def all_rows(root):
    return pa.concat_tables(pq.read_table(path) for path in sorted(root.glob("data/*/*.parquet")))


def firsts(root, column="action"):
    """The column's first value in each episode."""
    rows = all_rows(root).to_pydict()
    return [np.ravel(value)[0] for value, frame in zip(rows[column], rows["frame_index"], strict=True) if frame == 0]


def info_of(root):
    return json.loads((root / "meta/info.json").read_text())


def files_in(root):
    return {path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file()}


def depth_recording(root, dtype):
    """Two ALOHA episodes of six frames, with a depth camera. Also gives the twelve depth maps."""
    import h5py

    maps = np.random.default_rng(0).uniform(0, 65535 if dtype == np.uint16 else 20, (2, 6, 12, 16)).astype(dtype)
    root.mkdir()
    for episode, own in enumerate(maps):
        with h5py.File(root / f"episode_{episode}.hdf5", "w") as file:
            file["action"] = file["observations/qpos"] = np.linspace(np.zeros(14), np.ones(14), 6)
            file["observations/images_depth/top"] = own
    return root, np.concatenate(maps)
