"""`demosmith audit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Context, Exit, Option

import demosmith
from demosmith.api.arguments import refuse_unused
from demosmith.cli import options
from demosmith.cli.terminal import progress_bar, say, say_json, say_table

if TYPE_CHECKING:
    from demosmith.auditing.mixed import MixedAudit
    from demosmith.auditing.result import AuditResult


def audit(
    context: Context,
    dataset: options.Sources,
    html: options.Html = None,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write a line for each episode.")] = None,
    exclusions: Annotated[
        Path | None, Option(metavar="FILE", help="Write the spoilt episodes, for --exclude in export and debias.")
    ] = None,
    trainer: options.For = None,
    meta_only: Annotated[bool, Option("--meta-only", help="Open no table or video.")] = False,
    cameras: Annotated[list[str] | None, Option(metavar="NAMES|none", help="Check only these cameras.")] = None,
    edits: options.Edits = None,
    labels: options.Labels = None,
    channels: options.Channels = None,
    fps: options.Fps = None,
    profile: options.Profiles = None,
    workers: options.Workers = None,
    cluster: options.Cluster = None,
    json: options.Json = False,
) -> None:
    """Say what a corpus holds, what is wrong with it, and which takes to watch. An error gives exit status 1."""
    refuse_unused({"--profile": profile and not (html or json)}, "without --html or --json, which show the method fit")
    keywords = options.keywords(context, "dataset", "profile")
    result = demosmith.audit(dataset, profiles=profile or (), progress=progress_bar, **keywords)
    if json:
        say_json(result.to_dict())
    else:
        _say_audit(result, exclusions)
        if html:
            say(f"Report: {html}")
    raise Exit(int(result.has_errors))


def _say_audit(result: "AuditResult | MixedAudit", exclusions: Path | None) -> None:
    from demosmith.report import audit_wording, source_wording  # keeps --help quick

    for title, own in result.sections:
        if len(result.sections) > 1:
            say(f"━━ {title}")
        say("\n".join(audit_wording.audit_lines(own, exclusions)) + "\n" * (len(result.sources) > 1))
    if len(result.sources) > 1:
        say_table(source_wording.SOURCE_COLUMNS, source_wording.source_rows(result), source_wording.SOURCE_WORDS)
    for sentence in source_wording.source_sentences(result):
        say(sentence)
    if len(result.sections) > 1:
        say(f"In all: {audit_wording.verdict(result)}")
