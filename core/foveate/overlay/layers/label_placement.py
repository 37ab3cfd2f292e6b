"""Positions pie charts next to their rings, avoiding rings, reserved boxes and each other.

Each pie chart takes the cheapest of a fixed set of candidate offsets, greedily by rank.
"""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from foveate.overlay.layers.rings import Ring
from foveate.overlay.raster.canvas import Canvas
lazy from foveate.kernels.disc_placement import compute_disc_centre, find_cheapest_offset

if TYPE_CHECKING:
    from foveate.result import Result, Spot

# Offsets are complex numbers, as `compute_disc_centre` defines them. Up and right is preferred.
_PREFERRED_DIRECTION = cmath.rect(1, -0.9)
_DIRECTION_COUNT = 24
_DIRECTIONS = (
    np.exp(2j * np.pi * np.arange(_DIRECTION_COUNT) / _DIRECTION_COUNT) * _PREFERRED_DIRECTION
)
# At magnitude 1 a pie chart is adjacent to its ring. The others are used when that is crowded.
_MAGNITUDES = (1, 1.5, 2.1, 2.8, 3.6, 4.5, 6, 8)
_CANDIDATE_OFFSETS = np.outer(_MAGNITUDES, _DIRECTIONS).ravel()
# The gap between a pie chart and its ring, and the minimum gap to any other ring or pie chart.
_LEADER_LENGTH_UNITS = 9
_CLEARANCE_UNITS = 4

# The cost of a full overlap with one of the strongest rings, with another ring, and with a pie
# chart or reserved box.
_TOP_RING_COUNT = 3
_TOP_RING_OVERLAP_COST = 50
_RING_OVERLAP_COST = 25
_BOX_OVERLAP_COST = 70
# The cost of each candidate for its direction and its distance from the ring.
_DIRECTION_COST = 0.1
_DISTANCE_COST = 0.9
_DIRECTION_ERRORS = abs(_CANDIDATE_OFFSETS / abs(_CANDIDATE_OFFSETS) - _PREFERRED_DIRECTION)
_EXCESS_MAGNITUDES = abs(_CANDIDATE_OFFSETS) - 1
_CANDIDATE_COSTS = _DIRECTION_COST * _DIRECTION_ERRORS + _DISTANCE_COST * _EXCESS_MAGNITUDES
# The cost of each candidate (column) after another (row). A move adds its distance and a constant.
_SWITCH_COST = 0.5
_MOVE_DISTANCES = abs(_CANDIDATE_OFFSETS[:, None] - _CANDIDATE_OFFSETS)
_TRANSITION_COSTS = _CANDIDATE_COSTS + _MOVE_DISTANCES + _SWITCH_COST * (_MOVE_DISTANCES > 0)

# The maximum speed of a pie chart around its ring.
_PIE_SPEED_RADIANS_PER_SECOND = 7.0
# A track that is hidden for less than this gets its pie chart back at the same offset.
_PIE_STATE_LIFETIME_SECONDS = 1.0
# Segmentation is slow, so above 30 frames per second a cached outline moves with its spot.
_OUTLINE_LIFETIME_SECONDS = 0.03


@dataclass(slots=True)
class _PieState:
    """A track's pie chart in the last frame that showed it."""

    candidate_index: int  # of the offset that the pie chart moves towards
    offset: complex
    time: float  # in seconds


@dataclass(slots=True)
class _CachedOutline:
    """A track's contour relative to its spot, in frame pixels."""

    contour: NDArray[np.float32]
    time: float  # in seconds


class Labels:
    """The pie chart position and the outline of each track, kept between frames.

    Pass the same object with every frame of a video. A pie chart then keeps its offset until it
    would overlap something, and slides around its ring instead of jumping.
    """

    def __init__(self) -> None:
        self._pie_states: dict[int, _PieState] = {}
        self._outlines: dict[int, _CachedOutline] = {}

    def get_cached_outline(self, result: Result, spot: Spot) -> NDArray[np.float32]:
        """Return `result.outline(spot)`, or a recent outline of its track moved to `spot`."""
        if spot.track_id is None:
            return result.outline(spot)
        centre = np.array([spot.x, spot.y], np.float32)
        outlines = {
            track_id: outline
            for track_id, outline in self._outlines.items()
            if 0 <= result.time - outline.time < _OUTLINE_LIFETIME_SECONDS
        }
        if spot.track_id not in outlines:
            outlines[spot.track_id] = _CachedOutline(result.outline(spot) - centre, result.time)
        self._outlines = outlines
        return outlines[spot.track_id].contour + centre

    def arrange_pie_charts(
        self, canvas: Canvas, rings: Sequence[Ring], radii: Sequence[int], time: float
    ) -> list[tuple[float, float]]:
        """Return the centre (x, y) of each pie chart in canvas pixels, and store it for its track.

        Args:
            canvas: The canvas, with its reserved boxes already drawn.
            rings: At least one ring, by rank. Earlier rings choose first.
            radii: The radius in pixels of each ring's pie chart.
            time: The frame's time in seconds.
        """
        states = {
            track_id: state
            for track_id, state in self._pie_states.items()
            if 0 <= time - state.time < _PIE_STATE_LIFETIME_SECONDS
        }
        canvas_size = canvas.width, canvas.height
        leader_length = _LEADER_LENGTH_UNITS * canvas.pixels_per_unit
        obstacles = _build_obstacles(canvas, rings, radii)
        obstacle_count = len(obstacles) - len(rings)
        centres = []
        for index, ring in enumerate(rings):
            radius = radii[index]
            track_id = ring.spot.track_id
            previous = None if track_id is None else states.get(track_id)
            circle = ring.x, ring.y, ring.radius + leader_length
            best_index, x, y = find_cheapest_offset(
                circle,
                radius,
                _CANDIDATE_OFFSETS,
                _TRANSITION_COSTS[previous.candidate_index] if previous else _CANDIDATE_COSTS,
                obstacles[:obstacle_count],
                canvas.gradient_integral,
                canvas_size,
            )
            obstacles[obstacle_count, 0] = x
            obstacles[obstacle_count, 1] = y
            obstacle_count += 1
            offset = _CANDIDATE_OFFSETS.item(best_index)
            if previous and previous.offset != offset:
                max_step = _PIE_SPEED_RADIANS_PER_SECOND * (time - previous.time)
                offset = _move_offset(previous.offset, offset, max_step)
                x, y = compute_disc_centre(circle, radius, offset, canvas_size)
            if track_id is not None:
                states[track_id] = _PieState(best_index, offset, time)
            centres.append((x, y))
        self._pie_states = states
        return centres


def _move_offset(offset: complex, target: complex, max_step: float) -> complex:
    """Move `offset` towards `target` in polar coordinates, so it never crosses the ring."""
    angle_change = cmath.phase(target / offset)
    magnitude_change = abs(target) - abs(offset)
    distance = math.hypot(angle_change, magnitude_change)
    if distance <= max_step:
        return target
    fraction = max_step / distance
    return cmath.rect(
        abs(offset) + fraction * magnitude_change, cmath.phase(offset) + fraction * angle_change
    )


def _build_obstacles(
    canvas: Canvas, rings: Sequence[Ring], pie_radii: Sequence[int]
) -> NDArray[np.float64]:
    """Return the `obstacles` of `find_cheapest_offset`, each enlarged by the clearance.

    They are `rings`, the reserved boxes of `canvas`, and last a disc for each of `pie_radii`, whose
    centre the caller sets.
    """
    clearance = _CLEARANCE_UNITS * canvas.pixels_per_unit
    rows: list[tuple[float, ...]] = []
    for ring in rings:
        cost = _TOP_RING_OVERLAP_COST if ring.rank <= _TOP_RING_COUNT else _RING_OVERLAP_COST
        rows.append((ring.x, ring.y, 0.0, 0.0, ring.radius + clearance, cost))
    for left, top, width, height in canvas.reserved_boxes:
        x = left + width / 2
        y = top + height / 2
        rows.append((x, y, width / 2, height / 2, clearance, _BOX_OVERLAP_COST))
    rows += [(0.0, 0.0, 0.0, 0.0, radius + clearance, _BOX_OVERLAP_COST) for radius in pie_radii]
    return np.array(rows, np.float64)
