"""`demosmith debias` and `demosmith demo`."""

import tempfile
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

import demosmith
from demosmith.cli import options
from demosmith.cli.terminal import progress_bar, say, say_json, say_notes
from demosmith.errors import UsageError
from demosmith.retiming.settings import Inputs, MethodName, Settings

if TYPE_CHECKING:
    from demosmith.pace.result import DebiasResult

_retiming = partial(Option, rich_help_panel="Retiming")
_model = partial(Option, rich_help_panel="Rate model")


def debias(
    context: Context,
    dataset: options.Datasets,
    out: Annotated[Path | None, Option(metavar="PLAN", help="The new folder for the plan and its report.")] = None,
    estimate: Annotated[
        bool, Option("--estimate", help="Only say what time, download and disk it would take.")
    ] = False,
    model: Annotated[
        Path | None, _model(metavar="PLAN", help="Apply this plan's fitted model, and fit nothing.")
    ] = None,
    method: Annotated[
        MethodName,
        _retiming(
            case_sensitive=False,
            help="floor lifts slow steps; warp copies the other episodes; paper is the published rule.",
        ),
    ] = Settings.method,
    chunk: Annotated[
        int | None, _retiming(metavar="T", help="The policy's chunk size, in frames.", show_default="one second")
    ] = None,
    pace: Annotated[float, _retiming(help="Play free travel this many times as fast.")] = Settings.pace,
    bounds: Annotated[
        tuple[float, float], _retiming(metavar="LOW HIGH", help="The paper's bounds on L ÷ T.")
    ] = Settings.bounds,
    drop_pauses: Annotated[
        bool | None,
        _retiming(
            "--drop-pauses/--keep-pauses",
            help="Drop hesitations and idle ends.",
            show_default="floor and warp drop them",
        ),
    ] = None,
    speed_limit: Annotated[bool, _retiming(help="Drive no channel faster than it was demonstrated.")] = True,
    reached: Annotated[bool, _retiming("--reached", help="Train on the poses reached, not the commands.")] = False,
    lag: Annotated[
        float | None,
        _retiming(metavar="FRAMES", help="How far the robot trails its commands.", show_default="measured"),
    ] = None,
    pool_tasks: Annotated[bool, _retiming("--pool-tasks", help="Treat all task labels as one task.")] = False,
    encoder: Annotated[
        str, _model(metavar="siglip|none|MODEL", help="A vision encoder's Hub id or folder; none opens no camera.")
    ] = Settings.encoder,
    inputs: Annotated[
        Inputs | None,
        _model(
            case_sensitive=False, help="What the model sees; images is as published.", show_default="all that helps"
        ),
    ] = None,
    cameras: Annotated[list[str] | None, _model(metavar="NAMES", help="Only these cameras.")] = None,
    picture_every: Annotated[
        float | None,
        _model(
            metavar="SECONDS",
            help="Time between encoded pictures; 0 encodes every frame.",
            show_default="2, or more in large tasks",
        ),
    ] = None,
    fps: options.Fps = None,
    channels: options.Channels = None,
    subset: options.Subset = None,
    episodes: options.Episodes = None,
    exclude: options.Exclude = None,
    edits: options.Edits = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    workers: options.Workers = None,
    cluster: options.Cluster = None,
    json: options.Json = False,
) -> None:
    """Remove the operators' speed bias: write a plan, and a report on what it does."""
    chosen = options.keywords(context, "dataset", "out", "estimate")
    if estimate:
        from demosmith.report.wording import estimate_lines  # keeps --help quick

        found = demosmith.debias_estimate(dataset, **chosen)
        return say_json(found.to_dict()) if json else say("\n".join(estimate_lines(found)))
    if not out:
        raise UsageError("the plan has nowhere to go.\nGive a new folder with --out.")
    return _show(demosmith.debias(dataset, out, progress=progress_bar, **chosen), json)


def demo(
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The new folder to write to.", show_default="a temporary one")
    ] = None,
    seed: options.Seed = 0,
    json: options.Json = False,
) -> None:
    """Simulate a small recording by four operators, and debias it. Downloads nothing."""
    _show(demosmith.demo(out or tempfile.mkdtemp(prefix="demosmith-demo-"), seed=seed, progress=progress_bar), json)


def _show(result: "DebiasResult", json: bool) -> None:
    from demosmith.report.wording import channel_lines, summary_lines  # keeps --help quick

    say("\n".join(channel_lines(result.channels)), to_stderr=True)
    say_notes(result.notes)
    if json:
        say_json(result.to_dict())
    else:
        say("\n".join(summary_lines(result)))
