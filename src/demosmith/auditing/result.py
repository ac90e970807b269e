"""What an audit found."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from demosmith.arrays import Ints
from demosmith.auditing.check import Occurrence
from demosmith.auditing.composition import Composition
from demosmith.auditing.facts import EpisodeFacts
from demosmith.auditing.findings import Finding, spoilt_by
from demosmith.auditing.merging import Merge
from demosmith.auditing.remedies import Commands
from demosmith.auditing.takes.coverage import Spread
from demosmith.auditing.takes.sketch import Sketch
from demosmith.auditing.takes.watch import Watched
from demosmith.corpus import Corpus
from demosmith.corpus.combined import part_starts
from demosmith.corpus.identity import Identity
from demosmith.corpus.mixture import source_names
from demosmith.corpus.selection import by_source, exclusion_json, stored_sources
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
    "watch",
)


class Verdict(Shown):
    """What follows from the findings, for one corpus or a mixture."""

    corpus: Corpus
    meta_only: bool
    identity: Identity
    findings: Sequence[Finding]
    watch: Sequence[Watched]

    @property
    def has_errors(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)

    @property
    def bad_episodes(self) -> list[int]:
        """The episodes with a fault that `export` cannot repair."""
        return spoilt_by(self.findings)

    def exclusions(self) -> str:
        """The content of a file for `--exclude`."""
        parts = self.corpus.parts
        sources = stored_sources(parts, self.bad_episodes, not self.meta_only) if len(parts) > 1 else []
        return exclusion_json(self.bad_episodes, self.identity, sources)

    episode_file = exclusions


@dataclass(frozen=True)
class AuditResult(Verdict):
    shown_by = "audit"

    corpus: Corpus
    meta_only: bool
    composition: Composition
    findings: Sequence[Finding]
    watch: Sequence[Watched]
    coverage: Sequence[Spread]
    facts: EpisodeFacts
    channels: Channels | None
    identity: Identity
    notes: Sequence[str]
    commands: Commands
    occurrences: Sequence[Occurrence]  # all of them, where a finding keeps the first
    sketches: Mapping[int, Sketch]
    merges: Sequence[Merge] = ()
    skipped: Mapping[str, str] = field(default_factory=dict)

    @property
    def sections(self) -> list[tuple[str, "AuditResult"]]:
        """Each corpus that was checked as one, with its title."""
        return [(" + ".join(source_names(self.corpus.parts)), self)]

    @cached_property
    def sources(self) -> list[dict[str, Any]]:
        """A row for each dataset, with the numbers that episodes have there. `first` is that of its first one here."""
        parts = self.corpus.parts
        starts = part_starts(parts)
        concerned = [by_source(parts, finding.episodes) for finding in self.findings]
        bad, watched = (by_source(parts, own) for own in (self.bad_episodes, [w.episode for w in self.watch]))
        counted = by_source(parts, self.facts.indices.tolist())
        lengths = np.split(self.facts.lengths, np.cumsum(list(map(len, counted))))
        rows = []
        for at, (part, name) in enumerate(zip(parts, source_names(parts), strict=True)):
            frames = int(lengths[at].sum())
            findings = [
                {"id": finding.id, "severity": finding.severity, "episodes": episodes[at]}
                for finding, episodes in zip(self.findings, concerned, strict=True)
                if episodes[at] or (not finding.episodes and any(o.source in (None, at) for o in finding.occurrences))
            ]
            rows.append(
                {
                    "name": name,
                    "format": part.meta.version,
                    "robot": part.robot or None,
                    "fps": part.fps,
                    "first": int(self.corpus.meta.episodes.indices[starts[at]]),
                    "episodes": len(counted[at]),
                    "frames": frames,
                    "hours": frames / part.fps / 3600,
                    "tasks": len(part.meta.episode_tasks.names),
                    "cameras": [camera.name for camera in part.cameras if camera.present],
                    "findings": findings,
                    "bad_episodes": bad[at],
                    "watch": watched[at],
                }
            )
        return rows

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
        reasons = {watched.episode: "; ".join(watched.sentences) for watched in self.watch}
        speeds = facts.relative_speeds()
        for row in range(len(facts.indices)) if rows is None else rows.tolist():
            index = int(facts.indices[row])
            frames = int(facts.lengths[row])
            names = (coded.name(row) for coded in (facts.labels.tasks, facts.labels.scenes, facts.labels.operators))
            figures: Sequence[float | None] = [None] * 4
            if movement := facts.movements.get(index):
                figures = movement.idle_share, speeds.get(index), movement.hand_travel, movement.base_travel
            rounded = (figure and round(figure, 3) for figure in (frames / self.corpus.fps, *figures))
            yield (
                index,
                *names,
                frames,
                *rounded,
                " ".join(dict.fromkeys(flagged.get(index, ()))),
                reasons.get(index, ""),
            )

    def to_dict(self) -> dict[str, Any]:
        return {
            "episodes": len(self.facts.indices),
            "frames": int(self.facts.lengths.sum()),
            "meta_only": self.meta_only,
            "findings": [finding.to_dict() for finding in self.findings],
            "bad_episodes": self.bad_episodes,
            "watch": [watched.to_dict() for watched in self.watch],
            "coverage": [spread.to_dict() for spread in self.coverage],
            "sources": self.sources,
            "merges": list(map(asdict, self.merges)),
            "skipped": dict(self.skipped),
            "notes": list(self.notes),
            "composition": asdict(self.composition),
        }
