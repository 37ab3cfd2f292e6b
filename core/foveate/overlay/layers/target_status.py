"""Draws the label that says that no spot is the taught target."""

from functools import lru_cache
from typing import TYPE_CHECKING

from foveate.overlay.raster.canvas import Canvas
from foveate.overlay.raster.sprite import Sprite
from foveate.overlay.raster.text import render_banner

if TYPE_CHECKING:
    from foveate.result import Result

_MESSAGE = "What you taught is not in view"
_LINE_HEIGHT_UNITS = 23
# The distance from the top edge, which leaves a line for the title of a pane in the window.
_TOP_UNITS = 48


def draw_target_status(canvas: Canvas, result: Result) -> None:
    """Draw a label at the top centre of `canvas` if the taught target of `result` is absent."""
    if result.likeness is None or result.in_view:
        return
    label = _render_message(canvas.to_pixels(_LINE_HEIGHT_UNITS))
    canvas.blit_reserved(label, (canvas.width - label.width) // 2, canvas.to_pixels(_TOP_UNITS))


@lru_cache(maxsize=8)
def _render_message(line_height: int) -> Sprite:
    padding = round(line_height * 0.3)
    return render_banner(_MESSAGE, line_height, padding, corner_radius=line_height / 2 + padding)
