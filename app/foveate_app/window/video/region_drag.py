"""Dragging a region: from its interior it moves, and from an edge or a corner it is resized."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Self

from PyQt5.QtCore import QPointF

from foveate.statistics import Region
from foveate_app.player.rendering.renderer import RenderedFrame
from foveate_app.window.video.viewport import Viewport

# A press within this distance of an edge, in logical pixels, drags that edge.
_EDGE_TOLERANCE_PIXELS = 6


class _Edge(Enum):
    """One end of a region along one axis."""

    START = auto()  # left or top
    END = auto()  # right or bottom


@dataclass
class RegionDrag:
    """The state of one drag.

    Attributes:
        initial_region: The region at the press.
        current_region: The region after the latest move.
        viewport: The viewport of the pane that was pressed.
        start_position: The (x, y) of the press, in frame pixels.
        edge_tolerance: The distance within which the press is on an edge, in frame pixels.
    """

    initial_region: Region
    current_region: Region
    viewport: Viewport
    start_position: tuple[float, float]
    edge_tolerance: float

    @classmethod
    def from_point(
        cls, point: QPointF, rendered_frame: RenderedFrame, viewports: list[Viewport]
    ) -> Self | None:
        """Start dragging the smallest region under a press. Return None if there is no region.

        Args:
            point: The position of the press, in the view's logical pixels.
            rendered_frame: The displayed frame, whose options hold the regions.
            viewports: The viewport of each of its panes.
        """
        options = rendered_frame.render_options
        for pane, viewport in zip(rendered_frame.panes, viewports, strict=False):
            if not viewport.visible_rect.contains(point):
                continue
            x, y = viewport.to_frame_point(point)
            frame_width, _ = viewport.frame_size
            tolerance = _EDGE_TOLERANCE_PIXELS * frame_width / viewport.image_rect.width()
            hit_regions = [
                region
                for region in options.get_visible_regions(pane.source_id, pane.frame.time)
                if -tolerance <= x - region.x <= region.width + tolerance
                and -tolerance <= y - region.y <= region.height + tolerance
            ]
            if hit_regions:
                smallest_region = min(hit_regions, key=lambda region: region.width * region.height)
                return cls(smallest_region, smallest_region, viewport, (x, y), tolerance)
        return None

    def update_position(self, point: QPointF) -> tuple[Region, Region]:
        """Drag to `point`, in logical pixels. Return the region before and after this move."""
        region = self.initial_region
        start_x, start_y = self.start_position
        current_x, current_y = self.viewport.to_frame_point(point)
        offset_x = round(current_x - start_x)
        offset_y = round(current_y - start_y)
        edge_x = self._find_edge(start_x - region.x, region.width)
        edge_y = self._find_edge(start_y - region.y, region.height)

        previous_region = self.current_region
        if edge_x is None and edge_y is None:
            frame_width, frame_height = self.viewport.frame_size
            x = _move_interval(region.x, region.width, offset_x, frame_width)
            y = _move_interval(region.y, region.height, offset_y, frame_height)
            self.current_region = replace(region, x=x, y=y)
        else:
            x, width = _resize_interval(region.x, region.width, offset_x, edge_x)
            y, height = _resize_interval(region.y, region.height, offset_y, edge_y)
            self.current_region = replace(region, x=x, y=y, width=width, height=height)
        return previous_region, self.current_region

    def _find_edge(self, position: float, length: float) -> _Edge | None:
        """Return the edge at `position` of an interval from 0 to `length`, or None inside it."""
        # The middle third of even a small region is its interior.
        tolerance = min(self.edge_tolerance, length / 3)
        if position < tolerance:
            return _Edge.START
        if position > length - tolerance:
            return _Edge.END
        return None


def _move_interval(start: float, length: float, offset: int, frame_length: int) -> float:
    """Return `start + offset`, limited so that the interval goes no further outside the frame."""
    min_start = min(start, 0)
    max_start = max(frame_length - length, start)
    return min(max(start + offset, min_start), max_start)


def _resize_interval(
    start: float, length: float, offset: int, edge: _Edge | None
) -> tuple[float, float]:
    """Return (start, length) after moving `edge` by `offset`. The edges may cross each other."""
    end = start + length
    if edge is _Edge.START:
        start += offset
    elif edge is _Edge.END:
        end += offset
    return min(start, end), max(abs(end - start), 1)
