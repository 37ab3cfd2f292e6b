"""The signatures of monomorphic kernels."""

import numpy as np
import pytest

from foveate.frame import Image
from foveate.kernels.grid import Float32Array
from foveate.kernels.jit.decorators import monomorphic_kernel

type Point = tuple[float, float]


def scale_sum(point: Point, factor: float) -> float:
    return (point[0] + point[1]) * factor


def get_last_pixel(image: Image) -> int:
    return image[-1, -1]


def get_last_value(values: Float32Array) -> float:
    return values[-1]


def test_first_call_with_integers_does_not_truncate_later_floats():
    kernel = monomorphic_kernel(scale_sum)
    assert kernel((1, 2), 3) == 9
    assert kernel((0.25, 0.5), 0.5) == 0.375


def test_first_call_with_contiguous_image_allows_later_views():
    kernel = monomorphic_kernel(get_last_pixel)
    image = np.arange(20, dtype=np.uint8).reshape(4, 5)
    assert kernel(image) == 19
    assert kernel(image[:3, :2]) == 11


def test_change_of_array_layout_fails_in_tests():
    kernel = monomorphic_kernel(get_last_value)
    values = np.arange(6, dtype=np.float32)
    assert kernel(values) == 5
    with pytest.raises(TypeError, match="No matching definition"):
        kernel(values[::2])
