"""The whole study, section by section."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from demosmith.benchmark.composition import corpus, difficulty, leaderboard, outcomes, published, tasks
from demosmith.benchmark.composition.inputs import StudyInputs
from demosmith.benchmark.composition.sections import Section, SectionBuilder
from demosmith.files.display import Shown
from demosmith.files.tables import csv_text

# Each section's key, its title, the function that fills it, and the inputs without which it stays empty.
SECTIONS = (
    ("tasks", "Every task", tasks.list_tasks, ()),
    ("corpus", "The corpus", corpus.describe_corpus, ()),
    ("robot", "Robot and scoring", corpus.describe_robot, ()),
    ("fit", "Method fit", corpus.describe_method_fit, ()),
    ("documents", "Documents against files", tasks.check_website, ()),
    ("goals", "Goals", tasks.describe_goals, ()),
    ("payout", "What each predicate pays", outcomes.describe_predicates, ("scores",)),
    ("depth", "How deep rollouts get", outcomes.describe_literals_earned, ("scores",)),
    ("difficulty", "What makes a task hard", difficulty.describe_difficulty, ("scores", "measures")),
    ("never_scored", "Tasks that nobody scored on", outcomes.describe_never_scored, ("scores",)),
    ("leaderboard", "The leaderboard", leaderboard.describe_leaderboard, ("scores",)),
    ("definitions", "Beside the published study", published.compare_definitions, ()),
)


@dataclass(frozen=True)
class CompositionStudy(Shown):
    sections: Mapping[str, Section]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def csv(self) -> str:
        """The table of tasks."""
        [table] = self.sections["tasks"].tables
        return csv_text(list(table.columns), table.rows)


def build_study(inputs: StudyInputs) -> CompositionStudy:
    sections = {}
    for key, title, fill, required in SECTIONS:
        builder = SectionBuilder(title, inputs)
        if builder.require(*required):
            fill(builder, inputs)
        sections[key] = builder.section
    return CompositionStudy(sections)
