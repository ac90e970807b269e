"""What a dataset is, and the only code that knows how one is stored."""

from demosmith.corpus.base import Camera, Columns, Corpus, Episode, Vector, choose_cameras
from demosmith.corpus.opening import open_corpus

__all__ = ["Camera", "Columns", "Corpus", "Episode", "Vector", "choose_cameras", "open_corpus"]
