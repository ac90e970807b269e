"""The terms on which a source is shared: its card's header and its licence files."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from demosmith.corpus.base import Corpus
from demosmith.corpus.reading import read_json, reading
from demosmith.errors import DatasetError
from demosmith.exporting.folder import SourceFolder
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

    @property
    def licences(self) -> list[Any]:
        return as_list(self.header.get("license"))

    @property
    def is_gated(self) -> bool:
        return any("gated" in key and value for key, value in self.header.items())


def read_terms(corpora: Sequence[Corpus], folders: Sequence[SourceFolder]) -> list[Terms]:
    """Licence files of one name that differ between sources become LICENSE, LICENSE-2 and so on."""
    # No file can have the name of another source's folder.
    taken = {name.partition("/")[0].lower(): b"/" for folder in folders for name in folder.licences if "/" in name}
    terms = []
    for corpus, folder in zip(corpora, folders, strict=True):
        header, body = _read_card(folder)
        paths = dict(folder.licences)
        link = PurePosixPath(str(header.get("license_link"))).as_posix()
        if link in folder.files and "/" not in link and link.lower().endswith((".md", ".txt", ".pdf")):
            paths[link] = folder.files.pop(link)
        files = {}
        for name, content in (_stated_in_rlds(corpus) | {name: _read(path) for name, path in paths.items()}).items():
            new_name = _free_name(name, content, taken)
            files[new_name] = content
            if name == link:
                header["license_link"] = new_name
        terms.append(Terms(header, body, files))
    return terms


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


class _HeaderLoader(yaml.SafeLoader):
    def __init__(self, card: str) -> None:
        found = _HEADER.match(card)
        super().__init__(f"{found['before']}\n{found['yaml']}" if found else "")


def _read_card(folder: SourceFolder) -> tuple[dict[str, Any], str]:
    if folder.card is None:
        return {}, ""
    text = read_text(folder.card, LARGEST_YAML, DatasetError)
    found = _HEADER.match(text)
    # A page may also begin with a rule, and have another further down.
    has_header = found and re.match(r"(\s*#.*\n)*\s*(\{|['\"]?[\w-]+['\"]?\s*:)", found["yaml"])
    stated = load_yaml(folder.card, DatasetError, _HeaderLoader) if has_header else {}
    if not isinstance(stated, dict):
        raise DatasetError(f"{folder.card} has a header that is no list of fields.\nWrite lines like `license: mit`.")
    header = {str(key): value for key, value in stated.items() if key not in _STALE and value is not None}
    if not folder.card_is_its_own:
        return {key: value for key, value in header.items() if _TERM.fullmatch(key)}, ""
    return header, text[found.end() :] if found and has_header else text


def _stated_in_rlds(corpus: Corpus) -> dict[str, bytes]:
    if corpus.meta.version != "rlds" or not (path := corpus.root / "dataset_info.json").is_file():
        return {}
    stated = read_json(path).get("redistributionInfo")
    licence = stated.get("license") if isinstance(stated, dict) else None
    return {"LICENSE": str(licence).encode()} if licence else {}


def _read(path: Path) -> bytes:
    with reading(path):
        return path.read_bytes()


def _free_name(name: str, content: bytes, taken: dict[str, bytes]) -> str:
    path = PurePosixPath(name)
    number = 1
    # Some file systems do not tell letter case apart.
    while taken.setdefault(name.lower(), content) != content:
        number += 1
        name = path.with_stem(f"{path.stem}-{number}").as_posix()
    return name
