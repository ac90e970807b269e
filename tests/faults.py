"""A sound dataset, and one way to plant each kind of fault in it."""

import json
from dataclasses import dataclass, field

import numpy as np
import pyarrow.parquet as pq
from scipy.spatial.transform import Rotation

from tests.builders import CAMERA, edit_json, edit_parquet, write_dataset, write_video
from tests.planted import FPS, NAMES, following, operators

VICTIM, COUNT, PER_FILE = 5, 9, 3
ALL_NAMES = [*NAMES, *(f"wrist_quat_{axis}" for axis in "xyzw")]
LISTING, DATA = "meta/episodes/chunk-000/file-000.parquet", "data/chunk-000/file-001.parquet"
VIDEO, FILE_MATES = f"videos/{CAMERA}/chunk-000/file-001.mp4", [3, 4, 5]
LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 123456\n"


@dataclass
class Recorded:
    actions: list
    states: list
    pictures: list


@dataclass(frozen=True)
class Plant:
    """`before` changes what was recorded, so the stored statistics do not give it away. `after` changes the files."""

    finding: str
    episodes: list = field(default_factory=lambda: [VICTIM])
    before: object = None
    after: object = None


def write_planted(root, plant=None, video="libx264", version="v3.0"):
    takes = operators(count=COUNT, frames=70, closes_at=0.5)
    turns = [Rotation.from_rotvec(np.outer(take.places, [0.9, -0.5, 0.7])).as_quat() for take in takes]
    actions = [np.hstack([take.actions, turn]) for take, turn in zip(takes, turns, strict=True)]
    recorded = Recorded(actions, [following(take) for take in actions], [list(map(_picture, t.places)) for t in takes])
    if plant and plant.before:
        plant.before(recorded)
    options = {"names": ALL_NAMES, "fps": FPS, "video": video, "per_file": PER_FILE, "version": version}
    write_dataset(root, recorded.actions, recorded.states, pictures=recorded.pictures, robot="arm", **options)
    _write_statistics(root, recorded, version)
    if plant and plant.after:
        plant.after(root)
    return root


def _picture(place):
    picture = np.full((48, 64, 3), 60, np.uint8) + np.arange(64, dtype=np.uint8)[:, None]
    picture[16:32, round(48 * place) :][:, :16] = 230, 40, 40
    return picture


def _figures(values):
    values = np.float32(values[np.isfinite(values).all(axis=1)])
    figures = {name: getattr(values, name)(axis=0) for name in ("min", "max", "mean", "std")}
    figures |= {f"q{share:02d}": np.percentile(values, share, axis=0) for share in (1, 10, 50, 90, 99)}
    return {name: value.tolist() for name, value in figures.items()} | {"count": [len(values)]}


def _write_statistics(root, recorded, version):
    columns = {"action": recorded.actions, "observation.state": recorded.states}
    (root / "meta/stats.json").write_text(json.dumps({key: _figures(np.vstack(rows)) for key, rows in columns.items()}))
    stats = [{key: _figures(values[index]) for key, values in columns.items()} for index in range(COUNT)]
    if version != "v3.0":
        lines = (json.dumps({"episode_index": index, "stats": figures}) for index, figures in enumerate(stats))
        return (root / "meta/episodes_stats.jsonl").write_text("\n".join(lines))

    def add(lines):
        for line, figures in zip(lines, stats, strict=True):
            line |= {f"stats/{key}/{name}": value for key in figures for name, value in figures[key].items()}

    return edit_parquet(root / LISTING, add)


def _line(change):
    return lambda root: edit_parquet(root / LISTING, lambda lines: lines[VICTIM].update(change(lines[VICTIM])))


def _rows(column, change):
    def edit(rows):
        for frame, row in enumerate(row for row in rows if row["episode_index"] == VICTIM):
            row[column] = change(row[column], frame)

    return lambda root: edit_parquet(root / DATA, edit)


def _info(change):
    return lambda root: edit_json(root / "meta/info.json", change)


def _stats(name, change):
    def edit(stats):
        stats["action"][name][0] = change(stats["action"][name][0])

    return lambda root: edit_json(root / "meta/stats.json", edit)


def _set(part, place, value):
    def change(recorded):
        values = getattr(recorded, part)[VICTIM]
        values[place] = value(values) if callable(value) else value

    return change


def _cut_short(name):
    return lambda root: (root / name).write_bytes((root / name).read_bytes()[:1500])


def _shifted_offsets(line):
    return {f"videos/{CAMERA}/{end}_timestamp": line[f"videos/{CAMERA}/{end}_timestamp"] + 60 for end in ("from", "to")}


def _discarded_take(recorded):
    recorded.pictures[VICTIM] = recorded.pictures[VICTIM][:20] + recorded.pictures[VICTIM]


def _in_radians(recorded):
    for part in (recorded.actions, recorded.states):
        part[VICTIM][:, :4] *= np.pi / 180


def _duplicate(recorded):
    for part in (recorded.actions, recorded.states, recorded.pictures):
        part[VICTIM] = part[1]


def _waiting(frames):
    def change(recorded):
        order = np.maximum(np.arange(-frames, len(recorded.actions[VICTIM])), 0)[: None if frames < 60 else 60]
        for part in (recorded.actions, recorded.states, recorded.pictures):
            part[VICTIM] = np.array(part[VICTIM])[order]

    return change


def _barely_moving(recorded):
    for actions in recorded.actions:
        actions[:, 3] = 7 + actions[:, 3] * 1e-5


def _without(column):
    def drop(root):
        pq.write_table(pq.read_table(root / DATA).drop_columns(column), root / DATA)

    return drop


def _refilmed(change, fps=FPS):
    def rewrite(root):
        takes = operators(count=COUNT, frames=70, closes_at=0.5)
        write_video(root / VIDEO, [change(_picture(p)) for index in FILE_MATES for p in takes[index].places], fps)

    return rewrite


def _segments(info):
    info["instruction_segments"] = {
        str(index): [{"track": "pick", "start_frame_index": 5, "end_frame_index": 900 if index == VICTIM else 30}]
        for index in range(COUNT)
    }


PLANTS = {
    "stale file pointer": Plant("wrong-file", after=_line(lambda _: {"data/file_index": 0})),
    "scrambled row range": Plant("row-ranges", after=_line(lambda _: {"dataset_to_index": 3})),
    "wrong length": Plant("wrong-length", after=_line(lambda line: {"length": line["length"] - 7})),
    "offsets past the end": Plant("video-offsets", after=_line(_shifted_offsets)),
    "discarded take": Plant("video-length", before=_discarded_take),
    "clock restart": Plant("clock-restart", after=_rows("timestamp", lambda _, frame: frame % 30 / FPS)),
    "late timestamps": Plant("timestamps", after=_rows("timestamp", lambda time, _: time * 1.1)),
    "wrong frame index": Plant("wrong-indices", after=_rows("frame_index", lambda _, frame: frame + (frame > 9))),
    "unknown task": Plant("unknown-task", after=_rows("task_index", lambda *_: 7)),
    "missing column": Plant("missing-column", FILE_MATES, after=_without("index")),
    "wrong totals": Plant("wrong-totals", [], after=_info(lambda info: info.update(total_episodes=20))),
    "missing video": Plant("missing-file", FILE_MATES, after=lambda root: (root / VIDEO).unlink()),
    "missing table": Plant("missing-file", FILE_MATES, after=lambda root: (root / DATA).unlink()),
    "LFS pointer": Plant("pointer-file", FILE_MATES, after=lambda root: (root / VIDEO).write_text(LFS_POINTER)),
    "table cut short": Plant("unreadable", FILE_MATES, after=_cut_short(DATA)),
    "video cut short": Plant("unreadable", FILE_MATES, after=_cut_short(VIDEO)),
    "damaged task list": Plant(
        "damaged-metadata", [], after=lambda root: (root / "meta/tasks.parquet").write_text("x")
    ),
    "video of another size": Plant("video-size", FILE_MATES, after=_refilmed(lambda picture: picture[:32].copy())),
    "video at another rate": Plant("video-timing", FILE_MATES, after=_refilmed(lambda picture: picture, 30)),
    "annotation past the end": Plant("annotation-ranges", after=_info(_segments)),
    "averaged quantiles": Plant("wrong-quantiles", [], after=_stats("q99", lambda value: value - 25)),
    "stale statistics": Plant("stale-statistics", [], after=_stats("mean", lambda value: value + 30)),
    "near-constant channel": Plant("near-constant", [], before=_barely_moving),
    "NaN": Plant("not-finite", before=_set("actions", np.s_[20, 1], np.nan)),
    "other units": Plant("other-units", before=_in_radians),
    "stuck sensor": Plant("stuck-sensor", before=_set("states", np.s_[:, 2], 3.0)),
    "sensor stuck midway": Plant("stuck-sensor", before=_set("states", np.s_[20:, 1], lambda values: values[20, 1])),
    "state out of step": Plant("out-of-step", before=_set("states", np.s_[:], lambda values: following(values, 10))),
    "quaternion flip": Plant("quaternion-flips", before=_set("actions", np.s_[30:, 5:], lambda rows: -rows[30:, 5:])),
    "duplicate": Plant("duplicate", before=_duplicate),
    "no motion": Plant("no-motion", before=_waiting(60)),
    "opening pause": Plant("opening-pause", before=_waiting(30)),
    "black camera": Plant("black-camera", before=_set("pictures", np.s_[:], lambda video: [0 * p for p in video])),
    "frozen camera": Plant("frozen-camera", before=_set("pictures", np.s_[:], lambda video: video[:1] * len(video))),
    "camera frozen midway": Plant(
        "frozen-camera", before=_set("pictures", np.s_[15:], lambda video: [video[15]] * len(video[15:]))
    ),
}
