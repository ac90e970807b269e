"""The function behind `demosmith audit`."""

from collections.abc import Iterable
from pathlib import Path

from demosmith.api.arguments import refuse_same_file, refuse_unused
from demosmith.auditing.pipeline import audit_corpus
from demosmith.auditing.result import EPISODE_COLUMNS, AuditResult
from demosmith.corpus import Places, open_at_rate
from demosmith.corpus.labels import read_labels
from demosmith.corpus.shards import fingerprint
from demosmith.corpus.targets import find_target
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
    labels: str | Path | None = None,
    channels: str | Path | None = None,
    fps: float | None = None,
    profiles: Iterable[str | Path] = (),
    workers: int | None = None,
    cluster: str | None = None,
    progress: Progress = silent,
) -> AuditResult:
    """Report what a dataset, or several taken as one, holds and what is wrong with it.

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
    corpus = open_at_rate(dataset, stated.columns, fps, lenient=True)
    roots = [part.root for part in corpus.parts]
    for path in filter(None, (csv, exclusions)):
        check_file(Path(path), roots)
    if html:
        check_page(Path(html), roots)
    episode_labels = read_labels(corpus, labels)
    with Job(lambda: ("audit", fingerprint(corpus), stated), Workers(workers, cluster), progress) as job:
        result = audit_corpus(corpus, episode_labels, stated, methods, target, None if meta_only else job)
        if html:
            from demosmith.report.audit import audit_page  # imports plotly

            save_page(Path(html), audit_page(result))
        if csv:
            write_file(Path(csv), csv_text(EPISODE_COLUMNS, result.episode_rows()))
        if exclusions:
            write_file(Path(exclusions), result.exclusions())
    return result
