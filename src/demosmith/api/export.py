"""`export`."""

import itertools
import json
import math
from collections.abc import Sequence
from pathlib import Path

from demosmith.corpus import open_corpus
from demosmith.corpus.base import Corpus
from demosmith.corpus.channels.file import ChannelsFile, read_channels_file
from demosmith.corpus.files import listing
from demosmith.corpus.lerobot.writing import Layout, Version
from demosmith.corpus.places import Place, listed
from demosmith.corpus.selection import Selection, select_episodes
from demosmith.corpus.shards import fingerprint
from demosmith.errors import UsageError, some_of
from demosmith.exporting.card import dataset_card
from demosmith.exporting.extras import RECORD_FILE
from demosmith.exporting.pipeline import Exporter
from demosmith.exporting.result import ExportResult, provenance
from demosmith.exporting.schema import kept_cameras, merged_features, real_features
from demosmith.exporting.sources import Source
from demosmith.jobs import Job, Workers
from demosmith.progress import Progress, silent
from demosmith.retiming.apply import Retimer
from demosmith.retiming.plan import Plan, load_plan
from demosmith.storage import check_output, staged_folder

FASTEST = 1000


def export(
    dataset: Place | Sequence[Place],
    out: Place,
    *,
    plan: Place | Sequence[Place] | None = None,
    format: str = Version.V3,
    fps: float | None = None,
    cameras: Sequence[str] | None = None,
    channels: Place | None = None,
    subset: Place | None = None,
    episodes: Selection | None = None,
    exclude: Selection = (),
    workers: int | None = None,
    cluster: str | None = None,
    progress: Progress = silent,
) -> ExportResult:
    """Write `dataset`, or several merged, as a LeRobot dataset in the new folder `out`.

    A `plan` retimes the episodes; several sources take one for all, or one each. `cameras=[]` keeps none. When
    sources are merged, their episodes are chosen by the numbers that they would have if all were kept.
    """
    if format not in tuple(Version):
        raise UsageError(f"--format is {format}.\nChoose {' or '.join(Version)}.")
    if fps is not None and not (math.isfinite(fps) and 0.1 <= fps <= FASTEST):
        raise UsageError(f"--fps is {fps:g}.\nGive a frame rate from 0.1 to {FASTEST}.")
    out, places = Path(out).expanduser().absolute(), listed(dataset)
    folders = listed(plan) if plan else []
    if len(folders) not in (0, 1, len(places)):
        raise UsageError(
            f"there are {len(places)} sources and {len(folders)} plans.\n"
            "Give one --plan for all, or one for each, in order."
        )
    plans: list[Plan | None] = [
        load_plan(folders[at % len(folders)], place) if folders else None for at, place in enumerate(places)
    ]
    stated = read_channels_file(channels)
    corpora = [
        own.corpus if own else open_corpus(place, stated.columns, fps) for own, place in zip(plans, places, strict=True)
    ]
    left_out = [load_plan(folders[0], places).left_out] if len(folders) == 1 < len(places) else []
    check_output(out, [corpus.root for corpus in corpora])

    notes: list[str] = []
    chosen = _chosen(corpora, plans, subset, episodes, [exclude, *itertools.chain(*left_out)], notes)

    def identity() -> object:
        inputs = [*map(fingerprint, corpora), *(listing(own.folder) for own in plans if own)]
        return "export", inputs, chosen, stated, format, fps, cameras

    # Beside the output, since what is kept is as large as that.
    with Job(identity, Workers(workers, cluster), progress, shelves=out.with_name(f".{out.name}.shards")) as job:
        sources = [
            Source(corpus, indices, own, _retimer(corpus, indices, own, fps or corpus.fps, stated, job))
            for corpus, indices, own in zip(corpora, chosen, plans, strict=True)
            if indices
        ]
        return _write(sources, out, Version(format), fps, cameras, notes, job)


def _write(
    sources: Sequence[Source],
    out: Path,
    version: Version,
    fps: float | None,
    cameras: Sequence[str] | None,
    notes: list[str],
    job: Job,
) -> ExportResult:
    corpora = [source.corpus for source in sources]
    features = [real_features(s.corpus, s.episodes[0], kept_cameras(s.corpus, cameras, notes), notes) for s in sources]
    merged = merged_features(corpora, features, resampled=fps is not None)
    layout = Layout(version, fps or sources[0].corpus.fps, next((c.robot for c in corpora if c.robot), None), merged)
    notes += _unplanned_actions(sources, layout)
    with staged_folder(out) as folder:
        exporter = Exporter(sources, layout, folder, notes)
        record = json.dumps(provenance(sources, layout)) + "\n"
        frames = exporter.write(job, {RECORD_FILE: record, "README.md": dataset_card(sources, layout)})
    notes += [note for corpus in corpora for note in sorted(corpus.notes)]
    count, kept = sum(len(source.episodes) for source in sources), layout.keys_of("video", "image")
    return ExportResult(
        out, layout.version.value, layout.fps, count, frames, kept, exporter.copied, exporter.encoded, notes
    )


def _chosen(
    corpora: Sequence[Corpus],
    plans: Sequence[Plan | None],
    subset: Place | None,
    episodes: Selection | None,
    exclude: Selection,
    notes: list[str],
) -> list[list[int]]:
    """The episodes to export from each source. Those that a plan left out stay out."""
    pairs = [(at, index) for at, corpus in enumerate(corpora) for index in corpus.lengths]
    numbered = dict(enumerate(pairs)) if len(corpora) > 1 else {pair[1]: pair for pair in pairs}
    left_out = {(at, index) for at, plan in enumerate(plans) if plan for index in plan.left_out}
    unplanned = [number for number, pair in numbered.items() if pair in left_out]
    wanted = select_episodes(corpora, subset, episodes, exclude)
    if skipped := sorted(set(wanted) & set(unplanned)):
        notes.append(f"Episodes left out, as they were from the plan: {some_of(skipped, 20)}.")
    kept = [numbered[number] for number in select_episodes(corpora, episodes=wanted, exclude=skipped)]
    return [[index for source, index in kept if source == at] for at in range(len(corpora))]


def _retimer(
    corpus: Corpus,
    indices: Sequence[int],
    plan: Plan | None,
    fps: float,
    stated: ChannelsFile,
    job: Job,
) -> Retimer | None:
    if plan:
        return Retimer(corpus, plan.channels, fps / corpus.fps)
    if fps == corpus.fps:
        return None
    from demosmith.corpus.channels.infer import infer_channels
    from demosmith.corpus.survey import survey

    return Retimer(corpus, infer_channels(corpus, survey(corpus, indices, job).sample, stated), fps / corpus.fps)


def _unplanned_actions(sources: Sequence[Source], layout: Layout) -> list[str]:
    retimed = [source.corpus for source in sources if source.retimer]
    others = [
        key
        for key in layout.keys_of("float32", "float64")
        if "action" in key and any(key not in c.action.columns for c in retimed)
    ]
    advice = "To have them worked out like the action, add them to `action_columns` in a --channels file."
    return (
        [f"Retimed by their names alone, as velocities, deltas or recorded values: {some_of(others)}. {advice}"]
        if others
        else []
    )
