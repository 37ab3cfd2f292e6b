"""Video files for the benchmarks, and the plain decoding and encoding loops used as baselines."""

from pathlib import Path

import av
import numpy as np

from foveate import media, open_source
from foveate.io.assets import get_asset_path

FULL_HD = (1920, 1080)  # (width, height) in pixels
CLIP_FRAME_RATE = 30  # frames per second
CLIP_SECONDS = 4

_BIT_RATE = 8_000_000  # bits per second
_PAN_SPEED = 2  # pixels per frame
_NOISE_LEVEL_COUNT = 8  # The noise adds 0 to 7 grey levels.
# Each frame takes its noise from one tall array, at a row offset that advances by this step.
_NOISE_OFFSET_STEP = 37
_NOISE_OFFSET_COUNT = 64


def write_clip(path: Path, seconds: int = CLIP_SECONDS) -> Path:
    """Write `seconds` of the demo to `path` as 1080p H.264, and return `path`.

    A pan and sensor noise make it as costly to decode as a hand-held camera's video.
    """
    width, height = FULL_HD
    frame_count = seconds * CLIP_FRAME_RATE
    noise_shape = (height + _NOISE_OFFSET_COUNT, width, 1)
    noise = np.random.default_rng(0).integers(0, _NOISE_LEVEL_COUNT, noise_shape, np.uint8)
    encoder_options = {"preset": "veryfast", "g": str(2 * CLIP_FRAME_RATE)}
    with open_source(get_asset_path("demo.mp4")) as demo, av.open(path, "w") as container:
        stream = container.add_stream("libx264", CLIP_FRAME_RATE, encoder_options)
        stream.width = width
        stream.height = height
        stream.bit_rate = _BIT_RATE
        for frame in demo.frames(0, frame_count):
            panorama = media.scaled_image(frame, (width + _PAN_SPEED * frame_count, height))
            left = _PAN_SPEED * frame.index
            image = np.minimum(panorama[:, left : left + width], 255 - _NOISE_LEVEL_COUNT)
            noise_offset = _NOISE_OFFSET_STEP * frame.index % _NOISE_OFFSET_COUNT
            image += noise[noise_offset : noise_offset + height]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        container.mux(stream.encode())
    return path


def repeat_clip(input_path: Path, output_path: Path, repeat_count: int) -> Path:
    """Remux `repeat_count` copies of `input_path` to `output_path`, and return `output_path`."""
    with av.open(input_path) as template, av.open(output_path, "w") as container:
        stream = container.add_stream_from_template(template.streams.video[0])
        duration = template.streams.video[0].duration or 0  # in the stream's time base
        for repetition in range(repeat_count):
            with av.open(input_path) as source:
                for packet in source.demux(video=0):
                    if packet.pts is None or packet.dts is None:
                        continue
                    packet.pts += repetition * duration
                    packet.dts += repetition * duration
                    packet.stream = stream
                    container.mux(packet)
    return output_path


def decode_with_foveate(path: Path) -> None:
    """Read every frame of `path` through `open_source`, without converting it."""
    with open_source(path) as source:
        for _ in source:
            pass


def decode_with_pyav(path: Path) -> None:
    """Decode every frame of `path` with PyAV alone."""
    with av.open(path) as container:
        container.streams.video[0].thread_type = "AUTO"
        for _ in container.decode(video=0):
            pass


def transcode_with_pyav(input_path: Path, output_path: Path) -> None:
    """Transcode the 1080p `input_path` to `output_path`, with the settings of `VideoWriter`."""
    encoder_options = dict(media.VideoWriter.ENCODER_OPTIONS)
    with av.open(input_path) as source, av.open(output_path, "w") as container:
        source.streams.video[0].thread_type = "AUTO"
        stream = container.add_stream("libx264", CLIP_FRAME_RATE, encoder_options)
        stream.width, stream.height = FULL_HD
        stream.thread_type = "SLICE"
        for frame in source.decode(video=0):
            # Otherwise the encoder would copy the input's choice of frame types.
            frame.pict_type = av.video.frame.PictureType.NONE
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
