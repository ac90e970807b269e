"""Tell the two kinds of HDF5 dataset apart."""

from pathlib import Path

from demosmith.corpus.base import Corpus
from demosmith.corpus.formats.aloha import AlohaCorpus
from demosmith.corpus.formats.hdf5_files import open_hdf5
from demosmith.corpus.formats.robomimic import RobomimicCorpus
from demosmith.corpus.reading import reading
from demosmith.corpus.vectors import Columns
from demosmith.errors import DatasetError


def open_dataset(path: Path, columns: Columns, fps: float | None) -> Corpus:
    if path.is_dir():
        return AlohaCorpus(path, columns, fps)
    with reading(path), open_hdf5(path) as file:
        groups = set(file)
    if "data" in groups:
        return RobomimicCorpus(path, columns, fps)
    if {"action", "observations"} <= groups:
        return AlohaCorpus(path, columns, fps)
    raise DatasetError(
        f"{path} is HDF5 in no known layout.\nrobomimic has a group `data`, and ALOHA has `action` and `observations`."
    )
