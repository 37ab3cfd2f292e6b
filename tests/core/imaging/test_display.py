"""Bit depth, transparency and colour spaces render identically from files, videos and PIL."""

import io
import pickle
import struct
from itertools import product

import av
import cv2
import numpy as np
import PIL.Image
import pytest
from PIL import ExifTags, ImageCms, PngImagePlugin

from foveate import Attention, open_source
from foveate.media import read_image, scaled_image
from tests.support.synthetic_video import (
    compute_mean_absolute_error,
    make_scene_image,
    write_image_sequence,
    write_video,
)

SRGB_PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def encode_video(path, arrays, pixel_format, codec, encoded_format=None, **options):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25, options)
        stream.cctx.height, stream.cctx.width = arrays[0].shape[:2]
        stream.cctx.pix_fmt = encoded_format or pixel_format
        for array in arrays:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(array, pixel_format)))
        container.mux(stream.encode())
    return path


def make_disc_values(background, amplitude, dtype, seed=0):
    """Return a noisy disc at (110, 40) that exceeds `background` by `amplitude`."""
    disc = cv2.circle(np.zeros((120, 160)), (110, 40), 9, 1, -1)
    noise = np.random.default_rng(seed).normal(0, 0.02, disc.shape)
    return (background + amplitude * (disc + noise)).astype(dtype)


def measure_disc_contrast(image):
    return image[37:43, 107:113].mean() - image[80:, 80:].mean()


@pytest.mark.parametrize(
    ("name", "background", "amplitude", "dtype"),
    [
        ("a.png", 200, 700, "u2"),
        ("a.pgm", 400, 3000, "u2"),
        ("a.tif", 30000, 200, "u2"),
        ("a.tif", -900, 300, "i2"),
        ("a.tif", 10**6, 500, "i4"),
        ("a.tif", 290, 8, "f4"),
        ("a.tif", -30, 9, "f4"),
        ("a.tif", 0.5, 1e-3, "f4"),
        ("a.tif", 1e9, 0.5, "f8"),
    ],
)
def test_narrow_range_is_stretched_and_logged(tmp_path, caplog, name, background, amplitude, dtype):
    values = make_disc_values(background, amplitude, dtype)
    cv2.imwrite(str(tmp_path / name), values)
    source = open_source(tmp_path / name)
    assert measure_disc_contrast(source.frame_at(0).image) > 200
    assert np.array_equal(source.frame_at(0).values, values)
    assert source.levels == (values.min(), values.max())
    assert f"{name} is scaled by its own range" in caplog.text


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.ppm"])
def test_high_bit_depth_colour_is_stretched_only_if_narrow(tmp_path, name):
    cv2.imwrite(str(tmp_path / name), np.dstack([make_disc_values(100, 300, "u2")] * 3))
    assert measure_disc_contrast(read_image(tmp_path / name)) > 200
    cv2.imwrite(str(tmp_path / name), make_scene_image() * np.uint16(257))
    source = open_source(tmp_path / name)
    assert compute_mean_absolute_error(source.frame_at(0).image, make_scene_image()) == 0
    assert source.levels is None
    for image, factor in ((make_scene_image(), 256), (make_scene_image() // 8, 257)):
        cv2.imwrite(str(tmp_path / name), image * np.uint16(factor))
        assert compute_mean_absolute_error(read_image(tmp_path / name), image) < 0.5


@pytest.mark.parametrize(("dtype", "no_data_value"), [("u2", 0), ("f4", np.nan), ("f4", -3.4e38)])
def test_no_data_values_and_hot_pixels_preserve_contrast(tmp_path, dtype, no_data_value):
    values = make_disc_values(30000, 600, dtype)
    values[:, :20] = no_data_value
    values[60, 60] = 65535
    cv2.imwrite(str(tmp_path / "a.tif"), values)
    assert measure_disc_contrast(read_image(tmp_path / "a.tif")) > 70


@pytest.mark.parametrize(
    "container_type", ["directory", "stack", "float stack", "gray16le", "gray12le"]
)
def test_all_frames_share_one_display_range(tmp_path, container_type):
    amplitudes = [300, 300, 900, 300, 600]
    frames = [
        make_disc_values(2000, amplitude, "f8" if "float" in container_type else "u2")
        for amplitude in amplitudes
    ]
    if container_type == "directory":
        path = tmp_path
        write_image_sequence(path, frames)
    elif "stack" in container_type:
        path = tmp_path / "a.tif"
        cv2.imwritemulti(str(path), frames)
    else:
        path = encode_video(tmp_path / "a.mkv", frames, container_type, "ffv1")
    with open_source(path) as source:
        decoded = list(source)
    expected_contrasts = [amplitude / 4 for amplitude in amplitudes]
    assert [measure_disc_contrast(frame.image) for frame in decoded] == pytest.approx(
        expected_contrasts, rel=0.08
    )
    assert measure_disc_contrast(decoded[2].pixels) == measure_disc_contrast(decoded[2].image)
    assert np.array_equal([frame.values for frame in decoded], frames)
    assert np.array_equal(pickle.loads(pickle.dumps(decoded[1])).values, frames[1])


@pytest.mark.parametrize("pixel_format", ["gbrp16le", "yuv444p16le"])
def test_high_bit_depth_video_and_pil_image_are_stretched(tmp_path, pixel_format):
    grey = make_disc_values(500, 400, "u2")
    path = encode_video(
        tmp_path / "a.mkv", [np.dstack([grey] * 3)] * 2, "rgb48le", "ffv1", pixel_format
    )
    with open_source(path) as source:
        assert measure_disc_contrast(source.frame_at(1).image) > 200
        assert source.frame_at(1).values is None
    spot = Attention().look(PIL.Image.fromarray(make_disc_values(290, 8, "f4"))).spots[0]
    assert (spot.x, spot.y) == pytest.approx((110, 40), abs=10)


def make_logo(level, shift=0):
    """Return an RGBA square. Transparent pixels have its colour, except for a red patch."""
    rgba = np.full((120, 160, 4), (level, level, level, 0), np.uint8)
    rgba[70:100, 20:50, :3] = 255, 0, 0
    rgba[30:50, 100 + shift : 120 + shift, 3] = 255
    return rgba


ALPHA_VIDEO_ENCODINGS = {
    "a.mov": ("qtrle", "argb"),
    "prores.mov": ("prores_ks", "yuva444p10le"),
    "a.mkv": ("ffv1", "yuva420p"),
    "a.webm": ("libvpx-vp9", "yuva420p"),
}


@pytest.mark.parametrize(("level", "matte_level"), [(0, 128), (255, 128), (120, 255)])
@pytest.mark.parametrize(
    "container_type", ["still.png", "a.png", "a.gif", "a.webp", "a.tif", *ALPHA_VIDEO_ENCODINGS]
)
def test_transparent_logo_contrasts_with_matte_in_every_format(
    tmp_path, container_type, level, matte_level
):
    frames = [make_logo(level, shift) for shift in range(1 if "still" in container_type else 3)]
    if container_type in ALPHA_VIDEO_ENCODINGS:
        encode_video(
            tmp_path / container_type, frames, "rgba", *ALPHA_VIDEO_ENCODINGS[container_type]
        )
    else:
        first, *rest = map(PIL.Image.fromarray, frames)
        first.save(tmp_path / container_type, save_all=True, append_images=rest, duration=40)
    expected = np.where(frames[0][..., 3:] > 0, [level] * 3, matte_level).astype(np.uint8)
    with open_source(tmp_path / container_type) as source:
        assert len(list(source)) == len(frames)
        frame = source.frame_at(0)
    assert compute_mean_absolute_error(frame.image, expected) < 1
    half_size = scaled_image(frame, (80, 60), bgra=True)[..., :3]
    assert compute_mean_absolute_error(half_size, expected[::2, ::2]) < 1
    spot = Attention().look(frame).spots[0]
    assert (spot.x, spot.y) == pytest.approx((110, 40), abs=12)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
@pytest.mark.parametrize("level", [0, 255])
def test_transparent_pil_image_matches_its_file(tmp_path, mode, level):
    path = tmp_path / "a.png"
    PIL.Image.fromarray(make_logo(level)).convert(mode).save(path)
    assert_pil_image_matches_file(path)


def assert_pil_image_matches_file(path):
    with PIL.Image.open(path) as image:
        result = Attention().look(image)
    expected = Attention().look(read_image(path))
    assert expected.spots
    np.testing.assert_allclose(result.saliency, expected.saliency, atol=1e-3 * expected.overall)


def test_zero_alpha_is_ignored_only_if_zero_in_all_frames(tmp_path):
    padded = np.dstack([make_scene_image(), np.zeros((64, 96), np.uint8)])
    with open_source(encode_video(tmp_path / "a.avi", [padded] * 3, "bgra", "rawvideo")) as source:
        assert compute_mean_absolute_error(source.frame_at(2).image, make_scene_image()) == 0
    fade_in = [make_logo(0) * np.uint8([1, 1, 1, opacity]) for opacity in (0, 1)]
    with open_source(encode_video(tmp_path / "a.mov", fade_in, "rgba", "qtrle", "argb")) as source:
        assert (source.frame_at(0).image == 128).all()


@pytest.mark.parametrize("quarter_turns", range(4))
def test_display_rotation_is_applied_to_png_video(tmp_path, quarter_turns):
    def set_rotation(stream):
        stream.set_display_rotation(90 * quarter_turns)

    path = write_video(
        tmp_path / "a.mov", [make_scene_image()] * 2, "png", pix_fmt="rgb24", setup=set_rotation
    )
    with open_source(path) as source:
        image = source.frame_at(0).image
    assert compute_mean_absolute_error(image, np.rot90(make_scene_image(), quarter_turns)) == 0


def encode_icc_profile(colour_space, connection_space, device_class=b"mntr", **tags):
    """Return a minimal version 2 ICC profile with the encoded `tags`."""
    tag_table = b""
    tag_data = b""
    for name, value in tags.items():
        offset = 132 + 12 * len(tags) + len(tag_data)
        tag_table += struct.pack(">4sII", name.encode(), offset, len(value))
        tag_data += value + bytes(-len(value) % 4)
    body = struct.pack(">I", len(tags)) + tag_table + tag_data
    signatures = (device_class, colour_space, connection_space, b"acsp")
    header = struct.pack(">I4xI4s4s4s12x4s", 128 + len(body), 2 << 24, *signatures)
    return header.ljust(128, b"\0") + body


def encode_xyz_tag(*components):
    return b"XYZ " + struct.pack(">4x3i", *(round(value * 65536) for value in components))


# Gamma 2.2, in units of 1/256.
GAMMA_CURVE = b"curv" + struct.pack(">4xIH", 1, 563)
# The Display P3 primaries, adapted to D50.
P3_PROFILE = encode_icc_profile(
    b"RGB ",
    b"XYZ ",
    rXYZ=encode_xyz_tag(0.5151, 0.2412, -0.001),
    gXYZ=encode_xyz_tag(0.292, 0.6922, 0.0419),
    bXYZ=encode_xyz_tag(0.1571, 0.0666, 0.7841),
    **dict.fromkeys(("rTRC", "gTRC", "bTRC"), GAMMA_CURVE),
)
# One colour, as RGB in three spaces.
ORANGE_SRGB = (230, 90, 60)
ORANGE_P3 = (213, 99, 70)
ORANGE_ADOBE_RGB = (201, 90, 64)


def make_patch_image(colour, mode="RGB"):
    image = PIL.Image.new(mode, (64, 64))
    image.paste(colour, (16, 16, 48, 48))
    return image


def read_centre_rgb(path):
    with open_source(path) as source:
        return source.frame_at(source.frame_count - 1).image[32, 32, ::-1].tolist()


@pytest.mark.parametrize(
    ("name", "frame_count"),
    [("a.jpg", 1), *product(["a.png", "a.tif", "a.webp", "a.avif"], [1, 2])],
)
def test_embedded_icc_profile_is_applied(tmp_path, name, frame_count):
    image = make_patch_image(ORANGE_P3)
    image.info["icc_profile"] = P3_PROFILE
    options = {"icc_profile": P3_PROFILE, "quality": None if name == "a.tif" else 98}
    if frame_count > 1:
        second_image = make_patch_image(ORANGE_P3).rotate(9)
        second_image.info["icc_profile"] = P3_PROFILE
        options |= {"save_all": True, "append_images": [second_image]}
    image.save(tmp_path / name, **options)
    assert read_centre_rgb(tmp_path / name) == pytest.approx(ORANGE_SRGB, abs=5)
    assert_pil_image_matches_file(tmp_path / name)


def test_icc_profile_of_animated_png_applies_to_each_frame_after_seek(tmp_path):
    images = [make_patch_image(ORANGE_P3).rotate(9 * index) for index in range(30)]
    path = tmp_path / "a.png"
    images[0].save(path, icc_profile=P3_PROFILE, save_all=True, append_images=images[1:])
    with open_source(path) as source:
        frames = [*source.frames(20), *source.frames(1), *source.frames(5, 7)]
    for frame in frames:
        assert frame.image[32, 32, ::-1].tolist() == pytest.approx(ORANGE_SRGB, abs=5)


@pytest.mark.parametrize("red_gamma", [563, 256])
def test_icc_conversion_matches_littlecms(tmp_path, red_gamma):
    profile = P3_PROFILE.replace(GAMMA_CURVE, GAMMA_CURVE[:-2] + struct.pack(">H", red_gamma), 1)
    image = PIL.Image.fromarray(np.random.default_rng(0).integers(0, 256, (300, 200, 3), "u1"))
    image.save(tmp_path / "a.png", icc_profile=profile)
    expected = ImageCms.profileToProfile(image, io.BytesIO(profile), io.BytesIO(SRGB_PROFILE))
    actual_rgb = read_image(tmp_path / "a.png")[..., ::-1]
    assert compute_mean_absolute_error(actual_rgb, np.asarray(expected)) < 0.5


@pytest.mark.parametrize(
    "profile", [SRGB_PROFILE, P3_PROFILE[:200], b"junk"], ids=["srgb", "truncated", "junk"]
)
def test_srgb_or_corrupt_icc_profile_leaves_pixels_unchanged(tmp_path, profile):
    PIL.Image.fromarray(make_scene_image()[..., ::-1]).save(tmp_path / "a.png", icc_profile=profile)
    assert compute_mean_absolute_error(read_image(tmp_path / "a.png"), make_scene_image()) == 0


def test_grey_and_cmyk_icc_profiles_are_applied(tmp_path):
    linear_grey_profile = encode_icc_profile(b"GRAY", b"XYZ ", kTRC=b"curv" + bytes(8))
    make_patch_image(55, "L").save(tmp_path / "a.png", icc_profile=linear_grey_profile)
    assert read_centre_rgb(tmp_path / "a.png") == pytest.approx([128] * 3, abs=1)
    # A printer whose inks are all neutral, and whose cyan has a lightness of 50.
    corners = b"".join(bytes([{0: 255, 8: 128}.get(index, 0), 128, 128]) for index in range(16))
    identity = struct.pack(">9i", *(np.eye(3, dtype=int).ravel() << 16))
    ramp = bytes(range(256))
    table = b"mft1" + bytes([0, 0, 0, 0, 4, 3, 2, 0]) + identity + ramp * 4 + corners + ramp * 3
    printer_profile = encode_icc_profile(b"CMYK", b"Lab ", b"prtr", A2B0=table)
    make_patch_image((255, 0, 0, 0), "CMYK").save(
        tmp_path / "a.jpg", icc_profile=printer_profile, quality=98
    )
    assert read_centre_rgb(tmp_path / "a.jpg") == pytest.approx([119] * 3, abs=4)
    assert_pil_image_matches_file(tmp_path / "a.jpg")


def test_gamut_tags_without_icc_profile_are_applied(tmp_path):
    exif = PIL.Image.Exif()
    interop_tags = {ExifTags.Interop.InteropIndex: "R03"}
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.ColorSpace: 0xFFFF, ExifTags.IFD.Interop: interop_tags}
    make_patch_image(ORANGE_ADOBE_RGB).save(tmp_path / "a.jpg", exif=exif, quality=98)
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"cICP", bytes([12, 13, 0, 1]))
    make_patch_image(ORANGE_P3).save(tmp_path / "a.png", pnginfo=chunks)
    bgr = np.asarray(make_patch_image(ORANGE_P3))[..., ::-1].copy()
    write_video(tmp_path / "a.mp4", [bgr] * 2, colorspace=1, color_primaries=12, color_trc=1)
    for name in ("a.jpg", "a.png", "a.mp4"):
        assert read_centre_rgb(tmp_path / name) == pytest.approx(ORANGE_SRGB, abs=6), name


@pytest.mark.parametrize(("size", "matrix"), [((1280, 720), "itu709"), ((720, 576), "itu601")])
def test_untagged_video_uses_yuv_matrix_for_its_resolution(tmp_path, size, matrix):
    green = av.VideoFrame.from_ndarray(np.full((*size[::-1], 3), (40, 220, 30), np.uint8), "bgr24")
    planes = green.reformat(format="yuv420p", dst_colorspace=matrix).to_ndarray()
    header = b"YUV4MPEG2 W%d H%d F25:1 C420\nFRAME\n" % size
    (tmp_path / "a.y4m").write_bytes(header + planes.tobytes())
    with open_source(tmp_path / "a.y4m") as source:
        frame = source.frame_at(0)
    yuv = frame.pixels
    for colour in (frame.image[9, 9], yuv.to_bgr @ [yuv.y[9, 9], yuv.u[9, 9], yuv.v[9, 9], 1]):
        assert colour == pytest.approx([40, 220, 30], abs=3.5)
