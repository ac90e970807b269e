"""The function behind `demosmith audit`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from demosmith.api.arguments import refuse_same_file, refuse_unused
from demosmith.auditing.mixed import MixedAudit
from demosmith.auditing.pipeline import AuditRequest, audit_sources
from demosmith.auditing.remedies import Commands
from demosmith.auditing.result import EPISODE_COLUMNS, AuditResult
from demosmith.corpus import Place, Places
from demosmith.corpus.edits_file import with_edits
from demosmith.corpus.mixture import Mixture
from demosmith.corpus.shards import fingerprint
from demosmith.corpus.sources import cameras_named, open_sources
from demosmith.corpus.targets import find_target
from demosmith.errors import UsageError
from demosmith.files.outputs import check_file, check_page, save_page, write_file
from demosmith.files.tables import csv_text
from demosmith.method_fit.rules import read_profiles
from demosmith.motion.channels.file import ChannelsFile, read_channels_file
from demosmith.running.job import Job, Workers
from demosmith.running.progress import Progress, silent


def audit(
    dataset: Places,
    *,
    html: str | Path | None = None,
    csv: str | Path | None = None,
    exclusions: str | Path | None = None,
    trainer: str | None = None,
    meta_only: bool = False,
    cameras: Sequence[str] | None = None,
    edits: Place | None = None,
    labels: str | Path | None = None,
    channels: str | Path | None = None,
    fps: float | None = None,
    profiles: Iterable[str | Path] = (),
    workers: int | None = None,
    cluster: str | None = None,
    progress: Progress = silent,
) -> AuditResult | MixedAudit:
    """Report what a dataset holds, what is wrong with it, and which takes to watch. Or several, or a folder of them.

    It writes the report to `html`, a line for each episode to `csv`, and the spoilt episodes to `exclusions`.
    `trainer` is the command's `--for`.
    """
    target = find_target(trainer)
    stated = read_channels_file(channels)
    methods = read_profiles(profiles)
    if meta_only:
        describes_values = stated != ChannelsFile(
            format_version=stated.format_version,
            action_columns=stated.action_columns,
            state_columns=stated.state_columns,
        )
        unused = {"--cluster": cluster, "what --channels says of the values": describes_values}
        refuse_unused(unused, "with --meta-only, which reads no rows")
    refuse_same_file({"--html": html, "--csv": csv, "--exclusions": exclusions})
    sources = open_sources(dataset, stated.columns, fps, lenient=True)
    sources = replace(sources, corpus=with_edits(sources.corpus, edits))
    corpus = sources.corpus
    if len(corpus.edits.exclude) == len(corpus.meta.episodes):
        raise UsageError(f"{edits} excludes every episode.\nExclude fewer.")
    if isinstance(corpus, Mixture):
        refuse_unused(
            {"--labels": labels, "--channels": channels, "--edits": edits}, "on sources that cannot form one corpus"
        )
    checked = cameras_named(corpus, cameras)
    request = AuditRequest(
        stated, methods, target, checked, partial(Commands.for_corpus, fps=fps, channels=channels, edits=edits)
    )
    roots = [part.root for part in corpus.parts]
    for path in filter(None, (csv, exclusions)):
        check_file(Path(path), roots)
    if html:
        check_page(Path(html), roots)
    with Job(
        lambda: ("audit", fingerprint(corpus), stated, checked and sorted(checked)), Workers(workers, cluster), progress
    ) as job:
        result = audit_sources(sources, labels, request, None if meta_only else job)
        if html:
            from demosmith.report.audit import audit_page  # loads Jinja2

            save_page(Path(html), audit_page(result))
        if csv:
            write_file(
                Path(csv),
                csv_text(("source",) * isinstance(result, MixedAudit) + EPISODE_COLUMNS, result.episode_rows()),
            )
        if exclusions:
            write_file(Path(exclusions), result.exclusions())
    return result
