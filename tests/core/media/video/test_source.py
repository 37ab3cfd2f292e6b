"""Reading and seeking video files, including damaged ones."""

import csv
import gc
import random
import threading
import wave

import numpy as np
import pytest

from foveate import open_source
from foveate.errors import SourceError
from tests.support.seek_checks import assert_seeks_exactly
from tests.support.synthetic_video import (
    compute_mean_absolute_error,
    make_scene_images,
    truncate_file,
    write_video,
)

IMAGES = make_scene_images(30)
SIZES = (96, 64), (128, 48)
OPEN_GOP = {"x264-params": "open-gop=1:bframes=3:b-adapt=0"}
VIDEO_VARIANTS = {
    "b_frames.mp4": {},
    "open_gop.mp4": {"options": OPEN_GOP},
    "open_gop.ts": {"options": OPEN_GOP},
    "interlaced.ts": {"options": {"flags": "+ildct"}},
    "fragmented.mp4": {"muxer": {"movflags": "frag_keyframe+empty_moov"}},
    "no_duration.webm": {"codec": "libvpx", "muxer": {"live": "1"}},
    "vp9.webm": {"codec": "libvpx-vp9"},
    "ten_bit.mkv": {"pix_fmt": "yuv420p10le"},
    "hevc.mkv": {"codec": "libx265", "options": {"x265-params": "log-level=0"}},
    "b_frames.avi": {},
    "mpeg4.avi": {"codec": "mpeg4", "options": {"bf": "2"}},
    "mjpeg.avi": {"codec": "mjpeg", "pix_fmt": "yuvj422p"},
    "mpeg2.mpg": {"codec": "mpeg2video", "options": {"bf": "2"}},
    "raw.h264": {},
    "raw_without_b_frames.h264": {"options": {"bf": "0"}},
    "animated.gif": {"codec": "gif", "pix_fmt": "rgb8"},
    "rgb.mov": {"codec": "png", "pix_fmt": "rgb24"},
    "vidéo 日本: 100%.MP4": {},
}


def identify_image(image):
    """Return the index of the most similar image in `IMAGES`."""
    return min(
        range(len(IMAGES)), key=lambda index: compute_mean_absolute_error(image, IMAGES[index])
    )


@pytest.fixture
def clip(tmp_path):
    return write_video(tmp_path / "clip.mp4", IMAGES, muxer={"movflags": "+faststart"})


@pytest.mark.parametrize("name", VIDEO_VARIANTS)
def test_video_variant_reads_in_order_and_seeks_exactly(tmp_path, name):
    with open_source(write_video(tmp_path / name, IMAGES, **VIDEO_VARIANTS[name])) as source:
        assert [identify_image(frame.image) for frame in source] == list(range(30))
        assert source.times == pytest.approx(np.arange(30) / 25)
        assert (source.size, source.rate) == ((96, 64), pytest.approx(25))
        assert_seeks_exactly(source)
        assert source.problem is None


def test_public_edge_case_files_match_expected_table_and_seek_exactly(shared_data):
    with (shared_data / "formats/EXPECTED.csv").open() as table:
        rows = [row for row in csv.DictReader(table) if row["frames"] != "0"]
    assert len(rows) == 13
    for row in rows:
        with open_source(shared_data / "formats" / row["file"]) as source:
            size = int(row["display_width"]), int(row["display_height"])
            assert (source.size, source.frame_count) == (size, int(row["frames"])), row["file"]
            assert source.frame_at(0).image.shape == (size[1], size[0], 3)
            assert_seeks_exactly(source, seek_count=3)
            assert source.problem is None


def test_frames_hidden_by_edit_list_are_not_counted(shared_data):
    with open_source(shared_data / "video/football_red_white.mp4") as source:
        assert source.frame_count == 630
        assert (source.frame_at(629).index, source.problem) == (629, None)


def test_variable_frame_times_start_at_zero(tmp_path):
    times = [10, 10.01, 10.5, 10.54, 12]
    with open_source(write_video(tmp_path / "a.mkv", IMAGES[:5], times=times)) as source:
        assert [frame.time for frame in source] == pytest.approx([0, 0.01, 0.5, 0.54, 2])
        assert [source.index_at(time) for time in (-1, 0.49, 0.5, 1.9, 99)] == [0, 1, 2, 3, 4]
        assert [frame.index for frame in source.between(0.01, 2)] == [1, 2, 3]


def test_concatenated_recordings_keep_order_and_frame_sizes(tmp_path):
    recordings = [
        write_video(tmp_path / "a.ts", make_scene_images(12, size)).read_bytes() for size in SIZES
    ]
    (tmp_path / "a.ts").write_bytes(b"".join(recordings))
    with open_source(tmp_path / "a.ts") as source:
        assert [frame.size for frame in source] == [SIZES[0]] * 12 + [SIZES[1]] * 12
        assert source.times == pytest.approx(np.arange(24) / 25)
        assert_seeks_exactly(source)


def test_recording_without_initial_keyframe_starts_at_next_keyframe(tmp_path):
    path = write_video(tmp_path / "a.ts", IMAGES, options=OPEN_GOP)
    data = path.read_bytes()
    path.write_bytes(data[len(data) // 188 // 5 * 188 :])
    with open_source(path) as source:
        assert [identify_image(frame.image) for frame in source] == list(range(8, 30))
        assert source.problem is None


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_truncated_video_gives_readable_frames_and_reports_end(tmp_path, name, caplog):
    muxer = {"movflags": "+faststart"} if name == "a.mp4" else None
    path = write_video(tmp_path / name, IMAGES, "mpeg4", muxer=muxer)
    with open_source(truncate_file(path, 0.8)) as source:
        indices = [identify_image(frame.image) for frame in source]
    assert indices == list(range(source.frame_count))
    assert 8 <= len(indices) < 30
    assert f"breaks off after {len(indices)} frames" in source.problem
    assert caplog.messages == [source.problem]


def test_damaged_frame_is_reported_and_later_indices_are_unchanged(clip):
    data = bytearray(clip.read_bytes())
    middle = len(data) * 6 // 10
    data[middle : middle + 500] = bytes(500)
    clip.write_bytes(data)
    with open_source(clip) as source:
        frames = list(source)
    assert [frame.index for frame in frames] == list(range(30))
    assert identify_image(frames[-1].image) == 29
    assert "is damaged at frame" in source.problem


def test_randomly_corrupted_file_gives_frames_or_source_error(tmp_path):
    rng = random.Random(2)
    outcomes = set()
    for name in ("b_frames.mp4", "open_gop.ts", "vp9.webm", "mpeg4.avi"):
        path = write_video(tmp_path / name, IMAGES, **VIDEO_VARIANTS[name])
        original = path.read_bytes()
        for _ in range(25):
            length = rng.choice([len(original), rng.randrange(9, len(original))])
            data = bytearray(original[:length])
            for _ in range(8):
                data[rng.randrange(len(data))] = rng.randrange(256)
            path.write_bytes(data)
            try:
                with open_source(path) as source:
                    indices = [frame.index for frame in source if frame.image.size]
                    assert indices == list(range(source.frame_count))
                outcomes.add("read")
            except SourceError:
                outcomes.add("rejected")
    assert outcomes == {"read", "rejected"}


def test_audio_only_mp4_error_names_file(shared_data):
    with pytest.raises(SourceError, match=r"audio_only\.mp4 has no video, only audio"):
        open_source(shared_data / "formats/video/audio_only.mp4")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("notes.txt", b"Plain words.\n" * 500, "has no video"),
        ("empty.mp4", b"", "is empty"),
        ("junk.mp4", b"junk" * 99, "not a video"),
        ("huge.y4m", b"YUV4MPEG2 W9000 H9000 F25:1 C420\nFRAME\n", "too large.*67 megapixels"),
    ],
)
def test_invalid_file_raises_source_error(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(SourceError, match=f"{name}.*{message}"):
        open_source(tmp_path / name)


def test_wav_file_is_rejected_as_audio_only(tmp_path):
    with wave.open(str(tmp_path / "a.wav"), "wb") as audio_file:
        audio_file.setparams((1, 2, 8000, 0, "NONE", ""))
        audio_file.writeframes(bytes(1600))
    with pytest.raises(SourceError, match="only audio"):
        open_source(tmp_path / "a.wav")


def test_frame_range_is_unaffected_by_interleaved_seek(clip):
    with open_source(clip) as source:
        indices = []
        for frame in source.frames(3, 28, 11):
            source.frame_at(20)
            indices.append(identify_image(frame.image))
        assert indices == [3, 14, 25]
        with pytest.raises(IndexError):
            source.frame_at(30)


def test_close_ends_iteration_and_decoder_thread(clip):
    initial_threads = threading.enumerate()
    source = open_source(clip)
    frames = iter(source)
    next(frames)
    source.close()
    assert list(frames) == []
    assert set(threading.enumerate()) <= set(initial_threads)
    with pytest.raises(SourceError, match="closed"):
        source.frame_at(0)


def test_garbage_collected_source_leaves_no_thread(clip):
    initial_threads = threading.enumerate()
    next(iter(open_source(clip)))
    gc.collect()
    assert set(threading.enumerate()) <= set(initial_threads)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_video_with_non_utf8_metadata_is_read(tmp_path, name):
    def add_metadata(stream):
        stream.container.metadata["title"] = "PLACEHOLDER"
        stream.metadata["title"] = "PLACEHOLDER"
        stream.metadata["handler_name"] = "PLACEHOLDER"

    path = write_video(tmp_path / name, IMAGES, "mpeg4", setup=add_metadata)
    data = path.read_bytes()
    assert data.count(b"PLACEHOLDER") >= 2
    path.write_bytes(data.replace(b"PLACEHOLDER", "vidéo d'été".encode("latin-1")))
    with open_source(path) as source:
        assert (len(list(source)), source.problem) == (30, None)
