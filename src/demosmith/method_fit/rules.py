"""Compare the facts of a corpus with what each method has been shown to handle."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, field_validator

from demosmith.errors import UsageError
from demosmith.files.yaml_files import UserModel, keyword, read_yaml

FORMAT_VERSION = 1
# What a profile can have rules on. A yes or no is 1 or 0.
FACTS = {
    "demos_per_task": "Demonstrations a task",
    "episode_steps": "Steps in a typical episode",
    "action_values": "Values in an action",
    "mixed_control": "Positions and velocities mixed",
    "image_side": "Longest side of a picture",
    "skill_text": "Skill text for each segment",
    "tasks": "Tasks",
    "frames": "Frames",
    "fps": "Control rate, Hz",
}
Facts = Mapping[str, float | bool | None]


class Rule(UserModel):
    """A rule applies if the fact meets every condition that is given."""

    verdict: Annotated[Literal["fits", "workable", "outside"], BeforeValidator(keyword)]
    reason: str = ""
    at_least: float = -float("inf")
    up_to: float = float("inf")
    when: bool | None = None

    def applies(self, fact: float) -> bool:
        return self.at_least <= fact <= self.up_to and self.when in (None, bool(fact))


class Profile(UserModel):
    """For each fact, the first rule that applies gives the verdict."""

    format_version: Annotated[int, Field(le=FORMAT_VERSION)] = FORMAT_VERSION
    name: str
    about: str = ""
    rules: dict[Annotated[str, BeforeValidator(keyword)], list[Rule]]

    @field_validator("rules")
    @classmethod
    def _known_facts(cls, rules: dict[str, list[Rule]]) -> dict[str, list[Rule]]:
        if unknown := [fact for fact in rules if fact not in FACTS]:
            raise ValueError(f"{unknown[0]} is not one of the facts, {', '.join(FACTS)}")
        return rules


@dataclass(frozen=True)
class Verdict:
    """`verdict` is `unknown` if the fact was not measured, or if no rule applies."""

    verdict: str
    reason: str


@dataclass(frozen=True)
class FitRow:
    fact: str
    label: str
    value: float | bool | None
    verdicts: Mapping[str, Verdict]


@dataclass(frozen=True)
class MethodFit:
    """`methods` maps each name to a short description."""

    methods: Mapping[str, str]
    rows: Sequence[FitRow]


def read_profiles(more: Iterable[str | Path] = ()) -> list[Profile]:
    """Read the built-in profiles, then the user's files and folders. A later one replaces one of the same name."""
    paths = [Path(__file__).parent / "profiles", *map(Path, more)]
    if empty := [path for path in paths if path.is_dir() and not any(path.glob("*.y*ml"))]:
        raise UsageError(f"{empty[0]} holds no .yaml file.\nPass a profile, or a folder of profiles, to --profile.")
    files = [file for path in paths for file in (sorted(path.glob("*.y*ml")) if path.is_dir() else [path])]
    profiles = [read_yaml(file, Profile, UsageError) for file in files]
    return list({profile.name: profile for profile in profiles}.values())


def method_fit(facts: Facts, profiles: Sequence[Profile]) -> MethodFit:
    """The methods that suit the corpus best come first: fewest facts outside their range, then most that fit."""
    verdicts = {p.name: {fact: _verdict(p.rules.get(fact, ()), facts.get(fact)) for fact in FACTS} for p in profiles}

    def unsuitability(profile: Profile) -> tuple[int, int]:
        found = [own.verdict for own in verdicts[profile.name].values()]
        return found.count("outside"), -found.count("fits")

    methods = {profile.name: profile.about for profile in sorted(profiles, key=unsuitability)}
    rows = [
        FitRow(fact, label, facts.get(fact), {name: verdicts[name][fact] for name in methods})
        for fact, label in FACTS.items()
    ]
    return MethodFit(methods, rows)


def _verdict(rules: Sequence[Rule], value: float | None) -> Verdict:
    rule = next((rule for rule in rules if value is not None and rule.applies(value)), None)
    return Verdict(rule.verdict, rule.reason) if rule else Verdict("unknown", "")
