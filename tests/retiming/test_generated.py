"""Whatever the kinds, units, widths, names, lags and rates, every value keeps its meaning, or the run stops."""

import numpy as np
import pytest

from demosmith.errors import ChannelError
from tests.retiming.generated import faults, generate
from tests.retiming.rows import resampled, retimed


@pytest.mark.parametrize("seed", range(48))
def test_a_generated_recording_keeps_its_meaning_or_is_refused(tmp_path, seed):
    recording = generate(seed)
    source, fps = recording.write(tmp_path / "d"), recording.fps * (0.5, 2, 1.5)[seed // 6 % 3]
    try:
        found = list(faults(recording, resampled(source, fps), fps))
        if seed < 18:
            # Solved commands leave the recorded ones a little, so that the robot does not. At lag 0, none are solved.
            options = {"lag": 0} if seed % 2 else {}
            found += faults(recording, retimed(source, **options), recording.fps, solved=not options)
    except ChannelError:
        found = ["refused, though a state follows the actions"] * bool(recording.description["state"])
    assert found == [], recording.description


@pytest.mark.parametrize("seed", range(6))
def test_the_judge_of_those_finds_plain_blending_wrong(seed):
    recording = generate(seed)
    halfway = [{} for _ in recording.columns["action"][0].tracks]
    for key, blocks in recording.columns.items():
        for episode, rows in enumerate(halfway if blocks else ()):
            values = np.hstack([block.tracks[episode] for block in blocks], dtype=float)
            rows[key] = np.repeat(values, 2, axis=0)
            rows[key][1:-1:2] = (values[1:] + values[:-1]) / 2
    assert list(faults(recording, halfway, recording.fps))
