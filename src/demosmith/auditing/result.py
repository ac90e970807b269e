"""What an audit found."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from demosmith.arrays import Ints
from demosmith.auditing.findings import Finding
from demosmith.auditing.movement import Movement
from demosmith.corpus import Corpus
from demosmith.corpus.identity import Identity
from demosmith.corpus.labels import Labels
from demosmith.corpus.selection import exclusion_json
from demosmith.motion.channels import Channels

if TYPE_CHECKING:
    from demosmith.auditing.composition import Composition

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
class EpisodeFacts:
    """In the order of the episodes' numbers. Only a sample has its `movements` measured."""

    indices: Ints
    lengths: Ints
    labels: Labels
    movements: Mapping[int, Movement]

    def relative_speeds(self) -> dict[int, float]:
        """As multiples of the task's median, where at least three of its episodes were measured."""
        by_task: dict[int, dict[int, float]] = defaultdict(dict)
        for index, movement in self.movements.items():
            if movement.speed:
                by_task[int(self.labels.tasks.codes[self.indices.searchsorted(index)])][index] = movement.speed
        medians = {task: float(np.median([*own.values()])) for task, own in by_task.items() if len(own) >= 3}
        return {index: speed / medians[task] for task in medians for index, speed in by_task[task].items()}


@dataclass(frozen=True)
class AuditResult:
    corpus: Corpus
    meta_only: bool
    composition: "Composition"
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
        """Those that are spoilt in a way that `export` cannot repair."""
        return sorted({index for finding in self.findings if finding.fault.value.spoils for index in finding.episodes})

    def exclusions(self) -> str:
        """The content of a file for `--exclude`."""
        return exclusion_json(self.bad_episodes, self.identity)

    def flagged(self) -> dict[int, list[str]]:
        """Episode → the ids of its errors and warnings."""
        ids = defaultdict(list)
        for finding in self.findings:
            for index in finding.episodes if finding.severity != "note" else ():
                ids[index].append(finding.id)
        return dict(ids)

    def episode_rows(self, rows: Ints | None = None) -> Iterator[tuple[Any, ...]]:
        """The `EPISODE_COLUMNS` of every episode, or of those in these `rows`."""
        facts = self.facts
        flagged = self.flagged()
        speeds = self.facts.relative_speeds()
        for row in range(len(facts.indices)) if rows is None else rows.tolist():
            index = int(facts.indices[row])
            frames = int(facts.lengths[row])
            names = (coded.name(row) for coded in (facts.labels.tasks, facts.labels.scenes, facts.labels.operators))
            own = facts.movements.get(index)
            figures = (own.idle_share, speeds.get(index), own.hand_travel, own.base_travel) if own else (None,) * 4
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
