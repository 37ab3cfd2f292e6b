"""Selects the spots to draw, and computes the position, size and opacity of their rings."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from foveate.overlay.raster.canvas import Box, Canvas

if TYPE_CHECKING:
    from foveate.result import Result, Spot

# Fractions of the strongest spot's saliency. Below the first, a spot is not drawn; from there to
# the second, its opacity rises from `_MIN_OPACITY` to 1 along a power curve.
_MIN_RELATIVE_SALIENCY = 0.1
_OPAQUE_RELATIVE_SALIENCY = 0.7
_MIN_OPACITY = 0.25
_OPACITY_EXPONENT = 0.7

_MIN_RADIUS_UNITS = 18
# The canvas's shorter side divided by the maximum radius.
_SIDE_TO_MAX_RADIUS_RATIO = 5
# Added to a spot's radius, so that the ring does not cover a small object.
_RADIUS_PADDING_UNITS = 3


@dataclass(slots=True)
class Ring:
    """The circle that marks a spot on the canvas.

    Attributes:
        spot: The spot, in frame coordinates.
        rank: 1 for the first spot drawn.
        x: The centre's column in canvas pixels.
        y: The centre's row in canvas pixels.
        radius: In canvas pixels.
        opacity: From 0 to 1; it applies to all of the spot's markers.
        is_transient: Whether the spot is not persistent yet, which makes the ring dashed.
    """

    spot: Spot
    rank: int
    x: float
    y: float
    radius: float
    opacity: float
    is_transient: bool

    @property
    def bounding_box(self) -> Box:
        """The square around the circle."""
        diameter = round(2 * self.radius)
        return self.x - self.radius, self.y - self.radius, diameter, diameter


def build_rings(canvas: Canvas, result: Result, *, steady: bool) -> list[Ring]:
    """Return the rings on `canvas` of the spots of `result`, strongest first.

    `steady` selects `result.steady_spots` instead of `result.spots`. No ring is transient without
    it, nor in a single image.
    """
    spots = result.steady_spots if steady else result.spots
    if not spots:
        return []
    is_single_image = not steady or (result.restarted and result.index == 0)
    is_tracked = not is_single_image and any(spot.track_id is not None for spot in spots)
    # The smoothed order can lag behind the saliency, and a later rank must not look stronger.
    saliencies_by_rank = sorted([spot.saliency for spot in spots], reverse=True)
    max_saliency = saliencies_by_rank[0] or 1
    scale_x, scale_y, offset_x, offset_y = canvas.transform
    min_radius = _MIN_RADIUS_UNITS * canvas.pixels_per_unit
    max_radius = min(canvas.width, canvas.height) / _SIDE_TO_MAX_RADIUS_RATIO
    padding = _RADIUS_PADDING_UNITS * canvas.pixels_per_unit
    rings: list[Ring] = []
    for spot in spots:
        if spot.saliency / max_saliency >= _MIN_RELATIVE_SALIENCY:
            rank = len(rings) + 1
            x = spot.x * scale_x + offset_x
            y = spot.y * scale_y + offset_y
            radius = max(min(spot.radius * canvas.scale_factor + padding, max_radius), min_radius)
            opacity = _compute_opacity(saliencies_by_rank[rank - 1] / max_saliency)
            is_transient = is_tracked and not spot.persistent
            rings.append(Ring(spot, rank, x, y, radius, opacity, is_transient))
    return rings


def _compute_opacity(relative_saliency: float) -> float:
    ramp_length = _OPAQUE_RELATIVE_SALIENCY - _MIN_RELATIVE_SALIENCY
    ramp = min((relative_saliency - _MIN_RELATIVE_SALIENCY) / ramp_length, 1)
    return float(_MIN_OPACITY + (1 - _MIN_OPACITY) * ramp**_OPACITY_EXPONENT)
