"""The edits file while it is being edited. Every change is on disk before it is confirmed."""

import hashlib
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from filelock import FileLock
from pydantic import BaseModel, Field, StrictInt, StringConstraints

from demosmith.corpus import Corpus
from demosmith.corpus.edits import Edits
from demosmith.corpus.edits_file import FEWEST_FRAMES, LONGEST_TASK, edits_text, read_edits
from demosmith.corpus.identity import Identity
from demosmith.errors import UsageError
from demosmith.files.cache import cache_folder
from demosmith.files.outputs import check_place, write_file
from demosmith.files.yaml_files import LARGEST_YAML

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_TASK)]


class Decision(BaseModel, extra="forbid"):
    """All that is decided of one episode. A change compares and sets only the fields that it gives."""

    verdict: Literal["keep", "exclude"] | None = None
    trim: tuple[StrictInt, StrictInt] | None = None
    task: Text | None = None


class Change(BaseModel):
    episode: StrictInt
    before: Decision
    after: Decision


class Changes(BaseModel):
    changes: Annotated[list[Change], Field(min_length=1)]


class ConflictError(UsageError):
    """Someone else has changed what a change was based on."""


class EditsStore:
    """Another tab, another server or an editor may change the file too, so it is read before each change."""

    def __init__(self, path: Path, corpus: Corpus) -> None:
        self.path = path
        self._corpus = corpus
        check_place(path, [part.root for part in corpus.parts])
        self._identity = Identity.of(corpus.parts)
        self._threads = threading.Lock()
        self._processes = FileLock(cache_folder() / f"edits-{_digest(str(path.resolve()).encode())}.lock")
        self._content = b""
        self._decisions: dict[int, Decision] = {}
        self._refresh()

    def snapshot(self, known: str = "") -> dict[str, Any]:
        """The file's `version` and, unless that is the `known` one, its decisions."""
        with self._threads:
            self._refresh()
            version = _digest(self._content)
            if version == known:
                return {"version": version}
            return {"version": version, "decisions": {n: own.model_dump() for n, own in self._decisions.items()}}

    def apply(self, changes: Sequence[Change]) -> None:
        """All of them, or none."""
        with self._threads, self._processes:
            self._refresh()
            decisions = dict(self._decisions)
            for change in changes:
                decisions[change.episode] = self._changed(decisions.get(change.episode, Decision()), change)
            text = self._text(decisions)
            if len(text.encode()) > LARGEST_YAML:
                raise UsageError(
                    f"{self.path} would pass its limit of 1 MB.\nExport these edits, and review the export."
                )
            if b"#" in self._content and self._content != self._text(self._decisions).encode():
                with Path(f"{self.path}.typed").open("ab") as copies:  # its comments would be lost
                    copies.write(self._content)
            write_file(self.path, text, replace=True)
            self._content = self.path.read_bytes()
            self._decisions = {episode: own for episode, own in decisions.items() if own != Decision()}

    def _text(self, decisions: dict[int, Decision]) -> str:
        return edits_text(_as_edits(decisions), self._identity, self._corpus.fps)

    def _changed(self, decision: Decision, change: Change) -> Decision:
        if (length := self._corpus.lengths.get(change.episode)) is None:
            raise UsageError(f"there is no episode {change.episode}.\nReload the page.")
        after = change.after.model_dump(exclude_unset=True)
        if any(getattr(decision, name) not in (getattr(change.before, name), after[name]) for name in after):
            raise ConflictError(f"episode {change.episode} was changed elsewhere.\nLook at it again.")
        if trim := after.get("trim"):
            if not 0 <= trim[0] <= trim[1] - FEWEST_FRAMES or trim[1] > length:
                raise UsageError("that trim would keep nothing.\nPut its start before its end.")
            after["trim"] = None if trim == (0, length) else trim
        return decision.model_copy(update=after)

    def _refresh(self) -> None:
        content = self.path.read_bytes() if self.path.is_file() else b""
        if content != self._content:
            self._decisions = _as_decisions(read_edits(self.path, self._corpus.parts) if content else Edits())
            self._content = content


def _as_decisions(edits: Edits) -> dict[int, Decision]:
    return {
        episode: Decision(
            verdict="exclude" if episode in edits.exclude else "keep" if episode in edits.keep else None,
            trim=(kept.start, kept.stop) if (kept := edits.trim.get(episode)) else None,
            task=edits.tasks.get(episode),
        )
        for episode in {*edits.exclude, *edits.keep, *edits.trim, *edits.tasks}
    }


def _as_edits(decisions: dict[int, Decision]) -> Edits:
    return Edits(
        frozenset(episode for episode, own in decisions.items() if own.verdict == "exclude"),
        {episode: range(*own.trim) for episode, own in decisions.items() if own.trim},
        {episode: own.task for episode, own in decisions.items() if own.task},
        frozenset(episode for episode, own in decisions.items() if own.verdict == "keep"),
    )


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
