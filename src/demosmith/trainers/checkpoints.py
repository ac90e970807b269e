"""Record the plan in lerobot's checkpoints, so that no run is resumed on other frames.

The record is a field of `train_config.json` that lerobot does not know. So `lerobot-train` alone refuses to resume,
and its message names the field.
"""

from dataclasses import dataclass, field, make_dataclass
from typing import Any

from demosmith.errors import PlanError
from demosmith.files.schemas import check_version
from demosmith.retiming.plan import Plan

FIELD = "resume_with_demosmith_train"
FORMAT_VERSION = 1


@dataclass
class PlanRecord:
    format_version: int = FORMAT_VERSION
    plan: str = ""
    digest: str = ""


def with_plan_record(config_class: type) -> type:
    return make_dataclass(
        config_class.__name__, [(FIELD, PlanRecord, field(default_factory=PlanRecord))], bases=(config_class,)
    )


def record_plan(config: Any, plan: Plan) -> None:
    """Enter the plan in a run's configuration. A run that resumes must have begun on the same one."""
    stored: PlanRecord = getattr(config, FIELD)
    check_version("the checkpoint's record of its plan", stored.format_version, FORMAT_VERSION, PlanError)
    if config.resume and not stored.digest:
        raise PlanError(
            "the checkpoint records no plan, so resuming would change its frames and keep its statistics.\n"
            "Resume it with lerobot-train, or start a new run from its weights with --policy.path. If demosmith 0.1.0 "
            f"trained it on this plan, add --{FIELD}.digest={plan.digest}"
        )
    if config.resume and stored.digest != plan.digest:
        raise PlanError(
            f"the checkpoint was trained on the plan `{stored.plan}`, and {plan.folder} serves other frames.\n"
            "Give that plan, or start a new run from the checkpoint's weights with --policy.path."
        )
    # Only the folder's name, since checkpoints get published.
    setattr(config, FIELD, PlanRecord(FORMAT_VERSION, plan.folder.name, plan.digest))
