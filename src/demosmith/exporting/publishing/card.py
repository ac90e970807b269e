"""The README of an exported dataset, in the form that the Hugging Face Hub shows."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import yaml

from demosmith.corpus.lerobot.writing import Layout
from demosmith.errors import some_of
from demosmith.exporting.publishing.local_paths import LocalPaths
from demosmith.exporting.publishing.terms import Terms
from demosmith.exporting.result import RECORD_FILE
from demosmith.exporting.sources.source import Source

CARD_FILE = "README.md"
_OURS = {"task_categories": ["robotics"], "tags": ["LeRobot", "demosmith"]}
_LISTS = ("task_categories", "tags", "language")


def dataset_card(
    sources: Sequence[Source], all_terms: Sequence[Terms], layout: Layout, paths: LocalPaths, notes: list[str]
) -> str:
    """The sources' own cards follow ours, so that their credit and licence stay with the data."""
    header = paths.removed(_merged_header(all_terms, notes), CARD_FILE)
    episodes = sum(len(source.episodes) for source in sources)
    parts = [
        "# Robot demonstrations",
        f"{episodes:,} episodes at {layout.fps:g} fps in the LeRobot {layout.version} format, exported by demosmith. "
        f"`{RECORD_FILE}` has the settings, and the source of every episode.",
    ]
    for source, terms in zip(sources, all_terms, strict=True):
        parts += _section(source, terms)
    if any(is_gated(terms.header) for terms in all_terms):
        notes.append(
            "The card keeps the source's gate. --push turns it on; after another upload, do so in the settings."
        )
    body = paths.removed("\n\n".join(parts), CARD_FILE)
    return f"---\n{yaml.safe_dump(header, sort_keys=False, allow_unicode=True)}---\n\n{body}\n"


def is_gated(header: Mapping[str, Any]) -> bool:
    return any("gated" in key and value for key, value in header.items())


def _section(source: Source, terms: Terms) -> Iterator[str]:
    yield f"## From {_as_code(source.folder.name)}"
    text = f"{len(source.episodes):,} of its {len(source.corpus.lengths):,} episodes"
    if source.plan:
        text += f", retimed by the method `{source.plan.settings.method}` to remove the operators' speed bias"
    header = terms.header
    named = [*_as_list(header.get("license")), header.get("license_name"), header.get("license_link"), *terms.files]
    licence = ", ".join(dict.fromkeys(_as_code(name) for name in named if name))
    yield f"{text}. Its terms: {licence}." if licence else f"{text}."
    if terms.body.strip():
        yield "Its card follows. The figures in it describe the source."
        yield "\n".join(f"> {line}" for line in terms.body.strip().splitlines())


def _merged_header(all_terms: Sequence[Terms], notes: list[str]) -> dict[str, Any]:
    headers = [*(terms.header for terms in all_terms), _OURS]
    header: dict[str, Any] = {}
    disputed = []
    for key in dict.fromkeys(key for stated in headers for key in stated):
        values = _distinct([stated[key] for stated in headers if key in stated])
        if key == "license":
            # One source's licence must not seem to cover another's episodes.
            licences = [terms.header.get(key) or ("other" if terms.files else "unknown") for terms in all_terms]
            values = _distinct(licences)
        if (merged := _merged(key, values)) is None:
            disputed.append(key)
        else:
            header[key] = merged
    if disputed:
        notes.append(f"Left out of the card's header, because the sources differ in them: {some_of(disputed)}.")
    return header | {"configs": [{"config_name": "default", "data_files": "data/*/*.parquet"}]}


def _merged(key: str, values: Sequence[Any]) -> Any:
    """One value that keeps what each source states, or None if there is none."""
    if len(values) == 1 and key not in _LISTS:
        return values[0]
    if key in ("license", *_LISTS) or any(isinstance(value, list) for value in values):
        return _distinct([item for value in values for item in _as_list(value)])
    if all(isinstance(value, dict) for value in values):
        return {name: item for value in values for name, item in value.items()}
    if all(isinstance(value, bool) for value in values):
        return "gated" in key  # the stricter of the two
    if key == "license_name":
        return "-and-".join(map(str, values))
    if key == "license_link":
        return CARD_FILE  # which has each source's link
    if key.startswith(("extra_gated", "license")):
        return "\n\n".join(map(str, values))
    return values[0] if key == "gated" else None


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _distinct(values: Sequence[Any]) -> list[Any]:
    return list({repr(value): value for value in values}.values())


def _as_code(text: object) -> str:
    return "`" + re.sub(r"[`\s]+", " ", str(text)) + "`"
