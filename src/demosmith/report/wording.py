"""The sentences that the terminal and the debias report share."""

from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np
from rich.filesize import decimal

from demosmith.errors import counted, some_of
from demosmith.motion.channels import Channel, Channels, Kind, Part
from demosmith.pace.estimate import Estimate
from demosmith.pace.outcome import Outcome
from demosmith.pace.result import NOTABLE_IDLE, DebiasResult, Evidence
from demosmith.report.audit_wording import duration
from demosmith.retiming.settings import Inputs, Settings

MAX_LINES = 20
NOTABLE = 0.005
# The figures are those of `docs/studies.md`.
STUDIES = (
    "In our studies, this method gained 39 points of success on keyboard demonstrations, 8 with a VR controller, "
    "and nothing clear with a mouse. Yours may differ."
)
REMOVED = {"opening": "idle start", "hesitation": "hesitation", "ending": "idle end", "travel": "slow travel"}
KEPT = {"hand": "hand at work", "scene": "scene changing", "wait": "needed wait"}
EVIDENCE = {Evidence.STATE: "its state shows", Evidence.PICTURES: "the cameras show"}
INPUTS = {Inputs.POSE: "the pose", Inputs.IMAGES: "the cameras", Inputs.BOTH: "the cameras and the pose"}


def is_partial(result: DebiasResult) -> bool:
    return len(result.outcomes) < result.episodes


def mean_seconds(result: DebiasResult) -> tuple[float, float]:
    """The mean duration of the retimed episodes, before and after."""
    before, after = np.mean([(outcome.frames, outcome.new_frames) for outcome in result.outcomes], axis=0) / result.fps
    return float(before), float(after)


def verdict(result: DebiasResult) -> str:
    if is_partial(result):
        left = result.episodes - len(result.outcomes)
        return f"Retimed {len(result.outcomes):,} of the episodes; {left:,} left as recorded. {_verdict(result)}"
    return _verdict(result)


def _verdict(result: DebiasResult) -> str:
    if not result.compares_speeds:
        return f"No task has two episodes to compare, and there is {'' if result.often_idle else 'little '}idle time."
    if result.speeds_differ:
        return "Pace varies enough here to be worth removing."
    if result.often_idle:
        return "Speeds are much alike, but there is idle time worth removing."
    if result.removed["travel"] >= NOTABLE_IDLE * result.frames:
        return "The episodes are about equally fast, and their slow stretches were sped up."
    return "There is little to remove: the episodes already share one pace."


def pace_sentence(result: DebiasResult) -> str:
    if not result.compares_speeds:
        return f"Of the frames, {result.idle:.0%} are idle."
    low, high = result.speed_range
    which = "retimed episodes" if is_partial(result) else "episodes"
    return (
        f"Eight in ten {which} move at {low:.2f} to {high:.2f} times the typical speed, and {result.idle:.0%} of the "
        "frames are idle."
    )


def summary_lines(result: DebiasResult) -> list[str]:
    before, after = mean_seconds(result)
    lines = [
        f"{counted(result.episodes, 'episode')}, {result.frames:,} frames. {verdict(result)}",
        pace_sentence(result),
        f"Method {result.settings.method}: a mean {'retimed ' * is_partial(result)}episode goes from {before:.1f} s "
        f"to {after:.1f} s.",
        _shares("Removed", result.removed, REMOVED, result),
        _shares("Kept while the arm stands still", result.kept, KEPT, result),
        _most_changed(result),
        scene_sentence(result),
        limit_sentence(result),
        commands_sentence(result),
        f"Rate model on {INPUTS[result.inputs]}: held-out R² {figure(result.r2)}." if result.inputs else "",
        study_sentence(result),
        f"Report: {result.report}",
    ]
    return [line for line in lines if line]


def by_time_removed(result: DebiasResult) -> list[Outcome]:
    return sorted(result.outcomes, key=lambda outcome: outcome.new_frames - outcome.frames)


def scene_sentence(result: DebiasResult) -> str:
    if not result.method.drops_pauses:
        return ""
    if result.sees_scene_by:
        return f"A stop stays while the scene changes, as {EVIDENCE[result.sees_scene_by]}."
    return (
        "No scene state or picture was seen, so a wait stays only where nearly all episodes make it, and not at their "
        "end. --keep-pauses keeps every stop."
    )


def limit_sentence(result: DebiasResult) -> str:
    parts = {"were held back by a speed limit": result.held_back, "keep the pace that the task sets": result.pinned}
    said = [f"{share:.0%} {what}" for what, share in parts.items() if share >= NOTABLE]
    return f"Of the frames, {' and '.join(said)}." if said else ""


def commands_sentence(result: DebiasResult) -> str:
    if result.strays and result.settings.method is Settings.method:
        return "The relative commands do not predict the motion well, so only slow episodes were sped up."
    if not result.responses:
        return ""
    return f"Commands are solved from the robot's response for {some_of(result.solved_channels, 6)}."


def study_sentence(result: DebiasResult) -> str:
    return STUDIES if result.settings.method is Settings.method and result.method.drops_pauses else ""


def _shares(title: str, frames: Mapping[str, int], names: Mapping[str, str], result: DebiasResult) -> str:
    shares = {names[cause]: count / result.frames for cause, count in frames.items()}
    said = [f"{share:.0%} {name}" for name, share in shares.items() if share >= NOTABLE]
    return f"{title}: {', '.join(said)}." if said else ""


def _most_changed(result: DebiasResult) -> str:
    said = [
        f"{outcome.index} ({outcome.frames / result.fps:.1f} → {outcome.new_frames / result.fps:.1f} s)"
        for outcome in by_time_removed(result)[:3]
        if outcome.new_frames < outcome.frames
    ]
    return f"Episodes that lose most: {', '.join(said)}." if said else ""


def figure(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.2f}"


def channel_runs(channels: Sequence[Channel], by_meaning: bool = True) -> list[tuple[str, int, str, str]]:
    """Neighbouring channels that are alike, as their names, their number, their rule and what they are."""
    runs = []
    for (rule, meaning), alike in groupby(channels, lambda c: (c.rule, _meaning(c) if by_meaning else "")):
        names = [channel.name for channel in alike]
        listed = ", ".join(names) if len(names) < 3 else f"{names[0]} … {names[-1]}"
        runs.append((listed, len(names), rule.value, meaning))
    return runs


def channel_sections(channels: Channels) -> dict[str, list[tuple[str, int, str, str]]]:
    sections = {
        "Action": channel_runs(channels.action),
        "State": channel_runs(channels.state, by_meaning=False),
        "Other": [run for column in channels.other.values() for run in channel_runs(column, by_meaning=False)],
    }
    return {title: runs for title, runs in sections.items() if runs}


def channel_lines(channels: Channels) -> list[str]:
    lines = [
        "How each value is retimed (to correct it, pass an edited copy of the plan's channels.yaml as --channels):"
    ]
    for title, runs in channel_sections(channels).items():
        for place, (names, count, rule, meaning) in enumerate(runs[:MAX_LINES]):
            lines.append(f"  {title * (not place):<6} {count:>4} × {rule:<8}  {names}" + f": {meaning}" * bool(meaning))
        lines += [f"{'':16}and {len(runs) - MAX_LINES} more lines, in the report"] * (len(runs) > MAX_LINES)
    return lines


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
