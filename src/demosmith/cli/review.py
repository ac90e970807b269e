"""`demosmith review`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Context, Option

import demosmith
from demosmith.cli import options
from demosmith.cli.terminal import say


def review(
    context: Context,
    dataset: options.Datasets,
    plan: Annotated[Path | None, Option("--plan", metavar="PLAN", help="Show each episode before and after.")] = None,
    edits: Annotated[
        Path | None, Option(metavar="FILE", help="Where decisions are kept.", show_default="NAME.edits.yaml")
    ] = None,
    port: Annotated[int, Option(metavar="N", show_default="any free one")] = 0,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
    channels: options.Channels = None,
    fps: options.Fps = None,
    workers: options.Workers = None,
) -> None:
    """Watch episodes in a browser, and exclude, trim and reword them. The dataset is never written to."""
    with demosmith.review(dataset, **options.keywords(context, "dataset")) as server, suppress(KeyboardInterrupt):
        say(server.url)
        say(f"Edits are saved at once to {server.edits}. Stop with Ctrl-C.", to_stderr=True)
        say(f"From another machine: ssh -L {server.port}:127.0.0.1:{server.port} THIS_ONE", to_stderr=True)
        server.wait()
