"""Record the plan in a trainer's checkpoints, so that no run is resumed on other frames.

The record is an entry that the trainer does not know, in the part of a checkpoint that only resuming reads. So the
trainer's own launch fails to resume, and the policy still loads anywhere.
"""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, make_dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

from demosmith.errors import PlanError
from demosmith.files.schemas import check_version
from demosmith.retiming.plan import Plan

FIELD = "resume_with_demosmith_train"
FORMAT_VERSION = 1


@dataclass
class PlanRecord:
    """A field of lerobot's `train_config.json`."""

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


def mark_of(plans: Sequence[Plan]) -> str:
    """The name of the entry, where a checkpoint has no configuration to hold a record."""
    digests = "".join(sorted(plan.digest for plan in plans))
    return f"{FIELD}_v{FORMAT_VERSION}_{hashlib.sha256(digests.encode()).hexdigest()[:24]}"


@contextmanager
def marking_orbax(checkpoints: Any, mark: str) -> Iterator[None]:
    """`checkpoints` is openpi's module of that name."""
    split, merge, restore = checkpoints._split_params, checkpoints._merge_params, checkpoints.restore_state

    def split_params(state: Any) -> tuple[Any, Any]:
        train_state, params = split(state)
        return {mark: train_state}, params

    def restore_state(manager: Any, state: Any, loader: Any, step: int | None = None) -> Any:
        folder = manager.directory / str(manager.latest_step() if step is None else step)
        _check_mark(mark, (folder / "train_state" / "_METADATA").read_text())
        return restore(manager, state, loader, step)

    with patch.multiple(
        checkpoints,
        _split_params=split_params,
        _merge_params=lambda train_state, params: merge(train_state[mark], params),
        restore_state=restore_state,
    ):
        yield


@contextmanager
def marking_optimizer(optimizer_class: Any, mark: str) -> Iterator[None]:
    """For a PyTorch script that saves its optimiser's `state_dict`."""
    save, load = optimizer_class.state_dict, optimizer_class.load_state_dict

    def load_state_dict(optimizer: Any, stored: dict[str, Any]) -> None:
        _check_mark(mark, " ".join(stored))
        load(optimizer, stored[mark])

    with patch.multiple(optimizer_class, state_dict=lambda own: {mark: save(own)}, load_state_dict=load_state_dict):
        yield


@contextmanager
def marking_trainer_state(state_class: Any, mark: str) -> Iterator[None]:
    """For the `TrainerState` of transformers."""
    save = state_class.save_to_json

    def save_to_json(state: Any, path: str) -> None:
        save(state, path)
        Path(path).write_text(
            json.dumps({mark: True, **json.loads(Path(path).read_bytes())}, indent=2), encoding="utf-8"
        )

    def load_from_json(json_path: str) -> Any:
        stored = json.loads(Path(json_path).read_bytes())
        _check_mark(mark, " ".join(stored))
        del stored[mark]
        return state_class(**stored)

    with patch.multiple(state_class, save_to_json=save_to_json, load_from_json=staticmethod(load_from_json)):
        yield


def _check_mark(mark: str, entries: str) -> None:
    if mark not in entries:
        cause = "was trained on another plan" if FIELD in entries else "records no plan"
        raise PlanError(
            f"the checkpoint {cause}, so resuming would change its frames.\n"
            "Resume it as it was started, or begin a new run from its weights."
        )
