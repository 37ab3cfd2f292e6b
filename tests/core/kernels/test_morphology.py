"""The closing kernel, against OpenCV."""

import cv2
import numpy as np
import pytest

from foveate.kernels.grid import allocate_pyramids
from foveate.kernels.morphology import apply_closing


@pytest.mark.parametrize("shape", [(1, 32), (2, 32), (54, 96)])
def test_closing_matches_opencv(shape):
    values = np.random.default_rng(0).random(shape, np.float32)
    closed = np.empty_like(values)
    apply_closing(values, allocate_pyramids(1, np.array([(0, *shape)]))[0], closed)
    expected = cv2.morphologyEx(values, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    np.testing.assert_array_equal(closed, expected)
