"""Arranges the panes in the video view, and holds the zoom."""

import math

from PyQt5.QtCore import QPointF, QRectF, QSizeF
from PyQt5.QtWidgets import QWidget

from foveate.settings import Rectangle
from foveate_app.player.gaze.table_state import GazeTableState
from foveate_app.player.rendering.display import DisplayController
from foveate_app.player.rendering.renderer import PANE_GAP_PIXELS, RenderedFrame, compute_pane_size
from foveate_app.window.video.selection import Selection
from foveate_app.window.video.viewport import Viewport, Zoom, compute_viewports

# A shorter mouse movement, in logical pixels, counts as a click.
MIN_DRAG_PIXELS = 5
# Zoomed panes are rendered with at most this many pixels in total, or at the source's resolution
# if that is higher, and then stretched.
MAX_RENDER_PIXELS = 2560 * 1440


class PaneLayout:
    """Maps between the video view and the displayed frame.

    There is one viewport for each rendered pane, followed by one for the gaze pane if the
    fixations are displayed side by side. Points and rectangles are in the view's logical pixels.

    Attributes:
        zoom: The requested zoom, which all panes share.
    """

    def __init__(
        self, widget: QWidget, display: DisplayController, gaze_state: GazeTableState
    ) -> None:
        """Lay out the frame of `display` in `widget`. `gaze_state` may add a gaze pane."""
        self.zoom = Zoom()
        self._widget = widget
        self._display = display
        self._gaze_state = gaze_state

    @property
    def has_gaze_pane(self) -> bool:
        """Whether the fixations are displayed in a pane of their own."""
        return self._gaze_state.source_fixations is not None and self._gaze_state.style.side_by_side

    def get_viewports(self) -> list[Viewport]:
        """Return the viewports from left to right, or an empty list if there is no frame."""
        rendered_frame = self._display.rendered_frame
        if rendered_frame is None:
            return []
        return compute_viewports(
            rendered_frame,
            self._get_device_size(),
            self._widget.devicePixelRatioF(),
            self.zoom,
            self.has_gaze_pane,
        )

    def find_viewport(self, point: QPointF) -> tuple[int, Viewport] | None:
        """Return the viewport under `point` as (index, viewport), or None in the margins."""
        for index, viewport in enumerate(self.get_viewports()):
            if viewport.visible_rect.contains(point):
                return index, viewport
        return None

    def displays_gaze(self, rendered_frame: RenderedFrame, viewport_index: int) -> bool:
        """Return whether fixations belong in viewport `viewport_index` of `rendered_frame`."""
        if self.has_gaze_pane:
            return viewport_index == len(rendered_frame.panes)
        return rendered_frame.panes[viewport_index].frame is rendered_frame.frame

    def to_selection(self, point: QPointF) -> Selection | None:
        """Return the frame position under `point`. The gaze pane counts as the first pane."""
        hit = self.find_viewport(point)
        rendered_frame = self._display.rendered_frame
        if hit is None or rendered_frame is None:
            return None
        index, viewport = hit
        x, y = viewport.to_frame_point(point)
        return Selection(x, y, pane_index=index if index < len(rendered_frame.panes) else 0)

    def to_frame_rectangle(self, dragged_rect: QRectF) -> Rectangle | None:
        """Return the frame pixels under `dragged_rect`, or None if it covers too little of a pane.

        `dragged_rect` is clipped to the pane, so that a drag from outside reaches the frame's edge.
        """
        for viewport in self.get_viewports():
            clipped_rect = dragged_rect.intersected(viewport.visible_rect)
            if min(clipped_rect.width(), clipped_rect.height()) >= MIN_DRAG_PIXELS:
                return viewport.to_frame_rectangle(clipped_rect)
        return None

    def get_clamped_zoom(self) -> Zoom:
        """Return the zoom as displayed, with its centre limited by the edges of the frame."""
        viewport = self.get_viewports()[0]
        x, y = viewport.to_normalized_point(viewport.visible_rect.center())
        return Zoom(self.zoom.factor, x, y)

    def set_zoom(self, zoom: Zoom) -> None:
        """Apply `zoom`, and repaint the view."""
        self.zoom = zoom
        self.update_render_size()
        self._widget.update()

    def update_render_size(self) -> None:
        """Request that frames be rendered at the size at which they will be painted."""
        width, height = self._get_device_size()
        magnification = 1.0
        if rendered_frame := self._display.rendered_frame:
            pane_count = len(rendered_frame.panes)
            frame_size = rendered_frame.frame.size
            if self.has_gaze_pane:
                pane_size = compute_pane_size(frame_size, (width, height), pane_count + 1)
                width = pane_count * (pane_size[0] + PANE_GAP_PIXELS) - PANE_GAP_PIXELS
            else:
                pane_size = compute_pane_size(frame_size, (width, height), pane_count)
            max_pane_pixels = max(MAX_RENDER_PIXELS / pane_count, math.prod(frame_size))
            max_magnification = math.sqrt(max_pane_pixels / math.prod(pane_size))
            magnification = max(min(self.zoom.factor, max_magnification), 1)
        self._display.update_render_options(
            area=(width, height), magnification=magnification, zoomed=self.zoom.factor > 1
        )

    def _get_device_size(self) -> tuple[int, int]:
        size = QSizeF(self._widget.size()) * self._widget.devicePixelRatioF()
        return int(size.width()), int(size.height())
