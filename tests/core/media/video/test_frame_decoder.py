"""The aspect ratio and the orientation can change within a video."""

import gc
from fractions import Fraction

import av
import pytest

from foveate import open_source
from tests.support.seek_checks import assert_seeks_exactly
from tests.support.synthetic_video import make_scene_images, write_video

IMAGES = make_scene_images(16)


@pytest.mark.parametrize(
    ("codec", "options"),
    [
        ("libx264", {}),
        ("libx264", {"bf": "0"}),
        ("libx265", {"x265-params": "log-level=0"}),
        ("libx264", {"g": "15"}),  # The last frame of each recording is a keyframe.
        ("mpeg4", {"bf": "2"}),
        ("mpeg2video", {"g": "15"}),
    ],
)
def test_aspect_ratio_changes_between_concatenated_recordings(tmp_path, codec, options):
    path = tmp_path / "a.ts"
    recordings = [
        write_video(path, IMAGES, codec, options=options, sample_aspect_ratio=ratio).read_bytes()
        for ratio in (Fraction(32, 27), 1, Fraction(8, 9))
    ]
    path.write_bytes(b"".join(recordings))
    with open_source(path) as source:
        assert [frame.size[0] for frame in source] == [114] * 16 + [96] * 16 + [85] * 16
        assert_seeks_exactly(source)


def test_aspect_ratio_of_container_overrides_bitstream(tmp_path):
    path = write_video(tmp_path / "a.mp4", IMAGES, sample_aspect_ratio=3)
    data = path.read_bytes()
    # This box has the horizontal and the vertical spacing of the pixels.
    assert b"pasp\0\0\0\3" in data
    path.write_bytes(data.replace(b"pasp\0\0\0\3", b"pasp\0\0\0\2"))
    with open_source(path) as source:
        assert {frame.size for frame in source} == {(192, 64)}


def test_orientation_lasts_from_its_frame_to_next_keyframe(tmp_path):
    # An H.264 display orientation message: 90 degrees anticlockwise, until further notice.
    orientation_message = bytes.fromhex("00000001 06 2f03 080009 80")
    original_path = write_video(tmp_path / "original.h264", IMAGES * 2, options={"bf": "0"})
    with av.open(str(original_path)) as container:
        packets = [bytes(packet) for packet in container.demux() if packet.size]
    packets[11] = orientation_message + packets[11]
    (tmp_path / "a.h264").write_bytes(b"".join(packets))
    with open_source(tmp_path / "a.h264") as source:
        rotated_indices = [frame.index for frame in source if frame.size == (64, 96)]
        assert rotated_indices == list(range(11, 16))
        assert_seeks_exactly(source)


def test_frames_with_side_data_are_freed_without_garbage_collector(tmp_path):
    path = write_video(
        tmp_path / "a.mp4", IMAGES * 4, setup=lambda stream: stream.set_display_rotation(90)
    )

    def count_decoded_frames():
        return sum(type(instance) is av.VideoFrame for instance in gc.get_objects())

    gc.collect()
    gc.disable()
    try:
        initial_count = count_decoded_frames()
        with open_source(path) as source:
            assert {frame.size for frame in source} == {(64, 96)}
        assert count_decoded_frames() - initial_count < 8
    finally:
        gc.enable()
