"""What an export changes for the trainer that will load it: its columns' names, and its statistics."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from demosmith.corpus.lerobot.writing import DatasetWriter, Layout
from demosmith.corpus.lerobot.writing.writer import write_json
from demosmith.corpus.relative import Relative, chosen_relative
from demosmith.corpus.statistics import Statistics
from demosmith.corpus.survey import survey
from demosmith.corpus.targets import GO1, GO1_CAMERAS, GROOT, LEROBOT, OPENPI, Target, colour_cameras
from demosmith.corpus.vectors import MODALITY_FILE
from demosmith.errors import some_of
from demosmith.exporting.metadata import groot
from demosmith.exporting.renaming import Renaming
from demosmith.exporting.request import ExportRequest
from demosmith.exporting.sources.source import Source
from demosmith.motion.channels import Channels
from demosmith.motion.channels.file import ChannelsFile
from demosmith.motion.channels.infer import infer_channels
from demosmith.running.job import Job


@dataclass(frozen=True)
class Handover:
    """`relative` has the new columns' names. `channels` are there if GR00T's files need them."""

    target: Target | None
    renaming: Renaming
    relative: Relative | None
    channels: Channels | None

    def statistics(self, dataset: DatasetWriter) -> dict[str, Statistics]:
        statistics = dataset.statistics()
        if self.target is GROOT:  # its older loader indexes every figure by channel
            return {key: {n: v for n, v in figures.items() if n != "count"} for key, figures in statistics.items()}
        if relative := self.relative:
            columns = [relative.action, relative.state]
            statistics[relative.action] = relative.statistics(
                dataset.frames, lambda work: [work(dataset.read_back(columns))]
            )
        return statistics

    def write_files(
        self, dataset: DatasetWriter, source: Source, layout: Layout, folder: Path, notes: list[str]
    ) -> None:
        """`layout` has the new names. The side files are in `folder` already."""
        if self.target is not GROOT or not self.channels:
            return
        path = folder / MODALITY_FILE
        if not path.exists():
            modality = groot.modality(source.corpus, self.channels, self.renaming.after(source.renaming), layout)
            write_json(path, modality)
            for role in ("action", "state"):
                parts = (f"{name} {part['start']}:{part['end']}" for name, part in modality[role].items())
                notes.append(f"GR00T's parts of the {role}, which --channels corrects: {some_of(parts, 20) or 'none'}.")
        if self.relative:
            figures = groot.relative_statistics(
                dataset, json.loads(path.read_bytes()), self.channels, self.relative.chunk
            )
            if figures:
                write_json(folder / groot.RELATIVE_FILE, figures)
            notes.append(
                f"Parts with relative statistics: {some_of(figures, 20) or 'none'}. GR00T computes any others itself."
            )


def plan_handover(
    sources: Sequence[Source], request: ExportRequest, layout: Layout, stated: ChannelsFile, job: Job, notes: list[str]
) -> Handover:
    target = request.target
    first = sources[0]
    renaming = Renaming(target.columns(first.corpus, layout.features, first.renaming.name) if target else {})
    if target:
        notes += _naming_notes(target, renaming, layout)
    relative = _relative(sources, request, notes)
    if relative:
        name = renaming.after(first.renaming).name
        relative = replace(relative, action=name(relative.action), state=name(relative.state))
    channels = None
    if target is GROOT and (relative or not any(MODALITY_FILE in source.folder.files for source in sources)):
        with first.renumbering_errors():
            known = first.retimer and first.retimer.channels
            channels = known or infer_channels(first.corpus, survey(first.corpus, first.episodes, job).sample, stated)
    return Handover(target, renaming, relative, channels)


def _relative(sources: Sequence[Source], request: ExportRequest, notes: list[str]) -> Relative | None:
    found = [chosen_relative(source.corpus, request.relative) for source in sources]
    relative = next(filter(None, found), None)
    if relative is None or request.relative:
        return relative
    kind = f"statistics of chunks of {relative.chunk} relative to the state"
    if request.target not in (None, LEROBOT):  # that chunk size need not be GR00T's
        notes.append(f"The source has {kind}. {request.target.title} takes the stored ones as absolute, so these are.")
        return None
    whose = (
        "The source" if len(set(found)) == 1 else f"Of the sources, which differ, number {found.index(relative) + 1}"
    )
    notes.append(f"{whose} has {kind}, and so has the export. --relative 0 gives absolute ones.")
    return relative


def _naming_notes(target: Target, renaming: Renaming, layout: Layout) -> list[str]:
    notes = []
    if changes := [f"{' + '.join(parts)} → {new}" for new, parts in renaming.columns.items()]:
        notes.append(f"Renamed for {target.title}: {some_of(changes, 20)}.")
    if displaced := renaming.displaced(layout.features):
        notes.append(f"Left out, because another column takes the name: {some_of(displaced)}.")
    features = renaming.features(layout.features)
    cameras = colour_cameras(features)
    if target in (OPENPI, GROOT, GO1) and not (cameras and {target.state, "observation.state"} & features.keys()):
        notes.append(f"{target.title} trains on a state and at least one camera, and this export lacks one of them.")
    if target is GO1:
        slots = {key: key for key in (target.state, target.action, *GO1_CAMERAS) if key in features}
        notes.append(f"In GO-1's configuration, set space_repack to {json.dumps(slots | {'final_prompt': 'task'})}.")
    return notes
