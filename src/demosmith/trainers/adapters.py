"""Make openpi and GO-1 load `Debiased` datasets. Neither has a setting for that, so their loaders are patched."""

import importlib
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any
from unittest.mock import patch

from demosmith.errors import PlanError, UsageError
from demosmith.retiming.plan import Plan
from demosmith.trainers.checkpoints import mark_of, marking_optimizer, marking_orbax, marking_trainer_state
from demosmith.trainers.debiased import Debiased


class Wrapping:
    """Wraps each dataset in `Debiased`, with the plan that fits it. `used` says whether it has wrapped any."""

    def __init__(self, plans: Sequence[Plan]) -> None:
        self._plans = plans
        self.mark = mark_of(plans)
        self.used = False

    def wrap(self, dataset: Any) -> Debiased:
        self.used = True
        root = Path(dataset.root).resolve()
        *others, last = sorted(self._plans, key=lambda plan: plan.source != root)
        for plan in others:
            try:
                return Debiased(dataset, plan)
            except PlanError:
                if plan.source == root:
                    raise
        return Debiased(dataset, last)


@contextmanager
def openpi(wrapping: Wrapping) -> Iterator[None]:
    """Training and `compute_norm_stats.py` both load through this module, so both see the same samples."""
    module = _trainer_module("openpi.training.data_loader", "lerobot_dataset")
    loaders = module.lerobot_dataset
    replaced = SimpleNamespace(**vars(loaders))
    opened: list[Any] = []

    def open_metadata(*args: Any, **kwargs: Any) -> Any:
        opened.append(loaders.LeRobotDatasetMetadata(*args, **kwargs))
        return opened[-1]

    def open_dataset(*args: Any, **kwargs: Any) -> Debiased:
        """Its prompts come from a metadata object that it opens beforehand, which lacks reworded tasks."""
        dataset = wrapping.wrap(loaders.LeRobotDataset(*args, **kwargs))
        while opened:
            opened.pop().tasks = dataset.meta.tasks
        return dataset

    replaced.LeRobotDataset, replaced.LeRobotDatasetMetadata = open_dataset, open_metadata
    checkpoints = _trainer_module("openpi.training.checkpoints", "_split_params", "_merge_params", "restore_state")
    with (
        patch.object(module, "lerobot_dataset", replaced),
        marking_orbax(checkpoints, wrapping.mark),
        marking_optimizer(sys.modules["torch"].optim.AdamW, wrapping.mark),
    ):
        yield


@contextmanager
def go1(wrapping: Wrapping) -> Iterator[None]:
    """GO-1 normalises one dataset with the statistics of a metadata object that it opens beforehand."""
    module = _trainer_module(
        "go1.lerobot.dataset_lerobot", "LeRobotDataset", "LeRobotDatasetMetadata", "MultiLeRobotDataset"
    )
    single = module.LeRobotDataset
    metadata = module.LeRobotDatasetMetadata
    multiple = module.MultiLeRobotDataset
    opened: list[Any] = []

    def open_metadata(*args: Any, **kwargs: Any) -> Any:
        opened.append(metadata(*args, **kwargs))
        return opened[-1]

    def open_single(*args: Any, **kwargs: Any) -> Debiased:
        recorded = single(*args, **kwargs)
        dataset = wrapping.wrap(recorded)
        for meta in opened:
            if Path(meta.root) == Path(recorded.root):
                meta.stats = dataset.stats
        return dataset

    def open_multiple(*args: Any, **kwargs: Any) -> Any:
        # Only while it is built, because pickling needs the class under its own name.
        with patch.object(sys.modules[multiple.__module__], "LeRobotDataset", open_single):
            return multiple(*args, **kwargs)

    transformers = sys.modules.get("transformers")  # which that module imports
    with (
        patch.multiple(
            module, LeRobotDataset=open_single, LeRobotDatasetMetadata=open_metadata, MultiLeRobotDataset=open_multiple
        ),
        marking_trainer_state(transformers.TrainerState, wrapping.mark) if transformers else nullcontext(),
    ):
        yield


def _trainer_module(name: str, *needed: str) -> ModuleType:
    try:
        module = importlib.import_module(name)
    except ImportError as error:
        raise UsageError(
            f"{name} does not load: {error}.\nInstall demosmith into that trainer's environment, and run it from there."
        ) from error
    if missing := [attribute for attribute in needed if not hasattr(module, attribute)]:
        raise UsageError(
            f"this version of {name} has no {missing[0]}, so demosmith does not know it.\n"
            "Train on `demosmith export --plan PLAN --format v2.1` instead."
        )
    return module
