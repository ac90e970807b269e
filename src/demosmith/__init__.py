"""Remove operators' speed bias from robot demonstrations.

Names load on first use, so that a trainer which only reads a plan imports only NumPy and PyArrow.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from demosmith.api.audit import audit as audit
    from demosmith.api.benchmark import benchmark_budget as benchmark_budget
    from demosmith.api.benchmark import benchmark_compare as benchmark_compare
    from demosmith.api.benchmark import benchmark_goals as benchmark_goals
    from demosmith.api.benchmark import benchmark_progress as benchmark_progress
    from demosmith.api.benchmark import benchmark_q as benchmark_q
    from demosmith.api.benchmark import benchmark_report as benchmark_report
    from demosmith.api.benchmark import benchmark_score as benchmark_score
    from demosmith.api.debias import debias as debias
    from demosmith.api.debias import debias_estimate as debias_estimate
    from demosmith.api.debias import demo as demo
    from demosmith.api.export import export as export
    from demosmith.api.export import push as push
    from demosmith.api.review import review as review
    from demosmith.api.sample import sample as sample
    from demosmith.api.scaling import scaling as scaling
    from demosmith.api.stats import stats as stats
    from demosmith.api.study import study as study
    from demosmith.api.trials import trials_plan as trials_plan
    from demosmith.api.trials import trials_record as trials_record
    from demosmith.api.trials import trials_report as trials_report
    from demosmith.errors import DemosmithError as DemosmithError
    from demosmith.retiming.plan import Plan as Plan
    from demosmith.retiming.plan import load_plan as load_plan
    from demosmith.trainers.debiased import Debiased as Debiased
    from demosmith.trainers.launch import train as train

_NAMES = {
    "api.audit": "audit",
    "api.benchmark": "benchmark_budget benchmark_compare benchmark_goals benchmark_progress "
    "benchmark_q benchmark_report benchmark_score",
    "api.debias": "debias debias_estimate demo",
    "api.export": "export push",
    "api.review": "review",
    "api.sample": "sample",
    "api.scaling": "scaling",
    "api.stats": "stats",
    "api.study": "study",
    "api.trials": "trials_plan trials_record trials_report",
    "errors": "DemosmithError",
    "retiming.plan": "Plan load_plan",
    "trainers.debiased": "Debiased",
    "trainers.launch": "train",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'demosmith' has no attribute {name!r}")
    return getattr(import_module(f"demosmith.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
