"""`demosmith scaling`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

import demosmith
from demosmith.cli import options
from demosmith.cli.terminal import say, say_json, say_notes, say_table

_column = partial(Option, metavar="NAME", rich_help_panel="Columns")


def scaling(
    context: Context,
    table: Annotated[Path, Argument(metavar="TABLE", help="CSV, TSV or xlsx: a row for each size or trial.")],
    target: Annotated[list[float] | None, Option(metavar="SCORE", help="How much data would this score take?")] = None,
    baseline: Annotated[
        str | None, Option(metavar="GROUP", help="The group that others are held against.", show_default="the first")
    ] = None,
    stand_in: Annotated[float | None, Option(metavar="SIZE", help="The size that replaces 0.")] = None,
    size_column: Annotated[str | None, _column(show_default="demos")] = None,
    score_column: Annotated[str | None, _column(show_default="score")] = None,
    group_column: Annotated[
        str | None, _column(metavar="NAME|none", help="`none` pools all rows.", show_default="group")
    ] = None,
    trials_column: Annotated[str | None, _column(show_default="trials")] = None,
    ignore_column: Annotated[
        list[str] | None, _column(help="A column that has no bearing on the fit. May be repeated.")
    ] = None,
    html: options.Html = None,
    json: options.Json = False,
) -> None:
    """Fit the power law 1 − score = β · demos^α, and say what it can support."""
    from demosmith.report.evaluation_wording import FIT_COLUMNS, answer_sentences, fit_rows  # keeps --help quick

    keywords = options.keywords(context, "target", "ignore_column")
    result = demosmith.scaling(targets=target or (), ignore_columns=ignore_column or (), **keywords)
    say_notes(result.notes)
    if json:
        return say_json(result.to_dict())
    say_table(FIT_COLUMNS, fit_rows(result))
    for sentence in answer_sentences(result):
        say(sentence)
    return say(f"Report: {html}") if html else None
