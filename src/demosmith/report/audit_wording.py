"""The sentences of an audit."""

import itertools
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from demosmith.auditing.composition import Breakdown, Composition
from demosmith.auditing.findings import SEVERITIES
from demosmith.auditing.remedies import LEAVE_OUT
from demosmith.auditing.result import AuditResult, Verdict
from demosmith.auditing.takes.coverage import Spread
from demosmith.errors import counted, some_of

MAX_WATCHED = 10
MAX_SPREADS = 4
MAX_REGIONS = 3


def verdict(result: Verdict) -> str:
    counts = Counter(finding.severity for finding in result.findings)
    tally = " and ".join(counted(counts[severity], severity) for severity in SEVERITIES[:2] if counts[severity])
    watched = f" {counted(len(result.watch), 'take')} to watch." if result.watch else ""
    return f"{tally or 'No error or warning'}{' in the metadata' if result.meta_only else ''}.{watched}"


def duration(hours: float) -> str:
    return f"{hours:,.1f} h" if hours >= 1 else f"{hours * 60:.1f} min"


def composition_lines(content: Composition) -> Iterator[tuple[str, str]]:
    """Yield each topic with its text."""
    yield "Robot", ", ".join(content.robots)
    yield "Cameras", ", ".join(map(_camera, content.cameras)) or "none"
    kinds = (f"{value.get('part', '')} {value.get('kind', '')}".replace("_", " ").strip() for value in content.action)
    layout = ", ".join(f"{len(list(run))} {kind or 'values'}" for kind, run in itertools.groupby(kinds))
    yield "Action", f"{layout}; the state has {content.state_values} values"
    yield "Tasks", _breakdown(content.tasks)
    yield "Scenes", _breakdown(content.scenes) + (f"; from {content.scenes_from}" if content.scenes_from else "")
    yield "Operators", _breakdown(content.operators)
    skills = some_of((skill.name for skill in content.skills), 6)
    yield "Skills", f"{skills}; in {content.skills_labelled:.0%} of the episodes" if content.skills else "not labelled"
    words = counted(round(content.words_a_task), "word")
    yield "Language", f"{content.tasks.labelled:.0%} of the episodes have a task text, typically of {words}"
    if tasks := content.tasks.largest:
        spread = f"{tasks[0].median:.1f} s, from {tasks[0].shortest:.1f} to {tasks[0].longest:.1f}"
        yield "Length", spread + (", in the largest task" if len(tasks) > 1 else "")
    if motion := content.motion:
        figures = {
            "{:.0%} of the time is idle": motion.idle_share,
            "speed varies by {:.0%} within a task": motion.pace_variation,
            "the hands travel {:.3g} an episode": motion.hand_travel,
            "the base travels {:.3g} an episode": motion.base_travel,
        }
        clauses = "; ".join(text.format(value) for text, value in figures.items() if value is not None)
        yield "Motion", f"{clauses} ({counted(motion.episodes, 'episode')} measured)"


def size_line(result: AuditResult) -> str:
    content = result.composition
    size = f"{counted(len(result.facts.indices), 'episode')}, {result.facts.lengths.sum():,} frames"
    return f"{size}, {duration(content.hours)} at {content.fps:g} fps ({', '.join(content.formats)})"


def watch_title(result: AuditResult) -> str:
    return (
        f"Watch {'these' if len(result.watch) > 1 else 'this'} {len(result.watch):,} of {len(result.facts.indices):,}"
    )


def spread_title(spread: Spread, result: AuditResult) -> str:
    """The hand and the task are named only if there are several."""
    hand = f" of {spread.hand}" if len({other.hand for other in result.coverage}) > 1 else ""
    task = f" in {spread.task[:60]!r}" if result.composition.tasks.count > 1 else ""
    return f"{len(spread.episodes):,} {spread.event}s{hand}{task}"


def thin_sentences(spread: Spread) -> list[str]:
    sentences = []
    for region in spread.thin[:MAX_REGIONS]:
        limits = zip(spread.axes, region.low, region.high, strict=True)
        where = ", ".join(f"{axis} {low:.3g} to {high:.3g}" for axis, low, high in limits)
        sentences.append(f"{where}: {counted(region.count, spread.event)}. Episode {region.nearest} comes nearest.")
    return sentences or ["They all lie in one place." if spread.regions == 1 else "No region is thin."]


def audit_lines(result: AuditResult, exclusions: Path | None) -> Iterator[str]:
    yield size_line(result)
    yield from (f"  {topic:<10} {text}" for topic, text in composition_lines(result.composition))
    yield from (f"  {'Note':<10} {note}" for note in result.notes)
    # Grasps are where the user puts the objects.
    for spread in [spread for spread in result.coverage if spread.thin and spread.event == "grasp"][:MAX_SPREADS]:
        yield f"\nThin regions among {spread_title(spread, result)}:"
        yield from (f"  {sentence}" for sentence in thin_sentences(spread))
    for finding in result.findings:
        yield f"\n{finding.severity} [{finding.id}]: {finding.title}.\n  {finding.evidence}\n  {finding.advice}"
        yield from [f"    {finding.command}"] * bool(finding.command)
    if result.watch:
        yield f"\n{watch_title(result)}:"
        yield from (f"  {watched.episode:>5}  {'; '.join(watched.sentences)}" for watched in result.watch[:MAX_WATCHED])
        if len(result.watch) > MAX_WATCHED:
            yield "  The rest are in --html, --csv and --json."
    yield f"\n{verdict(result)}"
    bad = [episode for episode in result.bad_episodes if episode in result.corpus.lengths]
    if bad and len(bad) < len(result.facts.indices):
        how = f"add --exclude {shlex.quote(str(exclusions))} to export or debias."
        yield f"To leave out the {counted(len(bad), 'spoilt episode')}" + (
            f", {how}" if exclusions else f":\n    {result.commands.of(LEAVE_OUT, bad)}"
        )


def _camera(camera: Mapping[str, Any]) -> str:
    shape = "×".join(map(str, camera["shape"])) if camera["present"] else "no files"
    return f"{camera['name'].rpartition('.')[2]} ({shape})"


def _breakdown(breakdown: Breakdown) -> str:
    if breakdown.count <= 1:
        return repr(breakdown.largest[0].name[:100]) if breakdown.count else "not labelled"
    coverage = f"; {breakdown.labelled:.0%} of the episodes are labelled" if breakdown.labelled < 1 else ""
    return f"{breakdown.count:,}, as diverse as {breakdown.effective:,.1f} equal ones{coverage}"
