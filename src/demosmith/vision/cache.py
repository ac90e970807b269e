"""Image features on disk, keyed by the picture and the encoder, so that nothing is encoded twice."""

import hashlib
import itertools
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from demosmith.arrays import Floats, Picture
from demosmith.errors import UsageError
from demosmith.files.cache import cache_folder
from demosmith.vision.choice import PictureEncoder


class CachedEncoder:
    """An encoder behind a cache that processes may share. `encoded` counts the pictures that were not in it."""

    def __init__(self, encoder: PictureEncoder) -> None:
        self.encoded = 0
        self.size = encoder.size
        self._encoder = encoder
        self._file = cache_folder() / f"features-{encoder.identity}.sqlite"
        with self._explained():
            self._database = sqlite3.connect(self._file, timeout=600, isolation_level=None)
            # A killed process loses nothing this way, and waiting for the disk would take longer than encoding.
            self._database.execute("PRAGMA synchronous = OFF")
            self._database.execute("CREATE TABLE IF NOT EXISTS features (picture BLOB PRIMARY KEY, vector BLOB)")

    def encode(self, pictures: Iterable[Picture]) -> Floats:
        source = iter(pictures)
        batches = iter(lambda: list(itertools.islice(source, self._encoder.batch)), [])
        return np.array([vector for batch in batches for vector in self._encode_batch(batch)])

    def _encode_batch(self, pictures: Sequence[Picture]) -> list[Floats]:
        keys = [hashlib.sha256(np.ascontiguousarray(picture).data).digest() for picture in pictures]
        with self._explained():
            query = f"SELECT picture, vector FROM features WHERE picture IN ({', '.join('?' * len(keys))})"
            stored = dict(self._database.execute(query, keys).fetchall())
        if missing := {key: picture for key, picture in zip(keys, pictures, strict=True) if key not in stored}:
            vectors = self._encoder.encode(np.array(list(missing.values()))).astype("<f2")
            fresh = [(key, vector.tobytes()) for key, vector in zip(missing, vectors, strict=True)]
            with self._explained():
                inserted = self._database.executemany("INSERT OR IGNORE INTO features VALUES (?, ?)", fresh)
            self.encoded += inserted.rowcount
            stored.update(fresh)
        return [np.frombuffer(stored[key], "<f2") for key in keys]

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise UsageError(
                f"cannot use the feature cache {self._file}: {error}.\n"
                "Free some space or delete that file, or set DEMOSMITH_CACHE to another folder."
            ) from error
