"""Which cameras debiasing may look through."""

from demosmith.corpus import Corpus, choose_cameras
from demosmith.errors import UsageError
from demosmith.retiming.settings import Settings


def allowed_cameras(corpus: Corpus, settings: Settings) -> list[str]:
    """The colour cameras that have files, and that the settings allow."""
    if not settings.uses_cameras:
        return []
    chosen = choose_cameras(corpus, settings.cameras)
    return [camera.name for camera in chosen if camera.present and not camera.depth]


def usable_cameras(corpus: Corpus, settings: Settings) -> list[str]:
    """The `allowed_cameras`. Any other is refused if it was asked for, and otherwise named in a note."""
    if not settings.uses_cameras:
        return []
    for camera in choose_cameras(corpus, settings.cameras):
        if camera.depth or not camera.present:
            cause = "holds depth, not colour" if camera.depth else "is declared but has no files"
            if settings.cameras:
                raise UsageError(f"camera {camera.name} {cause}.\nChoose other --cameras, or use --encoder none.")
            corpus.notes.add(f"Camera {camera.name} {cause}, so it is left out.")
    usable = allowed_cameras(corpus, settings)
    if settings.inputs and not usable:
        raise UsageError(
            f"--inputs {settings.inputs} needs a colour camera, and the dataset has none with files.\n"
            "Use --inputs pose."
        )
    return usable
