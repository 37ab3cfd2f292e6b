"""Draws a caption that says what an exported image shows."""

from functools import lru_cache

from foveate.frame import Image
from foveate.overlay.raster.canvas import Canvas
from foveate.overlay.raster.sprite import Sprite
from foveate.overlay.raster.text import render_banner, render_text, replace_unsupported_text

_LINE_HEIGHT_UNITS = 23
_TOP_UNITS = 6
# A longer caption is drawn smaller, so that its text takes this fraction of the image's width.
_MAX_WIDTH_FRACTION = 0.85


def draw_caption(pixels: Image, caption: str) -> None:
    """Draw `caption` in place at the top centre of `pixels`, a uint8 BGR or BGRA image."""
    height, width = pixels.shape[:2]
    canvas = Canvas(pixels, (width, height), mirror=False, mark_scale=1.0)
    label = _render_caption(caption, canvas.to_pixels(_LINE_HEIGHT_UNITS), width)
    canvas.blit_sprite(label, (width - label.width) // 2, canvas.to_pixels(_TOP_UNITS))


@lru_cache(maxsize=4)
def _render_caption(caption: str, line_height: int, image_width: int) -> Sprite:
    text = replace_unsupported_text(caption, "...")
    scale = _MAX_WIDTH_FRACTION * image_width / render_text(text, line_height).shape[1]
    line_height = max(int(line_height * min(scale, 1)), 1)
    padding = line_height // 4
    return render_banner(text, line_height, padding, corner_radius=padding)
