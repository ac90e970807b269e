"""`demosmith trials`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import demosmith
from demosmith.cli import options
from demosmith.cli.terminal import say, say_json, say_notes, say_table

app = Typer(no_args_is_help=True, help="Evaluate policies on a real robot, blind.")
Folder = Annotated[Path, Argument(metavar="DIR", help="The folder that `trials plan` wrote.", show_default=False)]
KeyFile = Annotated[
    Path | None, Option("--key", metavar="FILE", help="Which policy each code stands for.", show_default="DIR.key.json")
]


@app.command()
def plan(
    protocol: Annotated[Path, Argument(metavar="PROTOCOL", help="YAML: policies, tasks, conditions and trials.")],
    out: Annotated[Path, Option(metavar="DIR", help="The new folder, for the scorer.")],
    key: KeyFile = None,
    seed: Annotated[
        int | None,
        Option(min=0, help="Draw an earlier schedule again, with the seed in its key.", show_default="a secret one"),
    ] = None,
    json: options.Json = False,
) -> None:
    """Write an interleaved schedule in which policies appear under codes, and say what it can detect."""
    from demosmith.report.evaluation_wording import plan_lines  # keeps --help quick

    planned = demosmith.trials_plan(protocol, out, key=key, seed=seed)
    return say_json(planned.to_dict()) if json else say("\n".join(plan_lines(planned)))


@app.command()
def record(
    folder: Folder,
    sheet: Annotated[Path | None, Option(metavar="FILE", help="Take the scores from a filled-in sheet.")] = None,
    scorer: Annotated[str | None, Option(metavar="NAME", help="Who is scoring.", show_default="your login")] = None,
    task: Annotated[str | None, Option(metavar="NAME", help="Score only this task.")] = None,
    redo: Annotated[str | None, Option(metavar="CODE", help="Begin by scoring this trial anew.")] = None,
    launch: Annotated[
        str | None, Option(metavar="COMMAND", help="What starts a trial's policy, with {policy} for its name.")
    ] = None,
    key: KeyFile = None,
    json: options.Json = False,
) -> None:
    """Score the trials with one key a step. Each is saved at once, and a rerun continues."""
    from demosmith.cli.scorer_screen import run_screen  # loads pydantic

    screen = None if sheet else run_screen
    done, planned = demosmith.trials_record(
        folder, sheet=sheet, screen=screen, scorer=scorer, task=task, redo=redo, launch=launch, key=key
    )
    if json:
        return say_json({"recorded": done, "planned": planned})
    return say(f"{done} of {planned} trials are recorded.")


@app.command()
def report(folder: Folder, key: KeyFile = None, html: options.Html = None, json: options.Json = False) -> None:
    """Unblind: scores with intervals, paired tests, and the step at which each policy fails."""
    from demosmith.report.evaluation_wording import score_rows, trial_sentences  # keeps --help quick

    result = demosmith.trials_report(folder, key=key, html=html)
    say_notes(result.notes)
    if json:
        return say_json(result.to_dict())
    header, *rows = score_rows(result)
    say_table(header, rows)
    say("\n".join(["", *trial_sentences(result)]))
    return say(f"Report: {html}") if html else None
