import numpy as np
import openpyxl
import pytest

import demosmith
from demosmith.corpus import open_corpus
from demosmith.corpus.labels import read_labels
from demosmith.errors import UsageError
from tests.builders import write_dataset

CLEAN = 'episode,scene,operator,skills\n0,Café,A,"pick, pour"\n1,Café,B,pick\n2,lab,,\n'
EXPECTED = (["Café", "Café", "lab", ""], ["A", "B", "", ""], [(0, "pick"), (0, "pour"), (1, "pick")])


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return open_corpus(write_dataset(tmp_path_factory.mktemp("labels") / "d", [np.zeros((3, 1))] * 4))


def read(corpus, path):
    labels = read_labels(corpus, path)
    skills = sorted(
        (row, labels.skills.names[code]) for row, code in zip(labels.skills.rows, labels.skills.codes, strict=True)
    )
    return *([coded.name(row) for row in range(4)] for coded in (labels.scenes, labels.operators)), skills


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "sep=;\nEpisode Index;Scene;OPERATOR;Skill\n0;Café;A;pick, pour\n1;café ;B;Pick\n2;lab;n/a;\n",
        "Labels, March\n\nskills\tnote\tepisode\tscene\toperator\npick|pour\tx\t0.0\tCafé\tA\n\n"
        "pick\t\t1\tCafé\tB\n\t\t2\tlab\n",
        "episode,scene,operator,skill\n0-1,Café,,pick\nepisode_000000,,A,pour\n,,,\n1,Cafe\u0301,B,\n002,lab,-,\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(corpus, tmp_path, text):
    (tmp_path / "labels.csv").write_bytes(text.encode())
    assert read(corpus, tmp_path / "labels.csv") == EXPECTED


def test_a_workbook(corpus, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in (["Labels"], [], ["Episode", "Scene", "Operator", "Skills"], [0, "Café", "A", "pick; pour"]):
        sheet.append(row)
    sheet.append([1.0, "Café", "B", "pick"])
    sheet.append([2, "lab"])
    book.save(tmp_path / "labels.xlsx")
    assert read(corpus, tmp_path / "labels.xlsx") == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"episode,scene\n0,a\n0,b\n", "line 3: the scene 'b' contradicts 'a'"),
        (b"episode,scene\n4,a\n", "line 2: the episode '4' is not in the dataset"),
        (b"episode,scene\n1.000,a\n", "is not an episode's number"),
        (b"episode,skills\n0,pick,pour\n", "line 2 has 3 cells"),
        (b'episode,scene\n0,"a\n1,b\n', "never closed"),
        (b"take,scene\n0,a\n", "no header with episode"),
        (b"episode,scene,opertor\n0,a,b\n", "'opertor', which looks like a misspelling of `operator`"),
        (b"episode,colour\n0,a\n", "has no labels"),
        ("episode,scene\n0,厨房\n1,卧室\n2,客厅桌面\n".encode("gbk"), "Save it as UTF-8"),
    ],
)
def test_a_wrong_table_is_refused_with_its_cause(corpus, tmp_path, content, message):
    (tmp_path / "labels.csv").write_bytes(content)
    with pytest.raises(UsageError, match=message):
        read_labels(corpus, tmp_path / "labels.csv")


def test_names_are_kept_and_other_columns_are_named(corpus, tmp_path):
    (tmp_path / "labels.csv").write_text("episode,operator,scene,mood\n0,Nan,a,\n1,NA,a,\n2,None,a,\n3,null,a,x\n")
    labels = read_labels(corpus, tmp_path / "labels.csv")
    assert (labels.operators.names, labels.scenes_from) == (["Nan", "NA", "None", "null"], "labels.csv")
    assert labels.notes == ["These columns of labels.csv are no labels, and are not used: mood."]


def test_a_task_column_counts_in_audit_and_sample(corpus, tmp_path):
    table = tmp_path / "labels.csv"
    table.write_text("episode,task\n0-1,stack\n2,pour\n")
    assert demosmith.sample(corpus.root, tasks=["stack"], labels=table).episodes == [0, 1]
    tasks = demosmith.audit(corpus.root, labels=table, meta_only=True).facts.labels.tasks
    assert [tasks.name(row) for row in range(4)] == ["stack", "stack", "pour", corpus.meta.episode_tasks.name(3)]
