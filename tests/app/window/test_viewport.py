"""Tests of the viewports, which map between frame coordinates and screen coordinates."""

from types import SimpleNamespace

import numpy as np
import pytest

from foveate_app.player.rendering.renderer import RenderOptions, compute_pane_size
from foveate_app.window.video.viewport import Zoom, compute_viewports


@pytest.mark.parametrize("device_pixel_ratio", [1, 2, 3])
def test_viewports_align_to_device_pixels_and_points_round_trip(device_pixel_ratio):
    rng = np.random.default_rng(device_pixel_ratio)
    for _ in range(200):
        frame_size = tuple(rng.integers(1, 4000, 2).tolist())
        view_size = tuple((device_pixel_ratio * rng.integers(200, 1500, 2)).tolist())
        frame = SimpleNamespace(size=frame_size)
        panes = [SimpleNamespace(frame=frame)] * rng.integers(1, 3)
        render_options = RenderOptions(mirror=bool(rng.integers(2)))
        rendered_frame = SimpleNamespace(frame=frame, panes=panes, render_options=render_options)
        viewports = compute_viewports(
            rendered_frame, view_size, device_pixel_ratio, Zoom(), has_gaze_pane=False
        )
        expected_pane_size = compute_pane_size(frame_size, view_size, len(panes))
        for viewport in viewports:
            x, y, width, height = np.array(viewport.image_rect.getRect()) * device_pixel_ratio
            assert (x, y) == pytest.approx((round(x), round(y)))
            assert (width, height) == pytest.approx(expected_pane_size)
            assert 0 <= x <= view_size[0] - width + 1e-6
            assert 0 <= y <= view_size[1] - height + 1e-6
            frame_point = tuple(rng.uniform(0, np.subtract(frame_size, 1)))
            screen_point = viewport.to_screen_point(*frame_point)
            assert viewport.to_frame_point(screen_point) == pytest.approx(frame_point)
            assert viewport.to_frame_rectangle(viewport.image_rect) == (0, 0, *frame_size)
