"""The whole study, section by section."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from demosmith.benchmark.composition import contents, outcomes
from demosmith.benchmark.composition.definitions import definitions
from demosmith.benchmark.composition.difficulty import difficulty
from demosmith.benchmark.composition.evidence import NEEDS, Evidence
from demosmith.benchmark.composition.leaderboard import leaderboard
from demosmith.benchmark.composition.parts import Section
from demosmith.benchmark.protocols import ACTION_RATE
from demosmith.method_fit.rules import Profile


@dataclass(frozen=True)
class Composition:
    sections: Mapping[str, Section]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def compose(evidence: Evidence, profiles: Sequence[Profile]) -> Composition:
    return Composition(
        {
            "corpus": contents.corpus(evidence),
            "robot": contents.robot(evidence),
            "fit": contents.fit(evidence, profiles),
            "documents": contents.documents(evidence),
            "goals": contents.goals(evidence),
            "payout": outcomes.payout(evidence),
            "depth": outcomes.depth(evidence),
            "difficulty": difficulty(evidence),
            "never_scored": outcomes.never_scored(evidence),
            "leaderboard": leaderboard(evidence),
            "definitions": definitions(evidence),
            "tasks": _every_task(evidence),
        }
    )


def _every_task(e: Evidence) -> Section:
    section = Section("Every task")
    rows = []
    section.lacks((e.lengths, NEEDS["lengths"]))
    for task, entry in e.entries.items():
        measures = e.measures.get(task)
        lengths = e.lengths.get(task)
        goal = e.goals[task]
        rows.append(
            (
                task,
                "new" if task in e.new else "2025",
                measures and measures.length / ACTION_RATE,
                e.denominators[task],
                goal.most_partial_credit,
                measures and measures.base,
                measures and measures.hands,
                e.mean_q.get(task),
                max(lengths) / max(min(lengths), 1) if lengths else None,
                ", ".join(goal.predicates),
                str(entry.get("instruction") or e.instructions.get(task, "")),
                entry.get("video"),
            )
        )
    columns = {
        "Task": "text",
        "Since": "text",
        "Length, s": ".0f",
        "Out of": "d",
        "Best partial Q": ".2f",
        "Base, m": ".1f",
        "Hands, m": ".1f",
        "Q in 2025": ".3f",
        "Longest ÷ shortest": ".1f",
        "Predicates": "folded",
        "Instruction": "folded",
        "Video": "link",
    }
    section.tabulate(
        "Click a heading to sort",
        columns,
        rows,
        *e.source("entries", "measures", "goals", "results", "lengths", "instructions"),
    )
    return section
