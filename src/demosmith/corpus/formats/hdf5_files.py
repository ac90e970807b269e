"""Open an HDF5 file, here or in a remote store."""

from pathlib import Path

import h5py

from demosmith.corpus.places import as_remote


def open_hdf5(path: Path) -> h5py.File:
    return h5py.File(remote.open_in_parts() if (remote := as_remote(path)) else path, "r")
