"""Debiasing from end to end: survey, channels, speeds, drafts, rate model, timings."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from demosmith.corpus import Corpus
from demosmith.corpus.channels import Kind
from demosmith.corpus.channels.file import ChannelsFile
from demosmith.corpus.channels.infer import infer_channels
from demosmith.corpus.survey import Survey, survey
from demosmith.errors import some_of
from demosmith.pace.cameras import choose_inputs, usable_cameras
from demosmith.pace.draft import Draft, draft_episode
from demosmith.pace.methods import retime, targets
from demosmith.pace.outcome import Outcome, outcome_of
from demosmith.pace.plan_format import EPISODE, FRAME, PlanFiles
from demosmith.pace.predictions import RateModel, fit_rate_model
from demosmith.pace.recording import FEWEST_EPISODES, Recording, check_enough_episodes, measure, relative_speeds
from demosmith.pace.result import DebiasResult
from demosmith.pace.settings import Inputs, Method, Settings
from demosmith.progress import Progress

MOST_DRAWN = 250


# The matrices are small, so more threads only wait for each other; and one gives the same sums anywhere.
@threadpool_limits.wrap(limits=1)  # type: ignore[untyped-decorator]
def make_plan(
    corpus: Corpus, episodes: Sequence[int], stated: ChannelsFile, settings: Settings, out: Path, progress: Progress
) -> tuple[PlanFiles, DebiasResult]:
    notes: list[str] = []
    cameras = usable_cameras(corpus, settings, notes)
    surveyed = survey(corpus, episodes, progress)
    check_enough_episodes(surveyed, settings)
    recording = measure(corpus, infer_channels(corpus, surveyed.sample, stated), surveyed, settings, progress)
    drafts = draft_all(recording, progress)

    inputs = choose_inputs(settings, cameras, drafts, notes)
    model = pose_model = fit_rate_model(recording, drafts, Inputs.POSE, None, progress)
    encoded = 0
    if inputs is not Inputs.POSE:
        from demosmith.pace.vision.features import encode_scenes

        scenes = encode_scenes(recording, cameras, progress)
        model, encoded = fit_rate_model(recording, drafts, inputs, scenes, progress), scenes.encoded

    table = _episode_table(surveyed)
    frames, outcomes = _retime_all(recording, table, drafts, model, pose_model, progress)
    result = DebiasResult(
        source=corpus.root,
        plan=out,
        settings=settings,
        chunk=recording.chunk,
        fps=corpus.fps,
        lag=recording.lag,
        frames=surveyed.frames,
        channels=recording.channels,
        rate_channels=recording.motions.gauge.names,
        inputs=inputs,
        cameras=[] if inputs is Inputs.POSE else cameras,
        images_encoded=encoded,
        episode_speeds=relative_speeds(recording),
        tasks={index: recording.task_of(index) for index in episodes},
        outcomes=outcomes,
        notes=[*_left_alone(recording, drafts), *notes, *sorted(corpus.notes)],
    )
    header = {
        "demosmith": version("demosmith"),
        "source": {
            "paths": [str(part.root) for part in corpus.parts],
            "fps": corpus.fps,
            "episodes": len(corpus.lengths),
        },
        "settings": asdict(settings),
        "chunk": recording.chunk,
        "lag": recording.lag,
        "figures": result.figures(),
        "channels": recording.channels.to_dict(),
    }
    return PlanFiles(header, table, frames), result


def draft_all(recording: Recording, progress: Progress) -> dict[int, Draft]:
    aligns = recording.settings.method is Method.WARP or recording.settings.drops_pauses
    peers = {task: recording.peers(task) if aligns else None for task in recording.tasks}
    indices = sorted(index for members in recording.tasks.values() for index in members)
    return {
        index: draft_episode(recording, index, peers[recording.task_of(index)])
        for index in progress(indices, "Aligning" if aligns else "Measuring rates", len(indices))
    }


def _episode_table(surveyed: Survey) -> NDArray[np.void]:
    rows = [(index, 0, s.length, s.actions_hash, s.states_hash) for index, s in surveyed.episodes.items()]
    table = np.array(rows, EPISODE)
    table["start"] = np.cumsum(table["length"]) - table["length"]
    return table


def _retime_all(
    recording: Recording,
    table: NDArray[np.void],
    drafts: Mapping[int, Draft],
    model: RateModel,
    pose_model: RateModel,
    progress: Progress,
) -> tuple[NDArray[np.void], list[Outcome]]:
    settings, typical = recording.settings, targets(recording.tasks, drafts)
    drawn = set(list(drafts)[:: (len(drafts) - 1) // MOST_DRAWN + 1])
    frames = np.zeros(table["length"].sum(), FRAME)
    outcomes = []
    for index, start, length, *_ in progress(table.tolist(), "Retiming", len(table)):
        rows = frames[start : start + length]
        rows["time"], rows["length"], rows["predicted"] = np.arange(length), recording.chunk, np.nan
        if draft := drafts.get(index):
            episode = recording.episode(index)
            rows["predicted"] = predicted = model.predict(episode)
            timing, held = retime(draft, predicted, typical[index], settings, recording.corpus.fps)
            rows["time"] = timing.clock.times
            if timing.lengths is not None:
                rows["length"] = timing.lengths
            predictions = {
                "model": predicted,
                "pose": predicted if model is pose_model else pose_model.predict(episode),
                "constant": np.full(length, model.head_for(index).mean),
            }
            outcomes.append(outcome_of(draft, timing, held, predictions, settings.pace, index in drawn))
    return frames, outcomes


def _left_alone(recording: Recording, drafts: Mapping[int, Draft]) -> list[str]:
    unclear = [channel.name for channel in recording.channels.action if channel.kind is Kind.UNKNOWN]
    motionless = [index for index, speed in recording.speeds.items() if not speed]
    lonely = [index for index, speed in recording.speeds.items() if speed and index not in drafts]
    findings: dict[str, Sequence[object]] = {
        "Unclear channels, which are left out of the rate and take only recorded values": unclear,
        "Episodes left as they are, because the robot barely moves in them": motionless,
        f"Episodes left as they are, because their task has fewer than {FEWEST_EPISODES}": lonely,
    }
    return [f"{finding}: {some_of(items, 20)}." for finding, items in findings.items() if items]
