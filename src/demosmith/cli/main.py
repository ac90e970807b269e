"""The `demosmith` program."""

import os
import signal
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from demosmith.cli import audit, benchmark, debias, export, review, sample, scaling, study, train, trials
from demosmith.cli.terminal import say
from demosmith.errors import DemosmithError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (
    debias.demo,
    audit.audit,
    review.review,
    sample.sample,
    debias.debias,
    export.export,
    export.push,
    export.stats,
    train.train,
    scaling.scaling,
    study.study,
):
    app.command()(command)
app.add_typer(trials.app, name="trials")
app.add_typer(benchmark.app, name="benchmark")


def _print_version(asked: bool) -> None:
    if asked:
        say(f"demosmith {version('demosmith')}")
        raise typer.Exit


@app.callback()
def _program(
    _: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Tools for people who train robot manipulation policies from demonstrations."""


def main() -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    # Being told to stop cleans up just as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="demosmith")
    except DemosmithError as error:
        say(f"error: {error}", to_stderr=True)
        sys.exit(2)
