"""`none`: keep the recorded pace, so that only --pace and --drop-pauses act."""

import numpy as np

from demosmith.arrays import Floats
from demosmith.pace.draft import Draft
from demosmith.pace.methods.base import ClockMethod, Parameters
from demosmith.pace.rate_model.model import Prediction


class RecordedPace(ClockMethod):
    def durations(self, draft: Draft, prediction: Prediction | None, parameters: Parameters) -> Floats:
        return np.where(draft.moving, np.float64(1 / self.settings.pace), draft.durations)


METHOD = RecordedPace
