"""Decoding and encoding image files: orientation, modes, pages, corruption and size limits."""

import random
import struct
import zlib
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import tifffile
from PIL import ExifTags
from PIL.Image import Transpose

from foveate import open_source
from foveate.errors import OutputError, SourceError
from foveate.imaging.value_reader import read_image_values
from foveate.media import read_image, write_image
from foveate.media.images.codec import read_image_header
from tests.support.synthetic_video import (
    compute_mean_absolute_error,
    make_scene_image,
    make_scene_images,
    truncate_file,
)

IMAGE = make_scene_image()
# How a camera stores an upright image under each EXIF orientation.
TRANSPOSE_BY_ORIENTATION = {
    2: Transpose.FLIP_LEFT_RIGHT,
    3: Transpose.ROTATE_180,
    4: Transpose.FLIP_TOP_BOTTOM,
    5: Transpose.TRANSPOSE,
    6: Transpose.ROTATE_90,
    7: Transpose.TRANSVERSE,
    8: Transpose.ROTATE_270,
}


def convert_to_pil(bgr):
    return PIL.Image.fromarray(bgr[..., ::-1])


@pytest.mark.parametrize("suffix", [".JPG", ".png", ".webp", ".tif"])
@pytest.mark.parametrize("orientation", TRANSPOSE_BY_ORIENTATION)
def test_exif_orientation_is_applied(tmp_path, orientation, suffix):
    exif = PIL.Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    path = tmp_path / f"phötö{suffix}"
    convert_to_pil(IMAGE).transpose(TRANSPOSE_BY_ORIENTATION[orientation]).save(path, exif=exif)
    assert compute_mean_absolute_error(read_image(path), IMAGE) < 6
    assert read_image_header(path) == ((96, 64), 1)


@pytest.mark.parametrize(("mode", "name"), [("P", "a.png"), ("CMYK", "a.tif"), ("RGB", "a.avif")])
def test_palette_cmyk_and_avif_preserve_colours(tmp_path, mode, name):
    blocks = np.kron(IMAGE[::16, ::16], np.ones((32, 32, 1), np.uint8))
    image = convert_to_pil(blocks)
    converted = image.quantize() if mode == "P" else image.convert(mode)
    converted.save(tmp_path / name)
    assert compute_mean_absolute_error(read_image(tmp_path / name), blocks) < 5


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("a.png", np.array([[0, 128, 255]], np.uint8)),
        ("a.png", np.array([[0, 32896, 65535]], np.uint16)),
        ("a.tif", np.array([[np.nan, 128 / 255, 1]], np.float32)),
    ],
)
def test_grey_of_any_bit_depth_is_scaled_without_clipping(tmp_path, name, values):
    PIL.Image.fromarray(values).save(tmp_path / name)
    assert read_image(tmp_path / name).tolist() == [[[0] * 3, [128] * 3, [255] * 3]]


def test_rotated_heic_is_read_upright():
    image = read_image(Path(__file__).parents[1] / "sideways.heic")
    assert compute_mean_absolute_error(image, IMAGE) < 5


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_truncated_image_is_rejected(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    convert_to_pil(IMAGE).save(path)
    with pytest.raises(SourceError, match="truncated"):
        read_image(truncate_file(path))


def test_transparent_pixel_renders_as_matte(tmp_path):
    rgba = np.array([[[255, 0, 0, 0], [255, 0, 0, 255]]], np.uint8)
    PIL.Image.fromarray(rgba).save(tmp_path / "a.png")
    assert read_image(tmp_path / "a.png").tolist() == [[[128, 128, 128], [0, 0, 255]]]


@pytest.mark.parametrize(
    ("name", "expected_times"),
    [
        ("a.png", [0, 0.1, 0.3]),
        ("a.webp", [0, 0.1, 0.3]),
        ("a.avif", [0, 0.1, 0.3]),
        ("a.tif", [0, 0.5, 1]),
    ],
)
def test_animation_or_stack_yields_every_frame_with_its_time(tmp_path, name, expected_times):
    images = [make_scene_image(seed=seed) for seed in range(3)]
    first, *rest = map(convert_to_pil, images)
    first.save(tmp_path / name, save_all=True, append_images=rest, duration=[100, 200, 100])
    with open_source(tmp_path / name, rate=2) as source:
        frames = [*source, source.frame_at(1)]
    assert [frame.time for frame in frames] == pytest.approx([*expected_times, expected_times[1]])
    for frame in frames:
        assert compute_mean_absolute_error(frame.image, images[frame.index]) < 6


def test_tiff_thumbnail_page_is_not_counted_as_frame(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        writer.write(IMAGE)
        writer.write(IMAGE[::4, ::4], subfiletype=tifffile.FILETYPE.REDUCEDIMAGE)
    with open_source(tmp_path / "a.tif") as source:
        assert source.still
        assert source.size == (96, 64)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("suffix", [".tif", ".webp"])
def test_corrupt_stack_gives_frames_or_source_error(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    first, *rest = map(convert_to_pil, make_scene_images(3, (12, 12)))
    first.save(path, save_all=True, append_images=rest)
    original = path.read_bytes()
    rng = random.Random(5)
    error_count = 0
    for _ in range(200):
        data = bytearray(original)
        data[rng.randrange(len(data))] = rng.randrange(256)
        path.write_bytes(data)
        try:
            with open_source(path) as source:
                assert all(frame.image.shape[2] == 3 for frame in source)
        except SourceError:
            error_count += 1
    assert error_count


@pytest.mark.parametrize("size", [(13_000, 13_000), (90_000, 90_000), (40_000, 2)])
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_oversized_image_is_rejected_from_header(tmp_path, size):
    path = tmp_path / "a.png"
    convert_to_pil(IMAGE).save(path)
    data = bytearray(path.read_bytes())
    # Overwrite the size in the IHDR chunk, and then its checksum.
    data[16:24] = struct.pack(">II", *size)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)
    with pytest.raises(SourceError, match=r"too large.*150 megapixels"):
        open_source(path)
    with pytest.raises(SourceError, match=r"The mask .* too large.*150 megapixels"):
        read_image_values(path, "mask")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".webp", ".bmp"])
def test_corrupt_image_gives_frame_or_source_error(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    convert_to_pil(IMAGE).save(path)
    original = path.read_bytes()
    rng = random.Random(3)
    error_count = 0
    for _ in range(60):
        length = rng.choice([len(original), rng.randrange(200, len(original))])
        data = bytearray(original[:length])
        data[rng.randrange(200)] = rng.randrange(256)
        path.write_bytes(data)
        try:
            assert open_source(path).frame_at(0).image.shape[2] == 3
        except SourceError:
            error_count += 1
    assert error_count


def test_public_sample_images_are_read_upright(shared_data):
    png_paths = sorted((shared_data / "formats/pngsuite").glob("*.png"))
    assert [read_image(path).shape[2] for path in png_paths] == [3] * 30
    upright, *others = map(read_image, sorted((shared_data / "formats/exif").iterdir()))
    assert upright.shape == (1200, 1800, 3)
    for image in others:  # Each was compressed separately, and shows a different digit.
        error = compute_mean_absolute_error(image[::8], upright[::8])
        mirrored_error = compute_mean_absolute_error(image[::8, ::-1], upright[::8])
        assert error < mirrored_error / 9


def test_write_image_round_trips_with_non_ascii_name(tmp_path):
    write_image(tmp_path / "é.PNG", IMAGE)
    assert np.array_equal(read_image(tmp_path / "é.PNG"), IMAGE)


def test_write_image_rejects_unknown_suffix(tmp_path):
    with pytest.raises(OutputError, match=r"\.png or \.jpg"):
        write_image(tmp_path / "a.doc", IMAGE)


@pytest.mark.parametrize(
    "image", [None, np.zeros((0, 4, 3), np.uint8), np.zeros((4, 4, 7), np.uint8)]
)
def test_write_image_rejects_invalid_array(tmp_path, image):
    with pytest.raises(OutputError, match="1, 3 or 4 channels"):
        write_image(tmp_path / "a.png", image)
    assert list(tmp_path.iterdir()) == []
