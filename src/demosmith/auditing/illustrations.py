"""The pictures or values that illustrate a finding."""

import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from PIL import Image

from demosmith.arrays import Floats
from demosmith.auditing.check import Occurrence
from demosmith.auditing.findings import Finding
from demosmith.corpus import Corpus
from demosmith.errors import DatasetError
from demosmith.motion.channels import Channels

MAX_ILLUSTRATIONS = 3
PICTURES = 5
PICTURE_HEIGHT = 90


@dataclass(frozen=True)
class Illustration:
    """JPEG `pictures` spread over the episode, or the `values` of one channel through it.

    `beside` are those of its reading or its command, and `marks` the frames of the fault.
    """

    caption: str
    pictures: Sequence[bytes] = ()
    values: Floats | None = None
    beside: Floats | None = None
    marks: Sequence[range] = ()


def illustrations_of(corpus: Corpus, channels: Channels | None, finding: Finding) -> Iterator[Illustration]:
    """Of two groups, one episode is of the other."""
    shown = list(finding.occurrences[: MAX_ILLUSTRATIONS - bool(finding.others)])
    camera = shown[0].camera
    others = (number for number in finding.others if not camera or camera in corpus.locate(number)[0].meta.features)
    shown += [replace(shown[0], episode=number, frame=None, frames=()) for number in islice(others, 1)]
    for occurrence in shown:
        with suppress(DatasetError):
            if occurrence.episode is not None and occurrence.channel:
                yield _trace(corpus, channels, occurrence.episode, *occurrence.channel, occurrence.ranges)
            elif occurrence.episode is not None and occurrence.fault.shows_in_pictures:
                yield _pictures(corpus, occurrence.episode, occurrence)


def _trace(
    corpus: Corpus, channels: Channels | None, index: int, role: str, column: int, marks: Sequence[range]
) -> Illustration:
    episode = corpus.episode(index)
    values = (episode.actions if role == "action" else episode.states)[:, column]
    caption = (
        f"Episode {index}: the {role}'s {getattr(corpus, role).names[column]}, {values.min():.3g} to {values.max():.3g}"
    )
    beside = None
    for command, reading in channels.pairs().items() if channels else ():
        if (
            column == (command if role == "action" else reading)
            and channels
            and not channels.action[command].kind.relative
        ):
            beside = episode.states[:, reading] if role == "action" else episode.actions[:, command]
            caption += f"; in grey, its {'reading' if role == 'action' else 'command'}"
    return Illustration(caption, (), values, beside, [frames for frames in marks if len(frames) < len(values)])


def _pictures(corpus: Corpus, index: int, occurrence: Occurrence) -> Illustration:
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
    return Illustration(f"Episode {index}: frames {', '.join(map(str, frames))}", pictures)
