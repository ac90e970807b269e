"""The pictures or values that illustrate a finding."""

import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from PIL import Image

from demosmith.arrays import Floats
from demosmith.auditing.check import Occurrence
from demosmith.auditing.findings import Finding
from demosmith.corpus import Corpus
from demosmith.errors import DatasetError

MAX_ILLUSTRATIONS = 3
PICTURES = 5
PICTURE_HEIGHT = 90
POINTS = 300


@dataclass(frozen=True)
class Illustration:
    """JPEG `pictures` spread over the episode, or the `values` of one channel through it."""

    caption: str
    pictures: Sequence[bytes] = ()
    values: Floats | None = None


def illustrations_of(corpus: Corpus, finding: Finding) -> Iterator[Illustration]:
    for occurrence in finding.occurrences[:MAX_ILLUSTRATIONS]:
        with suppress(DatasetError):
            if occurrence.episode is not None and (occurrence.channel or occurrence.fault.shows_in_pictures):
                yield _illustration(corpus, occurrence.episode, occurrence)


def _illustration(corpus: Corpus, index: int, occurrence: Occurrence) -> Illustration:
    episode = corpus.episode(index)
    if occurrence.channel:
        role, column = occurrence.channel
        values = (episode.actions if role == "action" else episode.states)[:, column]
        name = getattr(corpus, role).names[column]
        caption = f"Episode {index}: the {role}'s {name}, {values.min():.3g} to {values.max():.3g}"
        return Illustration(caption, values=values[:: len(values) // POINTS + 1])
    frames = np.unique([*np.linspace(0, len(episode) - 1, PICTURES - 1).astype(int), occurrence.frame or 0])
    pictures = []
    for picture in corpus.pictures(index, occurrence.subject, frames):
        image = Image.fromarray(picture)
        stored = io.BytesIO()
        image.thumbnail((4 * PICTURE_HEIGHT, PICTURE_HEIGHT))
        image.save(stored, "jpeg")
        pictures.append(stored.getvalue())
    return Illustration(f"Episode {index}: frames {', '.join(map(str, frames))}", pictures)
