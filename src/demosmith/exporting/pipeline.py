"""The steps of an export: open the sources, choose episodes, settle clocks and features, and write."""

from demosmith.corpus import choose_cameras
from demosmith.corpus.files import listing
from demosmith.corpus.shards import fingerprint
from demosmith.exporting.features import check_same_columns, output_layout
from demosmith.exporting.handover import plan_handover
from demosmith.exporting.metadata.side_files import check_included
from demosmith.exporting.request import ExportRequest
from demosmith.exporting.result import ExportResult
from demosmith.exporting.retimer import choose_retimers
from demosmith.exporting.sources.lerobot import stored_columns
from demosmith.exporting.sources.opening import choose_episodes, open_sources
from demosmith.exporting.writer import ExportWriter
from demosmith.files.outputs import check_output, staged_folder, work_path
from demosmith.motion.channels.file import read_channels_file
from demosmith.running.job import Job, Workers
from demosmith.running.progress import Progress

FRAMES_PER_SHARD = 100_000
FILMED_FRAMES_PER_SHARD = 1500


def run_export(request: ExportRequest, workers: Workers, progress: Progress) -> ExportResult:
    notes: list[str] = []
    stated = read_channels_file(request.channels)
    sources = open_sources(request, stated.columns)
    corpora = [source.corpus for source in sources]
    check_output(request.out, [corpus.root for corpus in corpora])
    cameras = (camera.name for source in sources for camera in choose_cameras(source.corpus, source.cameras))
    needed = list(dict.fromkeys(cameras))
    choose_episodes(sources, request, needed, notes)
    used = [source for source in sources if source.episodes]
    check_included(request.include, [source.folder for source in used])
    if request.reshaping.renames or request.reshaping.drops:
        request.reshaping.check_used(corpora, [key for s in used for key in stored_columns(s.corpus, s.episodes[0])])
    for source in used:
        check_same_columns(source, needed, request.reshaping.dropped(source.corpus))

    def identity() -> object:
        inputs = [(fingerprint(source.corpus), source.episodes) for source in sources]
        plans = [listing(source.plan.folder) for source in sources if source.plan]
        trainer = request.target and request.target.name
        options = request.format, request.fps, request.cameras, request.pictures, request.reshaping
        return "export", inputs, plans, stated, *options, trainer

    # The checkpoints are as large as the output, so they go on its disk.
    with Job(identity, workers, progress, checkpoint_folder=work_path(request.out, "shards")) as job:
        choose_retimers(used, request, stated, job)
        layout = output_layout(used, request, notes)
        handover = plan_handover(used, request, layout, stated, job, notes)
        kept_cameras = list(map(handover.renaming.name, layout.keys_of("video", "image")))
        with staged_folder(request.out) as folder:
            writer = ExportWriter(used, layout, handover, folder, request, notes)
            frames = writer.write(job, FILMED_FRAMES_PER_SHARD if kept_cameras else FRAMES_PER_SHARD)
    notes += [source.note(note) for source in sources for note in sorted(source.corpus.notes)]
    return ExportResult(
        out=request.out,
        format=layout.version.value,
        fps=layout.fps,
        episodes=len(writer.order),
        frames=frames,
        cameras=kept_cameras,
        videos_copied=writer.videos_copied,
        videos_encoded=writer.videos_encoded,
        notes=notes,
        splits=writer.splits,
        files_left_out=[writer.side_files[source].left_out if source.episodes else [] for source in sources],
        lost_episodes=[sorted(source.lost) for source in sources],
    )
