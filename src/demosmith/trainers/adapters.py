"""Make openpi and GO-1 load `Debiased` datasets. Neither has a setting for that, so names are replaced."""

import importlib
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any
from unittest.mock import patch

from demosmith.errors import PlanError, UsageError
from demosmith.retiming.plan import Plan
from demosmith.trainers.debiased import Debiased


class Wrapping:
    """Wraps each dataset with the plan that fits it, and remembers what it has `made`."""

    def __init__(self, plans: Sequence[Plan]) -> None:
        self._plans = plans
        self.made: list[Debiased] = []

    def around(self, loader: Callable[..., Any]) -> Callable[..., Debiased]:
        return lambda *given, **named: self._wrap(loader(*given, **named))

    def _wrap(self, dataset: Any) -> Debiased:
        root = Path(dataset.root).resolve()
        *others, last = sorted(self._plans, key=lambda plan: plan.source != root)
        for plan in others:
            try:
                return self._kept(Debiased(dataset, plan))
            except PlanError:
                if plan.source == root:
                    raise
        return self._kept(Debiased(dataset, last))

    def _kept(self, dataset: Debiased) -> Debiased:
        self.made.append(dataset)
        return dataset


@contextmanager
def openpi(wrapping: Wrapping) -> Iterator[None]:
    """Training and `compute_norm_stats.py` both load through this module, so both see the same samples."""
    module = _trainer_module("openpi.training.data_loader", "lerobot_dataset")
    loaders = module.lerobot_dataset
    replaced = SimpleNamespace(**vars(loaders) | {"LeRobotDataset": wrapping.around(loaders.LeRobotDataset)})
    with patch.object(module, "lerobot_dataset", replaced):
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

    def open_metadata(*given: Any, **named: Any) -> Any:
        opened.append(metadata(*given, **named))
        return opened[-1]

    def open_single(*given: Any, **named: Any) -> Debiased:
        dataset = wrapping.around(single)(*given, **named)
        for meta in opened:
            if Path(meta.root) == Path(dataset.root):
                meta.stats = dataset.stats
        return dataset

    def open_multiple(*given: Any, **named: Any) -> Any:
        # Only while it is built, because pickling needs the class under its own name.
        with patch.object(sys.modules[multiple.__module__], "LeRobotDataset", open_single):
            return multiple(*given, **named)

    with ExitStack() as stack:
        replacements = {
            "LeRobotDataset": open_single,
            "LeRobotDatasetMetadata": open_metadata,
            "MultiLeRobotDataset": open_multiple,
        }
        for name, replacement in replacements.items():
            stack.enter_context(patch.object(module, name, replacement))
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
