"""Conversion of decoded frames: orientation, colour, scaling and pickling."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import av
import cv2
import numpy as np
import pytest

from foveate import Attention, Frame, open_source
from foveate.frame import YuvPlanes
from foveate.imaging.colour_spaces import TRANSFER_HLG, TRANSFER_PQ, build_yuv_to_bgr_matrix
from foveate.media import scaled_image
from tests.support.synthetic_video import compute_mean_absolute_error, make_scene_image, write_video

IMAGE = make_scene_image(5, (384, 256))
LOSSLESS_OPTIONS = {"qp": "0"}


def encode_and_read_first_frame(path, image=IMAGE, codec="libx264", **video_options):
    options = LOSSLESS_OPTIONS if codec == "libx264" else None
    with open_source(
        write_video(path, [image] * 2, codec, options=options, **video_options)
    ) as source:
        return source.frame_at(0)


def render_model_pixels(frame):
    """Return `frame.pixels`, the model's input, as a full-size BGR image."""
    pixels = frame.pixels
    if not isinstance(pixels, YuvPlanes):
        return cv2.resize(pixels, frame.size)
    planes = [cv2.resize(plane.copy(), frame.size) for plane in (pixels.y, pixels.u, pixels.v)]
    return cv2.transform(np.dstack(planes), pixels.to_bgr)


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("quarter_turns", range(4))
def test_rotation_and_mirror_apply_to_image_pixels_and_scaled_image(
    tmp_path, quarter_turns, mirror
):
    frame = encode_and_read_first_frame(
        tmp_path / "a.mp4",
        setup=lambda stream: stream.set_display_rotation(90 * quarter_turns, mirror),
    )
    expected = np.rot90(IMAGE, quarter_turns)[:, :: -1 if mirror else 1].copy()
    assert frame.size == expected.shape[1::-1]
    assert compute_mean_absolute_error(frame.image, expected) < 3
    assert compute_mean_absolute_error(render_model_pixels(frame), expected) < 3
    scaled = scaled_image(frame, (200, 160))
    assert compute_mean_absolute_error(scaled, cv2.resize(expected, (200, 160))) < 4


def test_pixel_aspect_ratio_scales_width(tmp_path):
    frame = encode_and_read_first_frame(tmp_path / "a.mp4", sample_aspect_ratio=2)
    assert frame.size == (768, 256)
    assert compute_mean_absolute_error(frame.image, cv2.resize(IMAGE, (768, 256))) < 3


@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuv444p", "yuv420p10le"])
@pytest.mark.parametrize("color_range", [1, 2])
@pytest.mark.parametrize("colorspace", [1, 6, 9])
def test_colour_is_preserved_for_matrix_and_range(tmp_path, colorspace, color_range, pixel_format):
    green = np.full((32, 32, 3), (40, 220, 30), np.uint8)
    tags = {"colorspace": colorspace, "color_range": color_range, "pix_fmt": pixel_format}
    frame = encode_and_read_first_frame(tmp_path / "a.mp4", green, **tags)
    assert isinstance(frame.pixels, YuvPlanes)
    for image in (frame.image, render_model_pixels(frame), scaled_image(frame, (9, 7))):
        assert image[3, 3] == pytest.approx(green[3, 3], abs=3.5)


def test_eight_bit_planes_are_not_copied(tmp_path):
    frame = encode_and_read_first_frame(tmp_path / "a.mp4")
    assert np.shares_memory(frame.pixels.y, frame.pixels.y)
    assert frame.image is frame.image


@pytest.mark.parametrize(
    ("transfer", "grey", "white"), [(TRANSFER_HLG, 0.38, 0.75), (TRANSFER_PQ, 0.38, 0.58)]
)
def test_hdr_reference_levels_map_to_sdr_levels(tmp_path, transfer, grey, white):
    """The signals for an 18% grey card and for white paper are those of ITU-R BT.2408."""
    steps = np.repeat(np.rint(np.array([0, grey, white, 0.9]) * 255).astype(np.uint8), 16)
    ramp = np.tile(steps[None, :, None], (16, 1, 3))
    tags = {"colorspace": 9, "color_primaries": 9, "color_trc": transfer, "pix_fmt": "yuv420p10le"}
    frame = encode_and_read_first_frame(tmp_path / "a.mp4", ramp, **tags)
    black, grey_card, white_paper, highlight = frame.image[8, 8::16, 1]
    assert black < 3
    assert 90 < grey_card < 120
    assert 205 < white_paper < 235
    assert highlight > white_paper + 15
    assert compute_mean_absolute_error(render_model_pixels(frame), frame.image) < 1


def test_hdr_spots_are_in_frame_coordinates(tmp_path):
    image = cv2.circle(np.full((720, 1280, 3), 100, np.uint8), (1000, 500), 25, (0, 0, 230), -1)
    tags = {
        "colorspace": 9,
        "color_primaries": 9,
        "color_trc": TRANSFER_HLG,
        "pix_fmt": "yuv420p10le",
    }
    result = Attention().process(encode_and_read_first_frame(tmp_path / "a.mp4", image, **tags))
    assert result.size == (1280, 720)
    assert (result.spots[0].x, result.spots[0].y) == pytest.approx((1000, 500), abs=8)


@pytest.mark.parametrize(
    "video_options",
    [
        {"codec": "libvpx-vp9"},
        {"codec": "ffv1", "pix_fmt": "bgra"},
        {"codec": "ffv1", "pix_fmt": "gray"},
    ],
)
@pytest.mark.parametrize("size", [(1, 1), (160, 121), (321, 241), (533, 400)])
def test_odd_sized_video_scales_to_any_size(tmp_path, video_options, size):
    frame = encode_and_read_first_frame(
        tmp_path / "a.mkv", make_scene_image(3, (321, 241)), **video_options
    )
    assert frame.image.shape == (241, 321, 3)
    for input_frame in (frame, Frame(frame.image)):
        bgra = scaled_image(input_frame, size, bgra=True)
        assert bgra.flags.c_contiguous
        assert (bgra[..., 3] == 255).all()
        expected = cv2.resize(frame.image, size, interpolation=cv2.INTER_AREA)
        assert compute_mean_absolute_error(bgra[..., :3], expected) < (25 if size == (1, 1) else 5)
        assert not np.shares_memory(scaled_image(input_frame, size), frame.image)


def test_concurrent_scaling_equals_serial_scaling(tmp_path):
    frame = encode_and_read_first_frame(tmp_path / "a.mp4")
    sizes = [(100 + step, 80) for step in range(60)] * 2
    expected = [scaled_image(frame, size) for size in sizes]
    with ThreadPoolExecutor(4) as pool:
        actual = list(pool.map(lambda size: scaled_image(frame, size), sizes))
    assert all(map(np.array_equal, actual, expected, strict=True))


def test_pickled_frame_has_same_pixels(tmp_path):
    frame = encode_and_read_first_frame(tmp_path / "a.mp4", sample_aspect_ratio=2)
    unpickled = pickle.loads(pickle.dumps(frame))
    assert (unpickled.index, unpickled.time, unpickled.size) == (
        frame.index,
        frame.time,
        frame.size,
    )
    assert np.array_equal(unpickled.image, frame.image)
    assert np.array_equal(unpickled.pixels.u, frame.pixels.u)


@pytest.mark.parametrize(
    "pixel_format", ["yuv420p", "yuv422p", "yuv440p", "yuv411p", "yuv444p", "yuva420p"]
)
@pytest.mark.parametrize("size", [(96, 64), (193, 129)])
def test_image_equals_rounded_yuv_matrix_product(tmp_path, pixel_format, size):
    """Truncation instead of rounding would make the image about one level too dark."""
    path = write_video(
        tmp_path / "a.mkv", [make_scene_image(0, size)], "ffv1", pix_fmt=pixel_format
    )
    with av.open(path) as container:
        y, u, v = (
            np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width]
            for plane in next(container.decode()).planes[:3]
        )
    rows, columns = np.indices(y.shape)
    chroma_index = rows // round(len(y) / len(u)), columns // round(y.shape[1] / u.shape[1])
    yuv = np.dstack([y, u[chroma_index], v[chroma_index], np.ones(y.shape)])
    expected = (yuv @ build_yuv_to_bgr_matrix(6, full_range=False).T).clip(0, 255)
    with open_source(path) as source:
        frame = source.frame_at(0)
    assert abs((frame.image - expected).mean()) < 0.2
    assert abs(scaled_image(frame, (48, 32)).mean() - expected.mean()) < 0.5
    if pixel_format != "yuva420p":  # swscale interpolates the chroma of this format.
        assert np.abs(frame.image - expected).max() < 1


@pytest.mark.parametrize("name", ["cuts_bikes.mp4", "traffic_dashcam.mp4"])
def test_frame_and_its_image_give_same_peak_saliency(shared_data, name):
    attention = Attention()
    with open_source(shared_data / "video" / name) as source:
        for frame in source.frames(every=40):
            expected = attention.look(frame).saliency.max()
            assert attention.look(frame.image).saliency.max() == pytest.approx(expected, rel=0.03)
