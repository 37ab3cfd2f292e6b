"""A short processed clip for the export tests."""

import cv2
import numpy as np
import pytest

from foveate import Attention, Frame


@pytest.fixture(scope="session")
def clip():
    """Return 40 (frame, result) pairs with one irregular time step.

    A red disc crosses a grey background in the first 36 frames; the last 4 are uniform.
    """
    attention = Attention()
    pairs = []
    for index in range(40):
        image = np.full((120, 160, 3), 110, np.uint8)
        if index < 36:
            cv2.circle(image, (20 + 3 * index, 60), 8, (30, 30, 220), -1, cv2.LINE_AA)
        delay = 0.02 if index > 10 else 0.0
        frame = Frame(image, index, index * 0.04 + delay)
        pairs.append((frame, attention.process(frame)))
    return pairs


@pytest.fixture
def write_clip(clip):
    """Return a function that writes a slice of `clip` as one source of an export."""

    def write_source(export, source_index=0, frames=slice(None), **source_options):
        with export.source(source_index, **source_options) as writer:
            for frame, result in clip[frames]:
                writer.write(frame, result)

    return write_source
