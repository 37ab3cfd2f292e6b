"""The position of a disc next to a ring, against NumPy references."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from foveate.kernels.disc_placement import (
    compute_disc_centre,
    find_cheapest_offset,
    integrate_gradient,
)


def compute_integral_image(values):
    return np.pad(values.cumsum(axis=0).cumsum(axis=1), (1, 0)).astype(np.int32)


@pytest.mark.parametrize("seed", range(20))
def test_gradient_integral_matches_range_of_neighbourhoods(seed):
    rng = np.random.default_rng(seed)
    height, width, stride = rng.integers(1, (60, 60, 8)).tolist()
    pixels = rng.integers(0, 256, (height, width, rng.integers(3, 5)), np.uint8)
    samples = np.pad(pixels[::stride, ::stride, 1], 1, mode="edge")
    expected = compute_integral_image(np.ptp(sliding_window_view(samples, (3, 3)), axis=(2, 3)))

    integral = np.zeros_like(expected)
    integrate_gradient(pixels, stride, integral)

    np.testing.assert_array_equal(integral, expected)


@pytest.mark.parametrize("seed", range(20))
def test_cheapest_offset_matches_exhaustive_search(seed):
    rng = np.random.default_rng(seed)
    size = (300, 200)
    ring = tuple(rng.uniform((0, 0, 5), (300, 200, 40)))
    radius = 20
    offsets = rng.uniform(1, 4, 50) * np.exp(1j * rng.uniform(0, 7, 50))
    offset_costs = rng.random(50)
    obstacles = rng.uniform(0, (300, 200, 30, 30, 30, 5), (8, 6))
    gradient = rng.integers(0, 70, (20, 30))
    centres = complex(*ring[:2]) + offsets * (ring[2] / abs(offsets) + radius)
    centres = centres.view(float).reshape(-1, 2).clip(radius, np.subtract(size, radius))
    gaps = (abs(centres[:, None] - obstacles[:, :2]) - obstacles[:, 2:4]).clip(0)
    depths = radius + obstacles[:, 4] - np.linalg.norm(gaps, axis=2)
    columns, rows = (centres // 10).astype(int).T
    windows = sliding_window_view(np.pad(gradient * 1.0, 2, constant_values=np.nan), (5, 5))
    costs = offset_costs + 0.04 * np.nanmean(windows[rows, columns], axis=(1, 2)).clip(max=35)
    costs += np.sqrt((depths / (2 * radius)).clip(0, 1)) @ obstacles[:, 5]

    index, *centre = find_cheapest_offset(
        ring, radius, offsets, offset_costs, obstacles, compute_integral_image(gradient), size
    )

    assert index == costs.argmin()
    assert centre == pytest.approx(centres[index])
    assert compute_disc_centre(ring, radius, offsets[index], size) == pytest.approx(centres[index])
