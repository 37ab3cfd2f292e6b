"""Compares random access to a video with a sequential read."""

import random
import zlib

import numpy as np


def compute_fingerprint(frame):
    """Return the index, time, size and a checksum of the upright luma of `frame`."""
    pixels = frame.pixels
    checksum = zlib.crc32(np.ascontiguousarray(getattr(pixels, "y", pixels)))
    return frame.index, frame.time, frame.size, checksum


def assert_seeks_exactly(source, seek_count=60):
    """Compare `seek_count` seeks in `source` with a sequential read.

    `frames` does not cache, so it must seek.
    """
    expected = [compute_fingerprint(frame) for frame in source]
    assert len(expected) == source.frame_count
    indices = range(len(expected))
    for index in random.Random(1).sample(indices, min(seek_count, len(indices))):
        assert [compute_fingerprint(frame) for frame in source.frames(index, index + 1)] == [
            expected[index]
        ]
    for index in (*reversed(indices), *indices):
        assert compute_fingerprint(source.frame_at(index)) == expected[index]
