"""The audit of sources that cannot form one corpus."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from demosmith.auditing.findings import SEVERITIES, Finding
from demosmith.auditing.merging import Merge
from demosmith.auditing.result import AuditResult, Verdict
from demosmith.auditing.takes.watch import Watched
from demosmith.corpus import Corpus
from demosmith.corpus.combined import part_starts
from demosmith.corpus.identity import Identity
from demosmith.corpus.mixture import source_names


@dataclass(frozen=True)
class MixedAudit(Verdict):
    """Each of the `audits` has its own episode numbers. Here they are counted from 0, one source after another."""

    shown_by = "audit"

    corpus: Corpus
    meta_only: bool
    audits: Sequence[AuditResult]
    merges: Sequence[Merge]
    skipped: Mapping[str, str]
    identity: Identity

    @cached_property
    def names(self) -> dict[Corpus, str]:
        return dict(zip(self.corpus.parts, source_names(self.corpus.parts), strict=True))

    def title(self, audit: AuditResult) -> str:
        return " + ".join(self.names[part] for part in audit.corpus.parts)

    @cached_property
    def findings(self) -> list[Finding]:  # type: ignore[override]
        found = [self._renumbered(audit, finding) for audit in self.audits for finding in audit.findings]
        return sorted(found, key=lambda finding: SEVERITIES.index(finding.severity))

    @cached_property
    def watch(self) -> list[Watched]:  # type: ignore[override]
        listed = [replace(w, episode=self._number(audit, w.episode)) for audit in self.audits for w in audit.watch]
        return sorted(listed, key=lambda watched: -watched.urgency)

    @property
    def sections(self) -> list[tuple[str, AuditResult]]:
        return [(self.title(audit), audit) for audit in self.audits]

    @property
    def notes(self) -> list[str]:
        return [f"{self.title(audit)}: {note}" for audit in self.audits for note in audit.notes]

    @cached_property
    def sources(self) -> list[dict[str, Any]]:
        rows = {p: row for audit in self.audits for p, row in zip(audit.corpus.parts, audit.sources, strict=True)}
        return [rows[part] | {"name": name, "first": self._starts[part]} for part, name in self.names.items()]

    def episode_rows(self) -> Iterator[tuple[Any, ...]]:
        """The `EPISODE_COLUMNS` under each source's name, with the numbers that episodes have there."""
        for audit in self.audits:
            for number, *rest in audit.episode_rows():
                part, index = audit.corpus.locate(number)
                yield self.names[part], index, *rest

    def to_dict(self) -> dict[str, Any]:
        sources = self.sources
        coverage = [{"source": self.title(a)} | spread.to_dict() for a in self.audits for spread in a.coverage]
        return {
            "episodes": sum(source["episodes"] for source in sources),
            "frames": sum(source["frames"] for source in sources),
            "meta_only": self.meta_only,
            "findings": [finding.to_dict() for finding in self.findings],
            "bad_episodes": self.bad_episodes,
            "watch": [watched.to_dict() for watched in self.watch],
            "coverage": coverage,
            "sources": sources,
            "merges": list(map(asdict, self.merges)),
            "skipped": dict(self.skipped),
            "notes": self.notes,
            "composition": None,
        }

    @cached_property
    def _starts(self) -> dict[Corpus, int]:
        return dict(zip(self.corpus.parts, part_starts(self.corpus.parts).tolist(), strict=False))

    def _number(self, audit: AuditResult, number: int) -> int:
        part, index = audit.corpus.locate(number)
        return self._starts[part] + part.meta.episodes.row_of(index)

    def _renumbered(self, audit: AuditResult, finding: Finding) -> Finding:
        """An episode that a crash took from its list has no number here."""
        listed = set(audit.corpus.lengths)
        occurrences = [
            replace(o, episode=self._number(audit, o.episode), file=f"episode {o.episode} of {self.title(audit)}")
            if o.episode is not None and o.episode in listed
            else replace(o, episode=None, measured=f"in {self.title(audit)}, {o.measured}")
            for o in finding.occurrences
        ]
        episodes, others = (
            [self._number(audit, number) for number in group if number in listed]
            for group in (finding.episodes, finding.others)
        )
        return replace(finding, episodes=episodes, others=others, occurrences=occurrences)
