"""Draws the areas that the user has defined: ignored areas and named regions."""

from collections.abc import Mapping

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate.overlay.raster.canvas import Canvas
from foveate.overlay.raster.palette import ACCENT_COLOUR, NEAR_BLACK
from foveate.overlay.raster.text import render_label, replace_unsupported_text
from foveate.settings import Rectangle

# The factor on the image's brightness in an ignored area.
_IGNORED_BRIGHTNESS = 0.35
_HATCH_PERIOD_UNITS = 12
_HATCH_WIDTH_UNITS = 2
_HATCH_GREY_LEVEL = 70

_REGION_LINE_WIDTH_UNITS = 1.5
_REGION_LABEL_INSET_UNITS = 4
_REGION_LABEL_HEIGHT_UNITS = 21


def draw_ignored_areas(canvas: Canvas, ignored_mask: NDArray[np.bool_]) -> None:
    """Darken and hatch `canvas` where `ignored_mask`, a grid over the whole frame, is true."""
    if canvas.is_mirrored:
        ignored_mask = ignored_mask[:, ::-1]
    pixel_mask = cv2.resize(
        ignored_mask.astype(np.uint8),
        (canvas.width, canvas.height),
        interpolation=cv2.INTER_NEAREST_EXACT,
    )
    x, y, width, height = cv2.boundingRect(pixel_mask)
    if not width:
        return
    period = canvas.to_pixels(_HATCH_PERIOD_UNITS) + 1
    phase = np.add.outer(range(period), range(period)) % period
    tile = np.zeros((period, period, canvas.channel_count), np.uint8)
    tile[phase < canvas.to_pixels(_HATCH_WIDTH_UNITS)] = _HATCH_GREY_LEVEL
    tile[..., 3:] = 255  # An alpha channel stays opaque.
    hatching = np.tile(tile, (height // period + 1, width // period + 1, 1))[:height, :width]
    crop = np.s_[y : y + height, x : x + width]
    pixels = canvas.pixels[crop]
    hatched = cv2.addWeighted(pixels, _IGNORED_BRIGHTNESS, hatching, 1, 0)
    cv2.copyTo(hatched, pixel_mask[crop], pixels)


def draw_regions(canvas: Canvas, regions: Mapping[str, Rectangle]) -> None:
    """Draw on `canvas` each of `regions`, (x, y, width, height) in frame pixels, with its name.

    Text that the font lacks is replaced with "region N", where N counts `regions` from 1.
    """
    for region_number, (name, (x, y, width, height)) in enumerate(regions.items(), 1):
        corners = np.array([(x, y), (x + width, y), (x + width, y + height), (x, y + height)])
        # A rectangle's coordinates are pixel edges, half a pixel before the pixel centres.
        corners = canvas.to_canvas_coordinates(corners - 0.5)
        corners = np.clip(corners, -1, (canvas.width, canvas.height))
        canvas.draw_polylines([corners[[0, 1, 2, 3, 0]]], _REGION_LINE_WIDTH_UNITS, ACCENT_COLOUR)
        left, top = corners.min(axis=0) + _REGION_LABEL_INSET_UNITS * canvas.pixels_per_unit
        text = replace_unsupported_text(name, placeholder=f"region {region_number}")
        label_height = canvas.to_pixels(_REGION_LABEL_HEIGHT_UNITS)
        canvas.blit_reserved(render_label(text, label_height, NEAR_BLACK, ACCENT_COLOUR), left, top)
