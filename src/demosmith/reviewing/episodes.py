"""What the page is told of the list, of an episode, of its task's other episodes, and of two groups."""

import base64
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from demosmith.arrays import Floats, Ints, evenly
from demosmith.corpus import Corpus, Episode
from demosmith.corpus.combined import part_starts
from demosmith.corpus.episode_lists import as_ranges
from demosmith.corpus.mixture import source_names
from demosmith.corpus.targets import short_name
from demosmith.errors import DatasetError
from demosmith.motion.channels import Channels

PEERS = 12
PEER_POINTS = 150
COMPARED = 40
PICTURED = 8


def listing(corpus: Corpus) -> dict[str, Any]:
    """By column, and from the metadata alone, so that it is quick at any size."""
    episodes, tasks = corpus.meta.episodes, corpus.meta.episode_tasks
    starts = part_starts(corpus.parts)
    return {
        "name": " + ".join(source_names(corpus.parts)),
        "fps": corpus.fps,
        "cameras": [short_name(camera) for camera in cameras_of(corpus)],
        "sources": [as_ranges(own.tolist()) for own in np.split(episodes.indices, starts[1:-1])],
        "episode": episodes.indices.tolist(),
        "length": episodes.lengths.tolist(),
        "task": tasks.codes.tolist(),
        "tasks": list(tasks.names),
    }


def cameras_of(corpus: Corpus) -> list[str]:
    """Those of any source, the colour ones first."""
    cameras = [camera for part in corpus.parts for camera in part.cameras if camera.present]
    return list(dict.fromkeys(camera.name for camera in sorted(cameras, key=lambda camera: camera.depth)))


def panels(corpus: Corpus, channels: Channels | None) -> list[dict[str, Any]]:
    """Each command with its reading, then the other readings. Until the audit knows better, they go by name."""
    actions, states = corpus.action.names, corpus.state.names
    pairs = {at: states.index(name) for at, name in enumerate(actions) if name in states}
    for command, reading in channels.pairs().items() if channels else ():
        if channels and not channels.action[command].kind.relative and reading not in pairs.values():
            pairs.setdefault(command, reading)
    found = [
        {"name": name, "action": at, "state": pairs.get(at), "main": not channels or channels.action[at].active}
        for at, name in enumerate(actions)
    ]
    others = (at for at in range(len(states)) if at not in pairs.values())
    return found + [{"name": states[at], "action": None, "state": at, "main": False} for at in others]


def signals(actions: Floats, states: Floats) -> dict[str, Any]:
    """Column after column, as float32, which carries NaN too."""
    return {
        "length": len(actions),
        **{
            role: base64.b64encode(values.T.astype("<f4").tobytes()).decode()
            for role, values in (("action", actions), ("state", states))
        },
    }


def peers(corpus: Corpus, numbers: Ints) -> list[dict[str, Any]]:
    """Some of these episodes, thinned by a `stride`."""
    found = []
    for episode in _readable(corpus, numbers, PEERS):
        stride = len(episode) // PEER_POINTS + 1
        found.append(
            {"episode": episode.index, "stride": stride} | signals(episode.actions[::stride], episode.states[::stride])
        )
    return found


def group_summary(corpus: Corpus, numbers: Sequence[int]) -> dict[str, Any]:
    """For each value, the medians over the episodes of their lowest, first and highest; and the extremes of all."""
    episodes = list(_readable(corpus, np.array(numbers), COMPARED))
    ranges = {}
    for role, vectors in (("action", [e.actions for e in episodes]), ("state", [e.states for e in episodes])):
        if marks := [[own.min(axis=0), own[0], own.max(axis=0)] for own in vectors if np.isfinite(own).all()]:
            figures = [np.min(marks, axis=(0, 1)), *np.median(marks, axis=0), np.max(marks, axis=(0, 1))]
            ranges[role] = np.transpose(figures).tolist()
    return {"count": len(numbers), "pictured": [numbers[at] for at in evenly(len(numbers), PICTURED)], **ranges}


def _readable(corpus: Corpus, numbers: Ints, most: int) -> Iterator[Episode]:
    for number in numbers[evenly(len(numbers), most)].tolist():
        with suppress(DatasetError):
            if len(episode := corpus.episode(number)):
                yield episode
