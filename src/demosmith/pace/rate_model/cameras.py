"""Which cameras the rate model may look through."""

from demosmith.corpus import Corpus, choose_cameras
from demosmith.errors import UsageError
from demosmith.retiming.settings import Inputs, Settings


def usable_cameras(corpus: Corpus, settings: Settings) -> list[str]:
    """The colour cameras that have files, of those that were asked for."""
    if settings.encoder.lower() == "none" or settings.inputs is Inputs.POSE:
        return []
    chosen = choose_cameras(corpus, settings.cameras)
    for camera in chosen:
        if camera.depth or not camera.present:
            cause = "holds depth, not colour" if camera.depth else "is declared but has no files"
            if settings.cameras:
                raise UsageError(f"camera {camera.name} {cause}.\nChoose other --cameras, or use --encoder none.")
            corpus.notes.add(f"Camera {camera.name} {cause}, so it is left out.")
    usable = [camera.name for camera in chosen if camera.present and not camera.depth]
    if settings.inputs and not usable:
        raise UsageError(
            f"--inputs {settings.inputs} needs a colour camera, and the dataset has none with files.\n"
            "Use --inputs pose."
        )
    return usable
