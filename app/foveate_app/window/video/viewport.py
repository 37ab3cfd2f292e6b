"""The zoom, and the transform between the video view's logical pixels and frame pixels."""

from dataclasses import dataclass

from PyQt5.QtCore import QPointF, QRectF

from foveate.settings import Rectangle
from foveate_app.player.rendering.renderer import (
    PANE_GAP_PIXELS,
    RenderedFrame,
    compute_pane_size,
    fit_frame_to_pane,
)

MAX_ZOOM_FACTOR = 32.0
# The change of the zoom factor for one key press or wheel notch.
ZOOM_STEP_RATIO = 2**0.5
# A smaller factor is rounding error from zooming in and out again, and is reset to 1.
_MIN_ZOOM_FACTOR = 1.001


@dataclass(frozen=True)
class Zoom:
    """How far the panes are magnified, and which point is at their centre.

    Attributes:
        factor: The magnification relative to the size that fits the view; at least 1.
        x: The centre, as a fraction of the displayed image's width.
        y: The centre, as a fraction of the displayed image's height.
    """

    factor: float = 1.0
    x: float = 0.5
    y: float = 0.5

    def scale_around_point(self, ratio: float, x: float, y: float) -> Zoom:
        """Return this zoom scaled by `ratio`, with the normalized point (`x`, `y`) fixed."""
        factor = min(self.factor * ratio, MAX_ZOOM_FACTOR)
        if factor < _MIN_ZOOM_FACTOR:
            return Zoom()
        offset_scale = self.factor / factor
        return Zoom(factor, x + (self.x - x) * offset_scale, y + (self.y - y) * offset_scale)

    def clamp_to_viewport(self, width_fraction: float, height_fraction: float) -> Zoom:
        """Return this zoom with its centre moved so that no avoidable margin is in view.

        The viewport holds `width_fraction` and `height_fraction` of the magnified image.
        """
        x = _clamp_centre(self.x, width_fraction)
        y = _clamp_centre(self.y, height_fraction)
        return Zoom(self.factor, x, y)


def _clamp_centre(centre: float, visible_fraction: float) -> float:
    if visible_fraction >= 1:
        return 0.5
    return min(max(centre, visible_fraction / 2), 1 - visible_fraction / 2)


@dataclass(frozen=True)
class Viewport:
    """The position of one pane in the view.

    A frame point has integer coordinates at pixel centres, whereas a frame rectangle has them at
    pixel edges. Qt points and rectangles are in the view's logical pixels.

    Attributes:
        image_rect: The whole image, which extends beyond the view when it is zoomed.
        frame_size: The (width, height) of the source frame.
        mirror: Whether the image is flipped horizontally.
        visible_rect: The area of `image_rect` that is in view.
    """

    image_rect: QRectF
    frame_size: tuple[int, int]
    mirror: bool
    visible_rect: QRectF

    def to_frame_point(self, point: QPointF) -> tuple[float, float]:
        """Return the frame coordinates (x, y) of `point`, clamped to the frame."""
        x, y = self._to_edge_coordinates(point)
        width, height = self.frame_size
        return min(max(x - 0.5, 0), width - 1), min(max(y - 0.5, 0), height - 1)

    def to_screen_point(self, x: float, y: float) -> QPointF:
        """Return the position in the view of the frame point (`x`, `y`)."""
        width, height = self.frame_size
        normalized_x = (x + 0.5) / width
        normalized_y = (y + 0.5) / height
        if self.mirror:
            normalized_x = 1 - normalized_x
        return self.image_rect.topLeft() + QPointF(
            normalized_x * self.image_rect.width(), normalized_y * self.image_rect.height()
        )

    def to_normalized_point(self, point: QPointF) -> tuple[float, float]:
        """Return `point` as fractions of the displayed image. Mirroring is not undone."""
        offset = point - self.image_rect.topLeft()
        return offset.x() / self.image_rect.width(), offset.y() / self.image_rect.height()

    def to_frame_rectangle(self, rect: QRectF) -> Rectangle:
        """Return `rect` as (x, y, width, height) in whole frame pixels, at least 1 by 1."""
        x0, y0 = self._to_edge_coordinates(rect.topLeft())
        x1, y1 = self._to_edge_coordinates(rect.bottomRight())
        # Mirroring swaps the left and right edges.
        left, right = sorted((round(x0), round(x1)))
        top = round(y0)
        bottom = round(y1)
        return left, top, max(right - left, 1), max(bottom - top, 1)

    def _to_edge_coordinates(self, point: QPointF) -> tuple[float, float]:
        """Return `point` in frame pixels, with the origin at the frame's top left corner."""
        normalized_x, normalized_y = self.to_normalized_point(point)
        if self.mirror:
            normalized_x = 1 - normalized_x
        width, height = self.frame_size
        return normalized_x * width, normalized_y * height


def compute_viewports(
    rendered_frame: RenderedFrame,
    view_size: tuple[int, int],
    device_pixel_ratio: float,
    zoom: Zoom,
    has_gaze_pane: bool,
) -> list[Viewport]:
    """Return a viewport for each pane, centred side by side and aligned to device pixels.

    Args:
        rendered_frame: The displayed frame.
        view_size: The (width, height) of the view, in device pixels.
        device_pixel_ratio: Device pixels per logical pixel.
        zoom: The zoom of all panes.
        has_gaze_pane: Whether to append a viewport for the pane of the fixations.
    """
    primary_frame = rendered_frame.frame
    frames = [pane.frame for pane in rendered_frame.panes]
    if has_gaze_pane:
        frames.append(primary_frame)
    pane_count = len(frames)

    # All lengths are in device pixels. Each pane has a slot, which clips its zoomed image.
    view_width, view_height = view_size
    total_gap = PANE_GAP_PIXELS * (pane_count - 1)
    fitted_width, fitted_height = compute_pane_size(primary_frame.size, view_size, pane_count)
    zoomed_width = round(fitted_width * zoom.factor)
    zoomed_height = round(fitted_height * zoom.factor)
    slot_width = max(min(zoomed_width, (view_width - total_gap) // pane_count), 1)
    slot_height = max(min(zoomed_height, view_height), 1)
    first_slot_left = (view_width - pane_count * slot_width - total_gap) // 2
    slot_top = (view_height - slot_height) // 2

    # The position of the zoomed image relative to its slot.
    zoom = zoom.clamp_to_viewport(slot_width / zoomed_width, slot_height / zoomed_height)
    offset_x = round(slot_width / 2 - zoom.x * zoomed_width)
    offset_y = round(slot_height / 2 - zoom.y * zoomed_height)

    def to_logical_rect(left: int, top: int, width: int, height: int) -> QRectF:
        return QRectF(*(length / device_pixel_ratio for length in (left, top, width, height)))

    viewports = []
    for index, frame in enumerate(frames):
        slot_left = first_slot_left + index * (slot_width + PANE_GAP_PIXELS)
        # A comparison source with another aspect ratio is centred in the primary source's size.
        width, height = fit_frame_to_pane((zoomed_width, zoomed_height), frame, primary_frame)
        image_left = slot_left + offset_x + (zoomed_width - width) // 2
        image_top = slot_top + offset_y + (zoomed_height - height) // 2
        image_rect = to_logical_rect(image_left, image_top, width, height)
        slot_rect = to_logical_rect(slot_left, slot_top, slot_width, slot_height)
        viewports.append(
            Viewport(
                image_rect=image_rect,
                frame_size=frame.size,
                mirror=rendered_frame.render_options.mirror,
                visible_rect=slot_rect.intersected(image_rect),
            )
        )
    return viewports
