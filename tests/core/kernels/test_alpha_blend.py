"""Alpha compositing, against floating-point arithmetic."""

import numpy as np
import pytest

from foveate.kernels.alpha_blend import composite_indexed_layer, composite_sprite


@pytest.mark.parametrize("channel_count", [3, 4])
@pytest.mark.parametrize("seed", range(20))
def test_sprite_compositing_matches_over_operator_and_is_clipped(seed, channel_count):
    rng = np.random.default_rng(seed)
    height, width, sprite_height, sprite_width = rng.integers(1, 150, 4).tolist()
    left, top = rng.integers(-60, 100, 2).tolist()
    opacity = rng.choice([1.0, rng.random()])
    pixels = rng.integers(0, 256, (height, width, channel_count), np.uint8)
    sprite = rng.integers(0, 256, (sprite_height, sprite_width, 4), np.uint8)
    sprite[..., :3] = sprite[..., :3] / 255 * sprite[..., 3:]
    padding = 250
    expected = np.pad(pixels.astype(float), [(padding, padding), (padding, padding), (0, 0)])
    covered = expected[padding + top :, padding + left :][:sprite_height, :sprite_width]
    layer = opacity * sprite
    covered[:] = covered * (1 - layer[..., 3:] / 255) + layer[..., :channel_count]

    composite_sprite(pixels, left, top, sprite, opacity)

    assert np.abs(pixels - expected[padding:-padding, padding:-padding]).max() < 0.51


@pytest.mark.parametrize("channel_count", [3, 4])
def test_sprite_on_view_of_any_width_changes_no_pixel_outside_that_view(channel_count):
    white_sprite = np.full((5, 60, 4), 255, np.uint8)
    for width in range(1, 40):
        pixels = np.zeros((5, 60, channel_count), np.uint8)
        expected = pixels.copy()
        expected[1:4, 2 : 2 + width] = 255
        composite_sprite(pixels[1:4, 2 : 2 + width], -1, -1, white_sprite, 1.0)
        np.testing.assert_array_equal(pixels, expected)


@pytest.mark.parametrize("channel_count", [3, 4])
@pytest.mark.parametrize("seed", range(10))
def test_indexed_compositing_matches_over_operator(seed, channel_count):
    rng = np.random.default_rng(seed)
    height, width = rng.integers(1, 150, 2).tolist()
    pixels = rng.integers(0, 256, (height, width, channel_count), np.uint8)
    indices = rng.integers(0, 256, (height, width), np.uint8)
    opaque_colours = np.column_stack([rng.random((256, 3)), np.ones(256)])
    table = (opaque_colours * np.arange(256)[:, None]).astype(np.uint8)
    layer = table[indices]
    expected = pixels * (1 - layer[..., 3:] / 255) + layer[..., :channel_count]

    composite_indexed_layer(
        pixels.reshape(height, -1), indices, table.view("<u4").ravel(), np.empty(width, np.uint32)
    )

    assert np.abs(pixels - expected).max() <= 0.5
