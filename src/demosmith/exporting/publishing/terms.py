"""The terms on which a source is shared: its card's header and its licence files."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import yaml

from demosmith.corpus import Corpus
from demosmith.corpus.reading import read_json, reading
from demosmith.errors import DatasetError
from demosmith.exporting.sources.folder import SourceFolder
from demosmith.exporting.sources.source import Source
from demosmith.files.text import read_text
from demosmith.files.yaml_files import LARGEST_YAML, load_yaml

_HEADER = re.compile(r"\A(?P<before>\s*)---[ \t]*\n(?P<yaml>.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_TERM = re.compile(r"licen[cs]e\w*|extra_gated\w*|gated|viewer")
# These describe the source's files.
_STALE = ("configs", "dataset_info", "size_categories", "train-eval-index")


@dataclass(frozen=True)
class Terms:
    """`files` maps the names of the licence files in the export to their contents."""

    header: Mapping[str, Any]
    body: str
    files: Mapping[str, bytes]


def read_terms(sources: Sequence[Source]) -> list[Terms]:
    """Licence files of one name that differ between sources become LICENSE, LICENSE-2 and so on."""
    names = [name for source in sources for name in source.folder.licences]
    taken = {name.partition("/")[0].lower(): b"/" for name in names if "/" in name}  # no file gets a folder's name
    terms = []
    for source in sources:
        folder = source.folder
        header, body = _read_card(folder)
        paths = dict(folder.licences)
        link = PurePosixPath(str(header.get("license_link"))).as_posix()
        if link in folder.files and "/" not in link and link.lower().endswith((".md", ".txt", ".pdf")):
            paths[link] = folder.files.pop(link)
        contents = _stated_in_rlds(source.corpus)
        for name, path in paths.items():
            with reading(path):
                contents[name] = path.read_bytes()
        files = {}
        for name, content in contents.items():
            new_name = _free_name(name, content, taken)
            files[new_name] = content
            if name == link:
                header["license_link"] = new_name
        terms.append(Terms(header, body, files))
    return terms


class _HeaderLoader(yaml.SafeLoader):
    """Parses only a card's header, and keeps its line numbers for error messages."""

    def __init__(self, card: str) -> None:
        match = _HEADER.match(card)
        super().__init__(f"{match['before']}\n{match['yaml']}" if match else "")


def _read_card(folder: SourceFolder) -> tuple[dict[str, Any], str]:
    if folder.card is None:
        return {}, ""
    text = read_text(folder.card, LARGEST_YAML, DatasetError)
    match = _HEADER.match(text)
    # A page may also begin with a rule, and have another further down.
    has_header = match and re.match(r"(\s*#.*\n)*\s*(\{|['\"]?[\w-]+['\"]?\s*:)", match["yaml"])
    stated = load_yaml(folder.card, DatasetError, _HeaderLoader) if has_header else {}
    if not isinstance(stated, dict):
        raise DatasetError(f"{folder.card} has a header that is no list of fields.\nWrite lines like `license: mit`.")
    header = {str(key): value for key, value in stated.items() if key not in _STALE and value is not None}
    if not folder.card_describes_it:
        return {key: value for key, value in header.items() if _TERM.fullmatch(key)}, ""
    return header, text[match.end() :] if match and has_header else text


def _stated_in_rlds(corpus: Corpus) -> dict[str, bytes]:
    if corpus.meta.version != "rlds" or not (path := corpus.root / "dataset_info.json").is_file():
        return {}
    stated = read_json(path).get("redistributionInfo")
    licence = stated.get("license") if isinstance(stated, dict) else None
    return {"LICENSE": str(licence).encode()} if licence else {}


def _free_name(name: str, content: bytes, taken: dict[str, bytes]) -> str:
    path = PurePosixPath(name)
    number = 1
    # Some file systems do not tell letter case apart.
    while taken.setdefault(name.lower(), content) != content:
        number += 1
        name = path.with_stem(f"{path.stem}-{number}").as_posix()
    return name
