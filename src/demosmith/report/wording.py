"""The sentences that the terminal and the debias report share."""

from itertools import groupby

from rich.filesize import decimal

from demosmith.corpus.channels import Channel, Channels, Kind, Part
from demosmith.errors import counted
from demosmith.pace.estimate import Estimate
from demosmith.pace.result import DebiasResult
from demosmith.report.audit_wording import duration
from demosmith.retiming.settings import Inputs

INPUTS = {Inputs.POSE: "the pose", Inputs.IMAGES: "the cameras", Inputs.BOTH: "the cameras and the pose"}


def verdict(result: DebiasResult) -> str:
    if result.speeds_differ:
        return "Pace varies enough here to be worth removing."
    if result.often_idle:
        return "Speeds are much alike, but there is idle time worth removing."
    return "There is little to remove: the episodes already share one pace."


def pace_sentence(result: DebiasResult) -> str:
    low, high = result.speed_range
    return (
        f"Eight in ten episodes move at {low:.2f} to {high:.2f} times the typical speed, and {result.idle:.0%} of the "
        "frames are idle."
    )


def summary_lines(result: DebiasResult) -> list[str]:
    before, after = (frames / result.episodes / result.fps for frames in (result.frames, result.new_frames))
    return [
        f"{result.episodes:,} episodes, {result.frames:,} frames. {verdict(result)}",
        pace_sentence(result),
        f"Method {result.settings.method}: {result.dropped:.0%} of the frames dropped, {result.held_back:.0%} held "
        "back by a speed limit; "
        f"a mean episode goes from {before:.1f} s to {after:.1f} s.",
        f"Rate model on {INPUTS[result.inputs]}: held-out R² {figure(result.r2)}, variance left "
        f"{figure(result.variance_left)}.",
        f"Report: {result.report}",
    ]


def figure(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.2f}"


def channel_runs(channels: Channels) -> list[tuple[str, int, str]]:
    """Neighbouring action channels that are alike, as their names, their number and what they are."""
    runs = [(meaning, list(members)) for meaning, members in groupby(channels.action, _meaning)]
    return [
        (
            ", ".join(c.name for c in members) if len(members) < 3 else f"{members[0].name} … {members[-1].name}",
            len(members),
            meaning,
        )
        for meaning, members in runs
    ]


def channel_lines(channels: Channels) -> list[str]:
    runs = channel_runs(channels)
    width = max(len(meaning) for *_, meaning in runs)
    header = "Action channels (to correct them, edit the plan's channels.yaml and pass it with --channels):"
    return [header, *(f"{count:>4} × {meaning:<{width}}  {names}" for names, count, meaning in runs)]


def _meaning(channel: Channel) -> str:
    if channel.kind is Kind.UNKNOWN:
        what = "unclear"
    elif channel.kind is Kind.GRIPPER:
        what = "on/off gripper" if channel.on_off else "continuous gripper" if channel.active else "gripper"
    else:
        part = "" if channel.part is Part.ARM else f"{channel.part.replace('_', '-')} "
        what = f"{part}{channel.kind}" + (f" ({channel.form})" if channel.form else "")
    return what if channel.active else f"{what}, idle"


def estimate_lines(estimate: Estimate) -> list[str]:
    time = f"{estimate.seconds:.0f} s" if estimate.seconds < 90 else duration(estimate.seconds / 3600)
    pictures = f", encoding {estimate.pictures:,} pictures" if estimate.pictures else ""
    download = f"{decimal(estimate.download_bytes)}, whose time comes on top" if estimate.download_bytes else "nothing"
    return [
        f"{estimate.episodes:,} episodes, {estimate.frames:,} frames.",
        f"Time: about {time} on {counted(estimate.workers, 'core')} like this one{pictures}.",
        f"Download: {download}.",
        f"Disk: {decimal(estimate.working_bytes)} in the cache while it runs, and "
        f"{decimal(estimate.plan_bytes)} for the plan.",
    ]
