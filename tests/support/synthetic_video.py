"""Generates small images, image sequences and videos for tests."""

from fractions import Fraction

import cv2
import numpy as np
lazy import av

_FRAME_RATE = 25
_KEYFRAME_INTERVAL_FRAMES = 8
# swscale's name for each matrix tag of ITU-T H.273.
_MATRIX_NAMES = {1: "itu709", 6: "itu601", 9: "bt2020"}
_LIMITED_RANGE = 1


def make_scene_image(index=0, size=(96, 64), seed=0):
    """Return a BGR image of `size` (width, height): a white square on smooth colours.

    The square moves 2 pixels to the right for each step of `index`. `seed` selects the colours.
    """
    width, height = size
    coarse_colours = np.random.default_rng(seed).integers(30, 200, (4, 6, 3), np.uint8)
    image = cv2.resize(coarse_colours, size, interpolation=cv2.INTER_CUBIC)
    square_size = height // 6
    left = 2 * index % (width - square_size)
    image[square_size : 2 * square_size, left : left + square_size] = 255
    return image


def make_scene_images(count, size=(96, 64), seed=0):
    """Return the first `count` images of `make_scene_image` for `size` and `seed`."""
    return [make_scene_image(index, size, seed) for index in range(count)]


def write_video(
    path,
    images,
    codec="libx264",
    *,
    times=None,
    options=None,
    muxer=None,
    setup=None,
    **encoder_attributes,
):
    """Encode a video, and return `path`.

    Args:
        path: The output file. Its suffix selects the container format.
        images: BGR images of one size.
        codec: The name of an FFmpeg encoder.
        times: The time of each image in seconds. By default there are 25 frames per second.
        options: Options of the encoder.
        muxer: Options of the container format.
        setup: Called with the output stream before the first frame.
        **encoder_attributes: Set on the codec context, such as `pix_fmt` or `colorspace`.
    """
    time_base = Fraction(1, _FRAME_RATE if times is None else 1000)
    with av.open(f"file:{path}", "w", container_options=muxer) as container:
        options = {"g": str(_KEYFRAME_INTERVAL_FRAMES), **(options or {})}
        stream = container.add_stream(codec, _FRAME_RATE, options)
        encoder = stream.cctx
        encoder.height, encoder.width = images[0].shape[:2]
        encoder.pix_fmt = "yuv420p"
        encoder.time_base = time_base
        for name, value in encoder_attributes.items():
            setattr(encoder, name, value)
        if setup:
            setup(stream)
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(image, "bgr24")
            if "colorspace" in encoder_attributes:
                frame = frame.reformat(
                    format=encoder.pix_fmt,
                    dst_colorspace=_MATRIX_NAMES[encoder_attributes["colorspace"]],
                    dst_color_range=encoder_attributes.get("color_range", _LIMITED_RANGE),
                )
            frame.pts = index if times is None else round(times[index] * time_base.denominator)
            frame.time_base = time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_image_sequence(directory, images, pattern="frame{}.png"):
    """Write `images` to `directory`, named by `pattern` with their index. Return their paths."""
    directory.mkdir(exist_ok=True)
    paths = [directory / pattern.format(index) for index in range(len(images))]
    for path, image in zip(paths, images, strict=True):
        path.write_bytes(cv2.imencode(path.suffix, image)[1])
    return paths


def truncate_file(path, fraction=0.7):
    """Shorten the file `path` to `fraction` of its size, and return `path`."""
    data = path.read_bytes()
    path.write_bytes(data[: int(len(data) * fraction)])
    return path


def compute_mean_absolute_error(actual, expected):
    """Return the mean absolute difference of the integer arrays `actual` and `expected`."""
    assert actual.shape == expected.shape
    return np.abs(actual.astype(int) - expected).mean()
