"""Clips with simultaneous flashes and beeps, to measure audio-video synchronization."""

from fractions import Fraction

import av
import numpy as np

#: Frames per second.
AV_SYNC_FRAME_RATE = Fraction(30_000, 1001)

_FLASH_PERIOD_FRAMES = 30
# Grey levels, of 255.
_BACKGROUND_LEVEL = 30
_FLASH_LEVEL = 230
_FLASH_THRESHOLD = 128
# Sample values, where 1 is full scale.
_BEEP_AMPLITUDE = 0.5
_BEEP_THRESHOLD = 0.1
_BEEP_SAMPLES_PER_RADIAN = 7
_MIN_BEEP_INTERVAL_SECONDS = 0.3


def write_av_sync_clip(
    path,
    frame_count,
    audio_codec="aac",
    *,
    sample_rate=44_100,
    layout="stereo",
    first_pts=0,
    frames_without_audio=(),
    pause=(0, 0),
):
    """Write a clip that flashes and beeps once a second, and return `path`.

    Args:
        path: The output file.
        frame_count: The number of video frames.
        audio_codec: The name of an FFmpeg encoder.
        sample_rate: Audio samples per second.
        layout: The audio channel layout.
        first_pts: The timestamp of the first frame, in frames.
        frames_without_audio: Indices of the frames whose audio packets are omitted.
        pause: The index of the frame before which the recording pauses, and the length of that
            pause in frames.
    """
    with av.open(str(path), "w") as container:
        video_stream = container.add_stream("libx264", AV_SYNC_FRAME_RATE, width=64, height=48)
        audio_stream = container.add_stream(audio_codec, sample_rate, layout=layout)
        for index in range(frame_count):
            is_flash = index % _FLASH_PERIOD_FRAMES == _FLASH_PERIOD_FRAMES // 2
            pts = first_pts + index
            if index >= pause[0]:
                pts += pause[1]
            image = np.full((48, 64), _FLASH_LEVEL if is_flash else _BACKGROUND_LEVEL, np.uint8)
            video_frame = av.VideoFrame.from_ndarray(image, "gray")
            video_frame.pts = pts
            container.mux(video_stream.encode(video_frame))

            first_sample = round(pts * sample_rate / AV_SYNC_FRAME_RATE)
            sample_count = round((pts + 1) * sample_rate / AV_SYNC_FRAME_RATE) - first_sample
            amplitude = _BEEP_AMPLITUDE if is_flash else 0.0
            phase = np.arange(sample_count, dtype=np.float32) / _BEEP_SAMPLES_PER_RADIAN
            samples = np.tile(amplitude * np.sin(phase), (audio_stream.cctx.channels, 1))
            audio_frame = av.AudioFrame.from_ndarray(samples, "fltp", layout)
            audio_frame.rate = sample_rate
            audio_frame.pts = first_sample
            audio_frame.time_base = Fraction(1, sample_rate)
            audio_packets = audio_stream.encode(audio_frame)
            if index not in frames_without_audio:
                container.mux(audio_packets)
        container.mux([*video_stream.encode(), *audio_stream.encode()])
    return path


def measure_audio_lags(path):
    """Return, for each flash in the clip `path`, the seconds by which its beep is late."""
    flash_times = []
    loud_times = []
    with av.open(str(path)) as container:
        for frame in container.decode():
            if isinstance(frame, av.AudioFrame):
                loud_indices = np.flatnonzero(frame.to_ndarray()[0] > _BEEP_THRESHOLD)
                if loud_indices.size:
                    loud_times.append(frame.time + loud_indices[0] / frame.rate)
            elif np.median(frame.to_ndarray(format="gray")) > _FLASH_THRESHOLD:
                flash_times.append(frame.time)
    is_onset = np.diff(loud_times, prepend=-1) > _MIN_BEEP_INTERVAL_SECONDS
    beep_times = np.array(loud_times)[is_onset]
    assert len(beep_times) == len(flash_times) > 0
    return beep_times - flash_times
