"""The `demosmith` program."""

import os
import signal
import sys
from importlib.metadata import version
from pkgutil import resolve_name
from typing import Annotated

import typer

from demosmith.cli.terminal import say
from demosmith.errors import DemosmithError

# Each command, or group of commands, → where it is in this package.
COMMANDS = {
    "demo": "debias:demo",
    "audit": "audit:audit",
    "review": "review:review",
    "sample": "sample:sample",
    "debias": "debias:debias",
    "export": "export:export",
    "push": "export:push",
    "stats": "export:stats",
    "train": "train:train",
    "scaling": "scaling:scaling",
    "study": "study:study",
    "trials": "trials:app",
    "benchmark": "benchmark:app",
}


def program(typed: str = "") -> typer.Typer:
    """With only the `typed` command, if it is one. Loading the others would take longer than many a run."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_program)
    for name in [typed] if typed in COMMANDS else COMMANDS:
        command = resolve_name(f"demosmith.cli.{COMMANDS[name]}")
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command()(command)
    return app


def _print_version(asked: bool) -> None:
    if asked:
        say(f"demosmith {version('demosmith')}")
        raise typer.Exit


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
        program(*sys.argv[1:2])(prog_name="demosmith")
    except DemosmithError as error:
        say(f"error: {error}", to_stderr=True)
        sys.exit(2)
