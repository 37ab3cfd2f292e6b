"""The slices of a pie chart, against a NumPy reference."""

import numpy as np
import pytest

from foveate.kernels.grid import MAX_LANE_COUNT
from foveate.kernels.pie_chart import composite_pie_chart


@pytest.mark.parametrize("seed", range(20))
def test_slices_match_lookup_by_angle_and_are_clipped(seed):
    rng = np.random.default_rng(seed)
    slice_count = rng.integers(1, 6)
    slices = np.column_stack([rng.integers(0, 256, (slice_count, 3)), rng.random(slice_count)])
    y, x = np.indices((30, 30)) - 14.5
    distances = np.hypot(x, y)
    turns = np.arctan2(x, -y) / (2 * np.pi) % 1
    coverage = np.clip(np.minimum(13 - distances, distances - 4) + 0.5, 0, 1)
    boundaries = np.r_[0, slices[:, 3].cumsum()] / slices[:, 3].sum()
    if slice_count > 1:
        margins = abs(turns[..., None] - boundaries).min(axis=2) * 2 * np.pi * distances
        coverage *= np.clip(margins - 0.5, 0, 1)
    colours = slices[np.searchsorted(boundaries, turns) - 1, :3]
    pie_chart = 255 - coverage[..., None] * (255 - colours)
    is_in_disc = distances < 15
    alpha = 0.8 * is_in_disc[7:27, 4:24, None]
    pixels = rng.integers(0, 256, (20, 20, 3), np.uint8)
    expected = (1 - alpha) * pixels + alpha * pie_chart[7:27, 4:24]

    disc = np.zeros((30, 30, 4), np.uint8)
    disc[is_in_disc] = 255
    angles = np.pad(turns, ((0, 0), (0, MAX_LANE_COUNT))).astype(np.float32)
    geometry = 4.0, 13.0, 2.0
    composite_pie_chart(pixels, -4, -7, disc, angles, geometry, slices.astype(np.float32), 0.8)

    assert np.abs(pixels - expected).max() < 0.51
