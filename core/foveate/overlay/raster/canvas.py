"""The drawing surface: the frame-to-canvas transform, and alpha blending onto the image."""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from foveate.frame import Image
from foveate.overlay.raster.palette import NEAR_BLACK, WHITE, BgrColour
from foveate.overlay.raster.sprite import Sprite
lazy from foveate.kernels.alpha_blend import composite_indexed_layer, composite_sprite
lazy from foveate.kernels.disc_placement import integrate_gradient
lazy from foveate.kernels.strokes import Pen, draw_circle, draw_polyline

# Coordinates (x, y) along the last axis.
type PointArray = NDArray[np.float64]
#: (left, top, width, height) in canvas pixels.
type Box = tuple[float, float, int, int]

# One unit is one pixel on a canvas of this area. The minimum keeps a small canvas legible.
_NOMINAL_AREA_PIXELS = 1280 * 720
_MIN_PIXELS_PER_UNIT = 0.7
# Samples of the image's gradient along the longer side.
_BACKGROUND_SAMPLE_COUNT = 64
_POLYLINE_BORDER_UNITS = 0.7
# Fractional bits of the fixed-point coordinates that OpenCV's drawing functions take.
_SUBPIXEL_BITS = 4
# The width of the dark border that keeps a ring or a curve visible on a light image.
_STROKE_BORDER_UNITS = 1.5
_SOLID_RING_WIDTH_UNITS = 3.0
_DASHED_RING_WIDTH_UNITS = 2.4
_DASH_PERIOD_UNITS = 14


class Canvas:
    """An image of a frame that is drawn on in place.

    Positions are in canvas pixels. The sizes of markers are in units, which scale with the canvas.

    Args:
        pixels: A uint8 BGR or BGRA array of shape (height, width, channels).
        frame_size: The (width, height) of the frame that `pixels` shows, in frame pixels.
        mirror: Whether `pixels` shows the frame flipped horizontally.
        mark_scale: Factor on the length of a unit.

    Attributes:
        scale_factor: Canvas pixels per frame pixel; the geometric mean of the two axes.
        pixels_per_unit: The length of one unit in canvas pixels.
        transform: From frame to canvas pixels: the scale along x and y, then the offset along each.
        gradient_integral: The `integrate_gradient` of the image before any drawing, with which pie
            charts avoid detail.
        reserved_boxes: The areas that later pie charts must not cover.
    """

    def __init__(
        self, pixels: Image, frame_size: tuple[int, int], mirror: bool, mark_scale: float
    ) -> None:
        self.pixels = pixels
        self.height, self.width, self.channel_count = pixels.shape
        self.is_mirrored = mirror
        self.mark_scale = mark_scale
        scale_x = self.width / frame_size[0]
        scale_y = self.height / frame_size[1]
        self.scale_factor = math.sqrt(scale_x * scale_y)
        offset_x = (scale_x - 1) / 2
        if mirror:
            scale_x = -scale_x
            offset_x = self.width - 1 - offset_x
        self.transform = scale_x, scale_y, offset_x, (scale_y - 1) / 2
        relative_size = math.sqrt(self.width * self.height / _NOMINAL_AREA_PIXELS)
        self.pixels_per_unit = max(_MIN_PIXELS_PER_UNIT, relative_size) * mark_scale
        stride = max(max(self.width, self.height) // _BACKGROUND_SAMPLE_COUNT, 1)
        shape = (self.height - 1) // stride + 2, (self.width - 1) // stride + 2
        self.gradient_integral = np.zeros(shape, np.int32)
        integrate_gradient(pixels, stride, self.gradient_integral)
        self.reserved_boxes: list[Box] = []

    def to_pixels(self, units: float) -> int:
        """Return the length `units` in whole canvas pixels, at least 1."""
        return max(1, round(units * self.pixels_per_unit))

    def to_canvas_coordinates(self, points: ArrayLike) -> PointArray:
        """Transform `points` of shape (..., 2) from frame pixels to canvas pixels.

        Integer coordinates are pixel centres in both systems.
        """
        scaled: PointArray = np.multiply(points, self.transform[:2], order="C")
        scaled += self.transform[2:]
        return scaled

    def fill_from_grid(self, colours: Image) -> None:
        """Replace the image with `colours`, a low-resolution BGR image of the whole frame."""
        if self.is_mirrored:
            colours = np.asarray(cv2.flip(colours, 1), np.uint8)
        cv2.resize(self._convert_bgr(colours), (self.width, self.height), self.pixels)

    def composite_grid(self, indices: Image, colour_table: Image) -> None:
        """Blend a low-resolution layer of indexed colours over the whole image.

        `indices` is a uint8 grid, which is interpolated linearly. `colour_table` has the
        premultiplied BGRA colour of each index, in shape (256, 4).
        """
        if self.is_mirrored:
            indices = np.asarray(cv2.flip(indices, 1), np.uint8)
        resized = np.asarray(cv2.resize(indices, (self.width, self.height)), np.uint8)
        packed_colours = colour_table.view("<u4").ravel()
        rows = self.pixels.reshape(self.height, -1)
        composite_indexed_layer(rows, resized, packed_colours, np.empty(self.width, np.uint32))

    def blit_sprite(self, sprite: Sprite, left: float, top: float, opacity: float = 1.0) -> None:
        """Blend `sprite` with its corner at (`left`, `top`), at an `opacity` from 0 to 1."""
        composite_sprite(self.pixels, round(left), round(top), sprite.pixels, opacity)

    def blit_reserved(self, sprite: Sprite, left: float, top: float, opacity: float = 1.0) -> None:
        """Blend `sprite` at (`left`, `top`) and `opacity`, and add its area to `reserved_boxes`."""
        self.blit_sprite(sprite, left, top, opacity)
        self.reserved_boxes.append((left, top, sprite.width, sprite.height))

    def draw_ring(self, x: float, y: float, radius: float, opacity: float, *, dashed: bool) -> None:
        """Draw a white circle of `radius` at (`x`, `y`) and `opacity`, solid or `dashed`."""
        width = _SOLID_RING_WIDTH_UNITS
        dashes_per_octant = 0
        if dashed:
            width = _DASHED_RING_WIDTH_UNITS
            dash_period = _DASH_PERIOD_UNITS * self.pixels_per_unit
            dashes_per_octant = max(round(math.pi / 4 * radius / dash_period), 1)
        pen = self._create_pen(width, WHITE)
        draw_circle(self.pixels, x, y, radius, pen, dashes_per_octant, opacity)

    def draw_curve(
        self, points: PointArray, width: float, colour: BgrColour, opacities: tuple[float, float]
    ) -> None:
        """Draw an open polyline of short segments, with a dark border.

        Args:
            points: Canvas coordinates of shape (point count, 2).
            width: The line width in units.
            colour: The line's colour.
            opacities: The opacity of the first and of the last segment, from 0 to 1.
        """
        start_opacity, end_opacity = opacities
        pen = self._create_pen(width, colour)
        draw_polyline(self.pixels, points, pen, start_opacity, end_opacity)

    def draw_polylines(self, lines: Sequence[PointArray], width: float, colour: BgrColour) -> None:
        """Draw opaque `lines`, each of shape (n, 2), `width` units wide in `colour`.

        They get a dark border. Unlike `draw_curve`, a long diagonal segment is cheap.
        """
        fixed_point_lines = [np.asarray(line * 2**_SUBPIXEL_BITS, np.int32) for line in lines]
        inner_thickness = max(2, self.to_pixels(width))
        outer_thickness = inner_thickness + 2 * self.to_pixels(_POLYLINE_BORDER_UNITS)
        for line_colour, thickness in (NEAR_BLACK, outer_thickness), (colour, inner_thickness):
            cv2.polylines(
                self.pixels,
                fixed_point_lines,
                isClosed=False,
                color=(*line_colour, 255),
                thickness=thickness,
                lineType=cv2.LINE_AA,
                shift=_SUBPIXEL_BITS,
            )

    def darken_disc(self, x: float, y: float, radius: float, brightness: float) -> None:
        """Multiply the disc of `radius` pixels around (`x`, `y`) by `brightness`, from 0 to 1.

        The edge is not anti-aliased, because a ring is drawn over it.
        """
        left, top, right, bottom = self._clip_bounds(
            int(x - radius), int(y - radius), int(x + radius + 2), int(y + radius + 2)
        )
        if left >= right or top >= bottom:
            return
        gain = np.full((bottom - top, right - left), 255, np.uint8)
        local_centre = round(x) - left, round(y) - top
        cv2.circle(gain, local_centre, round(radius), (255 * brightness,), cv2.FILLED)
        pixels = self.pixels[top:bottom, left:right]
        cv2.multiply(pixels, self._convert_grey(gain), pixels, 1 / 255)

    def _create_pen(self, width: float, colour: BgrColour) -> Pen:
        """Return the pen of the stroke kernels for a line of `width` units in `colour`."""
        return width * self.pixels_per_unit / 2, _STROKE_BORDER_UNITS * self.pixels_per_unit, colour

    def _clip_bounds(
        self, left: int, top: int, right: int, bottom: int
    ) -> tuple[int, int, int, int]:
        return max(left, 0), max(top, 0), min(right, self.width), min(bottom, self.height)

    def _convert_grey(self, grey: NDArray[Any]) -> Image:
        """Return `grey` with the canvas's channels. An alpha channel is 255."""
        conversion = cv2.COLOR_GRAY2BGRA if self.channel_count == 4 else cv2.COLOR_GRAY2BGR
        return np.asarray(cv2.cvtColor(grey, conversion), np.uint8)

    def _convert_bgr(self, bgr: NDArray[Any]) -> NDArray[Any]:
        """Return `bgr` with the canvas's channels. An alpha channel is 255."""
        return cv2.cvtColor(bgr, cv2.COLOR_BGR2BGRA) if self.channel_count == 4 else bgr
