"""`VideoWriter`: timing, sizes, errors, and the crash safety of live recordings."""

import os
from contextlib import suppress
from itertools import pairwise

import av
import numpy as np
import pytest

from foveate import open_source
from foveate.errors import ImageError, OutputError, SourceError
from foveate.media import VideoWriter
from foveate.media.video import writer as video_writer
from scripts.support.waiting import wait_until
from tests.support.fault_injection import limit_file_size
from tests.support.markers import require_posix
from tests.support.synthetic_video import (
    compute_mean_absolute_error,
    make_scene_image,
    make_scene_images,
)


@pytest.fixture(autouse=True)
def disable_idle_repeat(monkeypatch):
    monkeypatch.setattr(video_writer, "_IDLE_TIMEOUT_SECONDS", 3600)


def compute_max_error(frames):
    """Return the largest mean absolute error of `frames` against their scene images."""
    return max(
        compute_mean_absolute_error(frame.image, make_scene_image(frame.index)) for frame in frames
    )


def write_images(path, images, times=None, error=None, live=False):
    with VideoWriter(path, rate=20, live=live) as writer:
        for index, image in enumerate(images):
            writer.write(image, times and times[index])
        if error:
            raise error
    return path


@pytest.mark.parametrize(
    "name",
    ["a.mp4", "é 1.MOV", pytest.param("é: 1.MOV", marks=require_posix(": in a name")), "a.mkv"],
)
@pytest.mark.parametrize("live", [False, True])
def test_images_and_variable_times_round_trip(tmp_path, name, live):
    times = [100, 100.04, 100.04, 101.5, 101.51]
    with open_source(
        write_images(tmp_path / name, make_scene_images(5), times, live=live)
    ) as source:
        assert source.times == pytest.approx([0, 0.04, 0.041, 1.5, 1.51])
        assert source.duration == pytest.approx(1.56)
        assert compute_max_error(source) < 5


def test_mp4_is_browser_compatible(tmp_path):
    path = write_images(tmp_path / "a.mp4", make_scene_images(3, (97, 65)))
    data = path.read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")
    with av.open(path) as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, codec.profile) == ("h264", "yuv420p", "High")
        assert (codec.width, codec.height, container.duration) == (98, 66, 150_000)


@pytest.mark.parametrize(("rate", "side_pixels"), [(0.0004, 16), (57_600, 16), (25, 1)])
def test_extreme_rates_and_sizes_are_written(tmp_path, rate, side_pixels):
    with VideoWriter(tmp_path / "a.mp4", rate) as writer:
        for _ in range(3):
            writer.write(np.zeros((side_pixels, side_pixels, 3), np.uint8))
    with open_source(tmp_path / "a.mp4") as source:
        assert source.times == pytest.approx(np.arange(3) * max(1 / rate, 0.001))


def test_image_with_other_aspect_ratio_is_letterboxed(tmp_path):
    white = np.full((200, 100, 3), 255, np.uint8)
    with open_source(write_images(tmp_path / "a.mp4", [make_scene_image(), white])) as source:
        row = source.frame_at(1).image[32, :, 1]
    assert np.flatnonzero(row > 128).tolist() == list(range(32, 64))


def count_correct_frames(path):
    with open_source(path) as source:
        frames = list(source)
    assert compute_max_error(frames) < 5
    return len(frames)


@pytest.mark.parametrize("name", ["a.mp4", "a.mov", "a.mkv"])
def test_live_video_keeps_complete_fragments_on_full_disk(tmp_path, name):
    path = write_images(tmp_path / name, make_scene_images(30), live=True)
    size = path.stat().st_size
    for max_bytes, min_frame_count in ((size - 1, 24), (size * 3 // 4, 12)):
        path.unlink()
        with pytest.raises(OutputError, match="Cannot write"), limit_file_size(max_bytes):
            write_images(path, make_scene_images(30), live=True)
        assert count_correct_frames(path) >= min_frame_count
        with open_source(path) as source:
            assert source.problem is None


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_live_video_is_readable_after_power_failure(tmp_path, monkeypatch, name):
    """After a power failure, the disk has the synced data, and possibly more pages or zeros."""
    path = tmp_path / name
    page_bytes = 32
    snapshots = []
    real_fsync = os.fsync

    def snapshot_and_fsync(descriptor):
        snapshots.append(path.read_bytes())
        real_fsync(descriptor)

    monkeypatch.setattr("foveate.media.video.fragment_buffer._PAGE_BYTES", page_bytes)
    monkeypatch.setattr(os, "fsync", snapshot_and_fsync)
    with VideoWriter(path, 20, live=True) as writer:
        for image in make_scene_images(20):
            writer.write(image)
        # While the source stalls, the written frames must still be synced.
        wait_until(lambda: snapshots[-1:] == [path.read_bytes()])
        del snapshots[:-1]
        for image in make_scene_images(30)[20:]:
            writer.write(image)
    for synced, written in pairwise(snapshots):
        first_boundary = (len(synced) // page_bytes + 1) * page_bytes
        for end in range(first_boundary, len(written), page_bytes):
            path.write_bytes(written[:end] + bytes(end % 3 * page_bytes))
            with open_source(path) as source:
                assert len(list(source)) >= 10


@pytest.mark.parametrize("name", ["a.mp4", "a.mov", "a.mkv"])
def test_slow_live_source_has_frame_on_disk_before_next_frame(tmp_path, monkeypatch, name):
    def read_last_frame_time():
        with suppress(SourceError), open_source(tmp_path / name) as source:
            return round(list(source)[-1].time, 3)

    monkeypatch.setattr(video_writer, "_IDLE_TIMEOUT_SECONDS", 0.01)
    with VideoWriter(tmp_path / name, live=True) as writer:
        for time in (0, 5, 10):
            writer.write(make_scene_image(time), time)
            wait_until(lambda time=time: read_last_frame_time() == time)
    with open_source(tmp_path / name) as source:
        assert source.times == pytest.approx([0, 0.5, 5, 5.5, 10, 10.5])
        for frame in source:
            assert compute_mean_absolute_error(frame.image, make_scene_image(int(frame.time))) < 5


@pytest.mark.parametrize(
    "image",
    [
        None,
        make_scene_image()[..., 0],
        make_scene_image() / 255,
        make_scene_image()[:0],
        [[[0, 0, 0]]],
    ],
)
def test_invalid_image_raises_image_error(tmp_path, image):
    with pytest.raises(ImageError, match="uint8 array"):
        write_images(tmp_path / "a.mp4", [image])


@pytest.mark.parametrize("time", [np.nan, np.inf])
def test_non_finite_time_raises_image_error(tmp_path, time):
    with pytest.raises(ImageError, match="time must be"):
        write_images(tmp_path / "a.mp4", make_scene_images(1), [time])


def test_write_outside_with_block_raises_output_error(tmp_path):
    writer = VideoWriter(tmp_path / "a.mp4")
    with pytest.raises(OutputError, match="with block"):
        writer.write(make_scene_image())
    with writer:
        writer.write(make_scene_image())
    with pytest.raises(OutputError, match="with block"):
        writer.write(make_scene_image())


def test_os_error_of_caller_is_not_reported_as_failed_write(tmp_path):
    with pytest.raises(FileNotFoundError):
        write_images(tmp_path / "a.mp4", make_scene_images(2), error=FileNotFoundError())
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("live", [False, True])
def test_discard_keeps_only_a_live_recording(tmp_path, live):
    with VideoWriter(tmp_path / "a.mp4", rate=20, live=live) as writer:
        for image in make_scene_images(20):
            writer.write(image)
        writer.discard()
    assert writer.is_saved == live
    assert list(tmp_path.iterdir()) == ([writer.path] if live else [])


def test_interrupted_write_leaves_existing_file_unchanged(tmp_path):
    path = tmp_path / "a.mp4"
    path.write_text("older")
    with pytest.raises(KeyboardInterrupt):
        write_images(path, make_scene_images(9), error=KeyboardInterrupt())
    assert [(entry, entry.read_text()) for entry in tmp_path.iterdir()] == [(path, "older")]


@pytest.mark.parametrize(
    ("name", "frame_count", "message"),
    [("a.gif", 1, r"\.mp4"), ("a.mp4", 0, "no frames"), ("absent/a.mp4", 1, "No such")],
)
@pytest.mark.parametrize("live", [False, True])
def test_unwritable_video_raises_output_error(tmp_path, name, frame_count, message, live):
    with pytest.raises(OutputError, match=message):
        write_images(tmp_path / name, make_scene_images(frame_count), live=live)
    assert not list(tmp_path.iterdir())
