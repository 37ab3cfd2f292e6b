"""High-bit-depth TIFF files: sample types, planar layouts, orientation and corruption."""

import random
from itertools import product

import cv2
import numpy as np
import pytest
import tifffile
from PIL.ExifTags import Base as Tag

from foveate import open_source
from foveate.errors import SourceError
from foveate.media import read_image
from tests.support.synthetic_video import (
    compute_mean_absolute_error,
    make_scene_image,
    make_scene_images,
    truncate_file,
)

IMAGE = make_scene_image()


def make_orientation_tags(orientation):
    return [(Tag.Orientation, "H", 1, orientation)]


@pytest.mark.parametrize("dtype", ["u4", "i1", "i2"])
def test_integer_samples_keep_their_sign(tmp_path, dtype):
    limits = np.iinfo(dtype)
    values = np.repeat(np.array([[limits.min + 1, limits.max]], dtype), 4, axis=1)
    tifffile.imwrite(tmp_path / "a.tif", values)
    frame = open_source(tmp_path / "a.tif").frame_at(0)
    assert np.array_equal(frame.values, values)
    assert frame.image[0, ::4, 0].tolist() == [0, 255]


@pytest.mark.parametrize(
    ("byte_order", "tile", "orientation", "page_count"),
    list(product("<>", (None, (48, 48)), (1, 3, 6), (1, 3))),
)
def test_planar_rgb_keeps_all_16_bits(tmp_path, byte_order, tile, orientation, page_count):
    images = make_scene_images(page_count)
    with tifffile.TiffWriter(tmp_path / "a.tif", byteorder=byte_order) as writer:
        for image in images:
            writer.write(
                np.moveaxis(image[..., ::-1] + np.uint16(9000), 2, 0),
                photometric="rgb",
                planarconfig="separate",
                compression="zlib",
                tile=tile,
                extratags=make_orientation_tags(orientation),
            )
    stretched = np.interp(images, (np.min(images), np.max(images)), (0, 255))
    expected = np.rot90(stretched, {1: 0, 3: 2, 6: -1}[orientation], axes=(1, 2))
    with open_source(tmp_path / "a.tif") as source:
        actual = np.array([frame.image for frame in source])
    assert compute_mean_absolute_error(actual, expected) < 0.5


@pytest.mark.parametrize(("dtype", "white_level"), [("f8", 1), ("f4", 1), ("f2", 1), ("u2", 65535)])
@pytest.mark.parametrize(("orientation", "quarter_turns"), [(1, 0), (6, 1)])
def test_interleaved_rgb_is_read_upright(tmp_path, dtype, white_level, orientation, quarter_turns):
    rgb = np.rot90(IMAGE[..., ::-1] * (white_level / 255), quarter_turns).astype(dtype)
    path = tmp_path / "é.tif"
    tifffile.imwrite(path, rgb, photometric="rgb", extratags=make_orientation_tags(orientation))
    assert compute_mean_absolute_error(read_image(path), IMAGE) == 0


@pytest.mark.parametrize("orientation", range(1, 9))
def test_16_bit_orientation_matches_8_bit_orientation(tmp_path, orientation):
    tags = make_orientation_tags(orientation)
    tifffile.imwrite(tmp_path / "8.tif", IMAGE, extratags=tags)
    tifffile.imwrite(tmp_path / "16.tif", IMAGE * np.uint16(257), extratags=tags)
    assert np.array_equal(read_image(tmp_path / "16.tif"), read_image(tmp_path / "8.tif"))


@pytest.mark.parametrize(
    ("extra_sample", "is_alpha"), [("unassalpha", True), ("unspecified", False)]
)
def test_fourth_sample_is_alpha_only_if_marked(tmp_path, extra_sample, is_alpha):
    samples = np.array([[[65535, 0, 0, 0], [65535, 0, 0, 65535]]], np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", samples, photometric="rgb", extrasamples=[extra_sample])
    expected = [128, 128, 128] if is_alpha else [0, 0, 255]
    assert read_image(tmp_path / "a.tif")[0, 0].tolist() == expected


def test_logluv_float_colour_is_decoded(tmp_path):
    options = [cv2.IMWRITE_TIFF_COMPRESSION, tifffile.COMPRESSION.SGILOG]
    cv2.imwrite(str(tmp_path / "a.tif"), IMAGE.astype(np.float32) / 300, options)
    assert compute_mean_absolute_error(read_image(tmp_path / "a.tif"), IMAGE * (255 / 300)) < 3


def test_truncated_file_is_reported_as_damaged(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", IMAGE * np.uint16(257))
    with pytest.raises(SourceError, match="damaged"):
        read_image(truncate_file(tmp_path / "a.tif"))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("options", [{}, {"compression": "lzw", "tile": (16, 16)}])
def test_corrupt_tags_give_frames_or_source_error(tmp_path, options):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, IMAGE[:20, :20] * np.uint16(257), **options)
    original = path.read_bytes()
    rng = random.Random(0)
    error_count = 0
    for _ in range(300):
        data = bytearray(original)
        data[rng.randrange(4, 260)] = rng.choice([0, 1, 2, 5, rng.randrange(256)])
        path.write_bytes(data)
        try:
            with open_source(path) as source:
                assert all(frame.image.shape[2] == 3 for frame in source)
        except SourceError:
            error_count += 1
    assert error_count
