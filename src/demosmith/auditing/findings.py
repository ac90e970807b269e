"""Group the occurrences that the checks report into findings, one for each cause."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from demosmith.auditing.check import Fault, Occurrence
from demosmith.errors import some_of

MAX_DETAILS = 100
SEVERITIES = ("error", "warning", "note")


@dataclass(frozen=True)
class Finding:
    """One fault with one cause: all its `episodes`, and its first `MAX_DETAILS` occurrences."""

    fault: Fault
    subject: str
    episodes: Sequence[int]
    occurrences: Sequence[Occurrence]

    @property
    def id(self) -> str:
        return self.fault.id

    @property
    def severity(self) -> str:
        return self.fault.severity

    @property
    def title(self) -> str:
        return self.fault.title + (f" ({self.subject})" if self.subject else "")

    @property
    def evidence(self) -> str:
        first = self.occurrences[0]
        if first.episode is None:
            return "Measured: " + "; ".join(occurrence.measured for occurrence in self.occurrences[:6]) + "."
        others = f" Also in {some_of(self.episodes[1:], 10)}." if len(self.episodes) > 1 else ""
        return f"Episode {first.episode}{f' ({first.file})' if first.file else ''}: {first.measured}.{others}"

    @property
    def remedy(self) -> str:
        return self.occurrences[0].remedy or self.fault.remedy

    @property
    def message(self) -> str:
        return f"{self.title}. {self.evidence} {self.remedy}"

    def to_dict(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "severity": self.severity,
            "episodes": list(self.episodes),
            "message": self.message,
            "subject": self.subject or None,
            "remedy": self.remedy,
            "details": [
                {"episode": o.episode, "file": o.file or None, "frame": o.frame, "measured": o.measured}
                for o in self.occurrences
            ],
        }


def findings_of(occurrences: Sequence[Occurrence], faults: Sequence[Fault]) -> list[Finding]:
    """Group the occurrences by cause. The findings are sorted by severity, and then in the order of `faults`."""
    causes: dict[tuple[Fault, str, str], dict[int | str, Occurrence]] = defaultdict(dict)
    for occurrence in sorted(_unexplained(occurrences), key=lambda o: -1 if o.episode is None else o.episode):
        place = occurrence.measured if occurrence.episode is None else occurrence.episode
        causes[occurrence.fault, occurrence.subject, occurrence.remedy].setdefault(place, occurrence)
    findings = []
    for (fault, subject, _), by_place in causes.items():
        episodes = [place for place in by_place if not isinstance(place, str)]
        findings.append(Finding(fault, subject, episodes, list(by_place.values())[:MAX_DETAILS]))
    return sorted(findings, key=lambda f: (SEVERITIES.index(f.severity), faults.index(f.fault), f.subject))


def _unexplained(occurrences: Sequence[Occurrence]) -> list[Occurrence]:
    """Drop the consequences of other faults. A fault without a subject explains those of every subject."""
    explained = {(consequence, o.episode, o.subject) for o in occurrences for consequence in o.fault.explains}
    return [o for o in occurrences if explained.isdisjoint((o.fault.id, o.episode, s) for s in (o.subject, ""))]
