"""Run lerobot's own training script on `Debiased` datasets."""

import functools
import importlib
import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from typing import Any
from unittest.mock import patch

from demosmith.corpus.places import as_remote, hub_revision
from demosmith.corpus.targets import LEROBOT
from demosmith.errors import UsageError
from demosmith.retiming.plan import Plan
from demosmith.trainers.checkpoints import record_plan, with_plan_record
from demosmith.trainers.debiased import Debiased


@dataclass(frozen=True)
class Release:
    """The training `script`, the `factory` in it that makes the datasets, and the `format` that they must have."""

    script: str
    factory: str
    format: str


_SINGLE = Release("lerobot.scripts.lerobot_train", "make_dataset", "v3.0")
_SPLIT = Release("lerobot.scripts.lerobot_train", "make_train_eval_datasets", "v3.0")
RELEASES = {
    "0.3": Release("lerobot.scripts.train", "make_dataset", "v2.1"),
    "0.4": _SINGLE,
    "0.5": _SINGLE,
    "0.6": _SPLIT,
    "0.7": _SPLIT,
}


def train_with_lerobot(plan: Plan, arguments: Sequence[str]) -> None:
    release = _installed_release(plan)
    arguments = _with_dataset(plan, arguments, release)
    try:
        script = importlib.import_module(release.script)
    except ImportError as error:
        raise UsageError(
            f"lerobot's training script does not load: {error}.\nInstall it with: pip install 'lerobot[training]'"
        ) from error
    factory = getattr(script, release.factory)

    @functools.wraps(factory)
    def debiased(config: Any) -> Any:
        record_plan(config, plan)
        datasets = factory(config)
        _fetch_scores(config, datasets[0] if isinstance(datasets, tuple) else datasets, plan)
        if isinstance(datasets, tuple):
            return tuple(None if dataset is None else Debiased(dataset, plan) for dataset in datasets)
        return Debiased(datasets, plan)

    # lerobot parses the arguments into the class with which its `train` is annotated.
    annotations = script.train.__wrapped__.__annotations__
    with (
        patch.dict(annotations, cfg=with_plan_record(annotations["cfg"])),
        patch.object(script, release.factory, debiased),
        patch.object(sys, "argv", ["lerobot-train", *arguments]),
    ):
        script.main()


def _fetch_scores(config: Any, dataset: Any, plan: Plan) -> None:
    """Reward weighting looks frames up by number, so its scores must be at hand to be retimed."""
    weighting = getattr(config, "sample_weighting", None)
    if name := getattr(weighting, "score_name", None):
        importlib.import_module("lerobot.datasets").load_scores_info(dataset, name)
    elif getattr(config, "use_rabc", False) or getattr(weighting, "type", None) == "rabc":
        raise UsageError(
            "this reward weighting reads a progress file, which numbers the recorded frames.\n"
            "Use a score of lerobot 0.7, or compute the progress on an export: "
            f"{_export_command(plan)} --plan {shlex.quote(str(plan.folder))}"
        )


def _installed_release(plan: Plan) -> Release:
    try:
        installed = version("lerobot")
    except PackageNotFoundError as error:
        raise UsageError(
            f"lerobot is not installed beside demosmith, in {sys.prefix}.\n"
            "Install demosmith into lerobot's environment, and run it from there."
        ) from error
    release = RELEASES.get(".".join(installed.split(".")[:2]))
    if release is None:
        raise UsageError(
            f"lerobot {installed} is installed, and demosmith knows {', '.join(RELEASES)}.\n"
            f"Any version can train on an export: {_export_command(plan)} --plan {shlex.quote(str(plan.folder))}"
        )
    return release


def _with_dataset(plan: Plan, arguments: Sequence[str], release: Release) -> list[str]:
    """The arguments, with options added that name the plan's dataset, unless they name a copy of it."""
    is_remote = (_option(arguments, "job.target") or "local") != "local"
    if is_remote or (_option(arguments, "dataset.streaming") or "").lower() == "true":
        raise UsageError(
            "a remote job or a streamed dataset would bypass the plan.\n"
            f"Train on an export instead: {_export_command(plan)} --plan {shlex.quote(str(plan.folder))}"
        )
    root = _option(arguments, "dataset.root")
    if root is None and _option(arguments, "config_path") and _option(arguments, "resume"):
        return list(arguments)
    if root is None and len(plan.sources) > 1:
        raise UsageError(
            "the plan is for several datasets, and lerobot-train reads one.\n"
            "Merge them with `demosmith export`, then add --dataset.root=NEW."
        )
    if root is None and not plan.source.exists():
        raise UsageError(
            f"the plan's dataset is not at {plan.source}.\nGive its new place after the --, as --dataset.root=FOLDER."
        )
    plan = Plan(plan.folder, root or plan.source)
    if plan.corpus.meta.version[:2] != release.format[:2]:
        raise UsageError(
            f"this lerobot reads {release.format}, and {plan.source} is {plan.corpus.meta.version}.\n"
            f"Convert it with `{_export_command(plan)} --format {release.format}`, then add --dataset.root=NEW. The "
            "plan still fits."
        )
    if plan.corpus.action.columns != (LEROBOT.action,):
        raise UsageError(
            f"lerobot's policies find no column `{LEROBOT.action}` in {plan.source}.\n"
            f"Convert it with `{_export_command(plan)} --for lerobot --format {release.format}`, then add "
            "--dataset.root=NEW. The plan still fits."
        )
    defaults = _dataset_options(plan)
    added = [f"--{name}={value}" for name, value in defaults.items() if _option(arguments, name) is None]
    return [*added, *arguments]


def _dataset_options(plan: Plan) -> Mapping[str, object]:
    if on_hub := hub_revision(plan.source):
        return dict(zip(("dataset.repo_id", "dataset.revision"), on_hub, strict=True))
    if as_remote(plan.source):
        raise UsageError(
            f"lerobot cannot read {plan.source}.\nFetch it with `{_export_command(plan)}`, then add --dataset.root=NEW."
        )
    name = re.sub(r"[^\w.-]", "_", plan.source.name, flags=re.ASCII)
    return {"dataset.root": plan.source, "dataset.repo_id": f"local/{name}"}


def _option(arguments: Sequence[str], option: str) -> str | None:
    for position, argument in enumerate(arguments):
        name, equals, value = argument.partition("=")
        if name == f"--{option}":
            return value if equals else next(iter(arguments[position + 1 :]), "")
    return None


def _export_command(plan: Plan) -> str:
    return f"demosmith export {shlex.quote(str(plan.source))} --out NEW"
