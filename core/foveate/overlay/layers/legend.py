"""Draws the legend: the cue colours at the bottom left, and the colour bar at the bottom right."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from foveate.overlay.colour_scale import (
    HEAT_COLOUR_MAP,
    SALIENCY_COLOUR_MAP,
    Tick,
    apply_colour_map,
    compute_heat_map_ticks,
    compute_ticks,
)
from foveate.overlay.layers.context import CueColours
from foveate.overlay.layers.rings import Ring
from foveate.overlay.raster.canvas import Canvas
from foveate.overlay.raster.palette import LIGHT_GREY, WHITE, BgrColour
from foveate.overlay.raster.sprite import (
    Sprite,
    rasterize_bordered_disc,
    rasterize_rounded_box,
    render_label_background,
)
from foveate.overlay.raster.text import render_text

if TYPE_CHECKING:
    from foveate.result import Result

_MARGIN_UNITS = 10
_LINE_HEIGHT_UNITS = 23
_MIN_LINE_HEIGHT_PIXELS = 9
# The canvas must be at least this many line heights high.
_MIN_CANVAS_HEIGHT_LINES = 18
# The legend has this opacity once it reaches this far into a ring, so that the spot stays visible.
_FADED_OPACITY = 0.4
_FADE_DEPTH_RADII = 0.8
_COLOUR_BAR_LENGTH_LINES = 9
_COLOUR_BAR_BORDER_COLOUR: BgrColour = (90, 90, 90)


def draw_legend(
    canvas: Canvas,
    result: Result,
    *,
    cue_colours: CueColours = (),
    colour_bar_title: str | None = None,
    is_heat_map: bool = False,
    rings: Sequence[Ring] = (),
) -> None:
    """Draw the legend and reserve its area. It shrinks to fit, and is omitted if it cannot.

    Args:
        canvas: The canvas to draw on.
        result: The result whose colour scale is shown.
        cue_colours: The cues to list, if any.
        colour_bar_title: The title of the colour bar, or None for no colour bar.
        is_heat_map: Whether the colour bar has the heat map's scale instead of the saliency map's.
        rings: The rings of the spots. The legend is translucent while it is over one.
    """
    margin = canvas.to_pixels(_MARGIN_UNITS)
    ticks: tuple[Tick, ...] = ()
    colour_map = SALIENCY_COLOUR_MAP
    if is_heat_map:
        ticks = compute_heat_map_ticks(result.settings, result.overall)
        colour_map = HEAT_COLOUR_MAP
    elif colour_bar_title:
        ticks = compute_ticks(result.settings, result.overall)
    max_line_height = int(canvas.height // _MIN_CANVAS_HEIGHT_LINES)
    line_height = min(canvas.to_pixels(_LINE_HEIGHT_UNITS), max_line_height)
    while line_height >= _MIN_LINE_HEIGHT_PIXELS:
        required_width = margin
        cue_legend = None
        colour_bar = None
        if cue_colours:
            cue_legend = _render_cue_legend(cue_colours, line_height)
            required_width += cue_legend.width + margin
        if colour_bar_title:
            colour_bar = _render_colour_bar(colour_bar_title, ticks, line_height, colour_map)
            required_width += colour_bar.width + margin
        if required_width > canvas.width:
            # The width is about proportional to the line height, so few heights are rendered.
            estimated_height = math.ceil(line_height * canvas.width / required_width)
            line_height = min(estimated_height, line_height - 1)
            continue
        bottom = canvas.height - margin
        if cue_legend:
            _blit_over_rings(canvas, cue_legend, margin, bottom - cue_legend.height, rings)
        if colour_bar:
            left = canvas.width - margin - colour_bar.width
            _blit_over_rings(canvas, colour_bar, left, bottom - colour_bar.height, rings)
        return


def _blit_over_rings(
    canvas: Canvas, sprite: Sprite, left: int, top: int, rings: Sequence[Ring]
) -> None:
    """Blit `sprite` and reserve its area. It fades as it nears the centre of any of `rings`."""
    max_overlap = 0.0
    for ring in rings:
        if ring.y + ring.radius <= top:
            continue
        distance_x = max(left - ring.x, ring.x - left - sprite.width, 0.0)
        distance_y = max(top - ring.y, ring.y - top - sprite.height, 0.0)
        overlap = (1 - math.hypot(distance_x, distance_y) / ring.radius) / _FADE_DEPTH_RADII
        max_overlap = max(max_overlap, overlap)
    canvas.blit_reserved(sprite, left, top, 1 - (1 - _FADED_OPACITY) * min(max_overlap, 1.0))


@lru_cache(maxsize=8)
def _render_cue_legend(cue_colours: CueColours, line_height: int) -> Sprite:
    """Return one row with a round colour swatch and a name for each (name, colour) pair."""
    name_masks = [render_text(cue_name, line_height) for cue_name, _ in cue_colours]
    padding = round(line_height * 0.3)
    entry_gap = round(line_height * 0.8)
    entry_widths = [line_height + padding + mask.shape[1] + entry_gap for mask in name_masks]
    height = line_height + 2 * padding
    legend = render_label_background(sum(entry_widths) + padding, height, height / 2)
    disc, interior = rasterize_bordered_disc(line_height)
    x = round(1.3 * padding)
    for (_, colour), mask, entry_width in zip(cue_colours, name_masks, entry_widths, strict=True):
        legend.composite_layer(disc, WHITE, x, padding)
        legend.composite_layer(interior, colour, x, padding)
        legend.composite_layer(mask, WHITE, x + line_height + padding, padding)
        x += entry_width
    return legend


@lru_cache(maxsize=16)  # A bar takes about 250 kB in full screen.
def _render_colour_bar(
    title: str, ticks: tuple[Tick, ...], line_height: int, colour_map: int
) -> Sprite:
    """Return `title` followed by a gradient of `colour_map`, with the tick labels below that."""
    title_mask = render_text(title, line_height)
    padding = round(line_height * 0.7)
    tick_text_height = round(line_height * 0.8)
    bar_length = _COLOUR_BAR_LENGTH_LINES * line_height
    bar_thickness = line_height // 2
    bar_left = title_mask.shape[1] + 2 * padding
    bar_top = round(line_height * 0.6)
    height = bar_top + bar_thickness + tick_text_height + line_height // 2

    sprite = render_label_background(bar_left + bar_length + padding, height, line_height / 2)
    sprite.composite_layer(title_mask, WHITE, padding, (height - line_height) // 2)
    border = rasterize_rounded_box(bar_length + 2, bar_thickness + 2, bar_thickness / 2)
    sprite.composite_layer(border, _COLOUR_BAR_BORDER_COLOUR, bar_left - 1, bar_top - 1)
    gradient = apply_colour_map(np.linspace(0, 1, bar_length, dtype=np.float32)[None], colour_map)
    bar = rasterize_rounded_box(bar_length, bar_thickness, bar_thickness / 2)
    sprite.composite_layer(bar, gradient, bar_left, bar_top)

    tick_top = bar_top + bar_thickness + line_height // 5
    for tick in ticks:
        label_mask = render_text(tick.label, tick_text_height)
        label_width = label_mask.shape[1]
        x = np.clip(tick.position * bar_length - label_width / 2, 0, bar_length - label_width)
        sprite.composite_layer(label_mask, LIGHT_GREY, bar_left + round(x), tick_top)
    return sprite
