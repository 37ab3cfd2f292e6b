"""Orientation energy of a pyramid's levels at 0, 45, 90 and 135 degrees.

A bar at 0 degrees is horizontal, and one at 45 degrees rises to the right. Its filter is the second
derivative across the bar, steered from three 3x3 basis filters.
"""

from foveate.kernels.grid import Float32Array, Int64Array, LevelBounds
from foveate.kernels.jit.decorators import inline_function, monomorphic_kernel
from foveate.kernels.pyramid import RECTIFY_NONE, downsample_row_2x, get_level_bounds
from foveate.kernels.simd.float32 import (
    FLOAT_LANE_COUNT,
    FloatVector,
    broadcast_scalar,
    load_vector,
    maximum,
    store_vector,
)

# Equalizes the 3x3 filters, which respond more strongly to a diagonal bar than to a vertical one.
_DIAGONAL_GAIN = 0.7
_ORIENTATION_COUNT = 4
_RING_LENGTH = 4  # rows of each orientation: the height of the downsampling filter
RING_BUFFER_ROW_COUNT = _ORIENTATION_COUNT * _RING_LENGTH


@inline_function
def _store_orthogonal_pair(
    ring_buffer: Float32Array,
    row: int,
    x: int,
    response: FloatVector,
    orthogonal_response: FloatVector,
    inhibition: FloatVector,
) -> None:
    """Store the energies of two orientations 90 degrees apart, each inhibited by the other."""
    energy = abs(response)
    orthogonal_energy = abs(orthogonal_response)
    orthogonal_row = row + 2 * _RING_LENGTH
    store_vector(ring_buffer, row, x, maximum(energy - orthogonal_energy * inhibition, 0))
    store_vector(
        ring_buffer, orthogonal_row, x, maximum(orthogonal_energy - energy * inhibition, 0)
    )


@inline_function
def _filter_row(
    bands: Float32Array,
    level: LevelBounds,
    y: int,
    inhibition: FloatVector,
    ring_buffer: Float32Array,
) -> None:
    """Write the four energies of row `y` of `level` to `ring_buffer`."""
    top, height, width = level
    row = top + y
    above = top + max(y - 1, 0)
    below = top + min(y + 1, height - 1)
    slot = y % _RING_LENGTH
    for x in range(0, width, FLOAT_LANE_COUNT):
        # The sum of the two neighbours in each direction.
        rising = load_vector(bands, above, x + 1) + load_vector(bands, below, x - 1)
        falling = load_vector(bands, above, x - 1) + load_vector(bands, below, x + 1)
        horizontal = load_vector(bands, row, x - 1) + load_vector(bands, row, x + 1)
        vertical = load_vector(bands, above, x) + load_vector(bands, below, x)
        # The responses of the basis filters.
        isotropic = load_vector(bands, row, x) * 0.5 - (rising + falling) * 0.125
        axial = (horizontal - vertical) * 0.25
        diagonal = (rising - falling) * (_DIAGONAL_GAIN / 4)
        _store_orthogonal_pair(
            ring_buffer, slot, x, isotropic + axial, isotropic - axial, inhibition
        )
        _store_orthogonal_pair(
            ring_buffer,
            slot + _RING_LENGTH,
            x,
            isotropic + diagonal,
            isotropic - diagonal,
            inhibition,
        )


@monomorphic_kernel
def compute_orientation_energies(
    bands: Float32Array,
    levels: Int64Array,
    cross_inhibition: float,
    ring_buffer: Float32Array,
    maps: Float32Array,
    map_levels: Int64Array,
) -> None:
    """Compute the energy of each orientation at each level, downsampled 2x.

    Args:
        bands: Shape (rows, columns): a band-pass pyramid, laid out as in `grid.py`.
        levels: Shape (n, 3): the (top row, height, width) of each level of `bands`.
        cross_inhibition: The fraction of the orthogonal energy that is subtracted.
        ring_buffer: Scratch space of `RING_BUFFER_ROW_COUNT` rows. Rows are downsampled as they
            are filtered, so it holds only the last four of each orientation.
        maps: Four pyramids, which receive the energies at 0, 45, 90 and 135 degrees.
        map_levels: The layout of `maps`. Only this many levels are computed.
    """
    inhibition = broadcast_scalar(cross_inhibition)
    for level_index in range(len(map_levels)):
        level = get_level_bounds(levels, level_index)
        _, height, width = level
        last_row = height - 1
        filtered_row_count = 0
        for y in range(map_levels[level_index, 1]):
            rows = (max(2 * y - 1, 0), 2 * y, min(2 * y + 1, last_row), min(2 * y + 2, last_row))
            while filtered_row_count <= rows[3]:
                _filter_row(bands, level, filtered_row_count, inhibition, ring_buffer)
                filtered_row_count += 1
            slots = (
                rows[0] % _RING_LENGTH,
                rows[1] % _RING_LENGTH,
                rows[2] % _RING_LENGTH,
                rows[3] % _RING_LENGTH,
            )
            map_row = map_levels[level_index, 0] + y
            for orientation in range(_ORIENTATION_COUNT):
                ring = ring_buffer[orientation * _RING_LENGTH :]
                downsample_row_2x(ring, slots, RECTIFY_NONE, maps[orientation], map_row, width // 2)
