"""Audio that `VideoWriter` copies from a source stays synchronized with the frames."""

import threading

import av
import numpy as np
import pytest

from foveate import open_source
from foveate.media import VideoWriter
from foveate.media.video.audio import SampleChunk
from tests.support.av_sync_clip import AV_SYNC_FRAME_RATE, measure_audio_lags, write_av_sync_clip
from tests.support.synthetic_video import make_scene_images, truncate_file, write_video
from tests.support.timestamp_faults import AUDIO_STREAM_ID, VIDEO_STREAM_ID, rewrite_timestamps

FRAME_DURATION_SECONDS = float(1 / AV_SYNC_FRAME_RATE)


def copy_video(path, suffix=".mp4", start=0.0, end=None):
    output_path = path.with_name(f"copy{suffix}")
    with (
        open_source(path) as source,
        VideoWriter(output_path, source.rate, sound=source.sound) as writer,
    ):
        for frame in source.between(start, end):
            writer.write(frame.image, frame.time)
    return output_path


@pytest.mark.parametrize(
    ("name", "audio_codec", "options", "suffix"),
    [
        ("a.mp4", "aac", {}, ".mp4"),
        ("a.mp4", "aac", {"layout": "5.1"}, ".mkv"),
        ("a.mov", "pcm_s16le", {"layout": "mono", "sample_rate": 8000}, ".mov"),
        (
            "a.mkv",
            "libopus",
            {"sample_rate": 48_000, "frames_without_audio": range(50, 70)},
            ".mp4",
        ),
        ("a.ts", "mp2", {"first_pts": 900, "frames_without_audio": range(10)}, ".mp4"),
    ],
)
@pytest.mark.parametrize(("start", "end"), [(0, None), (1.21, 3.9)])
def test_copied_audio_is_synchronized(tmp_path, name, audio_codec, options, suffix, start, end):
    output_path = copy_video(
        write_av_sync_clip(tmp_path / name, 150, audio_codec, **options), suffix, start, end
    )
    lags = measure_audio_lags(output_path)
    assert len(lags) == (3 if start else 5)
    assert abs(lags).max() < FRAME_DURATION_SECONDS / 4
    with av.open(str(output_path)) as container:
        assert container.duration / 1e6 == pytest.approx(
            (end or 5) - start, abs=2 * FRAME_DURATION_SECONDS
        )


def test_audio_of_concatenated_recordings_is_synchronized(tmp_path):
    recording = write_av_sync_clip(tmp_path / "recording.ts", 60, "mp2", first_pts=90).read_bytes()
    (tmp_path / "joined.ts").write_bytes(recording * 3)
    lags = measure_audio_lags(copy_video(tmp_path / "joined.ts"))
    assert len(lags) == 6
    assert abs(lags).max() < FRAME_DURATION_SECONDS / 4


def test_audio_of_truncated_file_is_synchronized(tmp_path):
    path = truncate_file(write_av_sync_clip(tmp_path / "a.mkv", 150, "flac"), 0.8)
    assert abs(measure_audio_lags(copy_video(path, end=2))).max() < FRAME_DURATION_SECONDS / 4


def test_source_without_audio_gives_no_audio_stream(tmp_path):
    with av.open(
        str(copy_video(write_video(tmp_path / "a.mp4", make_scene_images(5))))
    ) as container:
        assert not container.streams.audio


def count_audio_seconds(path):
    with av.open(str(path)) as container:
        return sum(frame.samples / frame.rate for frame in container.decode(audio=0))


@pytest.mark.parametrize("jump_seconds", [10_000, -40])
@pytest.mark.parametrize(
    "stream_ids", [[VIDEO_STREAM_ID, AUDIO_STREAM_ID], [VIDEO_STREAM_ID], [AUDIO_STREAM_ID]]
)
def test_audio_is_synchronized_across_clock_jump(tmp_path, stream_ids, jump_seconds):
    path = write_av_sync_clip(tmp_path / "a.ts", 150, "mp2", first_pts=3000)
    jump_time = 3060 * FRAME_DURATION_SECONDS
    for stream_id in stream_ids:
        rewrite_timestamps(
            path, lambda _, time: time + jump_seconds if time > jump_time else time, stream_id
        )
    output_path = copy_video(path)
    assert count_audio_seconds(output_path) == pytest.approx(5, abs=0.2)
    lags = measure_audio_lags(output_path)
    assert len(lags) == 5
    assert abs(lags).max() < FRAME_DURATION_SECONDS / 4


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_long_pause_is_kept_without_encoding_its_silence(tmp_path, suffix):
    path = write_av_sync_clip(tmp_path / "a.mkv", 120, "flac", pause=(60, 300_000))
    output_path = copy_video(path, suffix)
    assert count_audio_seconds(output_path) < 10  # The pause lasts 10,010 s.
    lags = measure_audio_lags(output_path)
    assert len(lags) == 4
    assert abs(lags).max() < FRAME_DURATION_SECONDS / 4


def test_interrupt_abandons_pending_audio(tmp_path):
    is_reading = threading.Event()
    chunk_count = 3600
    offsets = iter(range(0, chunk_count * 48_000, 48_000))

    class HourLongTrack:
        channel_layout = "mono"

        def iter_sample_chunks(self, _start_time):
            for offset in offsets:
                is_reading.set()
                yield SampleChunk(offset, np.zeros((1, 48_000), np.float32))

    def write_and_interrupt():
        with VideoWriter(tmp_path / "a.mp4", sound=HourLongTrack()) as writer:
            for time in (0, chunk_count):
                writer.write(make_scene_images(1)[0], time)
            is_reading.wait()
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_and_interrupt()
    assert len(list(offsets)) > chunk_count / 2
