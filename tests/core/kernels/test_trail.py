"""Trail resampling, against a NumPy reference."""

import numpy as np
import pytest

from foveate.kernels.trail import resample_trail


@pytest.mark.parametrize("seed", range(20))
def test_resampled_trail_matches_interpolation_by_arc_length(seed):
    rng = np.random.default_rng(seed)
    newest_first = (rng.normal(3, 3, 20) + 1j * rng.normal(0, 3, 20)).cumsum()
    radius, max_length = rng.uniform((1, 10), (20, 120))
    outside = newest_first[np.argmax(abs(newest_first) > radius) :]
    path = np.r_[outside[0] * radius / abs(outside[0]), outside]
    arc_lengths = np.r_[0, abs(np.diff(path)).cumsum()]
    expected = np.interp(np.linspace(0, min(arc_lengths[-1], max_length), 9), arc_lengths, path)
    expected[1:-1] = (expected[:-2] + 2 * expected[1:-1] + expected[2:]) / 4

    transform = -2.0, 0.5, 7.0, -3.0
    positions = newest_first[::-1].copy().view(float).reshape(-1, 2)
    trail = ((positions - transform[2:]) / transform[:2]).astype(np.float32)
    points = np.empty((9, 2))
    assert resample_trail(trail, transform, (0.0, 0.0, radius), max_length, points)
    assert points.view(complex)[:, 0] == pytest.approx(expected)
    assert not resample_trail(trail, transform, (0.0, 0.0, 1000.0), max_length, points)
