"""Tell the two kinds of HDF5 dataset apart."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import h5py

from demosmith.corpus.base import Corpus, ReadOptions
from demosmith.corpus.formats.aloha import AlohaCorpus
from demosmith.corpus.formats.hdf5_files import READ_ERRORS, open_hdf5
from demosmith.corpus.formats.robomimic import RobomimicCorpus
from demosmith.corpus.places import hdf5_files


def open_dataset(path: Path, options: ReadOptions) -> Corpus:
    files = hdf5_files(path)
    reader = RobomimicCorpus if _holds_demos(files) else AlohaCorpus
    return reader(path, files, options)


def _holds_demos(files: Sequence[Path]) -> bool:
    """Whether the files have robomimic's layout, judged by the first that opens and has a known layout."""
    for path in sorted(files, key=lambda path: not path.name.startswith("episode_")):
        with suppress(*READ_ERRORS), open_hdf5(path) as file:
            if isinstance(file.get("data"), h5py.Group):
                return True
            if "action" in file:
                return False
    return False
