"""`sample` on the metadata of a million episodes, against reading that metadata with PyArrow."""

import json
import multiprocessing
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import demosmith
from benchmarks.measuring import command, fastest

EPISODES, TASKS, SCENES, SKILLS, FILES = 1_000_000, 217, 5000, 87, 10
STRATEGIES = {"episode": [], "task": ["skill 3"], "scenario": [], "diverse": []}


def write_metadata(root):
    """Shaped like AgiBot World's: a task, a scene text and five skill segments an episode, and no statistics."""
    rng = np.random.default_rng(0)
    tasks, lengths = rng.zipf(1.3, EPISODES) % TASKS, rng.integers(300, 2000, EPISODES)
    texts, scenes, skills = (
        pa.array([f"{noun} {n}" for n in range(count)])
        for noun, count in (("task", TASKS), ("scene", SCENES), ("skill", SKILLS))
    )
    starts = np.tile(np.arange(5) * 50, EPISODES)
    used = skills.take((np.repeat(tasks, 5) * 7 + rng.integers(6, size=5 * EPISODES)) % SKILLS)
    segments = pa.StructArray.from_arrays([starts, starts + 50, used], ["start_frame", "end_frame", "skill"])
    rows = np.arange(EPISODES)
    lines = pa.table(
        {
            "episode_index": rows,
            "tasks": pa.ListArray.from_arrays(np.arange(EPISODES + 1), texts.take(tasks)),
            "length": lengths,
            "data/chunk_index": rows // 100_000,
            "data/file_index": rows // 100 % 1000,
            "dataset_from_index": np.cumsum(lengths) - lengths,
            "dataset_to_index": np.cumsum(lengths),
            "init_scene_text": scenes.take((tasks * 23 + rng.integers(40, size=EPISODES)) % SCENES),
            "action_config": pa.ListArray.from_arrays(np.arange(EPISODES + 1) * 5, segments),
        }
    )
    (root / "meta/episodes/chunk-000").mkdir(parents=True)
    for file in range(FILES):
        pq.write_table(
            lines.slice(file * EPISODES // FILES, EPISODES // FILES),
            root / f"meta/episodes/chunk-000/file-{file:03d}.parquet",
        )
    pq.write_table(pa.table({"task_index": range(TASKS), "task": texts}), root / "meta/tasks.parquet")
    info = {"codebase_version": "v3.0", "fps": 30, "features": {"action": {"dtype": "float32", "shape": [16]}}}
    info["data_path"] = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
    (root / "meta/info.json").write_text(json.dumps(info))


def main():
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "corpus")
        with multiprocessing.Pool(1) as pool:
            pool.apply(write_metadata, [root])
        runs = {
            by: command(
                "sample",
                root,
                "--by",
                by,
                "--fraction",
                0.1,
                "--out",
                Path(scratch, by),
                *(f"--skills={own}" for own in skills),
            )
            for by, skills in STRATEGIES.items()
        }
        demosmith.sample(root, count=1)
        baseline = fastest(lambda: pq.read_table(root / "meta/episodes"))
        print(f"PyArrow: {baseline:.2f} s")
        for by, run in runs.items():
            # The baseline leaves out starting Python and importing, so this does too.
            called = fastest(lambda: demosmith.sample(root, by=by, fraction=0.1, skills=STRATEGIES[by]), 1)  # noqa: B023
            print(f"{by}, as a function: {called:.1f} s, {called / baseline:.1f}×")
            print(
                f"{by}: {run.seconds:.1f} s, {run.seconds / baseline:.1f}× (target 30×), {run.megabytes:.0f} MB "
                f"(target 2,000 MB)"
            )


if __name__ == "__main__":
    main()
