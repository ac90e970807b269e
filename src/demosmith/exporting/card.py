"""The README of an exported dataset, in the form that the Hugging Face Hub shows."""

import re
from collections.abc import Sequence
from typing import Any

import yaml

from demosmith.corpus.lerobot.writing import Layout
from demosmith.exporting.extras import RECORD_FILE
from demosmith.exporting.sources import Source


def dataset_card(sources: Sequence[Source], layout: Layout) -> str:
    """The sources' own cards follow ours, so that their credit and licence stay with the data."""
    cards = [_split_card(source) for source in sources]
    licences = {str(header.get("license")) for header, _ in cards}
    header: dict[str, Any] = (
        {"license": cards[0][0]["license"]} if len(licences) == 1 and "license" in cards[0][0] else {}
    )
    header |= {
        "task_categories": ["robotics"],
        "tags": ["LeRobot", "demosmith"],
        "configs": [{"config_name": "default", "data_files": "data/*/*.parquet"}],
    }
    episodes = sum(len(source.episodes) for source in sources)
    parts = [
        f"---\n{yaml.safe_dump(header, sort_keys=False)}---",
        "# Robot demonstrations",
        f"{episodes:,} episodes at {layout.fps:g} fps in the LeRobot {layout.version} format, exported by demosmith. "
        f"`{RECORD_FILE}` has the settings, and the source of every episode.",
    ]
    for source, (own_header, body) in zip(sources, cards, strict=True):
        retimed = (
            f", retimed by the method `{source.plan.settings.method}` to remove the operators' speed bias"
            if source.plan
            else ""
        )
        licence = f" Its licence: {_as_code(own_header['license'])}." if "license" in own_header else ""
        parts += [
            f"## From {_as_code(source.corpus.root.name)}",
            f"{len(source.episodes):,} of its {len(source.corpus.lengths):,} episodes{retimed}.{licence}",
        ]
        if body.strip():
            parts += [
                "Its card follows. The figures in it describe the source.",
                "\n".join(f"> {line}" for line in body.strip().splitlines()),
            ]
    return "\n\n".join(parts) + "\n"


def _split_card(source: Source) -> tuple[dict[str, Any], str]:
    path = source.corpus.root / "README.md"
    text = path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
    found = re.match(r"---\n(.*?)\n---\n", text, re.DOTALL)
    licence = found and re.search(r"^license:\s*['\"]?([\w.+-]+)", found[1], re.MULTILINE)
    return {"license": licence[1]} if licence else {}, text[found.end() :] if found else text


def _as_code(text: object) -> str:
    return "`" + re.sub(r"[`\s]+", " ", str(text)) + "`"
