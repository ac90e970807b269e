"""A result as a small piece of HTML without scripts. It has what the command prints."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from demosmith.auditing.result import AuditResult
from demosmith.corpus.statistics import Statistics
from demosmith.errors import some_of
from demosmith.evaluation.scaling import ScalingResult
from demosmith.evaluation.trials.analysis import TrialsReport
from demosmith.evaluation.trials.power import TrialsPlan
from demosmith.pace.estimate import Estimate
from demosmith.pace.result import DebiasResult
from demosmith.report import audit_wording, dataset_wording, evaluation_wording, wording
from demosmith.report.pages import fragment

if TYPE_CHECKING:
    from demosmith.exporting.result import ExportResult
    from demosmith.subsets.result import Subset

MAX_ROWS = 60
Table = tuple[Sequence[str], Iterable[Sequence[Any]]]


def audit(result: AuditResult) -> str:
    findings = [[f.severity, f.id, f"{f.title}. {f.evidence}", f.remedy] for f in result.findings]
    tables = [((), audit_wording.composition_lines(result.composition)), (["", "Id", "Finding", "Remedy"], findings)]
    return _html(f"Audit: {audit_wording.verdict(result)}", [audit_wording.size_line(result)], tables, result.notes)


def debias(result: DebiasResult) -> str:
    return _html(f"Plan {result.plan.name}", wording.summary_lines(result), notes=result.notes)


def estimate(result: Estimate) -> str:
    return _html("Estimate", wording.estimate_lines(result))


def subset(result: "Subset") -> str:
    lines = [f"Episodes {some_of(result.episodes, 50)}."]
    return _html(f"Subset by {result.strategy}", lines, [dataset_wording.subset_table(result)], result.notes)


def export(result: "ExportResult") -> str:
    return _html("Export", dataset_wording.export_lines(result), notes=result.notes)


def statistics(result: Mapping[str, Statistics]) -> str:
    return _html("Statistics", (), [dataset_wording.statistics_table(result)], getattr(result, "notes", ()))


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
