"""The buffer of a live source's last seconds."""

import numpy as np
import pytest

from foveate import Attention, Frame
from foveate_app.player.playback import rewind_buffer
from foveate_app.player.playback.rewind_buffer import REWIND_SECONDS, CompressedFrame, RewindBuffer
from tests.support.synthetic_video import make_scene_image

FRAME_RATE = 20


def fill_buffer(seconds):
    """Return a buffer after `seconds` of a static scene, and the most bytes that it held."""
    image = make_scene_image()
    result = Attention().look(image)
    buffer = RewindBuffer()
    max_byte_count = 0
    for index in range(seconds * FRAME_RATE):
        buffer.add_frame(Frame(image, index, index / FRAME_RATE), result, model_version=None)
        max_byte_count = max(max_byte_count, buffer.byte_count)
    return buffer, max_byte_count


def test_buffer_holds_every_frame_of_last_ten_seconds():
    buffer, _ = fill_buffer(15)
    indices = [entry.frame.index for entry in buffer.list_frames()]
    assert indices == list(range(indices[0], 15 * FRAME_RATE))
    assert len(indices) == pytest.approx(REWIND_SECONDS * FRAME_RATE + 1, abs=1)


def test_buffer_omits_frames_evenly_to_keep_ten_seconds_within_budget(monkeypatch):
    budget = 60 * fill_buffer(1)[0].list_frames()[0].byte_count
    monkeypatch.setattr(rewind_buffer, "MAX_BUFFER_BYTES", budget)
    buffer, max_byte_count = fill_buffer(25)
    times = np.array([entry.frame.time for entry in buffer.list_frames()])
    assert max_byte_count <= budget
    assert np.ptp(times) == pytest.approx(REWIND_SECONDS, abs=0.3)
    assert np.diff(times).max() < 0.21


def test_compressed_frame_keeps_size_and_colours_of_large_frame():
    image = np.full((1080, 1920, 3), (200, 120, 30), np.uint8)
    frame = CompressedFrame(Frame(image, 7, 0.28))
    assert (frame.index, frame.time, frame.size) == (7, 0.28, (1920, 1080))
    assert np.abs(frame.image.astype(int) - image).max() <= 2
