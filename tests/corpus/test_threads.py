"""A web server's threads share one corpus."""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow.parquet as pq
import pytest

from demosmith.corpus import open_corpus
from tests.builders import number_in, write_dataset
from tests.corpus.test_formats import TAKES, agibot, aloha, replay_buffer, robomimic


def lerobot(root):
    """With small row groups, so that the episodes of one file replace each other in its cache."""
    write_dataset(root, TAKES, video="libx264", per_file=4)
    for path in root.glob("data/*/*.parquet"):
        pq.write_table(pq.read_table(path), path, row_group_size=10)
    return TAKES


def check_reads_from_threads(corpus, actions, reads=60):
    def read(index):
        [picture] = corpus.pictures(index, corpus.cameras[0].name, np.array([3]))
        np.testing.assert_array_equal(corpus.episode(index).actions, actions[index])
        return number_in(picture)

    episodes = np.random.default_rng(0).integers(len(actions), size=reads).tolist()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(6) as threads:
            assert list(threads.map(read, episodes)) == [1000 * index + 3 for index in episodes]
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.parametrize("write", [lerobot, robomimic, aloha, agibot, replay_buffer])
def test_threads_get_their_own_episodes_and_the_corpus_still_pickles(tmp_path, write):
    actions = write(tmp_path / "d")
    corpus = open_corpus(tmp_path / "d", fps=20)
    check_reads_from_threads(corpus, actions)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(corpus)).episode(4).actions, actions[4])
