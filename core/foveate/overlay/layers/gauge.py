"""Draws the gauge at the top left: bars for the frame's overall saliency and the cue weights."""

import math
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from foveate.frame import Image
from foveate.overlay.layers.context import get_cue_colours
from foveate.overlay.raster.canvas import Canvas
from foveate.overlay.raster.palette import ACCENT_COLOUR, LIGHT_GREY, WHITE, BgrColour
from foveate.overlay.raster.sprite import Sprite, rasterize_rounded_box, render_label_background
from foveate.overlay.raster.text import render_text

if TYPE_CHECKING:
    from foveate.result import Result

# The ends of the logarithmic bar: the overall saliency of a covered lens, and of fast motion.
_MIN_OVERALL_SALIENCY = 0.02
_MAX_OVERALL_SALIENCY = 300.0

_MARGIN_UNITS = 10
_LINE_HEIGHT_UNITS = 19
# Text is at least this high if the canvas has space, and the gauge is omitted below the minimum.
_LEGIBLE_LINE_HEIGHT_PIXELS = 15
_MIN_LINE_HEIGHT_PIXELS = 7
# The canvas is at least this many line heights wide. That keeps the gauge narrow, because a face
# is usually in the centre of the image.
_MIN_CANVAS_WIDTH_LINES = 38
# Lengths in line heights.
_PADDING_LINES = 0.5
_BAR_LENGTH_LINES = 8.4
_VALUE_WIDTH_LINES = 2.6
_ROW_HEIGHT_LINES = 1.7
_HEADING_HEIGHT_LINES = 1.1
_HEADING_GAP_LINES = 0.2

_BAR_CORNER_RADIUS_PIXELS = 2
_BAR_BACKGROUND_COLOUR: BgrColour = (96, 88, 82)

# Row 0 is the overall saliency, this row is the heading of the weights, and the cues follow it.
_HEADING_ROW = 1


class _Bar(NamedTuple):
    """The values of one row that change between frames."""

    row: int
    fraction: float  # of the full length
    value_text: str
    colour: BgrColour


def compute_gauge_fraction(result: Result) -> float:
    """Return the position of `result.overall` on the logarithmic bar, from 0 to 1."""
    ratio = max(result.overall, _MIN_OVERALL_SALIENCY) / _MIN_OVERALL_SALIENCY
    return min(math.log(ratio) / math.log(_MAX_OVERALL_SALIENCY / _MIN_OVERALL_SALIENCY), 1.0)


def format_gauge_value(overall: float) -> str:
    """Format `overall`, which may be in the thousands, without an exponent: that is too wide."""
    if overall < 1:
        return f"{overall:.2f}"
    if overall < 100:
        return f"{overall:.3g}"
    return f"{overall:.0f}"


def draw_gauge(canvas: Canvas, result: Result) -> None:
    """Draw the gauge of `result` and reserve its area, unless `canvas` is too small for it."""
    cue_colours = dict(get_cue_colours(result))
    weights = result.weights.cues
    overall_text = format_gauge_value(result.overall)
    bars = [_Bar(0, compute_gauge_fraction(result), overall_text, ACCENT_COLOUR)]
    for row, (cue_name, colour) in enumerate(cue_colours.items(), _HEADING_ROW + 1):
        bars.append(_Bar(row, weights[cue_name], f"{weights[cue_name]:.0%}", colour))

    # The rows, with the heading, take at most half of the canvas's height.
    max_line_height = min(
        canvas.width / _MIN_CANVAS_WIDTH_LINES,
        canvas.height / (2 * _ROW_HEIGHT_LINES * (len(bars) + 1)),
    )
    nominal_line_height = _LINE_HEIGHT_UNITS * canvas.pixels_per_unit
    line_height = round(min(max(nominal_line_height, _LEGIBLE_LINE_HEIGHT_PIXELS), max_line_height))
    if line_height < _MIN_LINE_HEIGHT_PIXELS:
        return

    margin = canvas.to_pixels(_MARGIN_UNITS)
    canvas.blit_reserved(_render_static_layer(tuple(cue_colours), line_height), margin, margin)
    left = margin + round(_PADDING_LINES * line_height)
    full_length = round(_BAR_LENGTH_LINES * line_height)
    for bar in bars:
        top = margin + _compute_row_top(bar.row, line_height)
        length = round(bar.fraction * full_length)
        if length:
            bar_sprite = _render_bar(length, line_height // 2, bar.colour)
            canvas.blit_sprite(bar_sprite, left, top + line_height)
        text_sprite = _render_value_text(bar.value_text, line_height)
        canvas.blit_sprite(text_sprite, left + full_length - text_sprite.width, top)


def render_gauge_image(result: Result, size: tuple[int, int], mark_scale: float) -> Image | None:
    """Return the gauge of `result` alone, as on a canvas of `size` (width, height) at `mark_scale`.

    Returns:
        The canvas's top left corner up to the gauge's edges, as premultiplied BGRA on a
        transparent background. None if `size` is too small for a gauge.
    """
    width, height = size
    pixels = np.zeros((height, width, 4), np.uint8)
    canvas = Canvas(pixels, result.size, mirror=False, mark_scale=mark_scale)
    draw_gauge(canvas, result)
    if not canvas.reserved_boxes:
        return None
    left, top, gauge_width, gauge_height = canvas.reserved_boxes[0]
    return pixels[: int(top) + gauge_height, : int(left) + gauge_width].copy()


def _compute_row_top(row: int, line_height: int) -> int:
    """Return the distance in pixels from the top of the gauge to that of `row`."""
    top = _PADDING_LINES + row * _ROW_HEIGHT_LINES
    if row > _HEADING_ROW:
        top -= _ROW_HEIGHT_LINES - _HEADING_HEIGHT_LINES
    if row >= _HEADING_ROW:
        top += _HEADING_GAP_LINES
    return round(top * line_height)


@lru_cache(maxsize=8)
def _render_static_layer(cue_names: tuple[str, ...], line_height: int) -> Sprite:
    """Return the background, the row titles and the empty bars."""
    titles = ("how striking", "weights", *cue_names)
    padding = round(_PADDING_LINES * line_height)
    bar_length = round(_BAR_LENGTH_LINES * line_height)
    max_title_width = round((_BAR_LENGTH_LINES - _VALUE_WIDTH_LINES) * line_height)
    height = _compute_row_top(len(titles), line_height) + padding
    layer = render_label_background(bar_length + 2 * padding, height, line_height / 2)
    empty_bar = rasterize_rounded_box(bar_length, line_height // 2, _BAR_CORNER_RADIUS_PIXELS)
    for row, title in enumerate(titles):
        top = _compute_row_top(row, line_height)
        coverage = render_text(title, line_height)[:, :max_title_width]
        if row == _HEADING_ROW:
            layer.composite_layer(coverage, LIGHT_GREY, padding, top)
        else:
            layer.composite_layer(coverage, WHITE, padding, top)
            layer.composite_layer(empty_bar, _BAR_BACKGROUND_COLOUR, padding, top + line_height)
    return layer


@lru_cache(maxsize=128)
def _render_bar(length: int, thickness: int, colour: BgrColour) -> Sprite:
    """Return a bar with a white border, which keeps a black bar visible."""
    outer = rasterize_rounded_box(length, thickness, _BAR_CORNER_RADIUS_PIXELS)
    inner = rasterize_rounded_box(length, thickness, _BAR_CORNER_RADIUS_PIXELS, inset=1)
    sprite = Sprite.create_transparent(length, thickness)
    return sprite.composite_layer(outer, WHITE).composite_layer(inner, colour)


@lru_cache(maxsize=256)
def _render_value_text(text: str, height: int) -> Sprite:
    coverage = render_text(text, height)
    return Sprite.create_transparent(coverage.shape[1], height).composite_layer(coverage, WHITE)
