"""The audit's checks, as `module:Class`. They run in this order, and findings of one severity are listed in it."""

from pkgutil import resolve_name

from demosmith.auditing.check import Check

_NAMES = (
    "metadata:MetadataCheck",
    "files:FileCheck",
    "loader_view:LoaderViewCheck",
    "annotations:AnnotationCheck",
    "tasks:TaskCheck",
    "spelling:SpellingCheck",
    "success:SuccessCheck",
    "columns:ColumnCheck",
    "timestamps:TimestampCheck",
    "values:ValueCheck",
    "column_order:ColumnOrderCheck",
    "directions:DirectionCheck",
    "calibration:CalibrationCheck",
    "takes:TakeCheck",
    "jumps:JumpCheck",
    "repeats:RepeatCheck",
    "stops:StopCheck",
    "stuck_sensors:StuckSensorCheck",
    "tracking:TrackingCheck",
    "idling:IdlingCheck",
    "duplicates:DuplicateCheck",
    "rotations:RotationCheck",
    "unclear_channels:UnclearChannelCheck",
    "statistics:StatisticsCheck",
    "videos:VideoCheck",
    "pictures:PictureCheck",
    "camera_setup:CameraSetupCheck",
    "video_lag:VideoLagCheck",
    "trainer:TrainerCheck",
)
CHECKS: list[Check] = [resolve_name(f"{__name__}.{name}")() for name in _NAMES]
FAULTS = [fault for check in CHECKS for fault in check.faults]
