"""What the page of an audit shows beneath a finding: where it is, and its illustrations."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from demosmith.arrays import Floats
from demosmith.auditing.findings import Finding
from demosmith.auditing.illustrations import Disagreement, Pictures, Traces, illustrations_of
from demosmith.auditing.result import AuditResult
from demosmith.report.charts import BLUE, FAINT, GREY, ORANGE, RED, Axis, Bars, Chart, Line, Mark, in_rows, numbers

MAX_STRIPS = 8
MAX_RUNS = 300
TRACE_POINTS = 600


@dataclass(frozen=True)
class Exhibit:
    """A chart, or JPEG pictures in base 64."""

    caption: str
    chart: Chart | None = None
    pictures: Sequence[str] = ()


def exhibits_of(result: AuditResult, finding: Finding) -> Iterator[Exhibit]:
    for illustration in illustrations_of(result, finding):
        if isinstance(illustration, Pictures):
            yield Exhibit(illustration.caption, pictures=list(map(encoded, illustration.pictures)))
        elif isinstance(illustration, Traces):
            yield Exhibit(illustration.caption, _traces(illustration))
        else:
            yield Exhibit(illustration.caption, _disagreement(illustration))
    if frames := _frame_strips(result, finding):
        yield Exhibit(
            "The frames concerned"
            + f", in {len(frames.y.rows)} of the episodes" * (len(frames.y.rows) < len(finding.episodes)),
            frames,
        )
    if finding.episodes and len(result.facts.indices) > 1:
        yield Exhibit(f"The episodes concerned: {len(finding.episodes):,}", _episode_strip(result, finding))


def encoded(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _traces(traces: Traces) -> Chart:
    lines = [values for group in traces.groups.values() for values in group]
    frames = max(map(len, lines))
    marks: list[Mark] = []
    if spans := [span for span in traces.marks[:MAX_RUNS] if len(span) < len(lines[0])]:
        starts, stops = [span.start for span in spans], [span.stop for span in spans]
        marks.append(Bars(None, stops, starts, colour=RED, opacity=0.2, tip="frames {start} to {stop}"))
    colours = (ORANGE, BLUE, GREY) if len(traces.groups) > 1 else (BLUE,)
    for (name, group), colour in zip(traces.groups.items(), colours, strict=False):
        # The first group is wider, so that it shows beneath a line that equals it.
        width = 2.5 if colour == ORANGE and len(group) == 1 else 1.2
        for values in group:
            points = _outline(values, min(TRACE_POINTS // len(lines), TRACE_POINTS // 2))
            marks.append(Line(*points, width, colour=colour, name=name, tip="{name}: {y} at frame {x}"))
    return Chart(marks, Axis("frame", 0, frames, whole=True), Axis(), 160)


def _outline(values: Floats, points: int) -> tuple[list[int], list[float | None]]:
    """Each stretch keeps its lowest and its highest value, so that a spike or a NaN shows."""
    if not len(values):
        return [], []
    stretches = np.array_split(np.arange(len(values)), min(len(values), points // 2))
    frames = np.unique(
        [0, len(values) - 1, *(own[pick(values[own])] for own in stretches for pick in (np.argmin, np.argmax))]
    )
    # A value that barely varies needs more digits.
    finite = values[np.isfinite(values)]
    is_flat = len(finite) and np.ptp(finite) < 0.1 * np.abs(finite).max()
    return frames.tolist(), numbers(values[frames], 7 if is_flat else 4)


def _disagreement(disagreement: Disagreement) -> Chart:
    rows = [f"{name}: {value:,.10g}".replace(": -", ": −") for name, value in disagreement.figures.items()]
    bars = Bars([0, 1], list(disagreement.figures.values()), colour=[ORANGE, BLUE], tip="{row}")
    return Chart([bars], Axis(), Axis(rows=rows), 88)


def _frame_strips(result: AuditResult, finding: Finding) -> Chart | None:
    """A strip for each of the first episodes in which only some frames have the fault."""
    indices, lengths = result.facts.indices, result.facts.lengths
    strips: list[tuple[str, int, Sequence[range]]] = []
    for occurrence in finding.occurrences:
        for length in lengths[indices == occurrence.episode].tolist():
            if 0 < sum(map(len, occurrence.ranges)) < length and len(strips) < MAX_STRIPS:
                strips.append((str(occurrence.episode), length, occurrence.ranges[:MAX_RUNS]))
    if not strips:
        return None
    spans = [(row, span.start, span.stop) for row, (*_, ranges) in enumerate(strips) for span in ranges]
    rows, starts, stops = np.array(spans).T.tolist()
    whole = Bars(list(range(len(strips))), [length for _, length, _ in strips], colour=FAINT)
    faulty = Bars(rows, stops, starts, colour=RED, tip="Episode {row}: frames {start} to {stop}")
    return in_rows([whole, faulty], Axis("frame", whole=True), [name for name, *_ in strips], 14, "episode")


def _episode_strip(result: AuditResult, finding: Finding) -> Chart:
    first, last = (
        min(int(result.facts.indices[0]), finding.episodes[0]),
        max(int(result.facts.indices[-1]), finding.episodes[-1]),
    )
    marks = [Bars([0], [last + 0.5], first - 0.5, colour=FAINT)]
    for episodes, colour in ((finding.others, BLUE), (finding.episodes, ORANGE)):
        if episodes:
            # Runs that are less than a pixel apart are joined.
            apart = np.diff(episodes) > max((last - first) / MAX_RUNS, 1)
            runs = np.split(np.array(episodes), np.flatnonzero(apart) + 1)
            texts = [
                f"Episode {run[0]}" if len(run) == 1 else f"{len(run):,} episodes, from {run[0]} to {run[-1]}"
                for run in runs
            ]
            starts, stops = [int(run[0]) - 0.5 for run in runs], [int(run[-1]) + 0.5 for run in runs]
            marks.append(Bars([0] * len(runs), stops, starts, colour=colour, tip="{text}", texts=texts))
    return in_rows(marks, Axis("episode", first - 0.5, last + 0.5, whole=True), [""])
