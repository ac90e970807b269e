"""Checks report symptoms. Those with one cause make one finding."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from demosmith.auditing.faults import EXPLAINS, Fault
from demosmith.errors import some_of

MAX_DETAILS = 100
SEVERITIES = ("error", "warning", "note")


@dataclass(frozen=True)
class Symptom:
    """`subject` tells causes of one kind apart, such as two cameras. `frame` and `channel` say where to look.

    A `remedy` replaces the fault's usual one.
    """

    fault: Fault
    measured: str
    episode: int | None = None
    subject: str = ""
    file: str = ""
    frame: int | None = None
    channel: tuple[str, int] | None = None
    remedy: str = ""


@dataclass(frozen=True)
class Finding:
    """`symptoms` are the first few."""

    fault: Fault
    subject: str
    episodes: Sequence[int]
    symptoms: Sequence[Symptom]

    @property
    def id(self) -> str:
        return self.fault.id

    @property
    def severity(self) -> str:
        return self.fault.value.severity

    @property
    def title(self) -> str:
        return self.fault.value.title + (f" ({self.subject})" if self.subject else "")

    @property
    def evidence(self) -> str:
        first = self.symptoms[0]
        if first.episode is None:
            return "Measured: " + "; ".join(symptom.measured for symptom in self.symptoms[:6]) + "."
        others = f" Also in {some_of(self.episodes[1:], 10)}." if len(self.episodes) > 1 else ""
        return f"Episode {first.episode}{f' ({first.file})' if first.file else ''}: {first.measured}.{others}"

    @property
    def remedy(self) -> str:
        return self.symptoms[0].remedy or self.fault.value.remedy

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
                {"episode": s.episode, "file": s.file or None, "frame": s.frame, "measured": s.measured}
                for s in self.symptoms
            ],
        }


def cause_of(text: str, root: Path) -> str:
    """A reader's sentence as a measure. It names files from the dataset's folder on, since a report gets passed on."""
    return without_folders(text, root).rstrip(".")


def without_folders(text: str, root: Path) -> str:
    return text.replace(f"{root}{os.sep}", "").replace(f"{root}/", "").replace(str(root), root.name)


def findings_of(symptoms: Iterable[Symptom]) -> list[Finding]:
    """The gravest first."""
    symptoms = list(symptoms)
    explained = {(other, s.episode, s.subject) for s in symptoms for other in EXPLAINS.get(s.fault, ())}
    # What is wrong with an episode's action or state explains symptoms in both.
    explained |= {(other, s.episode, "") for s in symptoms if s.channel for other in EXPLAINS.get(s.fault, ())}
    causes: dict[tuple[Fault, str, str], dict[object, Symptom]] = defaultdict(dict)
    for s in sorted(symptoms, key=lambda s: -1 if s.episode is None else s.episode):
        if not {(s.fault, s.episode, s.subject), (s.fault, s.episode, "")} & explained:
            causes[s.fault, s.subject, s.remedy].setdefault(s.measured if s.episode is None else s.episode, s)
    findings = [
        Finding(
            fault, subject, [s.episode for s in own.values() if s.episode is not None], [*own.values()][:MAX_DETAILS]
        )
        for (fault, subject, _), own in causes.items()
    ]
    return sorted(findings, key=lambda f: (SEVERITIES.index(f.severity), list(Fault).index(f.fault), f.subject))
