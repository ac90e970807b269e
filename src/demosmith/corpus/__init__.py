"""What a dataset is, and the only code that knows how one is stored."""

from demosmith.corpus.base import Camera, Corpus, Episode, choose_cameras
from demosmith.corpus.opening import open_at_rate, open_corpus
from demosmith.corpus.places import Places
from demosmith.corpus.vectors import Columns, Vector

__all__ = [
    "Camera",
    "Columns",
    "Corpus",
    "Episode",
    "Places",
    "Vector",
    "choose_cameras",
    "open_at_rate",
    "open_corpus",
]
