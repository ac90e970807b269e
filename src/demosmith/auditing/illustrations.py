"""The pictures, values or figures that illustrate a finding."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from PIL import Image

from demosmith.arrays import Floats, evenly
from demosmith.auditing.check import Occurrence
from demosmith.auditing.findings import Finding
from demosmith.auditing.result import AuditResult
from demosmith.corpus import Corpus, column_values
from demosmith.errors import DatasetError

MAX_ILLUSTRATIONS = 3
MAX_IN_GROUP = 4
PICTURES = 5
PICTURE_HEIGHT = 90
Column = tuple[str, int]

# Faults of how an episode moves as a whole. Its busiest command is shown beside that of another episode.
_OF_MOTION = {"no-motion", "opening-pause", "short-episode", "failed-episode", "duplicate", "near-duplicate"}
# Faults of the whole corpus whose evidence names channels.
_OF_CHANNELS = {"near-constant", "stale-statistics", "wrong-quantiles"}
_OF_COMMANDS = {"action-is-state", "unfollowed-command"}
_OF_TIME = {"clock-restart", "dropped-frames", "timestamps"}
# The two numbers that disagree in a fault's evidence, and what each of them is.
_DISAGREEMENTS = {
    "wrong-length": ("it has # rows, and the metadata says #", "rows in the table", "in the metadata"),
    "wrong-totals": ("is #, not #", "stated", "counted"),
    "stale-counts": ("(?:is|cover) #(?: rows)?, not #", "stated", "counted"),
    "video-length": (
        "has # frames(?:, and its table| but the table has) # rows",
        "frames of video",
        "rows in the table",
    ),
    "spare-frames": ("has # frames for # rows", "frames of video", "rows in the table"),
    "video-offsets": ("said to start at # s and starts at # s", "stated start, s", "true start, s"),
    "short-episode": ("has # frames, and its task's median is #", "frames", "the task's median"),
    "out-of-step": ("by # frames, and the usual lag is #", "lag, in frames", "the usual lag"),
    "annotation-ranges": ("to #, of #", "the annotation's end", "frames in the episode"),
    "stale-statistics": ("is stored as #, and is #", "stored", "measured"),
    "wrong-quantiles": ("is stored as #, and is #", "stored", "measured"),
    "picture-statistics": ("is stored as #, and is about #", "stored", "measured"),
}
_NUMBER = r"(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)"


@dataclass(frozen=True)
class Pictures:
    """JPEG pictures spread over an episode."""

    caption: str
    pictures: Sequence[bytes]


@dataclass(frozen=True)
class Traces:
    """Values by frame, on one scale. The first of the `groups` of lines has the fault, in the frames of `marks`."""

    caption: str
    groups: Mapping[str, Sequence[Floats]]
    marks: Sequence[range] = ()


@dataclass(frozen=True)
class Disagreement:
    caption: str
    figures: Mapping[str, float]


Illustration = Pictures | Traces | Disagreement


def illustrations_of(result: AuditResult, finding: Finding) -> Iterator[Illustration]:
    """Of two groups, both are shown. What cannot be read is left out, since that may be the fault."""
    yield from islice(filter(None, map(_disagreement, finding.occurrences)), MAX_ILLUSTRATIONS)
    if result.meta_only:
        return
    corpus = result.corpus
    shown = list(finding.occurrences[: MAX_ILLUSTRATIONS - bool(finding.others)])
    if finding.others and shown[0].channel:
        with suppress(DatasetError):
            yield _groups(corpus, finding, shown[0].channel)
    else:
        camera = shown[0].camera
        others = (n for n in finding.others if not camera or camera in corpus.locate(n)[0].meta.features)
        shown += [replace(shown[0], episode=number, frame=None, frames=()) for number in islice(others, 1)]
    for occurrence in shown:
        with suppress(DatasetError):
            if illustration := _illustration(result, finding, occurrence):
                yield illustration


def _illustration(result: AuditResult, finding: Finding, occurrence: Occurrence) -> Illustration | None:
    corpus = result.corpus
    index = occurrence.episode
    if index is None and finding.id in _OF_COMMANDS:
        channel = _named_channel(corpus, occurrence, "action")
        return _trace(result, int(result.facts.indices[0]), channel, ()) if channel else None
    if index is None:
        role = "state" if "state" in (occurrence.subject or occurrence.measured.rpartition(" in ")[2]) else "action"
        channel = occurrence.channel or (
            _named_channel(corpus, occurrence, role) if finding.id in _OF_CHANNELS else None
        )
        return _across_episodes(result, occurrence, channel) if channel else None
    if occurrence.channel:
        return _trace(result, index, occurrence.channel, occurrence.ranges)
    if occurrence.fault.shows_in_pictures:
        return _pictures(corpus, index, occurrence)
    if finding.id in _OF_TIME:
        return _timestamps(corpus, index, occurrence)
    if finding.id in _OF_MOTION:
        return _beside_another(result, finding, index, occurrence)
    if finding.id in ("not-finite", "wrong-indices"):
        return _stored_column(corpus, index, occurrence)
    return None


def _disagreement(occurrence: Occurrence) -> Disagreement | None:
    if occurrence.fault.id not in _DISAGREEMENTS:
        return None
    pattern, *names = _DISAGREEMENTS[occurrence.fault.id]
    if not (found := re.search(pattern.replace("#", _NUMBER), occurrence.measured)):
        return None
    subject = occurrence.measured[: found.start()].strip()
    caption = subject if occurrence.episode is None else f"Episode {occurrence.episode}"
    return Disagreement(caption, dict(zip(names, map(float, found.groups()), strict=True)))


def _values(corpus: Corpus, index: int, channel: Column) -> Floats:
    episode = corpus.episode(index)
    return (episode.actions if channel[0] == "action" else episode.states)[:, channel[1]]


def _name(corpus: Corpus, channel: Column) -> str:
    return f"the {channel[0]}'s {getattr(corpus, channel[0]).names[channel[1]]}"


def _some(episodes: Sequence[int]) -> list[int]:
    return [int(episodes[at]) for at in evenly(len(episodes), MAX_IN_GROUP)]


def _trace(result: AuditResult, index: int, channel: Column, marks: Sequence[range]) -> Traces:
    """One channel through an episode, beside its reading or its command."""
    corpus, channels = result.corpus, result.channels
    groups = {channel[0]: [_values(corpus, index, channel)]}
    for command, reading in channels.pairs().items() if channels else ():
        pair = [("action", command), ("state", reading)]
        if channel in pair and channels and not channels.action[command].kind.relative:
            groups |= {other[0]: [_values(corpus, index, other)] for other in pair if other != channel}
    return Traces(f"Episode {index}: {_name(corpus, channel)}", groups, marks)


def _groups(corpus: Corpus, finding: Finding, channel: Column) -> Traces:
    groups = {
        f"episodes {', '.join(map(str, some))}": [_values(corpus, index, channel) for index in some]
        for some in (_some(finding.episodes), _some(finding.others))
    }
    return Traces(f"Both groups: {_name(corpus, channel)}", groups)


def _named_channel(corpus: Corpus, occurrence: Occurrence, role: str) -> Column | None:
    """The channel that the evidence names first."""
    names = getattr(corpus, role).names
    matches = (re.search(rf"(?<!\S){re.escape(name)}(?![^\s,])", occurrence.measured) for name in names)
    places = {column: match.start() for column, match in enumerate(matches) if match}
    return (role, min(places, key=places.__getitem__)) if places else None


def _across_episodes(result: AuditResult, occurrence: Occurrence, channel: Column) -> Traces:
    corpus = result.corpus
    episodes = [int(index) for index in result.facts.indices[evenly(len(result.facts.indices), 50)]]
    if occurrence.source is not None and len(corpus.parts) > 1:
        episodes = [
            index for index in episodes if corpus.locate(index)[0] is corpus.parts[occurrence.source]
        ] or episodes
    some = _some(episodes)
    groups = {f"episodes {', '.join(map(str, some))}": [_values(corpus, index, channel) for index in some]}
    # A mean or a quantile is a level among the values, but a spread is not.
    if (disagreement := _disagreement(occurrence)) and not occurrence.measured.startswith("the std"):
        frames = max(len(values) for lines in groups.values() for values in lines)
        groups = {name: [np.full(frames, value)] for name, value in disagreement.figures.items()} | groups
    return Traces(_name(corpus, channel), groups)


def _beside_another(result: AuditResult, finding: Finding, index: int, occurrence: Occurrence) -> Traces:
    """The other episode is the one that the evidence names, or else the nearest without this fault."""
    corpus = result.corpus
    sound = np.setdiff1d(result.facts.indices, [*finding.episodes, *result.bad_episodes])
    named = [int(number) for number in re.findall(r"of episode (\d+)", occurrence.measured)]
    episodes = [index, *(named or sound[np.argsort(np.abs(sound - index))[:1]].tolist())]
    channel = "action", int(np.nan_to_num(corpus.episode(episodes[-1]).actions).std(axis=0).argmax())
    groups = {f"episode {number}": [_values(corpus, number, channel)] for number in episodes}
    return Traces(f"Episode {index}: {_name(corpus, channel)}", groups, occurrence.ranges)


def _timestamps(corpus: Corpus, index: int, occurrence: Occurrence) -> Traces | None:
    if occurrence.fault.id == "dropped-frames" and (spans := corpus.episode(index).spans) is not None:
        groups = {"stamped": [1000 * spans / corpus.fps], "1 ÷ fps": [np.full(len(spans), 1000 / corpus.fps)]}
        return Traces(f"Episode {index}: milliseconds to the next frame", groups, occurrence.ranges)
    if (stored := _stored(corpus, index, "timestamp")) is None:
        return None
    stamps = stored[:, 0]
    expected = np.arange(len(stamps)) / corpus.fps
    if occurrence.fault.id == "timestamps":  # the difference is too small to see between two lines
        groups = {"timestamp − frame ÷ fps": [1000 * (stamps - expected)], "expected": [0 * expected]}
        return Traces(f"Episode {index}: the timestamps' error, in milliseconds", groups, occurrence.ranges)
    groups = {"timestamp": [stamps], "frame ÷ fps": [expected]}
    return Traces(f"Episode {index}: the timestamps, in seconds", groups, occurrence.ranges)


def _stored_column(corpus: Corpus, index: int, occurrence: Occurrence) -> Traces | None:
    """Of the column that is the subject, the first value that is not finite throughout, or else the first."""
    if (values := _stored(corpus, index, occurrence.subject)) is None:
        return None
    place = int(np.isfinite(values).all(axis=0).argmin())
    name = occurrence.subject + f"[{place}]" * (values.shape[1] > 1)
    return Traces(f"Episode {index}: {name}", {name: [values[:, place]]}, occurrence.ranges)


def _stored(corpus: Corpus, index: int, key: str) -> Floats | None:
    dataset, number = corpus.locate(index)  # a corpus of several renumbers its rows
    table = dataset.table(number, [key])
    values = column_values(table[key]) if key in table.column_names and len(table) else None
    return values.astype(float) if values is not None and values.dtype.kind in "fiu" else None


def _pictures(corpus: Corpus, index: int, occurrence: Occurrence) -> Pictures:
    first = [frames.start for frames in occurrence.ranges[:1]]
    frames = np.unique([*np.linspace(0, len(corpus.episode(index)) - 1, PICTURES - 1).astype(int), *first])
    dataset, number = corpus.locate(index)  # its camera need not be in every dataset
    pictures = []
    for picture in dataset.pictures(number, occurrence.camera or occurrence.subject, frames):
        image = Image.fromarray(picture)
        stored = io.BytesIO()
        image.thumbnail((4 * PICTURE_HEIGHT, PICTURE_HEIGHT))
        image.save(stored, "jpeg")
        pictures.append(stored.getvalue())
    return Pictures(f"Episode {index}: frames {', '.join(map(str, frames))}", pictures)
