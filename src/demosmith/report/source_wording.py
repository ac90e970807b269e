"""What the audit says of several sources."""

from collections import Counter
from collections.abc import Iterator

from demosmith.auditing.merging import Merge
from demosmith.auditing.mixed import MixedAudit
from demosmith.auditing.result import AuditResult
from demosmith.corpus.sources import skipped_notes
from demosmith.errors import some_of

SOURCE_COLUMNS = ("Source", "Robot", "Format", "fps", "Episodes", "Minutes", "Tasks", "Errors", "Warnings", "Watch")
SOURCE_WORDS = 3  # of those columns, the first are text


def source_rows(result: AuditResult | MixedAudit) -> list[list[str]]:
    rows = []
    for source in result.sources:
        severities = Counter(finding["severity"] for finding in source["findings"])
        counts = source["tasks"], severities["error"], severities["warning"], len(source["watch"])
        sizes = f"{source['fps']:g}", f"{source['episodes']:,}", f"{60 * source['hours']:,.1f}"
        rows.append([source["name"], source["robot"] or "–", source["format"], *sizes, *(f"{n:,}" for n in counts)])
    return rows


def source_sentences(result: AuditResult | MixedAudit) -> Iterator[str]:
    names = [source["name"] for source in result.sources]
    for merge in result.merges:
        steps = "; ".join(_steps(merge))
        start = f"{names[merge.source]} could be merged with {names[merge.into]}"
        ending = f": {steps}." if steps else "." if merge.differences else ": their columns agree."
        but = f" But {'; and '.join(merge.differences)}." if merge.differences else ""
        yield start + ending + but + (f" To merge them: {merge.command}" if merge.command else "")
    yield from skipped_notes(result.skipped)


def _steps(merge: Merge) -> Iterator[str]:
    if merge.renames:
        yield "rename " + ", ".join(f"{old}={new}" for old, new in merge.renames.items())
    if merge.drops:
        yield f"drop {some_of(merge.drops)}"
    if merge.fps:
        yield f"resample to {merge.fps:g} fps"
    if merge.resize:
        yield "resize to " + "x".join(map(str, merge.resize))
    if merge.encode:
        yield "turn all pictures into video, with --codec"
    if merge.robot:
        yield f"call the robot {merge.robot}"
