"""What the page of `debias` shows of single episodes: their timelines, a table, and a few before and after."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from demosmith.arrays import evenly
from demosmith.numerics.series import runs
from demosmith.pace.outcome import Outcome, PlotData
from demosmith.pace.result import DebiasResult
from demosmith.report import wording
from demosmith.report.charts import BLUE, FAINT, INK, ORANGE, Axis, Bars, Chart, Line, in_rows, numbers

MAX_STRETCHES = 10_000
MAX_LISTED = 600
Drawn = Sequence[tuple[Outcome, PlotData]]
_FATES = {"kept": FAINT, "dropped": ORANGE, "kept for the task": INK, "held back": BLUE}


def timelines(result: DebiasResult, drawn: Drawn) -> Chart:
    """A row for each episode, or for evenly chosen ones if they have too many stretches for one page."""
    stretches = [_stretches(outcome, plot) for outcome, plot in drawn]
    total = sum(len(spans) for fates in stretches for spans in fates.values())
    shown = evenly(len(drawn), max(len(drawn) * MAX_STRETCHES // total, 1))
    marks = []
    for fate, colour in _FATES.items():
        if spans := [(row, span.start, span.stop) for row, at in enumerate(shown) for span in stretches[at][fate]]:
            rows, starts, stops = np.array(spans).T
            start, stop = (numbers(np.round(frames / result.fps, 2), 7) for frames in (starts, stops))
            tip = "Episode {row}: {name} from {start} to {stop} s"
            marks.append(Bars(rows.tolist(), stop, start, colour=colour, name=fate, tip=tip))
    names = [str(drawn[at][0].index) for at in shown]
    return in_rows(marks, Axis("seconds, as recorded"), names, int(np.clip(800 // len(names), 5, 14)), "episode")


def _stretches(outcome: Outcome, plot: PlotData) -> dict[str, list[slice]]:
    """Each frame has one fate, so that no stretch lies behind another."""
    fates = np.full(outcome.frames, "kept", object)
    for fate, spans in (("kept for the task", plot.needed), ("held back", plot.held), ("dropped", plot.dropped)):
        for start, stop in spans:
            fates[start:stop] = fate
    return {fate: runs(fates == fate) for fate in _FATES}


def episode_table(result: DebiasResult) -> tuple[dict[str, str], list[list[Any]]]:
    """The columns with their formats, and the rows of the episodes that lose most."""
    causes = [f"Cut: {cause}" for cause in wording.REMOVED.values()] + [f"Kept: {why}" for why in wording.KEPT.values()]
    columns = {"Episode": "d", "Speed": ".2f"} | dict.fromkeys(["Before", "After", *causes], ".1f")
    rows = []
    for outcome in wording.by_time_removed(result)[:MAX_LISTED]:
        frames = [outcome.frames, outcome.new_frames, *map(outcome.removed.get, wording.REMOVED)]
        frames += map(outcome.kept.get, wording.KEPT)
        seconds = [count / result.fps if count else None for count in frames]
        rows.append([outcome.index, result.episode_speeds[outcome.index], *seconds])
    return columns, rows


def examples(result: DebiasResult, drawn: Drawn) -> list[tuple[str, Chart, Chart]]:
    """A title and two charts each for the episodes that lose most, a typical amount, and least."""
    ordered = sorted(drawn, key=lambda pair: pair[0].new_frames - pair[0].frames)
    roles = {len(ordered) // 2: "a typical one", len(ordered) - 1: "loses least", 0: "loses most"}
    found = []
    for place, role in sorted(roles.items()):
        outcome, plot = ordered[place]
        title = f"Episode {outcome.index}" + f" ({role})" * (len(ordered) > 2)
        change = f"{outcome.frames / result.fps:.1f} → {outcome.new_frames / result.fps:.1f}\N{NO-BREAK SPACE}s"
        found.append((f"{title}: {change}", *_before_and_after(outcome, plot, result.fps)))
    return found


def _before_and_after(outcome: Outcome, plot: PlotData, fps: float) -> tuple[Chart, Chart]:
    lines = []
    for column in (0, 1):
        # A stretch that was dropped takes no time, and so has no speed.
        _, points = np.unique(plot.curve[:, column].round(), return_index=True)
        times, progress = plot.curve[points][:, [column, 2]].T
        speeds = np.diff(progress) / np.diff(times) * outcome.frames
        lines.append((numbers((times[1:] + times[:-1]) / 2 / fps, 3), numbers(speeds, 3)))
    x = Axis("seconds", 0, max(outcome.frames, outcome.new_frames) / fps)
    top = 1.05 * max((speed or 0 for _, speeds in lines for speed in speeds), default=1)
    starts, stops = (numbers(frames.round(2), 7) for frames in np.reshape(plot.dropped, (-1, 2)).T / fps)
    dropped = Bars(None, stops, starts, colour=ORANGE, opacity=0.3, tip="dropped from {start} to {stop} s")
    before, after = (Line(*line, tip="{y} at {x} s") for line in lines)
    return (
        Chart([dropped, before], x, Axis("speed as recorded", 0, top), 190),
        Chart([after], x, Axis("speed retimed", 0, top), 190),
    )
