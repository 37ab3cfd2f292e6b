"""The widget that paints the video, and passes mouse events to the active tool."""

from typing import override

from PyQt5.QtCore import QPointF, QRectF, Qt, pyqtSignal
from PyQt5.QtGui import (
    QColor,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QRegion,
    QResizeEvent,
    QWheelEvent,
)
from PyQt5.QtWidgets import QWidget

from foveate_app.player.analysis.regions import RegionStore
from foveate_app.player.gaze.table_state import GazeTableState
from foveate_app.player.inference.teaching import TeachingController
from foveate_app.player.inspection.selected_track import SelectedTrack
from foveate_app.player.rendering.display import DisplayController
from foveate_app.player.rendering.recorder import RecordingController
from foveate_app.player.rendering.renderer import RenderedFrame, render_frame_image
from foveate_app.window.video import painting
from foveate_app.window.video.annotations import AnnotationState, ToolName
from foveate_app.window.video.caption import CaptionOverlay
from foveate_app.window.video.gaze.painting import paint_gaze
from foveate_app.window.video.pane_layout import PaneLayout
from foveate_app.window.video.selection import Selection
from foveate_app.window.video.tools import IgnoreTool, InspectTool, MouseTool, RegionTool, TeachTool
from foveate_app.window.video.viewport import ZOOM_STEP_RATIO, Viewport, Zoom
from foveate_app.window.widgets import theme
from foveate_app.window.widgets.images import as_qimage
from foveate_app.window.widgets.wheel import WHEEL_UNITS_PER_NOTCH


class VideoView(QWidget):
    """Paints each rendered frame as it arrives, at one image pixel per device pixel.

    Attributes:
        message: The text that is displayed while there is no frame.
        caption: The temporary text over the video.

    Signals:
        painted: A frame was painted.
        point_selected: The user selected a point, spot or fixation.
        region_drawn: The user added a region.
    """

    painted = pyqtSignal()
    point_selected = pyqtSignal()
    region_drawn = pyqtSignal()

    def __init__(
        self,
        display: DisplayController,
        annotations: AnnotationState,
        gaze_state: GazeTableState,
        teaching: TeachingController,
        regions: RegionStore,
        recording: RecordingController,
        selected_track: SelectedTrack,
    ) -> None:
        """Create the view and its mouse tools.

        Args:
            display: Provides the frames, and receives the size at which to render them.
            annotations: Holds the active tool, the selection and the ignored areas.
            gaze_state: Provides the fixations to paint.
            teaching: Provides the marks to paint, and receives new ones.
            regions: Is edited by the region tool.
            recording: Provides the duration for the recording indicator.
            selected_track: Provides the path to paint.
        """
        super().__init__()
        self.message = ""
        self.caption = CaptionOverlay(self)
        self._display = display
        self._annotations = annotations
        self._gaze_state = gaze_state
        self._teaching = teaching
        self._recording = recording
        self._selected_track = selected_track
        self._layout = PaneLayout(self, display, gaze_state)
        self._tools: dict[ToolName, MouseTool] = {
            "inspect": InspectTool(
                self._layout, self.caption, annotations, gaze_state, self.point_selected.emit
            ),
            "teach": TeachTool(self._layout, self.caption, teaching),
            "ignore": IgnoreTool(self._layout, self.caption, annotations),
            "region": RegionTool(self._layout, self.caption, regions, self.region_drawn.emit),
        }
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setMinimumSize(320, 180)
        for signal in (
            display.rendered_frame_changed,
            display.options_changed,
            recording.changed,
            gaze_state.changed,
            selected_track.changed,
        ):
            signal.connect(self.update)
        display.frame_cleared.connect(self._reset_for_source)
        annotations.changed.connect(self._update_cursor)

    def set_message(self, message: str) -> None:
        """Display `message` whenever there is no frame."""
        self.message = message
        if self._display.rendered_frame is None:
            self.update()

    def get_viewports(self) -> list[Viewport]:
        """Return a viewport for each rendered pane, then one for the gaze pane if there is one."""
        return self._layout.get_viewports()

    def get_marker_rects(self) -> list[QRectF]:
        """Return the visible areas of this widget with a ring, a pie chart, a gauge or a legend."""
        rendered_frame = self._display.rendered_frame
        panes = rendered_frame.panes if rendered_frame else ()
        rects = []
        for pane, viewport in zip(panes, self.get_viewports(), strict=False):
            scale = viewport.image_rect.width() / pane.image.shape[1]
            for box in pane.marker_boxes:
                rect = QRectF(*(scale * length for length in box))
                rect.translate(viewport.image_rect.topLeft())
                rects.append(rect.intersected(viewport.visible_rect))
        return rects

    def zoom_by(self, ratio: float, point: QPointF | None = None) -> None:
        """Multiply the zoom factor by `ratio`, keeping `point` of this widget fixed.

        `point` defaults to the selection. If it is outside the panes, the centre stays fixed.
        """
        viewports = self.get_viewports()
        if not viewports:
            return
        selection = self._annotations.selection
        if point is None and selection:
            point = viewports[selection.pane_index].to_screen_point(selection.x, selection.y)
        zoom = self._layout.get_clamped_zoom()
        fixed_point = (zoom.x, zoom.y)
        if point is not None and (hit := self._layout.find_viewport(point)):
            _, viewport = hit
            fixed_point = viewport.to_normalized_point(point)
        self._layout.set_zoom(zoom.scale_around_point(ratio, *fixed_point))

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        self._layout.update_render_size()

    @override
    def wheelEvent(self, event: QWheelEvent) -> None:
        notch_count = event.angleDelta().y() / WHEEL_UNITS_PER_NOTCH
        self.zoom_by(ZOOM_STEP_RATIO**notch_count, event.position())

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        if rendered_frame := self._display.rendered_frame:
            self._active_tool.handle_press(event, rendered_frame)

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._active_tool.handle_move(event)
        if self._active_tool.rubber_band is not None:
            self.update()

    @override
    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        try:
            if rendered_frame := self._display.rendered_frame:
                self._active_tool.handle_release(event, rendered_frame)
        finally:
            self._reset_drags()

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        # Moving to a screen with another device pixel ratio sends no resize event.
        self._layout.update_render_size()
        rendered_frame = self._display.rendered_frame
        viewports = self.get_viewports()
        with QPainter(self) as painter:
            self._paint_margins(painter, viewports)
            if rendered_frame is None:
                painting.paint_message(painter, QRectF(self.rect()), self.message)
                return
            for index, viewport in enumerate(viewports):
                painter.save()
                painter.setClipRect(viewport.visible_rect)
                self._paint_pane(painter, rendered_frame, index, viewport)
                painter.restore()
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._paint_titles(painter, rendered_frame, viewports)
            if (rubber_band := self._active_tool.rubber_band) is not None:
                painting.paint_rectangle(painter, rubber_band)
            if recorder := self._recording.recorder:
                painting.paint_recording_indicator(
                    painter, viewports[0].visible_rect, recorder.duration_seconds
                )
            if self.caption.title:
                self.caption.paint(painter, self.get_marker_rects())
        self.painted.emit()

    @property
    def _active_tool(self) -> MouseTool:
        return self._tools[self._annotations.active_tool]

    def _paint_margins(self, painter: QPainter, viewports: list[Viewport]) -> None:
        """Fill the background around `viewports` only, since the images cover the remainder."""
        margins = QRegion(self.rect())
        for viewport in viewports:
            # Shrunk by one pixel, so that rounding leaves no unpainted seam.
            covered_rect = viewport.visible_rect.toRect().adjusted(1, 1, -1, -1)
            margins = margins.subtracted(QRegion(covered_rect))
        for margin in margins.rects():
            painter.fillRect(margin, QColor(theme.BACKGROUND_COLOUR))

    def _paint_pane(
        self, painter: QPainter, rendered_frame: RenderedFrame, index: int, viewport: Viewport
    ) -> None:
        options = rendered_frame.render_options
        is_gaze_pane = index == len(rendered_frame.panes)
        if is_gaze_pane:
            height, width = rendered_frame.panes[0].image.shape[:2]
            image = render_frame_image(rendered_frame.frame, (width, height), options.mirror)
            painter.drawImage(viewport.image_rect, as_qimage(image))
        else:
            pane = rendered_frame.panes[index]
            painter.drawImage(viewport.image_rect, as_qimage(pane.image))
            if pane.gauge_image is not None:
                painting.paint_layer(painter, viewport.visible_rect.topLeft(), pane.gauge_image)

        source_fixations = self._gaze_state.source_fixations
        if source_fixations and self._layout.displays_gaze(rendered_frame, index):
            fixations = source_fixations.get_frame_fixations(rendered_frame.frame.index)
            paint_gaze(painter, fixations, self._gaze_state.style, viewport, options.mark_scale)

        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        selection = self._annotations.selection
        if selection and (selection.pane_index == index or is_gaze_pane):
            self._paint_selection(painter, rendered_frame, selection, viewport)
        if index == 0:
            for record in self._teaching.get_frame_marks(rendered_frame):
                if record.geometry is None:
                    painting.paint_negative_example(painter, viewport.visible_rect)
                else:
                    painting.paint_mark(painter, viewport, record.geometry)

    def _paint_selection(
        self,
        painter: QPainter,
        rendered_frame: RenderedFrame,
        selection: Selection,
        viewport: Viewport,
    ) -> None:
        centre = viewport.to_screen_point(selection.x, selection.y)
        history = self._selected_track.history
        if history is None:
            painting.paint_crosshair(painter, centre)
            return
        painting.paint_track_path(painter, viewport, history, rendered_frame.frame.index)
        label = f"#{history.track_id}"
        if selection.find_spot(rendered_frame.get_spots()):
            painting.paint_crosshair(painter, centre)
        else:
            label += ": no spot in this frame"
        if viewport.visible_rect.contains(centre):
            painting.paint_track_label(painter, centre, viewport.visible_rect, label)

    def _paint_titles(
        self, painter: QPainter, rendered_frame: RenderedFrame, viewports: list[Viewport]
    ) -> None:
        has_gaze_pane = self._layout.has_gaze_pane
        default_title = "Model" if has_gaze_pane else ""
        for pane, viewport in zip(rendered_frame.panes, viewports, strict=False):
            title = pane.caption or default_title
            painting.paint_title(painter, viewport.visible_rect, title)
        if has_gaze_pane:
            painting.paint_title(painter, viewports[-1].visible_rect, "Viewers")

    def _reset_drags(self) -> None:
        for tool in self._tools.values():
            tool.reset_drag()
        self.update()

    def _reset_for_source(self) -> None:
        """Discard the drag and the zoom, whose coordinates refer to the previous source."""
        self._reset_drags()
        self._layout.set_zoom(Zoom())

    def _update_cursor(self) -> None:
        is_inspecting = self._annotations.active_tool == "inspect"
        self.setCursor(Qt.CursorShape.ArrowCursor if is_inspecting else Qt.CursorShape.CrossCursor)
        self.update()
