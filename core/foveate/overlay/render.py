"""The entry points that draw an overlay.

The drawing order is: the view's layers, ignored areas, regions, gauge, target status, legend,
pie charts.
"""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate.errors import ImageError
from foveate.frame import Frame, Image
from foveate.imaging.dynamic_range import StreamScaler
from foveate.imaging.resize import check_output_size, convert_to_bgr, resize_image
from foveate.model.inputs import ImageLike, validate_image
from foveate.overlay.layers.areas import draw_ignored_areas, draw_regions
from foveate.overlay.layers.context import DrawContext, get_cue_colours
from foveate.overlay.layers.gauge import draw_gauge
from foveate.overlay.layers.label_placement import Labels
from foveate.overlay.layers.legend import draw_legend
from foveate.overlay.layers.maps import (
    draw_heat_map,
    draw_saliency_map,
    draw_scalar_map,
    draw_spotlight,
)
from foveate.overlay.layers.pie_charts import draw_pie_charts
from foveate.overlay.layers.rings import build_rings
from foveate.overlay.layers.scanpath import draw_scanpath
from foveate.overlay.layers.spots import draw_outlines, draw_rings, draw_trails
from foveate.overlay.layers.target_status import draw_target_status
from foveate.overlay.raster.canvas import Box, Canvas
from foveate.overlay.style import OverlayStyle, StyleOptions, ViewName, validate_style
from foveate.settings import Rectangle

if TYPE_CHECKING:
    from foveate.result import Result


class PaintOptions(StyleOptions, total=False):
    """The keywords of `paint`, for type checkers."""

    legend: bool
    regions: Mapping[str, Rectangle] | None
    gauge: bool
    steady: bool
    labels: Labels | None


class DrawOptions(PaintOptions, total=False):
    """The keywords of `draw` and `Result.draw`, for type checkers."""

    size: tuple[int, int] | None


class _ViewLayers(NamedTuple):
    """The layers of a view from bottom to top, and which pie charts and legends accompany them."""

    layers: tuple[Callable[[Canvas, DrawContext], None], ...]
    has_pie_charts: bool = True
    colour_bar_title: str | None = None


_LAYERS_BY_VIEW = {
    "spots": _ViewLayers((draw_trails, draw_rings)),
    "heat": _ViewLayers((draw_heat_map, draw_rings), colour_bar_title="saliency"),
    "spotlight": _ViewLayers((draw_spotlight,)),
    "outlines": _ViewLayers((draw_outlines,)),
    "scanpath": _ViewLayers((draw_scanpath, draw_rings)),
    "saliency": _ViewLayers(
        (draw_saliency_map,), has_pie_charts=False, colour_bar_title="saliency"
    ),
}
_LAYERS_OMITTED_WHEN_CLEAN = (draw_rings, draw_trails)


def draw(
    result: Result,
    image: ImageLike,
    view: ViewName = "spots",
    *,
    size: tuple[int, int] | None = None,
    **options: Unpack[PaintOptions],
) -> Image:
    """Return a copy of `image` with the overlay of `result`.

    Args:
        result: The result to draw.
        image: Any image that `Attention.process` accepts.
        view: A key of `VIEWS`.
        size: The output's (width, height) in pixels; by default, that of `image`. The image is
            resized before drawing, so the markers are sharp at this size.
        **options: The keywords of `paint`. `mirror` flips the image too.

    Returns:
        A uint8 array of shape (height, width, 3), in the channel order of `image`:
        `result.channel_order` for an array, BGR for a Frame and RGB for a PIL image.
    """
    if isinstance(image, Frame):
        bgr_image = image.image
        is_rgb = False
    else:
        scaler = StreamScaler(result.levels, is_measured=True)
        array, _, is_rgb = validate_image(image, rgb=result.channel_order == "rgb", scaler=scaler)
        bgr_image = convert_to_bgr(np.asarray(array), rgb=is_rgb)
    if size is None:
        pixels = bgr_image.copy()
    else:
        check_output_size(size)
        pixels = resize_image(bgr_image, size)
    if options.get("mirror"):
        cv2.flip(pixels, 1, pixels)
    paint(pixels, result, view, **options)
    if is_rgb:
        cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, pixels)
    return pixels


def paint(
    pixels: NDArray[Any],
    result: Result,
    view: ViewName = "spots",
    *,
    legend: bool = True,
    regions: Mapping[str, Rectangle] | None = None,
    gauge: bool = False,
    steady: bool = True,
    labels: Labels | None = None,
    **style_options: Unpack[StyleOptions],
) -> None:
    """Draw the overlay of `result` in place on `pixels`.

    Args:
        pixels: A uint8 BGR or BGRA array of any size that already holds the image, flipped if
            `mirror` is set. An alpha of 255 stays 255.
        result: The result to draw.
        view: A key of `VIEWS`.
        legend: Whether to draw the cue legend and the colour bar.
        regions: Rectangles (x, y, width, height) in frame pixels, by name.
        gauge: Whether to draw `result.overall` and the cue weights as bars.
        steady: Whether to draw `result.steady_spots`. If false, the frame is drawn as a single
            image: exactly `result.spots`, with solid rings and no trails.
        labels: The pie chart positions of earlier frames. Pass the same object for every frame of
            a video, so that pie charts do not jump.
        **style_options: The other fields of `OverlayStyle`: `mirror`, `mark_scale`, `opacity`,
            `clean` and `ids`.

    Raises:
        ImageError: If `pixels` cannot be drawn on in place.
        SettingsError: If a style option is out of range.
    """
    paint_with_style(
        pixels,
        result,
        OverlayStyle(view=view, **style_options),
        legend=legend,
        regions=regions,
        gauge=gauge,
        steady=steady,
        labels=labels,
    )


def paint_with_style(
    pixels: Image,
    result: Result,
    style: OverlayStyle,
    *,
    legend: bool = True,
    regions: Mapping[str, Rectangle] | None = None,
    gauge: bool = False,
    steady: bool = True,
    labels: Labels | None = None,
) -> list[Box]:
    """Draw the overlay of `result` in place on `pixels`, with the options in `style`.

    `paint` describes `pixels`, `legend`, `regions`, `gauge`, `steady` and `labels`.

    Returns:
        The bounding boxes in `pixels` of the rings, pie charts, labels, gauge and legend.
    """
    validate_style(style.view, style.mark_scale, style.opacity)
    _validate_pixel_buffer(pixels)
    canvas = Canvas(pixels, result.size, style.mirror, style.mark_scale)
    view_layers = _LAYERS_BY_VIEW[style.view]
    if labels is None or not steady:
        labels = Labels()
    rings = build_rings(canvas, result, steady=steady)
    context = DrawContext(result, style, rings, get_cue_colours(result), labels, steady)
    for draw_layer in view_layers.layers:
        if not (style.clean and draw_layer in _LAYERS_OMITTED_WHEN_CLEAN):
            draw_layer(canvas, context)
    ignored_mask = result.ignored
    if ignored_mask is not None:
        draw_ignored_areas(canvas, ignored_mask)
    if regions:
        draw_regions(canvas, regions)
    if gauge:
        draw_gauge(canvas, result)
    if not style.clean:
        draw_target_status(canvas, result)
    if legend and not style.clean:
        draw_legend(
            canvas,
            result,
            cue_colours=context.cue_colours if view_layers.has_pie_charts else (),
            colour_bar_title=view_layers.colour_bar_title,
            is_heat_map=style.view == "heat",
            rings=rings,
        )
    if view_layers.has_pie_charts and not style.clean:
        draw_pie_charts(canvas, context)
    return [ring.bounding_box for ring in rings] + canvas.reserved_boxes


def draw_map(
    result: Result,
    values: NDArray[Any],
    size: tuple[int, int],
    *,
    mirror: bool = False,
    title: str = "",
) -> Image:
    """Return a map as a colour image with a colour bar.

    Args:
        result: The result whose settings and peak saliency define the colour scale.
        values: `result.saliency` or one of `result.maps()`, of shape (rows, columns).
        size: The output's (width, height) in pixels.
        mirror: Whether to flip the map horizontally.
        title: The colour bar's title; by default, "saliency".

    Returns:
        A uint8 BGR array of shape (height, width, 3).
    """
    check_output_size(size)
    width, height = size
    canvas = Canvas(np.empty((height, width, 3), np.uint8), result.size, mirror, mark_scale=1.0)
    draw_scalar_map(canvas, result, values)
    draw_legend(canvas, result, colour_bar_title=title or "saliency")
    return canvas.pixels


def _validate_pixel_buffer(pixels: object) -> None:
    """Raise ImageError unless OpenCV can draw on `pixels` in place."""
    if not isinstance(pixels, np.ndarray):
        raise ImageError(
            f"pixels must be an array, not a {type(pixels).__name__}; "
            "use draw, which accepts any image"
        )
    channel_count = pixels.shape[2] if pixels.ndim == 3 else 0
    has_contiguous_rows = (
        channel_count in (3, 4)
        and pixels.strides[1:] == (channel_count, 1)
        and pixels.strides[0] > 0
    )
    is_writable = pixels.flags.writeable
    if not (has_contiguous_rows and pixels.dtype == np.uint8 and is_writable and pixels.size):
        raise ImageError(
            "pixels must be a writable uint8 BGR or BGRA array with contiguous rows, but has "
            f"dtype={pixels.dtype}, shape={pixels.shape}, strides={pixels.strides} and "
            f"writeable={is_writable}; use draw, which accepts any image"
        )
