"""GR00T's own files: the parts of the state and the action, and the statistics of relative chunks."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from demosmith.corpus import Corpus, Vector
from demosmith.corpus.lerobot.writing import DatasetWriter, Layout
from demosmith.corpus.relative import chunk_stride
from demosmith.corpus.statistics import Batch, corpus_statistics
from demosmith.corpus.targets import GROOT, colour_cameras, short_name
from demosmith.exporting.renaming import Renaming
from demosmith.motion.channels import Channel, Channels, Kind, Part

RELATIVE_FILE = "meta/relative_stats.json"
_FIGURES = ("min", "max", "mean", "std", "q01", "q99")
# The names that its configurations for new and for pre-trained robots use.
_INSTRUCTIONS = ("human.task_description", "human.action.task_description")
ARM_JOINTS = 7  # at most
_SIDE = re.compile(r"left|right|(?<=robot)\d|(?<=arm)\d", re.IGNORECASE)


def modality(corpus: Corpus, channels: Channels, renaming: Renaming, layout: Layout) -> dict[str, Any]:
    return {
        "state": _parts(corpus.state, channels.state, renaming, GROOT.state),
        "action": _parts(corpus.action, channels.action, renaming, GROOT.action),
        "video": {short_name(key): {"original_key": key} for key in colour_cameras(layout.features)},
        "annotation": {name: {"original_key": "task_index"} for name in _INSTRUCTIONS},
    }


def _parts(vector: Vector, channels: Sequence[Channel], renaming: Renaming, usual: str) -> dict[str, dict[str, Any]]:
    """Neighbouring values of one column, side, part and kind form a part."""
    columns = [renaming.name(key) for key, place in vector.slices.items() for _ in range(place.start, place.stop)]
    grouped = itertools.groupby(
        range(len(channels)), lambda at: (columns[at], _side(channels[at]), _kind(channels[at]))
    )
    runs = [(key, list(run)) for key, run in grouped]
    arms = [len(places) for (_, _, kind), places in runs if kind == "arm"]
    parts: dict[str, dict[str, Any]] = {}
    seen: Counter[str] = Counter()
    for (column, side, kind), places in runs:
        kind = "gripper" if kind == "hand" and len(places) <= 2 else kind
        name = f"{side}_{kind}" if side else "single_arm" if kind == "arm" and max(arms) <= ARM_JOINTS else kind
        seen[name] += 1
        start = places[0] - columns.index(column)
        entry: dict[str, Any] = {"start": start, "end": start + len(places)}
        entry |= {"absolute": False} if channels[places[0]].kind.relative else {}
        parts[name if seen[name] == 1 else f"{name}_{seen[name]}"] = entry | (
            {} if column == usual else {"original_key": column}
        )
    return parts


def _side(channel: Channel) -> str:
    found = channel.part is not Part.SCENE and _SIDE.search(channel.name)
    return "" if not found else f"robot{found[0]}" if found[0].isdecimal() else found[0].lower()


def _kind(channel: Channel) -> str:
    if channel.kind is Kind.UNKNOWN:
        return Part.OTHER
    part = (
        ("eef_rotation" if channel.is_angle else "eef_position") if channel.part is Part.END_EFFECTOR else channel.part
    )
    return f"{part}_velocity" if channel.kind is Kind.VELOCITY else part


def relative_statistics(
    dataset: DatasetWriter, parts: Mapping[str, Any], channels: Channels, chunk: int
) -> dict[str, Any]:
    """For each part of the action that is joints' positions, the figures of each step of a chunk: (chunk, D).

    GR00T computes those of any other part itself, since it composes an end effector's poses.
    """
    found = {}
    for name, action in parts["action"].items():
        state = parts["state"].get(name)
        own = channels.action[action["start"] : action["end"]]
        is_joints = all(c.kind in (Kind.POSITION, Kind.GRIPPER) and c.part is not Part.END_EFFECTOR for c in own)
        in_place = state and not (action.get("original_key") or state.get("original_key"))
        if is_joints and in_place and state["end"] - state["start"] == len(own):
            places = (slice(entry["start"], entry["end"]) for entry in (action, state))
            if steps := _by_step(dataset, chunk, *places):
                found[name] = {figure: [step[figure].tolist() for step in steps] for figure in _FIGURES}
    return found


def _by_step(dataset: DatasetWriter, chunk: int, action: slice, state: slice) -> list[Any]:
    stride = chunk_stride(dataset.frames, chunk)

    def batches() -> Iterator[Batch]:
        for episode in dataset.read_back([GROOT.action, GROOT.state]):
            if (starts := len(episode[GROOT.action]) - chunk + 1) > 0:
                anchors = episode[GROOT.state][:starts:stride, state]
                yield {str(k): episode[GROOT.action][k : k + starts : stride, action] - anchors for k in range(chunk)}

    return list(corpus_statistics(batches).values())
