"""Every kind of fault that the audit knows. A name here, in lower case with hyphens, is a stable id."""

from enum import Enum
from typing import Literal, NamedTuple

Severity = Literal["error", "warning", "note"]


class Description(NamedTuple):
    """A fault that `spoils` its episodes is a reason to leave them out."""

    severity: Severity
    title: str
    remedy: str
    spoils: bool = False


_REPAIR = "`demosmith export` writes a repaired copy."
_RESTORE = "Without a backup these episodes are lost. `demosmith export` saves the rest, once they are left out."
_LEAVE_OUT = "Leave the episodes out."
_NEW_STATISTICS = "`demosmith stats --out FILE` computes true ones, and `demosmith export` stores them."


class Fault(Enum):
    # Metadata and files
    DAMAGED_METADATA = Description(
        "error", "Metadata cannot be read", "`demosmith export` writes a copy, with what the rows prove rebuilt."
    )
    LOST_EPISODES = Description(
        "error", "Episodes are lost, as when a recorder crashes", "`demosmith export` saves the rest.", True
    )
    WRONG_TOTALS = Description("error", "The stated totals are not those of the episodes", _REPAIR)
    STALE_COUNTS = Description("note", "Counts that loaders do not rely on are wrong", _REPAIR)
    NUMBERING = Description("warning", "Episodes are not numbered from 0 without gaps, as lerobot assumes", _REPAIR)
    ROW_RANGES = Description("error", "Row ranges in the metadata are wrong", _REPAIR)
    WRONG_FILE = Description("error", "The metadata points at the wrong data file", _REPAIR)
    MISSING_FILE = Description("error", "Files are missing", f"Fetch them, if this is a partial copy. {_RESTORE}", True)
    POINTER_FILE = Description(
        "error",
        "Files are Git LFS pointers, or empty",
        "`git lfs pull` fetches what a pointer stands for. Leave out the episodes of an empty file.",
        True,
    )
    UNREADABLE = Description("error", "Files cannot be read", _RESTORE, spoils=True)
    UNLISTED_DATA = Description(
        "warning", "There is data that no episode lists", "List it in the metadata, or remove it."
    )
    ABSENT_CAMERA = Description(
        "error", "A camera is declared but has no files", f"Fetch them, if this is a partial copy. Otherwise {_REPAIR}"
    )
    ANNOTATION_RANGES = Description("warning", "Annotated ranges do not fit their episodes", "Correct the annotations.")
    TASK_CONFLICT = Description(
        "warning",
        "The list of episodes and the rows name different tasks",
        "Loaders go by the rows. If those are right, `demosmith export` writes a list that agrees.",
    )
    SHARED_TASK_TEXT = Description(
        "warning",
        "Different tasks share one text",
        "Give each a text of its own, if the policy reads language. `demosmith debias` keeps the pace of each.",
    )
    FAILED_EPISODE = Description("warning", "Episodes are marked as failed", _LEAVE_OUT, spoils=True)
    NO_LANGUAGE = Description("note", "Episodes have no task text", "Add one, if the policy reads language.")
    NONSTANDARD = Description("note", "The dataset departs from its format in a way that demosmith reads", _REPAIR)
    # Rows
    WRONG_LENGTH = Description("error", "Tables differ in length from the metadata", _REPAIR)
    MISSING_COLUMN = Description("error", "A column that loaders need is missing", _REPAIR)
    WRONG_INDICES = Description("error", "A column of indices is wrong", _REPAIR)
    UNKNOWN_TASK = Description("error", "Rows name a task that is not listed", "Add it to the list of tasks.", True)
    CLOCK_RESTART = Description("error", "The clock goes back, as when two takes share an index", _LEAVE_OUT, True)
    DROPPED_FRAMES = Description(
        "warning",
        "Frames were dropped, so the robot seems faster than it was",
        "`demosmith debias` goes by the timestamps, and `demosmith export` fills the frames in.",
    )
    TIMESTAMPS = Description(
        "warning", "Timestamps are not frame ÷ fps, so loaders fail or take wrong pictures", _REPAIR
    )
    # Signals
    NOT_FINITE = Description("error", "Values are NaN or infinite", "Repair them, or leave the episodes out.", True)
    OTHER_UNITS = Description(
        "error", "Episodes are in other units than the rest", "Convert them, or leave them out.", True
    )
    STUCK_SENSOR = Description("warning", "A reading is stuck while the robot is told to move", _LEAVE_OUT, spoils=True)
    UNFOLLOWED_COMMAND = Description("warning", "The state never follows a command", "Check that joint's calibration.")
    OUT_OF_STEP = Description("warning", "Action and state are out of step", _LEAVE_OUT, spoils=True)
    NO_MOTION = Description("warning", "Nothing moves", _LEAVE_OUT, spoils=True)
    DUPLICATE = Description("warning", "Episodes repeat earlier ones exactly", "Leave the copies out.", spoils=True)
    QUATERNION_FLIPS = Description(
        "warning",
        "A quaternion changes sign, which a policy sees as a jump",
        "Make its sign continuous, or train on another form of rotation.",
    )
    ANGLE_WRAPS = Description(
        "warning",
        "An angle wraps around, which a policy sees as a jump",
        "Calibrate the joint so that its seam lies outside the task, or unwrap it, or leave the episodes out.",
    )
    ACTION_IS_STATE = Description(
        "note", "Actions are copies of the state", "Expect a policy to lag behind, or to stall."
    )
    OPENING_PAUSE = Description(
        "note", "Episodes open with a pause, in which a policy may freeze", "`demosmith debias` drops it."
    )
    SHORT_EPISODE = Description("note", "Episodes are very short for their task", "See whether they were abandoned.")
    UNCLEAR_CHANNELS = Description(
        "note", "The checks that need the channels' meaning were skipped", "Pass --channels."
    )
    # Normalisation
    NO_STATISTICS = Description("warning", "No statistics are stored", _NEW_STATISTICS)
    STALE_STATISTICS = Description("warning", "The stored statistics are not those of the rows", _NEW_STATISTICS)
    WRONG_QUANTILES = Description(
        "warning", "The stored quantiles are wrong, as averages over episodes are", _NEW_STATISTICS
    )
    NEAR_CONSTANT = Description(
        "warning",
        "Channels barely vary, so normalising blows up their noise",
        "Mask them, or give the trainer's normalisation a floor.",
    )
    CONSTANT = Description("note", "Channels never vary", "See that the trainer does not divide by their spread.")
    # Cameras
    VIDEO_OFFSETS = Description("error", "The metadata puts episodes at the wrong place in their video", _REPAIR)
    OFFSET_DRIFT = Description(
        "error", "Frames are further from their stated times than lerobot's loader allows", _REPAIR
    )
    VIDEO_LENGTH = Description(
        "error", "Video and table differ in length, as when a discarded take stays in", _LEAVE_OUT, True
    )
    SPARE_FRAMES = Description("note", "Videos have frames that no row uses", "Nothing needs doing.")
    VIDEO_TIMING = Description("warning", "Videos are not timed at the dataset's frame rate", _REPAIR)
    VIDEO_SIZE = Description(
        "error", "Pictures are not of the declared size", "Correct the size, or leave the episodes out.", True
    )
    BLACK_CAMERA = Description("warning", "A camera is black or blank", "Leave the episodes or the camera out.", True)
    FROZEN_CAMERA = Description(
        "warning", "A camera is frozen while the robot moves", "Leave the episodes or the camera out.", True
    )

    @property
    def id(self) -> str:
        return self.name.lower().replace("_", "-")


# Where an episode shows the first, the others only follow from it.
EXPLAINS = {
    Fault.CLOCK_RESTART: (Fault.TIMESTAMPS, Fault.DROPPED_FRAMES, Fault.WRONG_INDICES),
    Fault.VIDEO_LENGTH: (Fault.VIDEO_OFFSETS, Fault.OFFSET_DRIFT, Fault.VIDEO_TIMING, Fault.SPARE_FRAMES),
    Fault.WRONG_LENGTH: (Fault.ROW_RANGES, Fault.WRONG_INDICES, Fault.VIDEO_OFFSETS, Fault.ANNOTATION_RANGES),
    Fault.DROPPED_FRAMES: (Fault.TIMESTAMPS, Fault.VIDEO_TIMING, Fault.OUT_OF_STEP, Fault.SHORT_EPISODE),
    Fault.UNKNOWN_TASK: (Fault.TASK_CONFLICT,),
    Fault.ROW_RANGES: (Fault.WRONG_INDICES,),
    Fault.OTHER_UNITS: (Fault.STUCK_SENSOR, Fault.OUT_OF_STEP, Fault.NO_MOTION, Fault.OPENING_PAUSE),
    Fault.NO_MOTION: (Fault.DUPLICATE, Fault.OPENING_PAUSE, Fault.OUT_OF_STEP),
    Fault.STUCK_SENSOR: (Fault.OUT_OF_STEP,),
    Fault.BLACK_CAMERA: (Fault.FROZEN_CAMERA,),
}
