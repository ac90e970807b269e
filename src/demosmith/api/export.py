"""`export`."""

import itertools
import math
import shlex
from collections.abc import Sequence
from pathlib import Path

from demosmith.corpus.base import Corpus
from demosmith.corpus.files import listing
from demosmith.corpus.lerobot.writing import Layout, Version
from demosmith.corpus.places import Place, as_remote, listed
from demosmith.corpus.selection import Selection, select_episodes
from demosmith.corpus.shards import fingerprint
from demosmith.corpus.vectors import Columns
from demosmith.errors import UsageError, some_of
from demosmith.exporting.depth_units import check_depth_units, depth_units, with_true_units
from demosmith.exporting.folder import SourceFolder
from demosmith.exporting.losses import camera_names, loss_notes, open_source, unlisted_notes
from demosmith.exporting.numbering import numberings
from demosmith.exporting.origin import Origin
from demosmith.exporting.pipeline import Exporter
from demosmith.exporting.result import ExportResult
from demosmith.exporting.retimers import retimer_for
from demosmith.exporting.schema import check_columns, kept_cameras, merged_features, real_features, without_unshared
from demosmith.exporting.side_files import check_included
from demosmith.exporting.sources import Source
from demosmith.files.outputs import check_output, staged_folder, work_path
from demosmith.motion.channels.file import read_channels_file
from demosmith.retiming.plan import Plan, load_plan
from demosmith.running.job import Job, Workers
from demosmith.running.progress import Progress, silent

FASTEST = 1000


def export(
    dataset: Place | Sequence[Place],
    out: Place,
    *,
    plan: Place | Sequence[Place] | None = None,
    format: str = Version.V3,
    fps: float | None = None,
    cameras: Sequence[str] | None = None,
    include: str | Sequence[str] = (),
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
    `include` has the glob patterns of further files to carry over, from the dataset's folder.
    """
    if format not in tuple(Version):
        raise UsageError(f"--format is {format}.\nChoose {' or '.join(Version)}.")
    if fps is not None and not (math.isfinite(fps) and 0.1 <= fps <= FASTEST):
        raise UsageError(f"--fps is {fps:g}.\nGive a frame rate from 0.1 to {FASTEST}.")
    out = Path(out).expanduser().absolute()
    places = listed(dataset)
    folders = [] if plan is None else listed(plan)
    patterns = [include] if isinstance(include, str) else list(include)
    cameras = [cameras] if isinstance(cameras, str) else cameras
    _check_counts(places, folders, channels)
    plans: list[Plan | None] = [
        load_plan(folders[at % len(folders)], place) if folders else None for at, place in enumerate(places)
    ]
    stated = read_channels_file(channels)
    corpora = [
        own.corpus if own else open_source(place, stated.columns, fps, cameras)
        for own, place in zip(plans, places, strict=True)
    ]
    _check_distinct(corpora)
    left_out = [load_plan(folders[0], places).left_out] if len(folders) == 1 < len(places) else []
    check_output(out, [corpus.root for corpus in corpora])

    numbered = numberings(corpora)
    needed = list(dict.fromkeys(name for corpus in corpora for name in camera_names(corpus, cameras)))
    lost = [corpus.lost_with(needed) for corpus in corpora]
    notes = [note for own, causes in zip(numbered, lost, strict=True) for note in loss_notes(own, causes)]
    notes += [note for own in numbered for note in unlisted_notes(own)]
    chosen = _chosen(corpora, plans, subset, episodes, [exclude, *itertools.chain(*left_out)], needed, notes)
    used = [at for at, indices in enumerate(chosen) if indices]
    around = {at: SourceFolder(corpora[at], places[at]) for at in used}
    check_included(patterns, list(around.values()))
    for at in used:
        check_columns(numbered[at], chosen[at], needed)

    def identity() -> object:
        inputs = [*map(fingerprint, corpora), *(listing(own.folder) for own in plans if own)]
        return "export", inputs, chosen, stated, format, fps, cameras

    # On the output's disk, since what is kept is as large as that.
    with Job(identity, Workers(workers, cluster), progress, checkpoint_folder=work_path(out, "shards")) as job:
        origins = []
        for at in used:
            corpus = corpora[at]
            with numbered[at].in_errors():
                retimer = retimer_for(corpus, chosen[at], plans[at], fps or corpus.fps, stated, job)
            origins.append(Origin(Source(corpus, chosen[at], plans[at], retimer), around[at], numbered[at]))
        if channels is not None and stated.columns == Columns() and not any(own.source.retimer for own in origins):
            raise UsageError(
                "--channels has no effect here, since no frame is resampled.\n"
                "Leave it out, or give it to `demosmith debias`, or resample with --fps."
            )
        layout = _layout(origins, Version(format), fps, cameras, notes)
        with staged_folder(out) as folder:
            exporter = Exporter(origins, layout, folder, patterns, notes)
            frames = exporter.write(job)
    notes += [own.note(note) for own in numbered for note in sorted(own.corpus.notes)]
    files_left_out = dict(zip(used, exporter.files_left_out, strict=True))
    return ExportResult(
        out=out,
        format=layout.version.value,
        fps=layout.fps,
        episodes=sum(map(len, chosen)),
        frames=frames,
        cameras=layout.keys_of("video", "image"),
        videos_copied=exporter.copied,
        videos_encoded=exporter.encoded,
        notes=notes,
        splits=exporter.arrangement.splits,
        files_left_out=[files_left_out.get(at, []) for at in range(len(corpora))],
        lost_episodes=list(map(sorted, lost)),
    )


def _check_counts(places: Sequence[Place], plans: Sequence[Place], channels: Place | None) -> None:
    if not places:
        raise UsageError("there is no dataset to export.\nGive one, or several to merge.")
    if len(plans) not in (0, 1, len(places)):
        raise UsageError(
            f"there are {len(places)} sources and {len(plans)} plans.\n"
            "Give one --plan for all, or one for each, in order."
        )
    if plans and channels is not None:
        command = shlex.join(["demosmith", "debias", *map(str, places), "--channels", str(channels)])
        raise UsageError(
            "--channels cannot be combined with --plan, which has the channels that it was made with.\n"
            f"Leave it out, or plan again: {command} --out NEW_PLAN"
        )


def _check_distinct(corpora: Sequence[Corpus]) -> None:
    """Sources are one if their first episodes are the same rows of one file, by whatever name."""
    seen: dict[tuple[object, int], int] = {}
    for at, corpus in enumerate(corpora if len(corpora) > 1 else ()):
        index = next(iter(corpus.lengths))
        file: object = (path := corpus.file(index))
        if not as_remote(path) and path.exists():
            file = (path.stat().st_dev, path.stat().st_ino)
        if (first := seen.setdefault((file, index), at)) != at:
            raise UsageError(
                f"sources {first + 1} and {at + 1} are the same dataset, {corpus.root}, so its episodes would be "
                "written twice.\nGive it once."
            )


def _layout(
    origins: Sequence[Origin], version: Version, fps: float | None, cameras: Sequence[str] | None, notes: list[str]
) -> Layout:
    corpora = [origin.source.corpus for origin in origins]
    features = []
    units = []
    for origin, corpus in zip(origins, corpora, strict=True):
        own_notes: list[str] = []
        first = origin.source.episodes[0]
        with origin.numbering.in_errors():
            stored = real_features(corpus, first, kept_cameras(corpus, cameras, own_notes), own_notes)
        features.append(with_true_units(origin.numbering, origin.source.episodes, stored, own_notes))
        with origin.numbering.in_errors():
            units.append(depth_units(corpus, first, features[-1]) if len(origins) > 1 else {})
        notes += map(origin.numbering.note, own_notes)
    merged = merged_features(corpora, without_unshared(corpora, features, notes), resampled=fps is not None)
    check_depth_units(corpora, units)
    return Layout(version, fps or corpora[0].fps, next((own.robot for own in corpora if own.robot), None), merged)


def _chosen(
    corpora: Sequence[Corpus],
    plans: Sequence[Plan | None],
    subset: Place | None,
    episodes: Selection | None,
    exclude: Selection,
    cameras: Sequence[str],
    notes: list[str],
) -> list[list[int]]:
    """The episodes to export from each source. Those that a plan left out stay out."""
    pairs = [(at, index) for at, corpus in enumerate(corpora) for index in corpus.lengths]
    numbered = dict(enumerate(pairs)) if len(corpora) > 1 else {pair[1]: pair for pair in pairs}
    left_out = {(at, index) for at, plan in enumerate(plans) if plan for index in plan.left_out}
    unplanned = [number for number, pair in numbered.items() if pair in left_out]
    wanted = select_episodes(corpora, subset, episodes, exclude, cameras)
    if skipped := sorted(set(wanted) & set(unplanned)):
        notes.append(f"Episodes left out, as they were from the plan: {some_of(skipped, 20)}.")
    kept = [numbered[number] for number in select_episodes(corpora, episodes=wanted, exclude=skipped, cameras=cameras)]
    return [[index for source, index in kept if source == at] for at in range(len(corpora))]
