"""Decide whether the rate model looks at pictures, and through which cameras."""

from collections.abc import Mapping

import numpy as np

from demosmith.corpus import Corpus, choose_cameras
from demosmith.errors import UsageError
from demosmith.pace.draft import Draft
from demosmith.pace.settings import Inputs, Method, Settings

# `warp` uses the model only where alignment fails. Below this share of the motion, the pose serves.
WORTH_ENCODING = 0.25


def usable_cameras(corpus: Corpus, settings: Settings, notes: list[str]) -> list[str]:
    """The colour cameras that have files, of those that were asked for."""
    if settings.encoder.lower() == "none" or settings.inputs is Inputs.POSE:
        return []
    chosen = choose_cameras(corpus, settings.cameras)
    for camera in chosen:
        if camera.depth or not camera.present:
            cause = "holds depth, not colour" if camera.depth else "is declared but has no files"
            if settings.cameras:
                raise UsageError(f"camera {camera.name} {cause}.\nChoose other --cameras, or use --encoder none.")
            notes.append(f"Camera {camera.name} {cause}, so it is left out.")
    usable = [camera.name for camera in chosen if camera.present and not camera.depth]
    if settings.inputs and not usable:
        raise UsageError(
            f"--inputs {settings.inputs} needs a colour camera, and the dataset has none with files.\n"
            "Use --inputs pose."
        )
    return usable


def choose_inputs(settings: Settings, cameras: list[str], drafts: Mapping[int, Draft], notes: list[str]) -> Inputs:
    if not cameras:
        return Inputs.POSE
    if settings.method is Method.WARP:
        trust = np.concatenate([draft.aligned.trust[draft.moving] for draft in drafts.values() if draft.aligned])
        if 1 - trust.mean() > (0 if settings.inputs else WORTH_ENCODING):
            return settings.inputs or Inputs.BOTH
    if settings.method is Method.PAPER:
        return settings.inputs or Inputs.BOTH
    if settings.inputs:
        notes.append(f"No picture was encoded, because --method {settings.method} would not use the result here.")
    return Inputs.POSE
