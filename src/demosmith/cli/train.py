"""`demosmith train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import demosmith
from demosmith.trainers.launch import Trainer


def train(
    plan: Annotated[
        list[Path],
        Option("--plan", metavar="PLAN", help="The plan. Repeat it for a trainer that reads several datasets."),
    ],
    arguments: Annotated[
        list[str] | None,
        Argument(metavar="-- ARGS", help="The trainer's own arguments; for openpi and GO-1, its script first."),
    ] = None,
    trainer: Annotated[Trainer, Option(case_sensitive=False, help="Whose training to run.")] = Trainer.LEROBOT,
) -> None:
    """Run lerobot-train, or a script of openpi or GO-1, on debiased samples."""
    demosmith.train(plan, arguments or [], trainer=trainer)
