"""A loader's metadata, changed so that it describes the served frames."""

import copy
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from demosmith.corpus.relative import stored_relative
from demosmith.trainers.folder import ServedFolder
from demosmith.trainers.samples import Samples


def served_meta(meta: Any, samples: Samples) -> Any:
    """A copy of `meta` whose `root` is the served folder. Episodes that are not served have no frames."""
    recorded = {name: value for name, value in vars(meta).items() if name != "root"}
    served = _with_served_root(type(meta), recorded | {"_served_folder": ServedFolder(samples)})
    served.stats = {**(meta.stats or {}), **samples.statistics(stored_relative(samples.plan.corpus, meta.stats))}
    if samples.plan.corpus.edits.tasks and hasattr(meta, "tasks"):
        served.tasks = _served_tasks(meta.tasks, samples.plan.corpus.meta.tasks)
        if hasattr(meta, "task_to_task_index"):  # v2
            served.task_to_task_index = {text: number for number, text in served.tasks.items()}
    if hasattr(meta, "info"):
        served.info = copy.copy(meta.info)
        entries = served.info if isinstance(served.info, dict) else vars(served.info)
        entries["total_frames"] = int(samples.starts[-1])
        if samples.plan.corpus.edits.tasks:
            entries["total_tasks"] = len(samples.plan.corpus.meta.tasks)
        entries |= {key: entries[key] | moved for key, moved in samples.info.items() if key in entries}
    lengths = dict(zip(samples.episodes, np.diff(samples.starts).tolist(), strict=True))
    listed: Any = getattr(meta, "episodes", None)
    if isinstance(listed, dict):
        served.episodes = {
            index: {**line, **samples.fields.get(index, {}), "length": lengths.get(index, 0)}
            for index, line in listed.items()
        }
    elif listed is not None:
        served.episodes = type(listed)(_served_lines(listed.with_format("arrow")[:], lengths, samples.fields))
    if by_episode := getattr(meta, "episodes_stats", None):
        served.episodes_stats = {index: by_episode[index] | figures for index, figures in samples.episode_statistics()}
    return served


def _served_tasks(listed: Any, tasks: Mapping[int, str]) -> Any:
    """A dict in v2, and in v3 a pandas table whose index has the texts."""
    if isinstance(listed, dict):
        return dict(tasks)
    served = type(listed)({"task_index": list(tasks)}, index=list(tasks.values()))
    served.index.name = listed.index.name
    return served


def _served_lines(lines: pa.Table, lengths: Mapping[int, int], fields: Mapping[int, Mapping[str, Any]]) -> pa.Table:
    indices = lines["episode_index"].to_pylist()
    counts = np.array([lengths.get(index, 0) for index in indices])
    columns = {
        "length": counts,
        "dataset_from_index": np.cumsum(counts) - counts,
        "dataset_to_index": np.cumsum(counts),
    }
    for name in {name for moved in fields.values() for name in moved} & set(lines.column_names) - columns.keys():
        recorded = zip(indices, lines[name].to_pylist(), strict=True)
        columns[name] = [fields.get(index, {}).get(name, value) for index, value in recorded]
    for name, values in columns.items():
        place = lines.column_names.index(name)
        lines = lines.set_column(place, lines.field(place), pa.array(values, lines.field(place).type))
    return lines


class _ServedRoot:
    """Few trainers reopen the folder, so it is written only when one asks for it."""

    _served_folder: ServedFolder

    @property
    def root(self) -> Path:
        return self._served_folder.path

    def __reduce__(self) -> tuple[Any, ...]:
        return _with_served_root, (type(self).__bases__[1], vars(self))


def _with_served_root(base: type, attributes: Mapping[str, Any]) -> Any:
    kind = _subclass(base)
    meta = kind.__new__(kind)
    vars(meta).update(attributes)
    return meta


@cache
def _subclass(base: type) -> Any:
    return type(base.__name__, (_ServedRoot, base), {})
