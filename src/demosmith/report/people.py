"""The page of the study on people's demonstrations, and the tables that the terminal shares with it."""

import itertools
from collections.abc import Sequence

from demosmith.arrays import group_by
from demosmith.errors import counted
from demosmith.evaluation.intervals import with_interval
from demosmith.lab.people.findings import Comparison, Paired, PeopleFindings, Replay
from demosmith.report.charts import BLUE, INK, SERIES, Axis, Chart, dots_with_intervals
from demosmith.report.pages import render

# A header, and its rows.
Table = tuple[list[str], list[list[str]]]


def people_page(findings: PeopleFindings, quick: bool) -> str:
    defaults = [row for row in findings.results if row.method == findings.default_method]
    return render(
        "people.html",
        gains=gains_chart(findings),
        findings=findings,
        defaults=defaults,
        won=[row.setting for row in defaults if row.success.gain.interval and row.success.gain.interval[0] > 0],
        lost=[row.setting for row in defaults if row.success.gain.interval and row.success.gain.interval[1] < 0],
        tables=setting_tables(findings),
        head_to_head=_head_to_head(findings.head_to_head),
        replays=replay_table(findings.replays),
        quick=quick,
    )


def gains_chart(findings: PeopleFindings) -> Chart:
    rows = [row for row in findings.results if row.method != row.baseline]
    others = dict.fromkeys(row.method for row in rows if row.method != findings.default_method)
    palette = itertools.cycle(colour for colour in (*SERIES, INK) if colour != BLUE)
    colours = dict(zip(others, palette, strict=False)) | {findings.default_method: BLUE}
    points = [(row.method, row.setting, row.success.gain.value, row.success.gain.interval) for row in rows]
    return dots_with_intervals(points, Axis("points of success over raw"), colours=colours, reference=0)


def setting_tables(findings: PeopleFindings) -> dict[str, Table]:
    tables = {}
    for setting, rows in group_by(findings.results, lambda row: row.setting).items():
        header = ["Trained on", "Success", "Flow", "L1", "Within 3×", "Seconds", "Speed-up", "Successes a minute"]
        tables[setting] = header + ["Coverage"] * bool(rows[0].coverage), list(map(_cells, rows))
    return tables


def replay_table(replays: Sequence[Replay]) -> Table:
    rows = [
        [
            row.setting,
            row.method,
            str(row.episodes),
            f"{row.score.value:.0f}",
            _gain(row.score) * (row.method != row.baseline),
        ]
        for row in replays
    ]
    return ["Replay of", "Commands", "Episodes", "Score", "Gain"], rows


def _head_to_head(comparisons: Sequence[Comparison]) -> Table:
    rows = [
        [
            row.setting,
            f"{row.method} against {row.baseline}",
            with_interval(row.success.gain.value, row.success.gain.interval, "+.1f"),
            _speed_up(row),
        ]
        for row in comparisons
    ]
    return ["Demonstrations", "Comparison", "Gain in success", "Speed-up"], rows


def _cells(row: Comparison) -> list[str]:
    compared = row.method != row.baseline
    return [
        row.method,
        _text(row.success, compared),
        *(f"{success:.0f}" for success in row.by_policy.values()),
        _text(row.success_3x, compared),
        with_interval(row.seconds, None, ".1f"),
        _speed_up(row) if compared else "",
        _text(row.per_minute, compared, digits=1),
        *([_text(row.coverage, compared)] if row.coverage else []),
    ]


def _speed_up(row: Comparison) -> str:
    if not row.speed_up:
        return "–"
    fewer = f"\nat {counted(row.timed_pairs, 'seed')}" if row.timed_pairs < row.pairs else ""
    return with_interval(row.speed_up.value, row.speed_up.interval, ".2f") + fewer


def _text(figure: Paired, compared: bool, digits: int = 0) -> str:
    """Such as `70`, with `+46 (+34 to +59)` on a second line."""
    return f"{figure.value:.{digits}f}" + f"\n{_gain(figure, digits)}" * compared


def _gain(figure: Paired, digits: int = 0) -> str:
    return with_interval(figure.gain.value, figure.gain.interval, f"+.{digits}f")
