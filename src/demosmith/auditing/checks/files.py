"""Whether the files are there, and are the ones that the metadata names."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from demosmith.auditing.check import Check, DatasetData, EpisodeData, Fault, Occurrence
from demosmith.auditing.remedies import EXPORT, Remedy, Step
from demosmith.corpus.files import episode_files, file_name, listing
from demosmith.corpus.lerobot.metadata import Metadata
from demosmith.corpus.lerobot.reader import LeRobotCorpus
from demosmith.errors import some_of

_FETCH = "Fetch them, if this is a partial copy."
_RESTORE = "Without a backup these episodes are lost. To save the rest:"
WRONG_FILE = Fault("wrong-file", "error", "The metadata points at the wrong data file", EXPORT)
MISSING_FILE = Fault(
    "missing-file",
    "error",
    "Files are missing",
    Remedy(f"{_FETCH} {_RESTORE}", Step.LEAVE_OUT),
    spoils=True,
    explains=("unreadable",),
)
POINTER_FILE = Fault(
    "pointer-file",
    "error",
    "Files are Git LFS pointers, or empty",
    Remedy("`git lfs pull` fetches what a pointer stands for. To leave the episodes out:", Step.LEAVE_OUT),
    spoils=True,
    explains=("unreadable",),
)
UNREADABLE = Fault("unreadable", "error", "Files cannot be read", Remedy(_RESTORE, Step.LEAVE_OUT), spoils=True)
UNLISTED_DATA = Fault(
    "unlisted-data", "warning", "There is data that no episode lists", Remedy("List it in the metadata, or remove it.")
)
_WITHOUT = Remedy(f"{_FETCH} Otherwise write a copy without it:", Step.REPAIR)
ABSENT_CAMERA = Fault("absent-camera", "error", "A camera is declared but has no files", _WITHOUT)
# No table or video is this small, and a Git LFS pointer has about 130 bytes.
MIN_FILE_BYTES = 200


class FileCheck(Check):
    faults = WRONG_FILE, MISSING_FILE, POINTER_FILE, UNREADABLE, UNLISTED_DATA, ABSENT_CAMERA
    of_files = True

    def check_episode(self, data: EpisodeData) -> Iterator[Occurrence]:
        dataset = data.dataset
        if isinstance(dataset, LeRobotCorpus) and dataset.meta.joined:
            holder = dataset.tables.holder(data.episode.index)
            if holder != dataset.file(data.episode.index):
                yield Occurrence(WRONG_FILE, f"its rows are in {file_name(dataset, holder)}")

    def check_dataset(self, data: DatasetData, summary: object) -> Iterator[Occurrence]:
        """Judge the files by their names and sizes alone. The camera '' stands for the tables."""
        dataset = data.dataset
        is_lerobot = isinstance(dataset.meta, Metadata)
        sizes = {name: size for name, (size, _) in listing(dataset.root).items()}
        cameras = [camera.name for camera in data.cameras if camera.name in dataset.meta.keys_of("video")]
        for camera, files in zip(["", *cameras], episode_files(dataset, cameras), strict=True):
            paths = [files.path(code) for code in range(files.count)]
            if not is_lerobot and all(path in (None, dataset.root) for path in paths):
                continue
            names = [file_name(dataset, path) if path else "" for path in paths]
            if any(declared.name == camera and not declared.present for declared in dataset.cameras):
                rows_only = () if any(other.present for other in dataset.cameras) else ("--cameras", "none")
                measured = f"none of its {len(data.numbers)} episodes has a video"
                yield Occurrence(ABSENT_CAMERA, measured, subject=camera, remedy=replace(_WITHOUT, options=rows_only))
                continue
            yield from _missing(data, camera, names, files.codes.tolist(), sizes)
            if not camera and isinstance(dataset.meta, Metadata) and not dataset.meta.damage:
                yield from _unlisted(data, sizes, set(names))


def _missing(
    data: DatasetData, camera: str, names: Sequence[str], codes: Sequence[int], sizes: Mapping[str, int]
) -> Iterator[Occurrence]:
    """`names[codes[row]]` is the file of each episode, or '' if the metadata does not say."""
    whole = np.array([sizes.get(name, 0) >= MIN_FILE_BYTES for name in names])
    for row in np.flatnonzero(~whole[codes]).tolist():
        name = names[codes[row]]
        number = int(data.numbers[row])
        # Rows that were read from another file are not missing.
        if name and (camera or number not in data.read):
            problem = f"has {sizes[name]} bytes" if name in sizes else "is not there"
            measured = f"{whole.sum()} of {len(names)} such files are whole, and this one {problem}"
            yield Occurrence(POINTER_FILE if name in sizes else MISSING_FILE, measured, number, camera, name)


def _unlisted(data: DatasetData, present: Iterable[str], listed: set[str]) -> Iterator[Occurrence]:
    folder = f"{Path(min(listed)).parts[0]}/"
    strays = sorted(
        name for name in present if name.startswith(folder) and name.endswith(".parquet") and name not in listed
    )
    # If the metadata points at a wrong file, the stray one may be the right one.
    if strays and not any(occurrence.fault == WRONG_FILE for occurrence in data.occurrences):
        yield Occurrence(UNLISTED_DATA, some_of(strays, 3), file=strays[0])
