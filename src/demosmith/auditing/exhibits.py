"""Something to look at for a finding: the pictures, or the values, that show it."""

import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from PIL import Image

from demosmith.arrays import Floats
from demosmith.auditing.faults import Fault
from demosmith.auditing.findings import Finding, Symptom
from demosmith.corpus import Corpus
from demosmith.errors import DatasetError

MAX_EXHIBITS = 3
PICTURES = 5
PICTURE_HEIGHT = 90
POINTS = 300
_VISIBLE = (Fault.BLACK_CAMERA, Fault.FROZEN_CAMERA, Fault.VIDEO_SIZE)


@dataclass(frozen=True)
class Exhibit:
    """JPEG `pictures` spread over the episode, or the `values` of one channel through it."""

    caption: str
    pictures: Sequence[bytes] = ()
    values: Floats | None = None


def exhibits_of(corpus: Corpus, finding: Finding) -> Iterator[Exhibit]:
    for symptom in finding.symptoms[:MAX_EXHIBITS]:
        with suppress(DatasetError):
            if symptom.episode is not None and (symptom.channel or symptom.fault in _VISIBLE):
                yield _exhibit(corpus, symptom.episode, symptom)


def _exhibit(corpus: Corpus, index: int, symptom: Symptom) -> Exhibit:
    episode = corpus.episode(index)
    if symptom.channel:
        role, column = symptom.channel
        values = (episode.actions if role == "action" else episode.states)[:, column]
        name = getattr(corpus, role).names[column]
        ends = f"{values.min():.3g} to {values.max():.3g}"
        return Exhibit(f"Episode {index}: the {role}'s {name}, {ends}", values=values[:: len(values) // POINTS + 1])
    frames = np.unique([*np.linspace(0, len(episode) - 1, PICTURES - 1).astype(int), symptom.frame or 0])
    pictures = []
    for picture in corpus.pictures(index, symptom.subject, frames):
        image = Image.fromarray(picture)
        stored = io.BytesIO()
        image.thumbnail((4 * PICTURE_HEIGHT, PICTURE_HEIGHT))
        image.save(stored, "jpeg")
        pictures.append(stored.getvalue())
    return Exhibit(f"Episode {index}: frames {', '.join(map(str, frames))}", pictures)
