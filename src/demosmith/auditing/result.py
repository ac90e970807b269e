"""What an audit found."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from demosmith.arrays import Ints
from demosmith.auditing.composition import Composition
from demosmith.auditing.facts import EpisodeFacts
from demosmith.auditing.findings import Finding
from demosmith.corpus import Corpus
from demosmith.corpus.identity import Identity
from demosmith.corpus.selection import exclusion_json
from demosmith.files.display import Shown
from demosmith.motion.channels import Channels

EPISODE_COLUMNS = (
    "episode",
    "task",
    "scene",
    "operator",
    "frames",
    "seconds",
    "idle_share",
    "speed",
    "hand_travel",
    "base_travel",
    "findings",
)


@dataclass(frozen=True)
class AuditResult(Shown):
    shown_by = "audit"

    corpus: Corpus
    meta_only: bool
    composition: Composition
    findings: Sequence[Finding]
    facts: EpisodeFacts
    channels: Channels | None
    identity: Identity
    notes: Sequence[str]

    @property
    def has_errors(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)

    @property
    def bad_episodes(self) -> list[int]:
        """The episodes with a fault that `export` cannot repair."""
        return sorted({index for finding in self.findings if finding.fault.spoils for index in finding.episodes})

    def exclusions(self) -> str:
        """The content of a file for `--exclude`."""
        return exclusion_json(self.bad_episodes, self.identity)

    episode_file = exclusions

    def flagged(self) -> dict[int, list[str]]:
        """Episode → the ids of its errors and warnings."""
        ids = defaultdict(list)
        for finding in self.findings:
            if finding.severity != "note":
                for index in finding.episodes:
                    ids[index].append(finding.id)
        return dict(ids)

    def episode_rows(self, rows: Ints | None = None) -> Iterator[tuple[Any, ...]]:
        """The `EPISODE_COLUMNS` of every episode, or of those in these `rows`."""
        facts = self.facts
        flagged = self.flagged()
        speeds = facts.relative_speeds()
        for row in range(len(facts.indices)) if rows is None else rows.tolist():
            index = int(facts.indices[row])
            frames = int(facts.lengths[row])
            names = (coded.name(row) for coded in (facts.labels.tasks, facts.labels.scenes, facts.labels.operators))
            figures: Sequence[float | None] = [None] * 4
            if movement := facts.movements.get(index):
                figures = movement.idle_share, speeds.get(index), movement.hand_travel, movement.base_travel
            rounded = (figure and round(figure, 3) for figure in (frames / self.corpus.fps, *figures))
            yield index, *names, frames, *rounded, " ".join(dict.fromkeys(flagged.get(index, ())))

    def to_dict(self) -> dict[str, Any]:
        return {
            "episodes": len(self.facts.indices),
            "frames": int(self.facts.lengths.sum()),
            "meta_only": self.meta_only,
            "findings": [finding.to_dict() for finding in self.findings],
            "bad_episodes": self.bad_episodes,
            "notes": list(self.notes),
            "composition": asdict(self.composition),
        }
