"""The median of a plane, by bisection. Counting with vectors is faster than selection."""

import math

from foveate.kernels.grid import Float32Array
from foveate.kernels.jit.decorators import device_function
from foveate.kernels.simd.float32 import (
    FLOAT_LANE_COUNT,
    broadcast_scalar,
    load_vector,
    reduce_sum,
    where,
)

# The range of the search. Bisecting its logarithm 11 times leaves an error below 1%.
_MIN_MEDIAN = 1e-6
_MAX_MEDIAN = 16.0
_BISECTION_COUNT = 11


@device_function
def estimate_median_magnitude(plane: Float32Array, width: int, row_step: int) -> float:
    """Return the median absolute value in the first `width` columns of `plane`, within 1%.

    Only one row in `row_step` is read, starting at row `row_step // 2`. `width` is a multiple of
    `FLOAT_LANE_COUNT`.
    """
    lower = _MIN_MEDIAN
    upper = _MAX_MEDIAN
    for _ in range(_BISECTION_COUNT):
        middle = math.sqrt(lower * upper)
        balance = broadcast_scalar(0)
        for y in range(row_step // 2, len(plane), row_step):
            for x in range(0, width, FLOAT_LANE_COUNT):
                balance += where(abs(load_vector(plane, y, x)) > middle, 1, -1)
        if reduce_sum(balance) > 0:
            lower = middle
        else:
            upper = middle
    return lower
