"""A truncated video gives its readable frames and a `problem`, in every container format."""

import pytest

from foveate import open_source
from tests.support.synthetic_video import (
    compute_mean_absolute_error,
    make_scene_images,
    truncate_file,
    write_video,
)

IMAGES = make_scene_images(64)
FRAGMENTED = {"movflags": "frag_keyframe+empty_moov"}
VIDEO_FORMATS = {
    "fragmented.mp4": {"muxer": FRAGMENTED},
    "a.mkv": {},
    "no_duration.webm": {"codec": "libvpx", "muxer": {"live": "1"}},
    "a.ts": {},
    "a.m2ts": {},
    "a.avi": {"codec": "mjpeg", "pix_fmt": "yuvj420p"},
    "a.flv": {},
    "a.mpg": {"codec": "mpeg2video"},
    "a.y4m": {"codec": "rawvideo"},
    "a.ivf": {"codec": "libvpx"},
    "a.ogv": {"codec": "libvpx"},
    "a.wmv": {"codec": "wmv2"},
    "a.nut": {"codec": "mpeg4"},
    "a.mxf": {"codec": "mpeg2video"},
    "a.mjpeg": {"codec": "mjpeg", "pix_fmt": "yuvj420p"},
    "a.apng": {"codec": "apng", "pix_fmt": "rgb24"},
}


@pytest.mark.parametrize("name", VIDEO_FORMATS)
def test_only_truncated_file_reports_problem(tmp_path, name):
    path = write_video(tmp_path / name, IMAGES, **VIDEO_FORMATS[name])
    data = path.read_bytes()
    with open_source(path) as source:
        complete_images = [frame.image for frame in source]
        assert (len(complete_images), source.problem) == (len(IMAGES), None)
    for fraction in (0.63, 0.77, 0.93):
        path.write_bytes(data)
        with open_source(truncate_file(path, fraction)) as source:
            images = [frame.image for frame in source]
            assert f"breaks off after {len(images)} frames" in (source.problem or ""), fraction
        assert len(images) >= 8
        assert compute_mean_absolute_error(images[7], complete_images[7]) == 0


def test_mp4_that_ends_in_fragment_header_gives_earlier_fragments(tmp_path):
    path = write_video(tmp_path / "a,b: c.mp4", IMAGES, muxer=FRAGMENTED)
    data = path.read_bytes()
    path.write_bytes(data[: data.rindex(b"trun") + 20])
    with open_source(path) as source:
        assert len(list(source)) == 56
        assert "breaks off after 56 frames" in source.problem


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.ts", "a.flv"])
def test_zero_padding_after_complete_file_is_no_problem(tmp_path, name):
    path = write_video(tmp_path / name, IMAGES)
    path.write_bytes(path.read_bytes() + bytes(333))
    with open_source(path) as source:
        assert (len(list(source)), source.problem) == (len(IMAGES), None)
