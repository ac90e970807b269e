import pytest

from demosmith.corpus.selection import parse_episodes, select_episodes
from demosmith.errors import UsageError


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
    assert select_episodes(dict.fromkeys(range(6), 9), tmp_path / "subset", exclude=[2]) == [1, 4]


def test_unknown_episodes_and_empty_choices_are_refused():
    with pytest.raises(UsageError, match=r"(?s)no episode 14.*0 to 12"):
        select_episodes(dict.fromkeys(range(13), 9), episodes=[14])
    with pytest.raises(UsageError, match="no episode is left"):
        select_episodes({0: 9, 1: 9}, exclude=[0, 1])
