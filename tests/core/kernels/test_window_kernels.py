"""The kernels that sample and describe a window, against naive references."""

import numpy as np
import pytest

from foveate.kernels.descriptors import accumulate_histograms, write_layout
from foveate.kernels.window import sample_bgr_window, sample_map_window

pytestmark = pytest.mark.parametrize("seed", range(3))


def make_planes(seed, channel_count, side):
    """Return random planes. The second and third are opponencies, in -0.5..0.5."""
    planes = np.random.default_rng(seed).random((channel_count, side, side), np.float32)
    planes[1:3] -= 0.5
    return planes


def compute_bin_weights(positions, bin_count):
    """Return the linear interpolation weights of `positions`, with the bins as the last axis."""
    return np.maximum(1 - abs(positions[..., None] - np.arange(bin_count)), 0)


def test_window_matches_bilinear_interpolation_with_replicated_edges(seed):
    rng = np.random.default_rng(seed)
    cells = rng.integers(0, 60000, (12, 16, 4), np.uint16)
    to_bgr = (rng.normal(0, 1, (3, 4)) * [1e-5, 1e-5, 1e-5, 0.3]).astype(np.float32)
    origin = tuple(rng.uniform(-4, 4, 2))
    step = tuple(rng.uniform(0.3, 2.5, 2))
    planes = np.empty((3, 9, 11), np.float32)

    sample_bgr_window(cells, to_bgr, origin, step, planes)

    column_weights = compute_bin_weights(np.clip(origin[0] + step[0] * np.arange(11), 0, 15), 16)
    row_weights = compute_bin_weights(np.clip(origin[1] + step[1] * np.arange(9), 0, 11), 12)
    samples = np.einsum("ry,cx,yxk->rck", row_weights, column_weights, cells[..., :3])
    expected = np.clip(samples @ to_bgr[:, :3].T + to_bgr[:, 3], 0, 1)
    np.testing.assert_allclose(planes, expected.transpose(2, 0, 1), atol=1e-5)


def test_coarse_window_preserves_linear_gradient(seed):
    cells = np.zeros((4, 200, 4), np.uint16) + np.arange(200, dtype=np.uint16)[:, None]
    step = np.random.default_rng(seed).uniform(3, 12)
    planes = np.empty((3, 1, 10), np.float32)
    sample_bgr_window(cells, np.eye(3, 4, dtype=np.float32) / 200, (20.3, 1.0), (step, 1.0), planes)
    np.testing.assert_allclose(200 * planes[0, 0], 20.3 + step * np.arange(10), atol=1e-3)


def test_histograms_match_reference(seed):
    planes = make_planes(seed, 3, 14)
    colours = np.zeros((5, 7, 7), np.float32)
    orientations = np.zeros((3, 3, 8), np.float32)
    magnitudes = np.zeros((2, 8), np.float32)

    accumulate_histograms(planes, colours, orientations, magnitudes)

    fractions = (np.arange(12) + 0.5) / 12
    x, y = np.meshgrid(2 * fractions - 1, 2 * fractions - 1)
    centre = np.exp(-(x**2 + y**2) / (2 * 0.3**2))
    surround = np.maximum(abs(x), abs(y)) > 0.67
    inner = planes[:, 1:-1, 1:-1]
    opponencies = compute_bin_weights(6 * (0.599 * inner[1:] / (abs(inner[1:]) + 0.1) + 0.5), 7)
    intensities = compute_bin_weights(3.99 * inner[0], 5)
    expected = np.einsum("yx,yxi,yxj,yxk->ijk", centre, intensities, *opponencies)
    np.testing.assert_allclose(colours, expected, atol=1e-4)

    gradient = 2 * np.array(np.gradient(planes[0]))[:, 1:-1, 1:-1]
    magnitude = np.hypot(*gradient)
    directions = compute_bin_weights(np.arctan2(*gradient) / (2 * np.pi) % 1 * 8, 9)
    directions[..., 0] += directions[..., 8]
    blocks = compute_bin_weights(3 * fractions - 0.5, 3)
    expected = np.einsum("yx,yi,xj,yxk->ijk", magnitude, blocks, blocks, directions[..., :8])
    np.testing.assert_allclose(orientations, expected, atol=1e-4)

    magnitude_bins = compute_bin_weights(np.minimum(9 * np.sqrt(magnitude), 6.99), 8)
    expected = np.einsum("ryx,yxk->rk", [centre, surround], magnitude_bins)
    np.testing.assert_allclose(magnitudes, expected, atol=1e-4)


def test_layout_matches_reference(seed):
    planes = make_planes(seed, 5, 14)
    layout = np.zeros((10, 4, 4), np.float32)

    write_layout(planes, layout)

    weighted = planes * np.reshape([1, 2, 2, 1, 1], (5, 1, 1))
    dy, dx = 2 * np.array(np.gradient(weighted[:3], axis=(1, 2)))
    energies = np.sqrt(abs(np.array([dx, dy, (dx + dy) / 2**0.5, (dx - dy) / 2**0.5])).sum(axis=1))
    mean_energy = energies.mean(axis=0, keepdims=True)
    groups = [weighted[:3], energies - mean_energy, mean_energy, weighted[3:4], weighted[4:]]
    expected = []
    for group, epsilon in zip(groups, (0.1, 0.05, 0.1, 0.1, 0.1), strict=True):
        maps = group[:, 1:-1, 1:-1].reshape(-1, 4, 3, 4, 3).mean(axis=(2, 4))
        maps -= maps.mean(axis=(1, 2), keepdims=True)
        expected.extend(maps / (np.linalg.norm(maps) + epsilon))
    np.testing.assert_allclose(layout, expected, atol=1e-4)


@pytest.mark.parametrize("column_count", [1, 11, 32])
def test_map_window_matches_bilinear_interpolation_and_writes_no_further(seed, column_count):
    rng = np.random.default_rng(seed)
    values = rng.random((12, 16), np.float32)
    origin = tuple(rng.uniform(-4, 4, 2))
    step = tuple(rng.uniform(0.3, 5, 2))
    samples = np.full((10, column_count), -1, np.float32)

    sample_map_window(values, origin, step, samples[:9])

    xs = np.clip(origin[0] + step[0] * np.arange(column_count), 0, 15)
    ys = np.clip(origin[1] + step[1] * np.arange(9), 0, 11)
    expected = compute_bin_weights(ys, 12) @ values @ compute_bin_weights(xs, 16).T
    np.testing.assert_allclose(samples[:9], expected, atol=1e-5)
    assert (samples[9] == -1).all()
