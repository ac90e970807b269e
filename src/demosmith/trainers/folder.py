"""The folder that a trainer finds if it reopens a `Debiased` dataset's `root`."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from demosmith.trainers.samples import Samples, scratch_folder

_SCORED_DATASET = b"lerobot.scores.dataset"


class ServedFolder:
    """An export of the served episodes without cameras, and lerobot's scores for the served frames."""

    def __init__(self, samples: Samples) -> None:
        self._samples = samples
        self._path: Path | None = None

    @property
    def path(self) -> Path:
        if self._path is None or not self._path.exists():  # a copy may outlive its original
            self._path = self._write(scratch_folder(self) / "served")
        return self._path

    def _write(self, folder: Path) -> Path:
        from demosmith.api.export import export  # most trainings never need PyAV and the rest

        plan = self._samples.plan
        version = "v3.0" if plan.corpus.meta.version == "v3.0" else "v2.1"
        episodes = self._samples.episodes
        export(plan.source, folder, plan=plan.folder, episodes=episodes, cameras=[], format=version, workers=1)
        for path in plan.source.glob("scores/*.parquet"):
            (folder / "scores").mkdir(exist_ok=True)
            pq.write_table(self._served_scores(pq.read_table(path)), folder / "scores" / path.name)
        return folder

    def _served_scores(self, scores: pa.Table) -> pa.Table:
        """Each served frame has the score of the frame whose picture it shows."""
        samples = self._samples
        lengths = np.diff(samples.starts)
        indices = np.arange(samples.starts[-1])
        episodes = np.repeat(samples.episodes, lengths)
        firsts = map(samples.plan.corpus.first_frame, samples.episodes)
        shown = np.concatenate([samples.source_frames(at) + first for at, first in enumerate(firsts)])
        scored = (scores["episode_index"].to_numpy().astype(np.int64) << 32) + scores["frame_index"].to_numpy()
        rows = pc.index_in((episodes << 32) + shown, pa.array(scored))
        places = {
            "index": indices,
            "episode_index": episodes,
            "frame_index": indices - samples.starts[:-1].repeat(lengths),
        }
        moved = scores.take(rows)
        served = pa.table({key: places.get(key, moved[key]) for key in scores.column_names}).cast(scores.schema)
        metadata = dict(scores.schema.metadata or {})
        if _SCORED_DATASET in metadata:
            identity = json.loads(metadata[_SCORED_DATASET]) | {"total_frames": len(indices)}
            metadata[_SCORED_DATASET] = json.dumps(identity).encode()
        return served.filter(rows.is_valid()).replace_schema_metadata(metadata)
