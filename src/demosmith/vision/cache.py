"""Image features on disk, keyed by the picture and the encoder, so that nothing is encoded twice."""

import hashlib
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

import numpy as np

from demosmith.arrays import Floats, Picture
from demosmith.errors import UsageError
from demosmith.storage import cache_folder
from demosmith.vision.encoder import Encoder, load_encoder


class CachedEncoder:
    """Threads and processes may share the cache. `encoded` counts the pictures that were not in it."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoded = 0
        self.size = encoder.size
        self._encoder = encoder
        self._lock = threading.Lock()
        self._file = cache_folder() / f"features-{encoder.identity}.sqlite"
        with self._using():
            self._database = sqlite3.connect(self._file, timeout=600, isolation_level=None, check_same_thread=False)
            # A killed process loses nothing this way, and waiting for the disk would take longer than encoding.
            self._database.execute("PRAGMA synchronous = OFF")
            self._database.execute("CREATE TABLE IF NOT EXISTS features (picture BLOB PRIMARY KEY, vector BLOB)")

    def encode(self, pictures: Iterable[Picture]) -> Floats:
        return np.array(list(map(self._encode, pictures)))

    def _encode(self, picture: Picture) -> Floats:
        key = hashlib.sha256(np.ascontiguousarray(picture).data).digest()
        with self._using():
            stored = self._database.execute("SELECT vector FROM features WHERE picture = ?", (key,)).fetchall()
        if stored:
            return np.frombuffer(stored[0][0], "<f2")
        vector = self._encoder.encode(picture[None])[0].astype("<f2")
        with self._using():
            self.encoded += self._database.execute(
                "INSERT OR IGNORE INTO features VALUES (?, ?)", (key, vector.tobytes())
            ).rowcount
        return vector

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.Error as error:
            raise UsageError(
                f"cannot use the feature cache {self._file}: {error}.\n"
                "Free some space or delete that file, or set DEMOSMITH_CACHE to another folder."
            ) from error


def cached_encoder(model: str) -> closing[CachedEncoder]:
    return closing(CachedEncoder(load_encoder(model)))
