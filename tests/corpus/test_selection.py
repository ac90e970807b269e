import itertools
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import demosmith
from demosmith.corpus import open_corpus
from demosmith.corpus.episode_lists import parse_episodes
from demosmith.corpus.selection import select_episodes
from demosmith.errors import UsageError
from tests.builders import edit_json, write_dataset


def corpus_of(folder, lengths, level=1.0):
    return open_corpus(
        write_dataset(
            folder, [level + at + np.arange(2.0 * length).reshape(-1, 2) for at, length in enumerate(lengths)]
        )
    )


@pytest.mark.parametrize(
    "text",
    [
        "0,3,10-12",
        "[0, 3, 10, 11, 12]",
        "0;3; 10 – 12\r\n",
        "0\n\n3\n10-12,",
        "episode_index\n0\n3\n10 - 12\n",
        "0, 3,\n10, 11,\n12",
        '0.0\n""\n"3"\n10-12',
        "[ 0  3\n 10 11\n 12]",
    ],
)
def test_lists_as_people_type_them(text):
    assert list(itertools.chain(*parse_episodes(text))) == [0, 3, 10, 11, 12]


@pytest.mark.parametrize("text", ["three", "5-2", "-1", "1.5", "0-99999999999", "3\n-7", "3-\n7", "3 -7"])
def test_a_wrong_list_is_refused(text):
    with pytest.raises(UsageError, match="not an episode number"):
        parse_episodes(text)


@pytest.mark.parametrize("text", ["3\t1\n7\t2", "3,1\n7,2\n", "3 1\n7 2", "3;1;\n7;2;", "3\t1\n7\t", "5\n1,234"])
def test_a_table_is_not_taken_for_a_list(text):
    with pytest.raises(UsageError, match="several columns"):
        parse_episodes(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("content", ['{"episodes": [4, 1, 2], "frames": 27}', "[1, 2, 4]", "1-2\n4\n"])
def test_a_subset_file_combines_with_an_exclusion(tmp_path, content, encoding):
    (tmp_path / "subset").write_text(content, encoding=encoding)
    assert select_episodes(corpus_of(tmp_path / "data", [9] * 6), tmp_path / "subset", exclude=[2]) == [1, 4]


def test_unknown_episodes_and_empty_choices_are_refused(tmp_path):
    corpus = corpus_of(tmp_path, [9] * 13)
    with pytest.raises(UsageError, match=r"(?s)no episode 14.*0 to 12"):
        select_episodes(corpus, episodes=[14])
    with pytest.raises(UsageError, match="no episode is left"):
        select_episodes(corpus, exclude=range(13))


def test_a_vast_range_or_file_is_refused_without_being_read(tmp_path):
    corpus = corpus_of(tmp_path / "d", [9] * 3)
    with pytest.raises(UsageError, match="no episode 3, 4"):
        select_episodes(corpus, exclude=itertools.count())
    with (tmp_path / "vast").open("wb") as file:
        file.truncate(6_000_000)
    with pytest.raises(UsageError, match="is larger than"):
        select_episodes(corpus, exclude=tmp_path / "vast")


def test_several_corpora_are_numbered_on_and_files_mix_with_numbers(tmp_path):
    corpora = [corpus_of(tmp_path / name, [5, 6, 7]) for name in "ab"]
    (tmp_path / "bad.txt").write_text("4\n")
    assert select_episodes(corpora, exclude=tmp_path / "bad.txt") == [0, 1, 2, 3, 5]
    assert select_episodes(corpora, episodes=range(1, 6), exclude=[tmp_path / "bad.txt", 2]) == [1, 3, 5]


@pytest.mark.parametrize(("lengths", "level"), [([9] * 4, 1), ([9, 9, 9, 9, 8], 1), ([9] * 5, 50)])
def test_a_file_is_refused_for_another_dataset_but_not_for_a_moved_one(tmp_path, lengths, level):
    root = corpus_of(tmp_path / "d", [9] * 5).root
    subset = demosmith.sample(root, tmp_path / "subset.json", count=2).episodes
    demosmith.audit(root, exclusions=tmp_path / "bad.json")
    moved = open_corpus(shutil.move(root, tmp_path / "moved"))
    assert select_episodes(moved, tmp_path / "subset.json") == subset
    assert select_episodes(moved, exclude=tmp_path / "subset.json") == sorted(set(range(5)) - set(subset))
    other = corpus_of(tmp_path / "other", lengths, level)
    for name in ("subset.json", "bad.json"):
        with pytest.raises(UsageError, match=r"is of another dataset \(d\)"):
            select_episodes(other, exclude=tmp_path / name)


def test_a_file_stays_valid_when_episodes_are_added_at_the_end(tmp_path):
    first = corpus_of(tmp_path / "first", [9] * 5)
    subset = demosmith.sample(first.root, tmp_path / "subset.json", count=2).episodes
    resumed = corpus_of(tmp_path / "resumed", [9] * 5 + [7, 8])
    more = corpus_of(tmp_path / "more", [7, 8], level=50)
    for grown in (resumed, [first, more]):
        assert select_episodes(grown, tmp_path / "subset.json") == subset
        assert select_episodes(grown, exclude=tmp_path / "subset.json") == sorted(set(range(7)) - set(subset))
    assert resumed.notes == {"subset.json was made for the first 5 of these 7 episodes."}
    for other in (corpus_of(tmp_path / "other", [9] * 7, level=50), [more, first]):
        with pytest.raises(UsageError, match="is of another dataset"):
            select_episodes(other, exclude=tmp_path / "subset.json")


def test_exclusions_of_lost_episodes_do_not_drop_those_recorded_in_their_place(tmp_path):
    crashed = corpus_of(tmp_path / "crashed", [5, 6, 7]).root
    edit_json(crashed / "meta/info.json", lambda info: info.update(total_episodes=4))
    (crashed / "meta/episodes/chunk-000/file-001.parquet").write_bytes(b"PAR1 cut short")
    assert demosmith.audit(crashed, exclusions=tmp_path / "bad.json").bad_episodes == [3]
    assert demosmith.export(crashed, tmp_path / "saved", exclude=tmp_path / "bad.json").episodes == 3
    with pytest.raises(UsageError, match="it had lost episode 3"):
        select_episodes(corpus_of(tmp_path / "resumed", [5, 6, 7, 8]), exclude=tmp_path / "bad.json")


def test_files_of_format_1_open_and_exclusions_are_never_kept(tmp_path):
    corpus = corpus_of(tmp_path, [5, 6, 7, 8])
    subset, exclusions = (Path(__file__).with_name(f"{name}-format-1.json") for name in ("subset", "exclusions"))
    assert select_episodes(corpus, subset) == json.loads(subset.read_text())["episodes"]
    assert select_episodes(corpus, exclude=exclusions) == [0, 1, 3]
    with pytest.raises(UsageError, match="Give it with --exclude"):
        select_episodes(corpus, episodes=[exclusions])
