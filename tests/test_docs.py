"""The manual says what the program does."""

import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

import demosmith
from demosmith.auditing.checks import FAULTS
from demosmith.cli.main import program

CHECKOUT = Path(__file__).parents[1]
PAGES = [CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md", *sorted(CHECKOUT.glob("docs/*.md"))]


def examples():
    for page in PAGES:
        for block in re.findall(r"^```sh\n(.+?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL):
            yield from re.findall(r"\bdemosmith ([a-z].*)", block)


@pytest.mark.parametrize("example", list(examples()))
def test_every_example_is_a_valid_command(example):
    command = get_command(program())
    words = shlex.split(example, comments=True)
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    assert command.make_context("demosmith", words).params


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_page_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.is_file()
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_python_name_in_the_user_manual_is_public():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES if page.name != "architecture.md")
    names = set(re.findall(r"(?<!/)\bdemosmith\.(\w+)", manual))
    assert "debias" in names
    assert names <= set(demosmith.__all__)


def test_every_finding_is_documented_with_its_severity():
    rows = re.findall(
        r"^\| (`.+`) \| (error|warning|note)( ✗)? \|",
        (CHECKOUT / "docs/audit.md").read_text(encoding="utf-8"),
        re.MULTILINE,
    )
    documented = {
        name: (severity, bool(spoils)) for names, severity, spoils in rows for name in re.findall(r"`(.+?)`", names)
    }
    assert documented == {fault.id: (fault.severity, fault.spoils) for fault in FAULTS}
