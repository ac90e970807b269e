"""`scaling`."""

import math
from collections.abc import Sequence
from pathlib import Path

from demosmith.errors import UsageError
from demosmith.evaluation.scaling import ScalingResult, scaling_of
from demosmith.evaluation.score_table import read_scores
from demosmith.files.outputs import save_page


def scaling(
    table: str | Path,
    *,
    targets: Sequence[float] = (),
    baseline: str | None = None,
    stand_in: float | None = None,
    size_column: str | None = None,
    score_column: str | None = None,
    group_column: str | None = None,
    trials_column: str | None = None,
    ignore_columns: Sequence[str] = (),
    html: str | Path | None = None,
) -> ScalingResult:
    """Fit 1 − score = β · demos^α to each group of a `table`, which has a row for each size or for each trial.

    The result gives the data needed for each score in `targets`, and each group's advantage over the `baseline`.
    `stand_in` replaces a size of 0. An unused column that could change the fit is refused unless in `ignore_columns`.
    """
    if odd := [target for target in targets if not 0 <= target <= 1]:
        raise UsageError(f"--target is {odd[0]:g}.\nGive a score from 0 to 1, such as 0.8.")
    if stand_in is not None and not 0 < stand_in < math.inf:
        raise UsageError(f"--stand-in is {stand_in:g}.\nGive a size above 0, such as that of the fine-tuning set.")
    path = Path(table).expanduser()
    observations, notes = read_scores(path, size_column, score_column, group_column, trials_column, ignore_columns)
    if stand_in is not None and all(row.demos for row in observations):
        raise UsageError("--stand-in replaces a size of 0, and the table has none.\nLeave it out.")
    if baseline is not None and len({row.group for row in observations}) < 2:
        raise UsageError("--baseline compares groups, and the table has one.\nLeave it out, or give --group-column.")
    result = scaling_of(observations, stand_in, targets, baseline, notes)
    if html:
        from demosmith.report.scaling import scaling_page  # loads Jinja2

        save_page(Path(html), scaling_page(result))
    return result
