"""Which files are there, judged by their names and sizes alone."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from demosmith.auditing.faults import Fault
from demosmith.auditing.findings import Symptom
from demosmith.corpus import Corpus
from demosmith.corpus.files import episode_files, file_name, listing
from demosmith.corpus.lerobot.metadata import Metadata
from demosmith.errors import some_of

# No table or video is this small, and a Git LFS pointer has about 130 bytes.
SMALLEST_FILE = 200


def check_files(corpus: Corpus) -> Iterator[Symptom]:
    """A symptom's subject is its camera, or '' for the rows."""
    present = listing(corpus.root)
    episodes = corpus.meta.episodes.indices
    cameras = corpus.meta.keys_of("video")
    for camera, files in zip(["", *cameras], episode_files(corpus, cameras), strict=True):
        paths = [files.path(code) for code in range(files.count)]
        if not isinstance(corpus.meta, Metadata) and all(path in (None, corpus.root) for path in paths):
            continue
        names = [file_name(corpus, path) if path else "" for path in paths]
        sizes = np.array([present[name][0] if name in present else -1 for name in names])
        if camera and not any(own.present for own in corpus.cameras if own.name == camera):
            yield Symptom(Fault.ABSENT_CAMERA, f"none of its {len(episodes)} episodes has a video", subject=camera)
            continue
        located = np.array([path is not None for path in paths])
        for row in np.flatnonzero(((sizes < SMALLEST_FILE) & located)[files.codes]).tolist():
            name = names[files.codes[row]]
            size = sizes[files.codes[row]]
            fault = Fault.MISSING_FILE if size < 0 else Fault.POINTER_FILE
            measured = f"{np.sum(sizes >= SMALLEST_FILE)} of {len(sizes)} such files are whole, and this one "
            yield Symptom(
                fault,
                measured + ("is not there" if size < 0 else f"has {size} bytes"),
                int(episodes[row]),
                camera,
                name,
            )
        if not camera and isinstance(corpus.meta, Metadata) and not corpus.meta.damage:
            yield from _unlisted(present, set(names))


def _unlisted(present: Mapping[str, object], listed: set[str]) -> Iterator[Symptom]:
    folder = f"{Path(min(listed)).parts[0]}/"
    if strays := sorted(n for n in present if n.startswith(folder) and n.endswith(".parquet") and n not in listed):
        yield Symptom(Fault.UNLISTED_DATA, some_of(strays, 3), file=strays[0])
