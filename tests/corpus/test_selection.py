import numpy as np
import pytest

from demosmith.corpus import open_corpus
from demosmith.corpus.selection import parse_episodes, select_episodes
from demosmith.errors import UsageError
from tests.builders import write_dataset


def corpus_of(folder, lengths):
    return open_corpus(write_dataset(folder, [np.ones((length, 2)) for length in lengths]))


@pytest.mark.parametrize("text", ["0,3,10-12", "[0, 3, 10, 11, 12]", "0;3; 10 – 12\r\n", "0\n\n3\n10-12,"])
def test_lists_as_people_type_them(text):
    assert parse_episodes(text) == [0, 3, 10, 11, 12]


@pytest.mark.parametrize("text", ["three", "5-2", "-1", "1.5", "0-99999999999"])
def test_a_wrong_list_is_refused(text):
    with pytest.raises(UsageError, match="not an episode number"):
        parse_episodes(text)


@pytest.mark.parametrize("content", ['{"episodes": [4, 1, 2], "frames": 27}', "\ufeff[1, 2, 4]", "1-2\n4\n"])
def test_a_subset_file_combines_with_an_exclusion(tmp_path, content):
    (tmp_path / "subset").write_text(content, encoding="utf-8")
    assert select_episodes(corpus_of(tmp_path / "data", [9] * 6), tmp_path / "subset", exclude=[2]) == [1, 4]


def test_unknown_episodes_and_empty_choices_are_refused(tmp_path):
    corpus = corpus_of(tmp_path, [9] * 13)
    with pytest.raises(UsageError, match=r"(?s)no episode 14.*0 to 12"):
        select_episodes(corpus, episodes=[14])
    with pytest.raises(UsageError, match="no episode is left"):
        select_episodes(corpus, exclude=range(13))


def test_several_corpora_are_numbered_on_and_files_mix_with_numbers(tmp_path):
    corpora = [corpus_of(tmp_path / name, [5, 6, 7]) for name in "ab"]
    (tmp_path / "bad.txt").write_text("4\n")
    assert select_episodes(corpora, exclude=tmp_path / "bad.txt") == [0, 1, 2, 3, 5]
    assert select_episodes(corpora, episodes=range(1, 6), exclude=[tmp_path / "bad.txt", 2]) == [1, 3, 5]
