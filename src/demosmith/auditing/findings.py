"""Group the occurrences that the checks report into findings, one for each cause."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from demosmith.auditing.check import Fault, Occurrence
from demosmith.auditing.facts import EpisodeFacts
from demosmith.auditing.remedies import SEPARATE, Commands, Remedy, Step
from demosmith.corpus.episode_lists import as_ranges
from demosmith.errors import counted, some_of

MAX_DETAILS = 100
MAX_RANGES = 10
SEVERITIES = ("error", "warning", "note")


@dataclass(frozen=True)
class Finding:
    """One fault with one cause: all its `episodes`, and its first `MAX_DETAILS` occurrences.

    If they are one of two groups, `others` is the other, and neither is spoilt.
    """

    fault: Fault
    subject: str
    episodes: Sequence[int]
    occurrences: Sequence[Occurrence]
    others: Sequence[int] = ()
    command: str = ""

    @property
    def id(self) -> str:
        return self.fault.id

    @property
    def severity(self) -> str:
        return self.fault.severity

    @property
    def spoils(self) -> bool:
        return self.fault.spoils and not self.others

    @property
    def title(self) -> str:
        return self.fault.title + (f" ({self.subject})" if self.subject else "")

    @property
    def boundaries(self) -> list[int]:
        """The episodes that are in another group than the one before."""
        numbers = np.union1d(self.episodes, self.others)
        return numbers[1:][np.diff(np.isin(numbers, self.others))].tolist() if self.others else []

    @property
    def evidence(self) -> str:
        first = self.occurrences[0]
        if first.episode is None:
            return "Measured: " + "; ".join(occurrence.measured for occurrence in self.occurrences[:6]) + "."
        example = f"Episode {first.episode}{f' ({first.file})' if first.file else ''}: {first.measured}."
        if self.others:
            groups = (f"{_listed(group)} ({counted(len(group), 'episode')})" for group in (self.others, self.episodes))
            return f"Two groups: {' and '.join(groups)}, with a change at {some_of(self.boundaries, 4)}. {example}"
        return f"{example} Also in {_listed(self.episodes[1:])}." if len(self.episodes) > 1 else example

    @property
    def treatment(self) -> Remedy:
        return self.occurrences[0].remedy or (SEPARATE if self.others else self.fault.remedy)

    @property
    def advice(self) -> str:
        return self.treatment.advice if self.command else self.treatment.advice.rstrip(":.") + "."

    @property
    def remedy(self) -> str:
        return f"{self.advice} {self.command}".rstrip()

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
            "command": self.command or None,
            "groups": [list(self.others), list(self.episodes)] if self.others else None,
            "boundaries": self.boundaries or None,
            "details": [
                {
                    "episode": o.episode,
                    "file": o.file or None,
                    "frame": o.frame,
                    "frames": [[frames.start, frames.stop] for frames in o.ranges],
                    "measured": o.measured,
                }
                for o in self.occurrences
            ],
        }


def findings_of(
    occurrences: Sequence[Occurrence], faults: Sequence[Fault], facts: EpisodeFacts, compared: Sequence[int]
) -> list[Finding]:
    """Group the occurrences by cause. The findings are sorted by severity, and then in the order of `faults`.

    Only the episodes that could be `compared` belong to a group.
    """
    causes: dict[tuple[Fault, str, Remedy | None], dict[int | str, Occurrence]] = defaultdict(dict)
    for occurrence in sorted(occurrences, key=lambda o: -1 if o.episode is None else o.episode):
        place = occurrence.measured if occurrence.episode is None else occurrence.episode
        causes[occurrence.fault, occurrence.subject, occurrence.remedy].setdefault(place, occurrence)
    findings = []
    for (fault, subject, _), by_place in causes.items():
        episodes = [place for place in by_place if not isinstance(place, str)]
        shown = [_with_frames(occurrence, facts) for occurrence in list(by_place.values())[:MAX_DETAILS]]
        others = np.setdiff1d(compared, episodes).tolist() if fault.convention and len(episodes) > 1 else ()
        findings.append(Finding(fault, subject, episodes, shown, others))
    return sorted(findings, key=lambda f: (SEVERITIES.index(f.severity), faults.index(f.fault), f.subject))


def with_commands(findings: Sequence[Finding], commands: Commands, facts: EpisodeFacts) -> list[Finding]:
    """Every command leaves out the episodes that would stop it. A finding gets none that would leave no episode."""
    broken = np.intersect1d(spoilt_by(f for f in findings if f.severity == "error"), facts.indices).astype(int).tolist()
    found = []
    for finding in findings:
        left_out = [*broken, *(finding.episodes if finding.treatment.step is Step.LEAVE_OUT else ())]
        is_possible = not np.isin(facts.indices, left_out).all()
        found.append(replace(finding, command=commands.of(finding.treatment, finding.episodes, broken) * is_possible))
    return found


def spoilt_by(findings: Iterable[Finding]) -> list[int]:
    return sorted({index for finding in findings if finding.spoils for index in finding.episodes})


def unexplained(occurrences: Sequence[Occurrence]) -> list[Occurrence]:
    """Drop the consequences of other faults. A fault without a subject explains those of every subject."""
    explained: set[tuple[str, int | None, str | None]] = {
        (consequence, o.episode, o.subject) for o in occurrences for consequence in o.fault.explains
    }
    # A consequence without a subject is explained by a fault with any.
    explained |= {(consequence, episode, None) for consequence, episode, _ in explained}
    return [o for o in occurrences if explained.isdisjoint((o.fault.id, o.episode, s) for s in (o.subject or None, ""))]


def _with_frames(occurrence: Occurrence, facts: EpisodeFacts) -> Occurrence:
    """A fault that names no frame is of the whole episode."""
    if occurrence.ranges:
        return replace(occurrence, frame=int(occurrence.ranges[0].start))
    row = int(facts.indices.searchsorted(occurrence.episode or 0))
    if occurrence.episode is None or occurrence.episode not in facts.indices[row : row + 1]:
        return occurrence
    return replace(occurrence, frames=(range(facts.lengths[row]),))


def _listed(episodes: Sequence[int]) -> str:
    *shown, last = as_ranges(episodes).split(",", MAX_RANGES)
    return ",".join([*shown, "…" if "," in last else last])
