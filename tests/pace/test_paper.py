import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d

import demosmith
from demosmith.motion.rate import chunk_rates
from demosmith.pace.methods.paper import best_lengths, longest_allowed
from tests import literal
from tests.builders import write_dataset
from tests.neighbours import REAL_SETS, neighbour_r2
from tests.planted import NAMES, following, operators


@given(st.lists(st.integers(0, 3), min_size=1, max_size=50), st.integers(4, 15), st.integers(0, 1000))
def test_the_search_agrees_with_the_literal_one_ties_included(lengths, chunk, seed):
    steps = np.array(lengths, float)
    predicted = np.random.default_rng(seed).integers(0, 4 * chunk, len(steps)) / 2
    expected = [literal.best_length(steps, start, predicted[start], chunk) for start in range(len(steps))]
    assert best_lengths(steps, predicted, chunk, (chunk + 1) // 2, chunk * 3 // 2).tolist() == expected
    assert chunk_rates(steps, chunk).tolist() == [literal.rate(steps, start, chunk) for start in range(len(steps))]


@given(st.lists(st.floats(0, 1), min_size=1, max_size=40), st.integers(2, 12))
def test_the_longest_allowed_length_agrees_with_trying_each(least, chunk):
    def allowed(start, length):
        return max(least[start : start + length]) * (length - 1) <= chunk - 1 + 1e-9

    expected = [max(n for n in range(chunk, 2 * chunk + 1) if allowed(start, n)) for start in range(len(least))]
    assert longest_allowed(np.array(least), chunk, 2 * chunk).tolist() == expected


@pytest.mark.parametrize("relative", [False, True])
@pytest.mark.parametrize("speed_limit", [False, True])
def test_the_plan_agrees_exactly_with_the_literal_rule(tmp_path, relative, speed_limit):
    paths = [take.actions[:, :4] for take in operators(count=5, frames=60, idle=True)]
    actions = [(literal.displacements(path) if relative else path).astype("f4").astype(float) for path in paths]
    root = write_dataset(
        tmp_path / "d", actions, paths if relative else [following(p) for p in paths], names=[n[:7] for n in NAMES[:4]]
    )
    result = demosmith.debias(root, tmp_path / "plan", method="paper", chunk=12, speed_limit=speed_limit)
    assert (len(result.rate_channels), result.notes) == (4, [])
    plan = demosmith.load_plan(tmp_path / "plan")

    steps = actions if relative else [literal.displacements(a) for a in actions]
    up, down = np.vstack(steps).max(axis=0), np.vstack(steps).min(axis=0)
    up, down = (up, down) if relative else (np.maximum(up, -down), -np.maximum(up, -down))
    # One scale for channels in one unit: the speed below which half of the smoothed path is covered.
    speeds = np.sort(
        np.concatenate([np.linalg.norm(gaussian_filter1d(s, 1.2, axis=0, truncate=3), axis=1) for s in steps])
    )
    scale = speeds[np.argmax(np.cumsum(speeds) >= speeds.sum() / 2)]
    predictions = iter(np.load(tmp_path / "plan/frames.npy")["predicted"].tolist())
    seen = set()
    for episode, own in enumerate(steps):
        for frame in range(len(own)):

            def slow_enough(length, own=own, frame=frame):
                hurried = own[frame : frame + length] * (length - 1) / 11
                return not speed_limit or length <= 12 or ((hurried <= up) & (hurried >= down)).all()

            length = literal.best_length(own / scale, frame, next(predictions), 12, slow_enough)
            expected = (literal.resampled_deltas if relative else literal.resampled_positions)(
                actions[episode], frame, length, 12
            )
            chunk, is_pad = plan.chunk(episode, frame)
            np.testing.assert_allclose(chunk[~is_pad], expected[~is_pad], atol=1e-5)
            seen.add(length)
    assert seen == set(range(6, 19))


@pytest.mark.heavy
def test_held_out_rates_are_predicted_at_least_as_well_as_by_nearest_neighbours(tmp_path, demos):
    ours, floors = [], []
    for name, (chunk, arm) in REAL_SETS.items():
        ours.append(demosmith.debias(demos / name, tmp_path / name, method="paper", chunk=chunk, encoder="none").r2)
        floors.append(neighbour_r2(demos / name, chunk, arm))
    assert np.mean(ours) >= np.mean(floors)
