"""The patch kernels against naive references, and alignment on images with a known shift."""

import cv2
import numpy as np
import pytest

from foveate.kernels import patches
from foveate.kernels.grid import allocate_pyramids, get_level
from foveate.kernels.jit.decorators import kernel

LEVELS = np.array([(0, 40, 64), (40, 20, 32)])
LEVEL = (0, 40, 64)
OFFSETS = np.arange(patches.TEMPLATE_SIZE) - patches.MAX_WINDOW_RADIUS

sample_patch = kernel(patches.sample_patch)
apply_window = kernel(patches.apply_window)
warp_template = kernel(patches.warp_template)
correlate_patches = kernel(patches.correlate_patches)
compute_isotropy = kernel(patches.compute_isotropy)
align_template = kernel(patches.align_template)
search_template = kernel(patches.search_template)


def make_pyramids(seed):
    pyramids = allocate_pyramids(3, LEVELS)
    noise = np.random.default_rng(seed).normal(0.5, 1, (40, 64, 3))
    get_level(pyramids, LEVELS[0])[:] = cv2.GaussianBlur(noise, (0, 0), 2).transpose(2, 0, 1)
    return pyramids


def make_template(pyramids, centre):
    template = np.empty(patches.TEMPLATE_SHAPE, np.float32)
    sample_patch(pyramids, LEVEL, centre, template)
    apply_window(template, 7.0, 6.0)
    return template


def interpolate_naively(planes, x, y):
    left = int(x)
    top = int(y)
    corners = planes[:, top : top + 2, left : left + 2]
    return corners @ (left + 1 - x, x - left) @ (top + 1 - y, y - top)


@pytest.mark.parametrize("centre", [30.3 + 20.8j, 2.2 + 3.6j, 62.9 + 38.1j, -500 + 900j])
def test_windowed_patch_matches_reference(centre):
    pyramids = make_pyramids(0)
    template = make_template(pyramids, centre)
    for (row, column), weight in np.ndenumerate(template[3]):
        x = centre.real + OFFSETS[column]
        y = centre.imag + OFFSETS[row]
        if 1 <= x <= 62 and 2 <= y <= 38:
            window = max(1 - (OFFSETS[column] / 7) ** 2, 0) * max(1 - (OFFSETS[row] / 6) ** 2, 0)
            expected = [*interpolate_naively(pyramids, x, y), window]
            assert template[:, row, column] == pytest.approx(expected, abs=1e-5)
        else:
            assert weight == 0


def test_warped_template_matches_reference():
    template = make_template(make_pyramids(1), 30 + 20j)
    warped = np.empty_like(template)
    warp_template(template, 0.9 + 0.2j, warped)
    for row, column in np.ndindex(10, 10):
        source = (0.9 + 0.2j) * complex(OFFSETS[column + 3], OFFSETS[row + 3]) + 7.5 + 7.5j
        expected = interpolate_naively(template, source.real, source.imag)
        assert warped[:, row + 3, column + 3] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_correlation_matches_reference(seed):
    pyramids = make_pyramids(seed)
    template = make_template(pyramids, 30 + 20j)
    patch = make_template(pyramids, 30 + seed + 21j)
    weights = (template[3] * patch[3]).ravel()
    covariance = sum(
        np.cov(template[feature].ravel(), patch[feature].ravel(), aweights=weights)
        for feature in range(3)
    )
    expected = covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])
    assert correlate_patches(template, patch) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("seed", range(3))
def test_isotropy_matches_reference(seed):
    template = make_template(make_pyramids(seed), 30 + 20j)
    gradients = np.reshape(np.gradient(template[:3], axis=(1, 2)) * np.sqrt(template[3]), (2, -1))
    tensor = gradients @ gradients.T
    expected = 4 * np.linalg.det(tensor) / np.trace(tensor) ** 2
    assert compute_isotropy(template) == pytest.approx(expected, rel=0.06)


@pytest.mark.parametrize(("align", "distance"), [(align_template, 1.5), (search_template, 4)])
@pytest.mark.parametrize("seed", range(5))
def test_alignment_recovers_centre_despite_gain_and_offset(align, distance, seed):
    pyramids = make_pyramids(seed)
    expected = 30.4 + 19.7j
    template = make_template(pyramids, expected)
    pyramids[:] = 0.6 * pyramids + 0.1
    start = expected + distance * np.exp(1j * seed)
    correlation, centre = align(template, pyramids, LEVEL, start, np.empty_like(template))
    assert correlation > 0.98
    assert abs(centre - expected) < 0.05
