"""Write small LeRobot datasets from the format's description, with none of demosmith's own writer."""

import io
import json
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

SIDE, BITS = 64, 16
CAMERA = "observation.images.top"


def numbered_picture(number):
    """Sixteen black or white squares that spell `number`, and survive lossy video."""
    bits = (int(number) >> np.arange(BITS) & 1).reshape(4, 4)
    return np.kron(bits * 255, np.ones((SIDE // 4, SIDE // 4)))[..., None].repeat(3, axis=2).astype(np.uint8)


def number_in(picture):
    side = picture.shape[0] // 4
    bits = picture.reshape(4, side, 4, side, 3).mean(axis=(1, 3, 4)) > 127
    return int(bits.ravel() @ (1 << np.arange(BITS)))


def write_video(path, pictures, fps, codec="libx264", keyframes=(), **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    # x265 now and then garbles pictures that fit in one of its usual blocks of 64 pixels.
    quiet = {"libx265": {"x265-params": "log-level=none:frame-threads=1:ctu=16"}, "libx264": {"sc_threshold": "0"}}.get(
        codec, {}
    )
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, Fraction(fps).limit_denominator(1001), {"g": "12", **quiet, **options})
        stream.codec_context.height, stream.codec_context.width = pictures[0].shape[:2]
        stream.codec_context.pix_fmt = "yuv420p"
        for number, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            if number in keyframes:
                frame.pict_type = av.video.frame.PictureType.I
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def write_dataset(
    root,
    actions,
    states=None,
    *,
    version="v3.0",
    fps=20,
    names=None,
    state_names=None,
    tasks=None,
    robot=None,
    video=None,
    pictures=None,
    per_file=1000,
    more=None,
    aligned=True,
):
    """`video` is a codec, or "png" for pictures in the table. By default picture t of episode e shows 1000 e + t.

    `more` maps further columns to their values in each episode. `aligned` starts each episode on a keyframe.
    """
    root = Path(root)
    (root / "meta").mkdir(parents=True)
    tasks = tasks or ["stack the cups"] * len(actions)
    texts = list(dict.fromkeys(tasks))
    columns = {"action": actions, **({} if states is None else {"observation.state": states}), **(more or {})}
    features = {key: _feature(values[0]) for key, values in columns.items()}
    features["action"]["names"] = names
    if states is not None:
        same_width = states[0].shape[1] == actions[0].shape[1]
        features["observation.state"]["names"] = state_names or (names if same_width else None)
    if video:
        pictures = pictures or [[numbered_picture(1000 * e + t) for t in range(len(a))] for e, a in enumerate(actions)]
        shape = list(pictures[0][0].shape)
        features[CAMERA] = {
            "dtype": "image" if video == "png" else "video",
            "shape": shape,
            "names": ["height", "width", "channels"],
        }
    features["timestamp"] = {"dtype": "float32", "shape": [1], "names": None}
    for key in ("frame_index", "episode_index", "index", "task_index"):
        features[key] = {"dtype": "int64", "shape": [1], "names": None}

    starts = np.cumsum([0, *map(len, actions)])
    tables, lines = [], []
    for episode, task in enumerate(tasks):
        frames = np.arange(len(actions[episode]))
        table = {key: _column(values[episode]) for key, values in columns.items()}
        if video == "png":
            table[CAMERA] = [{"bytes": _png(picture), "path": None} for picture in pictures[episode]]
        table |= {
            "timestamp": (frames / fps).astype("f4"),
            "frame_index": frames,
            "episode_index": frames * 0 + episode,
        }
        tables.append(
            pa.table(table | {"index": starts[episode] + frames, "task_index": frames * 0 + texts.index(task)})
        )
        lines.append({"episode_index": episode, "tasks": [task], "length": len(frames)})

    info = {"codebase_version": version, "robot_type": robot, "fps": fps, "features": features, "chunks_size": 1000}
    info |= {"total_episodes": len(actions), "total_frames": int(starts[-1]), "total_tasks": len(texts)}
    clips = pictures if video not in (None, "png") else None
    if version == "v3.0":
        _write_v3(root, info, tables, lines, texts, clips, video, per_file, aligned)
    else:
        _write_v2(root, info, tables, lines, texts, clips, video)
    (root / "meta" / "info.json").write_text(json.dumps(info))
    return root


def add_camera(root, key, films, fps):
    """To a v2 dataset. `films` has the pictures of each episode."""
    for episode, pictures in enumerate(films):
        write_video(root / f"videos/chunk-000/{key}/episode_{episode:06d}.mp4", pictures, fps, preset="ultrafast")
    feature = {"dtype": "video", "shape": list(films[0][0].shape), "names": ["height", "width", "channels"]}
    template = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"
    edit_json(root / "meta/info.json", lambda i: i.update(features=i["features"] | {key: feature}, video_path=template))


def edit_json(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def edit_parquet(path, change):
    rows = pq.read_table(path).to_pylist()
    change(rows)
    pq.write_table(pa.Table.from_pylist(rows), path)


def snapshot(root):
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in Path(root).rglob("*")}


def _write_v2(root, info, tables, lines, texts, clips, codec):
    info["data_path"] = "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"
    info["video_path"] = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"
    (root / "data" / "chunk-000").mkdir(parents=True)
    for episode, table in enumerate(tables):
        pq.write_table(table, root / f"data/chunk-000/episode_{episode:06d}.parquet")
        if clips:
            write_video(
                root / f"videos/chunk-000/{CAMERA}/episode_{episode:06d}.mp4", clips[episode], info["fps"], codec
            )
    listed = [{"task_index": index, "task": text} for index, text in enumerate(texts)]
    for name, content in (("episodes", lines), ("tasks", listed)):
        (root / "meta" / f"{name}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in content))


def _write_v3(root, info, tables, lines, texts, clips, codec, per_file, aligned):
    info["data_path"] = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
    info["video_path"] = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
    for folder in ("data/chunk-000", "meta/episodes/chunk-000"):
        (root / folder).mkdir(parents=True)
    for file, first in enumerate(range(0, len(tables), per_file)):
        members = range(first, min(first + per_file, len(tables)))
        pq.write_table(
            pa.concat_tables(tables[e] for e in members),
            root / f"data/chunk-000/file-{file:03d}.parquet",
            row_group_size=20_000,
        )
        offsets = np.cumsum([0, *(len((clips or tables)[e]) for e in members)]).tolist()
        for e, start, stop in zip(members, offsets, offsets[1:], strict=False):
            row = tables[e]["index"][0].as_py()
            lines[e] |= {
                "data/chunk_index": 0,
                "data/file_index": file,
                "dataset_from_index": row,
                "dataset_to_index": row + len(tables[e]),
            }
            if clips:
                place = {
                    "chunk_index": 0,
                    "file_index": file,
                    "from_timestamp": start / info["fps"],
                    "to_timestamp": stop / info["fps"],
                }
                lines[e] |= {f"videos/{CAMERA}/{name}": value for name, value in place.items()}
        if clips:
            frames = [picture for e in members for picture in clips[e]]
            write_video(
                root / f"videos/{CAMERA}/chunk-000/file-{file:03d}.mp4",
                frames,
                info["fps"],
                codec,
                offsets if aligned else (),
            )
    pq.write_table(pa.Table.from_pylist(lines), root / "meta/episodes/chunk-000/file-000.parquet")
    pandas = {"pandas": json.dumps({"index_columns": ["__index_level_0__"], "column_indexes": [], "columns": []})}
    listed = pa.table({"task_index": range(len(texts)), "__index_level_0__": texts}, metadata=pandas)
    pq.write_table(listed, root / "meta/tasks.parquet")


def _feature(values):
    dtype = "float32" if values.dtype.kind == "f" else str(values.dtype)
    return {"dtype": dtype, "shape": list(values.shape[1:]) or [1], "names": None}


def _column(values):
    flat = pa.array((values.astype("f4") if values.dtype.kind == "f" else values).ravel())
    return flat if values.ndim == 1 else pa.FixedSizeListArray.from_arrays(flat, values.shape[1])


def _png(picture):
    stored = io.BytesIO()
    Image.fromarray(picture).save(stored, "png")
    return stored.getvalue()
