"""Panes, against the library's overlay on the converted frame."""

import numpy as np
import pytest

from foveate import Attention, Frame, overlay
from foveate.stimuli import two_discs
from foveate_app.player.rendering.renderer import RenderOptions, render_frame_image, render_pane

PANE_SIZE = (400, 225)


@pytest.mark.parametrize("view", overlay.VIEWS)
def test_pane_equals_overlay_on_frame_image(view):
    frame = Frame(two_discs())
    result = Attention().look(frame)
    expected = render_frame_image(frame, PANE_SIZE, mirror=False)
    overlay.paint(expected, result, view, steady=False)

    actual, _ = render_pane(frame, result, PANE_SIZE, RenderOptions(view=view), "source")

    np.testing.assert_array_equal(actual, expected)
