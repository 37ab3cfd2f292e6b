"""Draws a `Result` over its image, for the window and the exports alike.

`render` holds the entry points, `layers` the elements of an overlay, and `raster` the
anti-aliased primitives that they are drawn with.
"""

lazy from foveate.overlay.colour_scale import colourize, normalize_for_display
lazy from foveate.overlay.layers.caption import draw_caption
lazy from foveate.overlay.layers.gauge import render_gauge_image
lazy from foveate.overlay.layers.label_placement import Labels
lazy from foveate.overlay.raster.canvas import Box
lazy from foveate.overlay.render import DrawOptions, draw, draw_map, paint, paint_with_style
lazy from foveate.overlay.style import (
    DEFAULT_HEAT_MAP_OPACITY,
    VIEWS,
    OverlayStyle,
    View,
    ViewName,
    validate_style,
)

__all__ = [
    "DEFAULT_HEAT_MAP_OPACITY",
    "VIEWS",
    "Box",
    "DrawOptions",
    "Labels",
    "OverlayStyle",
    "View",
    "ViewName",
    "colourize",
    "draw",
    "draw_caption",
    "draw_map",
    "normalize_for_display",
    "paint",
    "paint_with_style",
    "render_gauge_image",
    "validate_style",
]
