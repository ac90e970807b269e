"""A small simulated recording: operators of known speed move a block onto a mat."""

import itertools
import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import av
import numpy as np
import pyarrow as pa
from PIL import Image, ImageDraw

from demosmith.arrays import Floats
from demosmith.corpus.columns import vector_column
from demosmith.corpus.features import vector_feature
from demosmith.corpus.lerobot.writing import DatasetWriter, Layout, Version
from demosmith.corpus.video import whole_clip
from demosmith.corpus.video_writing import encode_clip
from demosmith.numerics.series import smoothed
from demosmith.running.progress import Progress

FPS = 20
OPERATOR_SPEEDS = {"A": 0.6, "B": 0.85, "C": 1.15, "D": 1.5}
EPISODES_EACH = 6
NAMES = ("ee.x", "ee.y", "ee.z", "gripper")
TASK = "SIMULATED: put the block on the mat"
# Each camera shows two axes of the 0.6 m cube in which the hand moves.
CAMERAS = {"observation.images.top": [0, 1], "observation.images.side": [0, 2]}
PIXELS = 96
METRES = 0.6
CARD = """\
# Simulated demonstrations

`demosmith demo` generated this dataset. No robot and no person took part. Four simulated operators move
a block onto a mat, each at their own speed; `meta/simulation.json` lists the speed of every episode.
"""


@dataclass(frozen=True)
class _Trajectory:
    actions: Floats
    states: Floats
    block: Floats
    mat: Floats


def write_simulated_recording(root: Path, seed: int, progress: Progress) -> None:
    rng = np.random.default_rng(seed)
    operators = rng.permutation(list(OPERATOR_SPEEDS) * EPISODES_EACH).tolist()
    features = {"action": vector_feature(NAMES), "observation.state": vector_feature(NAMES)}
    features |= {camera: {"dtype": "video"} for camera in CAMERAS}
    with (
        DatasetWriter(root, Layout(Version.V3, FPS, "simulated", features), [TASK]) as writer,
        TemporaryDirectory() as scratch,
        ThreadPoolExecutor(len(CAMERAS)) as threads,
    ):
        for operator in progress(operators, "Simulating", len(operators)):
            trajectory = _demonstrate(OPERATOR_SPEEDS[operator], rng)
            columns = {"action": trajectory.actions, "observation.state": trajectory.states}
            rows = {key: vector_column(values.astype(np.float32)) for key, values in columns.items()}
            films = {
                c: threads.submit(encode_clip, _film(trajectory, CAMERAS[c]), Path(scratch, c), FPS) for c in CAMERAS
            }
            clips = {camera: whole_clip(film.result()) for camera, film in films.items()}
            writer.add(pa.table({**rows, "task_index": np.zeros(len(trajectory.actions), np.int64)}), clips)
        writer.finish()
    truth = [
        {"episode": index, "operator": name, "speed": OPERATOR_SPEEDS[name]} for index, name in enumerate(operators)
    ]
    (root / "meta" / "simulation.json").write_text(json.dumps(truth, indent=2) + "\n", encoding="utf-8")
    (root / "README.md").write_text(CARD, encoding="utf-8")


def _demonstrate(speed: float, rng: np.random.Generator) -> _Trajectory:
    block = np.array([0.15, 0.4, 0.03]) + rng.uniform(-0.04, 0.04, 3) * [1, 1, 0]
    mat = np.array([0.45, 0.25, 0.03]) + rng.uniform(-0.04, 0.04, 3) * [1, 1, 0]
    home = np.array([0.3, 0.08, 0.35])
    up = np.array([0, 0, 0.12])
    # Each move is a goal, a speed in metres a second, and the gripper's opening. Everyone descends slowly.
    moves = [(block + up, 0.25, 1), (block, 0.08, 1), (block, 0, 0), (block + up, 0.2, 0)]
    moves += [(mat + up, 0.25, 0), (mat, 0.08, 0), (mat, 0, 1), (mat + 2 * up, 0.25, 1)]
    actions = [np.append(home, 1)] * rng.integers(FPS // 2, 2 * FPS)
    for goal, nominal, opening in moves:
        start = actions[-1]
        end = np.append(goal, opening)
        seconds = np.linalg.norm(goal - start[:3]) / (nominal * speed * rng.lognormal(0, 0.08)) if nominal else 0.6
        progress = np.linspace(0, 1, max(round(seconds * FPS), 2) + 1)[1:]
        repeats = np.ones(len(progress), int)
        repeats[rng.integers(len(progress))] += rng.integers(FPS // 2, FPS) * (nominal > 0.1 and rng.random() < 0.25)
        actions += list(start + np.repeat(progress, repeats)[:, None] * (end - start))
    actions += [actions[-1]] * rng.integers(FPS // 2, 2 * FPS)
    commands = smoothed(np.array(actions), 1, deviations=4) + rng.normal(0, 2e-4, (len(actions), 4)) * [1, 1, 1, 0]
    states = np.array(
        list(itertools.accumulate(commands[:-1], lambda at, goal: at + 0.7 * (goal - at), initial=commands[0]))
    )
    held = np.flatnonzero(states[:, 3] < 0.3)
    return _Trajectory(commands, states, states[np.clip(np.arange(len(states)), held[0], held[-1]), :3], mat)


def _film(trajectory: _Trajectory, axes: list[int]) -> Iterator[av.VideoFrame]:
    def pixels(places: Floats) -> list[Any]:
        return (places[..., axes] * [1, -1] * PIXELS / METRES + [0, PIXELS]).tolist()

    def box(centre: list[float], half_width: float, half_height: float) -> list[float]:
        x, y = centre
        return [x - half_width, y - half_height, x + half_width, y + half_height]

    table = Image.new("RGB", (PIXELS, PIXELS), "whitesmoke")
    ImageDraw.Draw(table).rectangle(box(pixels(trajectory.mat), 9, 9 if axes[1] == 1 else 2), "seagreen")
    ImageDraw.Draw(table).text((2, 1), "SIMULATED", "gray")
    openings = trajectory.states[:, 3].tolist()
    for block, hand, opening in zip(pixels(trajectory.block), pixels(trajectory.states), openings, strict=True):
        picture = table.copy()
        draw = ImageDraw.Draw(picture)
        draw.rectangle(box(block, 3, 3), "tomato")
        draw.rectangle(box(hand, 4 + 4 * opening, 5), outline="black")
        yield av.VideoFrame.from_ndarray(np.asarray(picture), "rgb24")
