"""How a dataset is stored. These are the names that every job needs, and none of them depends on a format."""

from demosmith.corpus.base import Camera, Corpus, Episode, choose_cameras
from demosmith.corpus.catalog import Catalog, Categorical
from demosmith.corpus.columns import column_values
from demosmith.corpus.features import BOOKKEEPING, is_depth, is_numeric
from demosmith.corpus.opening import open_at_rate, open_corpus
from demosmith.corpus.places import Place, Places
from demosmith.corpus.reading import reading_episode
from demosmith.corpus.skills import Segment
from demosmith.corpus.vectors import Columns, Vector, numeric_columns
