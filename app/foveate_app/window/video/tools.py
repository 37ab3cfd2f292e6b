"""The mouse tools of the video view: inspect, teach, ignore and region."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import override

from PyQt5.QtCore import QPointF, QRectF, Qt
from PyQt5.QtGui import QMouseEvent

from foveate import NotThis
from foveate.settings import Rectangle
from foveate_app.player.analysis.regions import RegionStore
from foveate_app.player.gaze.table_state import GazeTableState
from foveate_app.player.inference.marks import MarkGeometry
from foveate_app.player.inference.teaching import TeachingController
from foveate_app.player.rendering.renderer import RenderedFrame
from foveate_app.window.video.annotations import AnnotationState
from foveate_app.window.video.caption import CaptionOverlay
from foveate_app.window.video.gaze.painting import DOT_RADIUS_PIXELS, compute_dot_positions
from foveate_app.window.video.pane_layout import MIN_DRAG_PIXELS, PaneLayout
from foveate_app.window.video.region_drag import RegionDrag
from foveate_app.window.video.selection import Selection
from foveate_app.window.video.viewport import Zoom

# A click within this distance of the centre of a fixation dot selects it, at mark scale 1.
_DOT_HIT_RADIUS_PIXELS = DOT_RADIUS_PIXELS + 2


def _get_pixel_centre(event: QMouseEvent) -> QPointF:
    return QPointF(event.pos()) + QPointF(0.5, 0.5)


def _is_shift_pressed(event: QMouseEvent) -> bool:
    return bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)


class MouseTool(ABC):
    """Interprets the mouse events of the video view while it is the active tool.

    A tool can become active during a drag, so a move or a release may come without a press.

    Attributes:
        rubber_band: The rectangle being dragged out, in the view's logical pixels, or None.
    """

    def __init__(self, layout: PaneLayout, caption: CaptionOverlay) -> None:
        """Convert positions through `layout`. A click dismisses `caption`."""
        self.rubber_band: QRectF | None = None
        self._layout = layout
        self._caption = caption

    @abstractmethod
    def handle_press(self, event: QMouseEvent, rendered_frame: RenderedFrame) -> None:
        """Start a click or a drag with `event`, while `rendered_frame` is displayed."""

    @abstractmethod
    def handle_move(self, event: QMouseEvent) -> None:
        """Continue the drag to the position of `event`."""

    @abstractmethod
    def handle_release(self, event: QMouseEvent, rendered_frame: RenderedFrame) -> None:
        """Complete the click or drag with `event`, while `rendered_frame` is displayed."""

    @abstractmethod
    def reset_drag(self) -> None:
        """Discard the drag state. The view calls this after a release or a change of source."""


@dataclass
class _PanState:
    """A press on a zoomed frame. It is a click unless the mouse moves by `MIN_DRAG_PIXELS`."""

    start_point: QPointF
    start_zoom: Zoom
    has_moved: bool = False


class InspectTool(MouseTool):
    """A click selects a fixation, spot or point; Shift selects the exact point. A drag pans."""

    def __init__(
        self,
        layout: PaneLayout,
        caption: CaptionOverlay,
        annotations: AnnotationState,
        gaze_state: GazeTableState,
        on_selected: Callable[[], None],
    ) -> None:
        """Create the tool.

        Args:
            layout: Converts positions, and holds the zoom.
            caption: Is dismissed by a click.
            annotations: Stores the selection.
            gaze_state: Provides the fixations that can be selected.
            on_selected: Is called after a click inside a pane.
        """
        super().__init__(layout, caption)
        self._annotations = annotations
        self._gaze_state = gaze_state
        self._on_selected = on_selected
        self._pan: _PanState | None = None

    @override
    def handle_press(self, event: QMouseEvent, rendered_frame: RenderedFrame) -> None:
        if event.button() != Qt.MouseButton.LeftButton:
            return
        self._caption.clear()
        if self._layout.zoom.factor > 1:
            self._pan = _PanState(_get_pixel_centre(event), self._layout.get_clamped_zoom())
        else:
            self._select_at_click(event, rendered_frame)

    @override
    def handle_move(self, event: QMouseEvent) -> None:
        pan = self._pan
        if pan is None:
            return
        offset = _get_pixel_centre(event) - pan.start_point
        if offset.manhattanLength() >= MIN_DRAG_PIXELS:
            pan.has_moved = True
        if pan.has_moved:
            image_rect = self._layout.get_viewports()[0].image_rect
            x = pan.start_zoom.x - offset.x() / image_rect.width()
            y = pan.start_zoom.y - offset.y() / image_rect.height()
            self._layout.set_zoom(replace(self._layout.zoom, x=x, y=y))

    @override
    def handle_release(self, event: QMouseEvent, rendered_frame: RenderedFrame) -> None:
        if self._pan and not self._pan.has_moved:
            self._select_at_click(event, rendered_frame)

    @override
    def reset_drag(self) -> None:
        self._pan = None

    def _select_at_click(self, event: QMouseEvent, rendered_frame: RenderedFrame) -> None:
        point = _get_pixel_centre(event)
        selection = self._layout.to_selection(point)
        if selection and not _is_shift_pressed(event):
            spots = rendered_frame.get_spots(selection.pane_index)
            spot_selection = Selection.from_nearest_spot(
                selection.x, selection.y, selection.pane_index, spots
            )
            selection = self._find_fixation(point, rendered_frame) or spot_selection
        self._annotations.set_selection(selection)
        if selection:
            self._on_selected()

    def _find_fixation(self, point: QPointF, rendered_frame: RenderedFrame) -> Selection | None:
        """Return a selection of the nearest fixation dot under `point`, if there is one."""
        source_fixations = self._gaze_state.source_fixations
        hit = self._layout.find_viewport(point)
        if hit is None or source_fixations is None or self._gaze_state.style.mode != "dots":
            return None
        viewport_index, viewport = hit
        if not self._layout.displays_gaze(rendered_frame, viewport_index):
            return None

        fixations = source_fixations.get_frame_fixations(rendered_frame.frame.index)
        dot_positions = compute_dot_positions(fixations, viewport)
        distances = [math.hypot(dot.x() - point.x(), dot.y() - point.y()) for dot in dot_positions]
        min_distance = min(distances, default=math.inf)
        if min_distance > _DOT_HIT_RADIUS_PIXELS * rendered_frame.render_options.mark_scale:
            return None

        nearest_index = distances.index(min_distance)
        viewer_name = source_fixations.viewer_names[fixations.viewer_indices[nearest_index]]
        x, y = viewport.to_frame_point(dot_positions[nearest_index])
        return Selection(
            x,
            y,
            pane_index=viewport_index if viewport_index < len(rendered_frame.panes) else 0,
            name=f"Viewer {viewer_name}" if viewer_name else "The fixation",
            frame_index=rendered_frame.frame.index,
        )


class RubberBandTool(MouseTool):
    """A tool with which the left button drags out a rectangle. Subclasses handle the release."""

    _start_point: QPointF | None = None

    @override
    def handle_press(self, event: QMouseEvent, rendered_frame: RenderedFrame) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._start_rubber_band(event)

    @override
    def handle_move(self, event: QMouseEvent) -> None:
        if self._start_point is not None:
            self.rubber_band = QRectF(self._start_point, _get_pixel_centre(event)).normalized()

    @override
    def reset_drag(self) -> None:
        self._start_point = None
        self.rubber_band = None

    def _start_rubber_band(self, event: QMouseEvent) -> None:
        self._caption.clear()
        self._start_point = _get_pixel_centre(event)
        self.rubber_band = QRectF(self._start_point, self._start_point)

    def _get_dragged_rectangle(self, event: QMouseEvent) -> Rectangle | None:
        """Return the frame pixels between the press and `event`, or None if that was no drag."""
        if self._start_point is None:
            return None
        dragged_rect = QRectF(self._start_point, _get_pixel_centre(event)).normalized()
        return self._layout.to_frame_rectangle(dragged_rect)


class TeachTool(RubberBandTool):
    """A click or a box marks the target. With Shift or the right button, the mark is negative."""

    def __init__(
        self, layout: PaneLayout, caption: CaptionOverlay, teaching: TeachingController
    ) -> None:
        """Send marks to `teaching`. `layout` converts positions, and `caption` displays hints."""
        super().__init__(layout, caption)
        self._teaching = teaching
        self._frame_at_press: RenderedFrame | None = None

    @override
    def handle_press(self, event: QMouseEvent, rendered_frame: RenderedFrame) -> None:
        if event.button() in (Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton):
            self._start_rubber_band(event)
            self._frame_at_press = rendered_frame

    @override
    def handle_release(self, event: QMouseEvent, rendered_frame: RenderedFrame) -> None:
        if self._start_point is None or self._frame_at_press is None:
            return
        # Playback may continue during a drag. A box encloses the target where it is at the
        # release, whereas a click was aimed at the frame that was displayed at the press.
        mark: MarkGeometry | None = self._get_dragged_rectangle(event)
        marked_frame = rendered_frame
        if mark is None:
            marked_frame = self._frame_at_press
            if position := self._layout.to_selection(self._start_point):
                mark = (position.x, position.y)

        dragged_rect = QRectF(self._start_point, event.pos()).normalized().adjusted(0, 0, 1, 1)
        if self._overlaps_second_source(dragged_rect, marked_frame):
            self._caption.show_text("Teach on the left", "Both sides use what it learns.")
        elif mark:
            is_negative = _is_shift_pressed(event) or event.button() == Qt.MouseButton.RightButton
            self._teaching.teach_mark(marked_frame, NotThis(*mark) if is_negative else mark)

    @override
    def reset_drag(self) -> None:
        super().reset_drag()
        self._frame_at_press = None

    def _overlaps_second_source(self, rect: QRectF, rendered_frame: RenderedFrame) -> bool:
        viewports = self._layout.get_viewports()
        return any(
            pane.frame is not rendered_frame.frame and viewport.visible_rect.intersects(rect)
            for pane, viewport in zip(rendered_frame.panes, viewports, strict=False)
        )


class IgnoreTool(RubberBandTool):
    """A drag adds an ignored area."""

    def __init__(
        self, layout: PaneLayout, caption: CaptionOverlay, annotations: AnnotationState
    ) -> None:
        """Add areas to `annotations`. `layout` converts positions; a click dismisses `caption`."""
        super().__init__(layout, caption)
        self._annotations = annotations

    @override
    def handle_release(self, event: QMouseEvent, rendered_frame: RenderedFrame) -> None:
        if rectangle := self._get_dragged_rectangle(event):
            self._annotations.add_ignored_area(rectangle)


class RegionTool(RubberBandTool):
    """A drag adds a region, or moves or resizes the one under it. A right click deletes one.

    With Shift, a drag adds a region even if it starts inside another.
    """

    def __init__(
        self,
        layout: PaneLayout,
        caption: CaptionOverlay,
        regions: RegionStore,
        on_region_added: Callable[[], None],
    ) -> None:
        """Create the tool.

        Args:
            layout: Converts positions.
            caption: Is dismissed when a new region is started.
            regions: The regions to edit.
            on_region_added: Is called after a region was added.
        """
        super().__init__(layout, caption)
        self._regions = regions
        self._on_region_added = on_region_added
        self._region_drag: RegionDrag | None = None

    @override
    def handle_press(self, event: QMouseEvent, rendered_frame: RenderedFrame) -> None:
        self._region_drag = None
        if not _is_shift_pressed(event):
            self._region_drag = RegionDrag.from_point(
                _get_pixel_centre(event), rendered_frame, self._layout.get_viewports()
            )
        if self._region_drag is None:
            super().handle_press(event, rendered_frame)
        elif event.button() == Qt.MouseButton.RightButton:
            self._regions.replace_region(self._region_drag.initial_region, None)

    @override
    def handle_move(self, event: QMouseEvent) -> None:
        if self._region_drag is None:
            super().handle_move(event)
            return
        old_region, new_region = self._region_drag.update_position(_get_pixel_centre(event))
        self._regions.replace_region(old_region, new_region)

    @override
    def handle_release(self, event: QMouseEvent, rendered_frame: RenderedFrame) -> None:
        if rectangle := self._get_dragged_rectangle(event):
            self._regions.add_region(rectangle)
            self._on_region_added()

    @override
    def reset_drag(self) -> None:
        super().reset_drag()
        self._region_drag = None
