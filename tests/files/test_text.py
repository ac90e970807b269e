import pytest

from demosmith.errors import BenchmarkError, UsageError
from demosmith.evaluation.trials.protocol import read_protocol
from demosmith.files.text import read_text
from demosmith.files.yaml_files import load_yaml


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["", "7", "0,Søren\n1,Iñaki\n", "BCDF;½\n", "# données\n0–4,Conceição\n"])
def test_text_is_read_as_it_was_typed(tmp_path, encoding, text):
    (tmp_path / "file").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert read_text(tmp_path / "file") == text


@pytest.mark.parametrize("text", ["episode,scene\n0,→\n1,×\n", "episode,scene\n0,α\n1,José\n2,→\n", "厨房"])
def test_valid_utf8_is_never_taken_for_a_code_page(tmp_path, text):
    (tmp_path / "file").write_bytes(text.encode())
    assert read_text(tmp_path / "file") == text


def test_other_code_pages_and_large_files_are_refused(tmp_path):
    (tmp_path / "file").write_bytes("episode,scene\n0,厨房\n1,卧室\n2,客厅桌面\n".encode("gbk"))
    with pytest.raises(UsageError, match="Save it as UTF-8"):
        read_text(tmp_path / "file")
    with pytest.raises(UsageError, match="which is the limit"):
        read_text(tmp_path / "file", largest=10)


@pytest.mark.timeout(10)
@pytest.mark.parametrize("level", ["[*l{0}, *l{0}, *l{0}]", "{{<<: [*l{0}, *l{0}, *l{0}]}}"])
def test_aliases_that_multiply_are_refused_at_once(tmp_path, level):
    lines = ["l0: &l0 {a: b}", *(f"l{n + 1}: &l{n + 1} {level.format(n)}" for n in range(40))]
    (tmp_path / "file").write_text("\n".join(lines))
    with pytest.raises(UsageError, match="aliases"):
        read_protocol(tmp_path / "file")
    with pytest.raises(BenchmarkError, match="aliases"):
        load_yaml(tmp_path / "file", BenchmarkError)


def test_an_alias_may_repeat_a_list_but_not_contain_itself(tmp_path):
    (tmp_path / "file").write_text("policies: a, b\ntasks:\n  left: &steps [grasp, lift]\n  right: *steps\n")
    assert read_protocol(tmp_path / "file").tasks[1].steps == ["grasp", "lift"]
    (tmp_path / "file").write_text("policies: &all [*all]\n")
    with pytest.raises(UsageError, match="contains itself"):
        read_protocol(tmp_path / "file")
