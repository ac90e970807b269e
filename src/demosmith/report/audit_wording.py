"""The sentences of an audit."""

import itertools
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from demosmith.auditing.composition import Breakdown, Composition
from demosmith.auditing.findings import SEVERITIES
from demosmith.auditing.result import AuditResult
from demosmith.errors import counted, some_of


def verdict(result: AuditResult) -> str:
    counts = Counter(finding.severity for finding in result.findings)
    found = " and ".join(counted(counts[severity], severity) for severity in SEVERITIES[:2] if counts[severity])
    return f"{found or 'No error or warning'}{' in the metadata' if result.meta_only else ''}."


def duration(hours: float) -> str:
    return f"{hours:,.1f} h" if hours >= 1 else f"{hours * 60:.1f} min"


def composition_lines(held: Composition) -> Iterator[tuple[str, str]]:
    """Each topic, and what there is to say of it."""
    yield "Robot", ", ".join(held.robots)
    cameras = (
        f"{c['name'].rpartition('.')[2]} ({'×'.join(map(str, c['shape'])) if c['present'] else 'no files'})"
        for c in held.cameras
    )
    yield "Cameras", ", ".join(cameras) or "none"
    kinds = itertools.groupby(
        f"{value.get('part', '')} {value.get('kind', '')}".replace("_", " ").strip() for value in held.action
    )
    layout = ", ".join(f"{len(list(run))} {kind or 'values'}" for kind, run in kinds)
    yield "Action", f"{layout}; the state has {held.state_values} values"
    yield "Tasks", _breakdown(held.tasks)
    yield "Scenes", _breakdown(held.scenes) + (f"; from {held.scenes_from}" if held.scenes_from else "")
    yield "Operators", _breakdown(held.operators)
    skills = f"{some_of((skill.name for skill in held.skills), 6)}; in {held.skills_labelled:.0%} of the episodes"
    yield "Skills", skills if held.skills else "not labelled"
    yield (
        "Language",
        f"{held.tasks.labelled:.0%} of the episodes have a task text, typically of "
        f"{counted(round(held.words_a_task), 'word')}",
    )
    if tasks := held.tasks.largest:
        first = tasks[0]
        spread = f"{first.median:.1f} s, from {first.shortest:.1f} to {first.longest:.1f}"
        yield "Length", spread + (", in the largest task" if len(tasks) > 1 else "")
    if motion := held.motion:
        figures = {
            "{:.0%} of the time is idle": motion.idle_share,
            "speed varies by {:.0%} within a task": motion.pace_variation,
            "the hands travel {:.3g} an episode": motion.hand_travel,
            "the base travels {:.3g} an episode": motion.base_travel,
        }
        said = "; ".join(text.format(value) for text, value in figures.items() if value is not None)
        yield "Motion", f"{said} ({counted(motion.episodes, 'episode')} measured)"


def audit_lines(result: AuditResult, exclusions: Path | None) -> Iterator[str]:
    held = result.composition
    facts = result.facts
    yield (
        f"{counted(len(facts.indices), 'episode')}, {facts.lengths.sum():,} frames, {duration(held.hours)} "
        f"at {held.fps:g} fps ({', '.join(held.formats)})"
    )
    yield from (f"  {topic:<10} {text}" for topic, text in composition_lines(held))
    yield from (f"  {'Note':<10} {note}" for note in result.notes)
    for finding in result.findings:
        yield (f"\n{finding.severity} [{finding.id}]: {finding.title}.\n  {finding.evidence}\n  {finding.remedy}")
    yield f"\n{verdict(result)}"
    if bad := result.bad_episodes:
        how = f"add --exclude {exclusions} to export or debias" if exclusions else "save them with --exclusions FILE"
        yield f"To leave out the {counted(len(bad), 'spoilt episode')}, {how}."


def _breakdown(breakdown: Breakdown) -> str:
    if breakdown.count <= 1:
        return repr(breakdown.largest[0].name[:100]) if breakdown.count else "not labelled"
    coverage = f"; {breakdown.labelled:.0%} of the episodes are labelled" if breakdown.labelled < 1 else ""
    return f"{breakdown.count:,}, as diverse as {breakdown.effective:,.1f} equal ones{coverage}"
