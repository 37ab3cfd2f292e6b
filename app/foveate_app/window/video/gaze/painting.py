"""Paints fixations as dots or as a heat map, at the resolution of the screen or the snapshot."""

import cv2
import numpy as np
from numpy.typing import NDArray
from PyQt5.QtCore import QPointF
from PyQt5.QtGui import QColor, QImage, QPainter, QPen

from foveate.evaluation.metrics import build_fixation_map, compute_scoring_shape
from foveate_app.player.gaze.source_fixations import FrameFixations, GazeStyle
from foveate_app.window.video.viewport import Viewport

# In logical pixels, at a dot scale of 1.
DOT_RADIUS_PIXELS = 5.5
_DOT_OUTLINE_WIDTH_PIXELS = 1.5
# The golden angle as a fraction of a turn. Its multiples keep any number of hues distinct.
_HUE_STEP = 0.381966


def _build_heat_map_colours() -> NDArray[np.uint8]:
    """Return the premultiplied BGRA colour of each 8-bit fixation density, of shape (256, 4)."""
    densities = np.linspace(0, 1, 256)
    # The square root keeps one viewer visible next to a cluster of thirty.
    opacities = np.clip(1.1 * densities**0.5 - 0.1, 0, 0.8)
    # Blue through cyan to white, which differs from the colour scale of the model's heat map.
    stops = (0, 0.5, 1)
    blue = np.full(256, 255)
    green = np.interp(densities, stops, (90, 220, 255))
    red = np.interp(densities, stops, (0, 0, 255))
    alpha = np.full(256, 255)
    return np.asarray(np.column_stack([blue, green, red, alpha]) * opacities[:, None], np.uint8)


_HEAT_MAP_COLOURS = _build_heat_map_colours()


def get_viewer_colour(viewer_index: int) -> QColor:
    """Return the colour of the dots of the viewer with `viewer_index`."""
    return QColor.fromHsvF((0.5 + _HUE_STEP * viewer_index) % 1, 0.7, 1)


def compute_dot_positions(fixations: FrameFixations, viewport: Viewport) -> list[QPointF]:
    """Return the position of each of `fixations` in `viewport`, in logical pixels."""
    # From fractions of the frame to frame pixels, whose origin is the first pixel's centre.
    frame_points = fixations.points * viewport.frame_size - 0.5
    return [viewport.to_screen_point(x, y) for x, y in frame_points]


def paint_gaze(
    painter: QPainter,
    fixations: FrameFixations,
    style: GazeStyle,
    viewport: Viewport,
    dot_scale: float,
) -> None:
    """Paint one frame's fixations over a pane.

    Args:
        painter: Paints on the view or the snapshot.
        fixations: The fixations to paint.
        style: Selects dots or a heat map.
        viewport: The position of the pane.
        dot_scale: Factor on the size of the dots.
    """
    if len(fixations.points) == 0:
        return
    if style.mode == "heat":
        _paint_heat_map(painter, fixations, viewport)
    else:
        _paint_dots(painter, fixations, viewport, dot_scale)


def _paint_dots(
    painter: QPainter, fixations: FrameFixations, viewport: Viewport, dot_scale: float
) -> None:
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QPen(QColor("black"), _DOT_OUTLINE_WIDTH_PIXELS * dot_scale))
    radius = DOT_RADIUS_PIXELS * dot_scale
    positions = compute_dot_positions(fixations, viewport)
    for position, viewer_index in zip(positions, fixations.viewer_indices.tolist(), strict=True):
        painter.setBrush(get_viewer_colour(viewer_index))
        painter.drawEllipse(position, radius, radius)


def _paint_heat_map(painter: QPainter, fixations: FrameFixations, viewport: Viewport) -> None:
    height, width = compute_scoring_shape(viewport.frame_size)
    density = build_fixation_map((height, width), fixations.points)
    colour_indices = cv2.convertScaleAbs(density, alpha=255 / float(density.max()))
    pixels = _HEAT_MAP_COLOURS[np.asarray(colour_indices, np.uint8)]
    if viewport.mirror:
        pixels = pixels[:, ::-1]
    # QImage does not copy this buffer, so it must stay referenced while the image is painted.
    pixel_bytes = pixels.tobytes()
    image = QImage(pixel_bytes, width, height, QImage.Format.Format_ARGB32_Premultiplied)
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    painter.drawImage(viewport.image_rect, image)
    painter.restore()
