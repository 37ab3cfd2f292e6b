"""Whatever its timestamps, a video gives each decoded frame once, in order, at increasing times."""

import math
import zlib
from itertools import pairwise

import av
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from foveate import open_source
from foveate.media.video.decoder import VideoDecoder
from foveate.media.video.timeline import compute_frame_times
from tests.support.seek_checks import assert_seeks_exactly
from tests.support.synthetic_video import make_scene_images, write_video
from tests.support.timestamp_faults import rewrite_timestamps

FRAME_COUNT = 40
INTERVAL_SECONDS = 0.04
# The timestamps start here, so that they can also jump backwards.
START_SECONDS = 1000
X264_PARAMETERS = {
    "no_b_frames": "bframes=0:scenecut=0",
    "closed_gop": "bframes=3:b-adapt=0:scenecut=0",
    "open_gop": "open-gop=1:bframes=3:b-adapt=0:scenecut=0",
}
PACKET_INDICES = st.integers(0, FRAME_COUNT - 1)
OFFSETS = st.one_of(
    st.integers(-20, 20).map(lambda frame_count: frame_count * INTERVAL_SECONDS),
    st.floats(-0.3, 0.3),
    st.floats(-50, 5000),
)
# Each adds an offset to the timestamps of a number of packets: (first index, count, offset).
SHIFTS = st.lists(
    st.tuples(PACKET_INDICES, st.sampled_from([1, 2, 5, FRAME_COUNT]), OFFSETS), max_size=4
)


def compute_checksum(luma):
    return zlib.crc32(np.ascontiguousarray(luma))


def decode_checksums(path):
    """Return the checksum of each frame of `path`, in the order of FFmpeg's decoder."""
    with av.open(str(path)) as container:
        frames = container.decode(video=0)
        return [compute_checksum(frame.to_ndarray()[: frame.height]) for frame in frames]


@pytest.fixture(scope="module", params=X264_PARAMETERS)
def clip(request, tmp_path_factory):
    options = {"x264-params": X264_PARAMETERS[request.param]}
    path = tmp_path_factory.mktemp(request.param) / "original.ts"
    return write_video(path, make_scene_images(FRAME_COUNT), options=options)


def write_shifted_copy(clip, shifts):
    def shift_timestamp(index, seconds):
        offsets = [offset for first, count, offset in shifts if first <= index < first + count]
        return START_SECONDS + seconds + sum(offsets)

    path = clip.with_name("shifted.ts")
    path.write_bytes(clip.read_bytes())
    return rewrite_timestamps(path, shift_timestamp)


def assert_frames_match_decoder(path, clip):
    with open_source(path) as source:
        frames = list(source)
        assert [compute_checksum(frame.pixels.y) for frame in frames] == decode_checksums(clip)
        assert frames[0].time == 0
        assert all(first.time < second.time for first, second in pairwise(frames))
        assert_seeks_exactly(source, seek_count=8)
        assert source.problem is None


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(shifts=SHIFTS)
@example(shifts=[(5, 1, 0.056)])  # Slightly over one frame, at the start of an open GOP.
def test_shifted_timestamps_give_every_frame_in_order(clip, shifts):
    assert_frames_match_decoder(write_shifted_copy(clip, shifts), clip)


@settings(max_examples=10, derandomize=True, deadline=None, database=None)
@given(ticks=st.lists(st.integers(0, 200), min_size=FRAME_COUNT, max_size=FRAME_COUNT))
def test_arbitrary_timestamps_give_every_frame_in_order(clip, ticks):
    path = rewrite_timestamps(
        write_shifted_copy(clip, []), lambda index, _: START_SECONDS + ticks[index] / 25
    )
    assert_frames_match_decoder(path, clip)


def test_timestamps_in_decoding_order_give_every_frame_in_order(clip):
    path = rewrite_timestamps(write_shifted_copy(clip, []), lambda index, _: 10 + index / 25)
    assert_frames_match_decoder(path, clip)


@pytest.mark.parametrize(
    "shift",
    [
        (0, 1, 30),
        (11, 1, 900),
        (11, 1, 2),
        (16, 1, -7),
        (19, 3, 20),
        (FRAME_COUNT - 1, 1, 900),
        (16, FRAME_COUNT, -3),
        (16, FRAME_COUNT, 7200),
    ],
)
def test_outlier_or_clock_jump_changes_no_frame_time(clip, shift):
    with open_source(write_shifted_copy(clip, [shift])) as source:
        assert source.times == pytest.approx(np.arange(FRAME_COUNT) * INTERVAL_SECONDS, abs=1e-4)


def test_consistent_timestamps_are_not_decoded_on_opening(clip, monkeypatch):
    keyframes = []
    decode_from_keyframe = VideoDecoder.decode_from_keyframe

    def record_keyframe(decoder, keyframe):
        keyframes.append(keyframe)
        return decode_from_keyframe(decoder, keyframe)

    monkeypatch.setattr(VideoDecoder, "decode_from_keyframe", record_keyframe)
    with open_source(clip) as source:
        assert len(list(source)) == FRAME_COUNT
    assert keyframes == [0]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    timestamps=st.lists(st.one_of(st.integers(0, 12), st.floats(-1e5, 1e5)), min_size=1),
    max_gap=st.sampled_from([60, math.inf]),
)
def test_frame_times_start_at_zero_and_increase(timestamps, max_gap):
    times = compute_frame_times(np.array(timestamps, float), INTERVAL_SECONDS, max_gap)
    assert (len(times), times[0]) == (len(timestamps), 0)
    assert np.all(np.diff(times) > 0)


@pytest.mark.parametrize(
    ("timestamps", "max_gap", "expected"),
    [
        ([0, 1, 2, 2, 3, 4], math.inf, [0, 1, 2, 2.5, 3, 4]),
        ([0, 0, 1, 1, 2, 2, 3], math.inf, [0, 0.5, 1, 1.5, 2, 2.5, 3]),
        ([0, 1, 2, 50, 51], 60, [0, 1, 2, 50, 51]),
        ([0, 1, 2, 500, 501], 60, [0, 1, 2, 3, 4]),
        ([0, 1, 2, 500, 501], math.inf, [0, 1, 2, 500, 501]),
        ([0, 300, 600, 900], 60, [0, 300, 600, 900]),
    ],
)
def test_repeated_timestamps_and_pauses_shift_no_later_time(timestamps, max_gap, expected):
    assert compute_frame_times(np.array(timestamps, float), 1.0, max_gap).tolist() == expected
