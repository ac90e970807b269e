"""Which sources are of one robot, and what must be made alike before they can be merged."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from demosmith.arrays import Floats
from demosmith.auditing.remedies import Commands
from demosmith.corpus import BOOKKEEPING, Corpus
from demosmith.corpus.features import flat_names
from demosmith.corpus.mixture import Mixture, robot_of
from demosmith.corpus.opening import joined
from demosmith.corpus.targets import ON_THE_ARM, colour_cameras, short_name
from demosmith.errors import some_of

# Typical values differ if they are this factor apart, and start poses by this share of the widest span.
OTHER_SIZE = 3.0
OTHER_START = 0.25


@dataclass(frozen=True)
class Typical:
    """The medians over some episodes of each action's first value, its largest size, and its span."""

    start: Floats
    size: Floats
    span: Floats

    @classmethod
    def of(cls, actions: Sequence[Floats]) -> "Typical":
        return cls(*np.median([[a[0], np.abs(a).max(axis=0), np.ptp(a, axis=0)] for a in actions], axis=0))


@dataclass(frozen=True)
class Merge:
    """What `source` needs to join `into`; both are places in the list of sources.

    `renames` are of its columns and values. `drops` are in only one of the two.
    `differences` are what no option mends. The `command` merges the two, if they can be.
    """

    source: int
    into: int
    renames: Mapping[str, str]
    drops: Sequence[str]
    fps: float | None
    resize: Sequence[int] | None
    encode: bool  # one has its pictures in the tables, and the other in videos
    robot: str | None
    differences: Sequence[str]
    command: str = ""


def merges_of(
    parts: Sequence[Corpus],
    typical: Sequence[Typical | None],
    changes: Mapping[Corpus, Sequence[str]],
    commands: Callable[[Corpus], Commands],
) -> Iterator[Merge]:
    """Compare each source with the largest one of its kind. `changes` are the findings that set a source apart."""
    firsts: list[int] = []
    for at, part in sorted(enumerate(parts), key=lambda pair: -len(pair[1].meta.episodes)):
        into = next((first for first in firsts if _one_robot(parts[first], part)), None)
        if into is None:
            firsts.append(at)
            continue
        first = parts[into]
        renames = _renames(part, first)
        renamed = {renames.get(key, key): feature for key, feature in part.meta.features.items()}
        shared = [key for key in colour_cameras(first.meta.features) if key in renamed]
        sizes = [[_size(features[key]) for features in (first.meta.features, renamed)] for key in shared]
        found = sorted({*changes.get(part, ())} ^ {*changes.get(first, ())})
        parted = [f"they are two groups by {some_of(found)}"] if found else []
        merge = Merge(
            at,
            into,
            renames | _value_renames(part, first),
            sorted((renamed.keys() ^ first.meta.features.keys()) - {*BOOKKEEPING}),
            first.fps if part.fps != first.fps else None,
            next((wanted for wanted, own in sizes if wanted != own), None),
            any(renamed[key]["dtype"] != first.meta.features[key]["dtype"] for key in shared),
            first.robot if part.robot and first.robot and part.robot != first.robot else None,
            [*_other_widths(part, first), *_other_values(first, typical[at], typical[into]), *parted],
        )
        pair = joined([first, part], Mixture)
        # One option serves both sources, so it must not rename what the first has too.
        is_possible = not any(_other_widths(part, first)) and merge.renames.keys().isdisjoint(_names(first))
        yield replace(merge, command=commands(pair).merged(_options(merge))) if is_possible else merge


def _options(merge: Merge) -> list[str]:
    given = {
        "--rename": ",".join(f"{old}={new}" for old, new in merge.renames.items()),
        "--drop": ",".join(merge.drops),
        "--fps": f"{merge.fps:g}" if merge.fps else "",
        "--resize": "x".join(map(str, merge.resize or ())),
        "--codec": "h264" * merge.encode,
        "--robot": merge.robot or "",
    }
    return [word for option, value in given.items() if value for word in (option, value)]


def _names(dataset: Corpus) -> set[str]:
    return {*dataset.meta.features, *dataset.action.names, *dataset.state.names}


def _one_robot(first: Corpus, other: Corpus) -> bool:
    """As many commands, and the same type of robot or the same joints."""
    is_named = bool(flat_names(first.meta.features[first.action.columns[0]].get("names")))
    same_joints = _bare(first.action.names) == _bare(other.action.names) and len(first.state.names) == len(
        other.state.names
    )
    return len(first.action.names) == len(other.action.names) and (
        robot_of(first) == robot_of(other) or (same_joints and is_named)
    )


def _bare(names: Sequence[str]) -> list[str]:
    """lerobot once wrote `main_gripper` for `gripper.pos`."""
    return [re.sub(r"^main_|\.pos$", "", name.lower()) for name in names]


def _renames(part: Corpus, first: Corpus) -> dict[str, str]:
    """Cameras are paired by their last names, and then by whether they are on the arm."""
    pairs: list[tuple[str, str]] = []
    for own, wanted in ((part.action, first.action), (part.state, first.state)):
        if list(own.slices.values()) == list(wanted.slices.values()):
            pairs += zip(own.columns, wanted.columns, strict=True)
    cameras, free = colour_cameras(part.meta.features), colour_cameras(first.meta.features)
    for trait in (short_name, lambda key: bool(ON_THE_ARM.search(key))):
        for camera in list(cameras):
            if match := next((key for key in free if trait(key) == trait(camera)), None):
                pairs.append((camera, match))
                cameras.remove(camera)
                free.remove(match)
    return {old: new for old, new in pairs if old != new}


def _size(feature: Mapping[str, Sequence[int]]) -> list[int]:
    shape = list(feature.get("shape") or ())
    return shape[1:] if shape[:1] == [3] else shape[:2]


def _value_renames(part: Corpus, first: Corpus) -> dict[str, str]:
    pairs = (
        zip(own.names, wanted.names, strict=False)
        for own, wanted in ((part.action, first.action), (part.state, first.state))
    )
    return (
        {}
        if any(_other_widths(part, first))
        else {old: new for old, new in chain(*pairs) if old != new and old in _stated(part)}
    )


def _stated(dataset: Corpus) -> set[str]:
    return {name for feature in dataset.meta.features.values() for name in flat_names(feature.get("names"))}


def _other_widths(part: Corpus, first: Corpus) -> Iterator[str]:
    for role, own, wanted in (("action", part.action, first.action), ("state", part.state, first.state)):
        if len(own.names) != len(wanted.names):
            yield f"its {role} has {len(own.names)} values, not {len(wanted.names)}"


def _other_values(first: Corpus, own: Typical | None, usual: Typical | None) -> Iterator[str]:
    if own is None or usual is None or not (moving := (own.span > 0) & (usual.span > 0)).any():
        return
    factor = np.median(own.size[moving] / usual.size[moving])
    if not 1 / OTHER_SIZE < factor < OTHER_SIZE:
        yield f"its actions are {factor:.3g} times as large, as in other units"
    elif len(far := np.flatnonzero(np.abs(own.start - usual.start) > OTHER_START * usual.span.max())):
        starts = (f"{first.action.names[at]} at {own.start[at]:.3g}, not {usual.start[at]:.3g}" for at in far)
        yield f"it has another start pose or calibration: {some_of(starts, 3)}"
