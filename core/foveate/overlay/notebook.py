"""Renders a `Result` as HTML for notebooks. It uses only packages of the lean install."""

import base64
from html import escape
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate.kernels.colour import convert_to_bgr_planes
from foveate.kernels.grid import DownsampledImage
from foveate.overlay.render import draw_map, paint

if TYPE_CHECKING:
    from foveate.result import Result, Spot

# The long side of each image, in pixels. Two fit side by side in a notebook's default width.
_IMAGE_SIDE_PIXELS = 480
# The minimum short side, in pixels, at which a pie chart and the legend fit.
_MIN_IMAGE_SIDE_PIXELS = 96


def render_result_html(result: Result, downsampled: DownsampledImage) -> str:
    """Return an HTML fragment with the pie charts, the saliency map and the spots of `result`.

    The pie charts are drawn over `downsampled`, since a result does not hold its full frame.
    """
    scale = _IMAGE_SIDE_PIXELS / max(result.size)
    width, height = (max(round(side * scale), _MIN_IMAGE_SIDE_PIXELS) for side in result.size)
    small_image = np.rint(255 * convert_to_bgr_planes(downsampled)).astype(np.uint8)
    spot_image = cv2.resize(small_image.transpose(1, 2, 0), (width, height))
    paint(spot_image, result, steady=False)
    map_image = draw_map(result, result.saliency, (width, height))
    # The classes keep MathJax from reading dollar signs in the name of a cue as a formula.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<p><code>{escape(repr(result))}</code></p>"
        '<div style="display: flex; flex-wrap: wrap; gap: 8px; align-items: flex-start">'
        f"{_format_image(spot_image, 'The spots, each with a pie chart of its cues')}"
        f"{_format_image(map_image, 'The saliency map')}"
        f"</div>{_format_spot_table(result)}</div>"
    )


def _format_image(image: NDArray[Any], description: str) -> str:
    _, png = cv2.imencode(".png", image)
    return f'<img alt="{description}" src="data:image/png;base64,{base64.b64encode(png).decode()}">'


def _format_spot_table(result: Result) -> str:
    if not result.spots:
        return "<p>There are no spots.</p>"
    cue_names = [cue.name for cue in result.cues]
    header = _format_row("th", ["rank", "x", "y", "saliency", "track_id", *cue_names])
    rows = "".join(_format_spot_row(rank, spot) for rank, spot in enumerate(result.spots, 1))
    return f"<table><thead>{header}</thead><tbody>{rows}</tbody></table>"


def _format_spot_row(rank: int, spot: Spot) -> str:
    track_id = "" if spot.track_id is None else str(spot.track_id)
    fields = [str(rank), f"{spot.x:.0f}", f"{spot.y:.0f}", f"{spot.saliency:.3g}", track_id]
    return _format_row("td", fields + [f"{share:.0%}" for share in spot.shares.values()])


def _format_row(tag: str, fields: list[str]) -> str:
    cells = "".join(f"<{tag}>{escape(field)}</{tag}>" for field in fields)
    return f"<tr>{cells}</tr>"
