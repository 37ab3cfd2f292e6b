"""The keyframe: a frame from a fraction of a second ago, against which slow motion is measured."""

from typing import NamedTuple

from foveate.kernels.grid import FEATURE_COUNT, Float32Array, Int64Array
from foveate.kernels.jit.decorators import monomorphic_kernel
from foveate.kernels.pyramid import get_level_bounds
from foveate.kernels.simd.float32 import (
    FLOAT_LANE_COUNT,
    load_vector,
    maximum,
    minimum,
    store_vector,
    where,
)
from foveate.kernels.simd.memory import prefetch_element
from foveate.tracking.tracking_frame import MAX_LEVEL_INDEX

# A cell that changed by more than this since the last keyframe shows a moving object, so its
# background is learned more slowly by this factor. Intensity spans 0..1.
_MAX_STABLE_CHANGE = 0.02
_UNSTABLE_FACTOR = 0.1
_PREFETCH_ROW_COUNT = 4  # Between two keyframes, their pyramids leave the cache.


class Keyframe(NamedTuple):
    """The feature pyramids of the last keyframe, up to `MAX_LEVEL_INDEX`.

    Attributes:
        pyramids: Those of the frame itself.
        background: Those of the scene without its moving objects. While the camera moves, they
            equal `pyramids`.
    """

    pyramids: Float32Array
    background: Float32Array


@monomorphic_kernel
def store_keyframe(
    pyramids: Float32Array, levels: Int64Array, max_step: float, keyframe: Keyframe
) -> None:
    """Copy `pyramids` to `keyframe`, and move its background toward them by at most `max_step`.

    The steps approximate a running median. With an infinite step, the background is replaced.
    All pyramids have the layout `levels`.
    """
    for feature in range(FEATURE_COUNT):
        previous = keyframe.pyramids[feature]
        background = keyframe.background[feature]
        for level_index in range(MAX_LEVEL_INDEX + 1):
            top, height, width = get_level_bounds(levels, level_index)
            for y in range(top, top + height):
                for x in range(0, width, FLOAT_LANE_COUNT):
                    prefetch_element(previous, y + _PREFETCH_ROW_COUNT, x)
                    prefetch_element(background, y + _PREFETCH_ROW_COUNT, x)
                    values = load_vector(pyramids[feature], y, x)
                    is_stable = abs(values - load_vector(previous, y, x)) < _MAX_STABLE_CHANGE
                    limit = where(is_stable, max_step, _UNSTABLE_FACTOR * max_step)
                    estimate = load_vector(background, y, x)
                    estimate = minimum(maximum(values, estimate - limit), estimate + limit)
                    store_vector(background, y, x, estimate)
                    store_vector(previous, y, x, values)
