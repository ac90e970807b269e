"""Decide whether the rate model looks at pictures, and through which cameras."""

from collections.abc import Sequence

from demosmith.corpus import Corpus, choose_cameras
from demosmith.errors import UsageError
from demosmith.pace.targets import Gist
from demosmith.retiming.settings import Inputs, Method, Settings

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


def wants_pictures(settings: Settings, unaligned: float) -> bool:
    """`unaligned` is the share of the motion that matches no other episode's."""
    if settings.method is Method.WARP:
        return unaligned > (0 if settings.inputs else WORTH_ENCODING)
    return settings.method is Method.PAPER


def choose_inputs(settings: Settings, cameras: Sequence[str], gists: Sequence[Gist], notes: list[str]) -> Inputs:
    if cameras and wants_pictures(settings, 1 - sum(own.trust for own in gists) / sum(own.moving for own in gists)):
        return settings.inputs or Inputs.BOTH
    if cameras and settings.inputs:
        notes.append(f"No picture was encoded, because --method {settings.method} would not use the result here.")
    return Inputs.POSE
