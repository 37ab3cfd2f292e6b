"""Renders the displayed frame again at any size, for saving or copying. It is thread-safe."""

import cv2
import numpy as np
from PyQt5.QtCore import QRectF
from PyQt5.QtGui import QPainter

from foveate import overlay
from foveate.frame import Image
from foveate_app.player.gaze.source_fixations import GazeStyle, SourceFixations
from foveate_app.player.rendering.renderer import (
    RenderedFrame,
    RenderedPane,
    fit_frame_to_pane,
    render_frame_image,
    render_pane,
)
from foveate_app.window.video.gaze.painting import paint_gaze
from foveate_app.window.video.viewport import Viewport
from foveate_app.window.widgets.images import as_qimage

# The length of a pane's longer side at which fixation dots have their on-screen size.
_NOMINAL_SIDE_PIXELS = 1000
_MIN_DOT_SCALE = 0.5


def count_snapshot_panes(
    rendered_frame: RenderedFrame, source_fixations: SourceFixations | None, gaze_style: GazeStyle
) -> int:
    """Return the number of panes in a snapshot.

    `rendered_frame`, `source_fixations` and `gaze_style` are as for `render_snapshot`.
    """
    if source_fixations and gaze_style.side_by_side:
        return len(rendered_frame.panes) + 1
    return len(rendered_frame.panes)


def render_snapshot(
    rendered_frame: RenderedFrame,
    source_fixations: SourceFixations | None,
    gaze_style: GazeStyle,
    width: int | None = None,
) -> Image:
    """Return the panes side by side, without zoom, as one BGR image. Several have captions.

    Args:
        rendered_frame: The displayed frame.
        source_fixations: The fixations to include, or None.
        gaze_style: How to paint the fixations.
        width: The width of the whole image in pixels, at least 1 for each pane. None gives each
            pane the size of the frame.
    """
    frame = rendered_frame.frame
    options = rendered_frame.render_options
    frame_width, frame_height = frame.size
    pane_count = count_snapshot_panes(rendered_frame, source_fixations, gaze_style)
    pane_width, padding_width = divmod(width or pane_count * frame_width, pane_count)
    pane_size = (pane_width, max(round(pane_width * frame_height / frame_width), 1))
    images = [_render_padded_pane(pane, rendered_frame, pane_size) for pane in rendered_frame.panes]
    if source_fixations:
        if gaze_style.side_by_side:
            gaze_images = [render_frame_image(frame, pane_size, options.mirror, exact_colours=True)]
            images += gaze_images
        else:
            # The fixations do not apply to the pane of a comparison source.
            gaze_images = [
                image
                for image, pane in zip(images, rendered_frame.panes, strict=True)
                if pane.frame is frame
            ]
        pane_rect = QRectF(0, 0, *pane_size)
        viewport = Viewport(pane_rect, frame.size, options.mirror, pane_rect)
        dot_scale = max(max(pane_size) / _NOMINAL_SIDE_PIXELS, _MIN_DOT_SCALE) * options.mark_scale
        fixations = source_fixations.get_frame_fixations(frame.index)
        for image in gaze_images:
            paint_device = as_qimage(image)
            with QPainter(paint_device) as painter:
                paint_gaze(painter, fixations, gaze_style, viewport, dot_scale)
    if pane_count > 1:
        captions = [
            rendered_frame.describe_side(pane_index) or "Model"
            for pane_index in range(len(rendered_frame.panes))
        ]
        for image, caption in zip(images, [*captions, "Viewers"], strict=False):
            overlay.draw_caption(image, caption)
    padded_image = np.pad(np.hstack(images), ((0, 0), (0, padding_width), (0, 0)), mode="edge")
    return np.asarray(cv2.cvtColor(padded_image, cv2.COLOR_BGRA2BGR))


def _render_padded_pane(
    pane: RenderedPane, rendered_frame: RenderedFrame, pane_size: tuple[int, int]
) -> Image:
    """Return `pane` in BGRA, padded with black to `pane_size` if its aspect ratio differs."""
    pane_width, pane_height = pane_size
    width, height = fit_frame_to_pane(pane_size, pane.frame, rendered_frame.frame)
    image = np.zeros((pane_height, pane_width, 4), np.uint8)
    image[:height, :width], _ = render_pane(
        pane.frame,
        pane.result,
        (width, height),
        rendered_frame.render_options,
        pane.source_id,
        exact_colours=True,
    )
    return image
