"""A result as a small piece of HTML without scripts. It has what the command prints."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from demosmith.auditing.mixed import MixedAudit
from demosmith.auditing.result import AuditResult
from demosmith.errors import some_of
from demosmith.evaluation.scaling import ScalingResult
from demosmith.evaluation.trials.analysis import TrialsReport
from demosmith.evaluation.trials.power import TrialsPlan
from demosmith.pace.estimate import Estimate
from demosmith.pace.result import DebiasResult
from demosmith.report import audit_wording, dataset_wording, evaluation_wording, source_wording, wording
from demosmith.report.pages import fragment

if TYPE_CHECKING:
    from demosmith.corpus.statistics import DatasetStatistics
    from demosmith.exporting.result import ExportResult
    from demosmith.subsets.result import Subset

MAX_ROWS = 60
Table = tuple[Sequence[str], Iterable[Sequence[Any]]]


def audit(result: AuditResult | MixedAudit) -> str:
    lines = list(source_wording.source_sentences(result))
    tables: list[Table] = []
    if len(result.sources) > 1:
        tables.append((source_wording.SOURCE_COLUMNS, source_wording.source_rows(result)))
    if isinstance(result, AuditResult):
        lines.insert(0, audit_wording.size_line(result))
        tables.append(((), audit_wording.composition_lines(result.composition)))
    findings = [[f.severity, f.id, f"{f.title}. {f.evidence}", f.remedy] for f in result.findings]
    watched = [[watched.episode, "; ".join(watched.sentences)] for watched in result.watch]
    tables += [(["", "Id", "Finding", "Remedy"], findings), (["Watch", "Why"], watched)]
    return _html(f"Audit: {audit_wording.verdict(result)}", lines, tables, result.notes)


def debias(result: DebiasResult) -> str:
    return _html(f"Plan {result.plan.name}", wording.summary_lines(result), notes=result.notes)


def estimate(result: Estimate) -> str:
    return _html("Estimate", wording.estimate_lines(result))


def subset(result: "Subset") -> str:
    lines = [f"Episodes {some_of(result.episodes, 50)}."]
    tables = [dataset_wording.subset_table(result), dataset_wording.mixture_table(result)]
    return _html(f"Subset by {result.strategy}", lines, tables, result.notes)


def export(result: "ExportResult") -> str:
    return _html("Export", dataset_wording.export_lines(result), notes=result.notes)


def statistics(result: "DatasetStatistics") -> str:
    return _html("Statistics", (), dataset_wording.statistics_tables(result), result.notes)


def trials_plan(result: TrialsPlan) -> str:
    return _html("Trials", evaluation_wording.plan_lines(result))


def trials_report(result: TrialsReport) -> str:
    header, *rows = evaluation_wording.score_rows(result)
    return _html("Trials", evaluation_wording.trial_sentences(result), [(header, rows)], result.notes)


def scaling(result: ScalingResult) -> str:
    table = evaluation_wording.FIT_COLUMNS, evaluation_wording.fit_rows(result)
    return _html("Scaling law", evaluation_wording.answer_sentences(result), [table], result.notes)


def any_result(result: Any) -> str:
    """The single values of its JSON form, and a table for each list of records."""
    content = result.to_dict()
    tables: list[Table] = [((), [[name, _text(value)] for name, value in content.items() if _is_single(value)])]
    for name, value in content.items():
        records = value
        if isinstance(value, dict):
            records = [{name: key, **(item if isinstance(item, dict) else {"": item})} for key, item in value.items()]
        if isinstance(records, list) and records and all(isinstance(record, dict) for record in records):
            columns = [column for column, cell in records[0].items() if _is_single(cell)]
            tables.append((columns, [[_text(record.get(column)) for column in columns] for record in records]))
    return _html(type(result).__name__, (), tables, content.get("notes", ()))


def _is_single(value: Any) -> bool:
    """An interval counts as one value."""
    if isinstance(value, list | tuple):
        return len(value) == 2 and all(isinstance(end, float) for end in value)
    return not isinstance(value, dict)


def _text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return " to ".join(map(_text, value[:2]))
    return "–" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def _html(title: str, lines: Iterable[str], tables: Iterable[Table] = (), notes: Iterable[str] = ()) -> str:
    listed = [(header, list(rows)) for header, rows in tables]
    return fragment("notebook.html", title=title, lines=lines, tables=listed, notes=notes, most=MAX_ROWS)
