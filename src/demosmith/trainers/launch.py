"""Start a trainer on debiased samples."""

import runpy
import sys
from collections.abc import Sequence
from pathlib import Path
from unittest.mock import patch

from demosmith.compat import StrEnum
from demosmith.corpus.places import Places, as_list
from demosmith.errors import UsageError
from demosmith.retiming.plan import load_plan
from demosmith.trainers import adapters
from demosmith.trainers.lerobot_train import train_with_lerobot


class Trainer(StrEnum):
    LEROBOT = "lerobot"
    OPENPI = "openpi"
    GO1 = "go1"


def train(plan: Places, arguments: Sequence[str], *, trainer: str = Trainer.LEROBOT) -> None:
    """Run `lerobot-train` with `arguments` in this process. For openpi and GO-1, they start with a script."""
    plans = [load_plan(folder) for folder in as_list(plan)]
    if trainer not in tuple(Trainer):
        raise UsageError(f"--trainer is {trainer}.\nChoose one of: {', '.join(Trainer)}.")
    if trainer == Trainer.LEROBOT:
        if len(plans) > 1:
            raise UsageError("lerobot-train reads one dataset.\nGive one --plan, or merge with `demosmith export`.")
        return train_with_lerobot(plans[0], arguments)
    if not arguments or not Path(arguments[0]).is_file():
        raise UsageError(
            f"the first argument after the -- must be a script of {trainer}.\nFor example: -- scripts/train.py CONFIG"
        )
    wrapping = adapters.Wrapping(plans)
    adapter = adapters.openpi if trainer == Trainer.OPENPI else adapters.go1
    search_path = [str(Path(arguments[0]).resolve().parent), *sys.path, str(Path.cwd())]
    with patch.object(sys, "path", search_path), patch.object(sys, "argv", list(arguments)), adapter(wrapping):
        runpy.run_path(arguments[0], run_name="__main__")
    if not wrapping.used:
        raise UsageError(
            f"{arguments[0]} loaded no LeRobot dataset, so the plan was not used.\nChoose a config that reads one."
        )
    return None
