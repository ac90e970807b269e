"""What the trainer that `--for` names would trip over."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from demosmith.auditing.check import Check, CorpusData, Fault, Occurrence, checked_cameras
from demosmith.auditing.remedies import EXPORT, Remedy, Step
from demosmith.corpus import Corpus
from demosmith.corpus.features import camera_info
from demosmith.corpus.lerobot.metadata import stored_statistics
from demosmith.corpus.relative import stored_relative
from demosmith.corpus.targets import GROOT, LEROBOT, Target, colour_cameras
from demosmith.corpus.vectors import MODALITY_FILE
from demosmith.errors import some_of

FORMAT = Fault("trainer-format", "error", "The trainer does not read this format", EXPORT)
COLUMNS = Fault("trainer-columns", "error", "The trainer looks for columns of other names", EXPORT)
OTHER_NAMES = Fault("trainer-names", "note", "The trainer's configuration must name these columns", EXPORT)
UNLOADABLE = Fault("trainer-features", "warning", "The trainer cannot train on some columns", EXPORT)
VIDEO = Fault("trainer-video", "error", "The trainer may not decode the pictures", EXPORT)
STATISTICS = Fault("trainer-statistics", "error", "The trainer would misread the statistics", EXPORT)
MODALITY = Fault("trainer-modality", "error", "GR00T's description of the columns is missing", EXPORT)
INPUTS = Fault(
    "trainer-inputs", "warning", "The trainer's policies need what is not recorded", Remedy("No export can add it.")
)


class TrainerCheck(Check):
    faults = FORMAT, COLUMNS, OTHER_NAMES, UNLOADABLE, VIDEO, STATISTICS, MODALITY, INPUTS

    def check_corpus(self, data: CorpusData, summary: object) -> Iterator[Occurrence]:
        if not (target := data.target):
            return
        remedy = Remedy("This mends it:", Step.REPAIR, ("--for", target.name))
        for dataset in data.corpus.parts:
            for fault, measured in _obstacles(dataset, target, data.cameras):
                named = measured if dataset is data.corpus else f"in {dataset.root.name}, {measured}"
                found = Occurrence(fault, named, subject=target.title)
                yield found if fault is INPUTS else replace(found, remedy=remedy)


def _obstacles(dataset: Corpus, target: Target, named: Collection[str] | None) -> Iterator[tuple[Fault, str]]:
    meta = dataset.meta
    checked = checked_cameras(dataset, named)
    absent = {camera.name for camera in checked if not camera.present}
    unused = {camera.name for camera in dataset.cameras if camera not in checked}
    features = {key: feature for key, feature in meta.features.items() if key not in absent | unused}
    cameras = colour_cameras(features)
    if not cameras or not (dataset.state.columns or target is LEROBOT):
        yield INPUTS, f"it has no {'state' if cameras else 'colour camera'}"
    readable = ("v3.0",) if target is LEROBOT else ("v2.0", "v2.1")
    if meta.version not in readable:
        older = ", or v2 up to its release 0.3" * (target is LEROBOT)
        yield FORMAT, f"it is {meta.version}, and {target.title} reads LeRobot {' and '.join(readable)}{older}"
    if not meta.version.startswith("v"):
        return
    if changes := [f"{new} for {' + '.join(old)}" for new, old in target.columns(dataset, features).items()]:
        yield COLUMNS if target in (LEROBOT, GROOT) else OTHER_NAMES, f"it expects {some_of(changes)}"
    if unloadable := [*target.unloadable(features), *(() if target is GROOT else sorted(absent))]:
        yield UNLOADABLE, f"depth, nested values or a camera without files in {some_of(unloadable)}"
    for camera in cameras if target.codec else ():
        if features[camera]["dtype"] == "image":
            yield VIDEO, f"{camera} is stored in the tables, and it reads only videos"
        elif camera_info(features[camera]).get("video.codec") == "av1":
            yield VIDEO, f"{camera} is AV1"
    if target is GROOT and not (dataset.root / MODALITY_FILE).is_file():
        yield MODALITY, f"there is no {MODALITY_FILE}"
    if target is GROOT:
        yield from _statistics(dataset)


def _statistics(dataset: Corpus) -> Iterator[tuple[Fault, str]]:
    keys = [*dataset.action.columns, *dataset.state.columns]
    stored = stored_statistics(dataset.meta, keys)
    if all({"q01", "q99"} <= stored.get(key, {}).keys() for key in keys):  # or else it computes them anew
        if any("count" in figures for figures in stored.values()):
            yield STATISTICS, "they have a count, on which its loader up to N1.5 fails"
        if stored_relative(dataset):
            yield STATISTICS, "those of the action are of relative chunks, and it takes them as absolute"
