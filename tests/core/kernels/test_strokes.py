"""Circles and polylines, against NumPy references."""

from itertools import pairwise

import numpy as np
import pytest

from foveate.kernels.strokes import draw_circle, draw_polyline

HALF_WIDTH = 1.5
BORDER_WIDTH = 2.0
COLOUR = (250, 120, 30)
PEN = HALF_WIDTH, BORDER_WIDTH, COLOUR
IMAGE_SHAPE = (70, 90, 3)
# Each pixel's position as x + iy.
POSITIONS = np.arange(90) + 1j * np.arange(70)[:, None]


def blend_reference_stroke(image, distances, opacity):
    coverage = np.clip(HALF_WIDTH + 0.5 - distances, 0, 1)[..., None]
    border = 0.8 * np.clip((HALF_WIDTH + 0.5 - distances) / BORDER_WIDTH + 1, 0, 1)[..., None]
    stroked = image * (1 - border) * (1 - coverage) + coverage * COLOUR
    return image + opacity * (stroked - image)


@pytest.mark.parametrize("seed", range(20))
def test_solid_circle_matches_distance_field(seed):
    rng = np.random.default_rng(seed)
    image = rng.integers(0, 256, IMAGE_SHAPE, np.uint8)
    x, y, radius, opacity = rng.uniform((-10, -10, 1, 0.2), (100, 80, 50, 1))
    expected = blend_reference_stroke(image, abs(abs(POSITIONS - complex(x, y)) - radius), opacity)
    draw_circle(image, x, y, radius, PEN, 0, opacity)
    assert np.abs(image - expected).max() < 0.51


@pytest.mark.parametrize("dashes_per_octant", [1, 2, 3])
def test_dashed_circle_has_equally_spaced_dashes(dashes_per_octant):
    image = np.zeros((401, 401, 3), np.uint8)
    draw_circle(image, 200.0, 200.0, 190.0, PEN, dashes_per_octant, 1.0)
    turns = np.linspace(0, 1, 2000)
    points = 200 + 200j + 190 * np.exp(2j * np.pi * turns)
    is_drawn = image[np.rint(points.imag).astype(int), np.rint(points.real).astype(int), 0] > 125
    expected = abs((turns * 8 * dashes_per_octant + 0.5) % 1 - 0.5) < 0.55 / 2
    assert (is_drawn == expected).mean() > 0.97


@pytest.mark.parametrize("seed", range(20))
def test_polyline_matches_distance_field(seed):
    rng = np.random.default_rng(seed)
    image = rng.integers(0, 256, IMAGE_SHAPE, np.uint8)
    directions = rng.uniform(0, 7) + rng.uniform(-0.3, 0.3, 8).cumsum()
    points = 45 + 35j + (rng.uniform(3, 15, 8) * np.exp(1j * directions)).cumsum()
    distances = np.inf
    for start, end in pairwise(points):
        fraction = ((POSITIONS - start) / (end - start)).real.clip(0, 1)
        distances = np.minimum(distances, abs(POSITIONS - start - fraction * (end - start)))
    expected = blend_reference_stroke(image, distances, 0.7)
    draw_polyline(image, points.view(float).reshape(-1, 2), PEN, 0.7, 0.7)
    assert np.abs(image - expected).max() < 0.51
