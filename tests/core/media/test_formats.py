"""Detection of a file's format from its content, and the errors for unsupported formats."""

import io
import struct
import tarfile
import zipfile
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import pytest
from PIL.ExifTags import Base as Tag

from foveate import open_source
from foveate.errors import SourceError
from tests.support.synthetic_video import (
    compute_mean_absolute_error,
    make_scene_image,
    make_scene_images,
    truncate_file,
    write_video,
)

IMAGE = make_scene_image()
JPEG = cv2.imencode(".jpg", make_scene_image(size=(480, 320)))[1].tobytes()


def encode_tiff(array, extra_tags):
    """Return a TIFF with one raw strip, and with `extra_tags` even if they are inconsistent."""
    height, width, sample_count = array.shape
    tags = {
        Tag.ImageWidth: width,
        Tag.ImageLength: height,
        Tag.BitsPerSample: array.itemsize * 8,
        Tag.Compression: 1,
        Tag.PhotometricInterpretation: 2,
        Tag.StripOffsets: 8,
        Tag.SamplesPerPixel: sample_count,
        Tag.RowsPerStrip: height,
        Tag.StripByteCounts: array.nbytes,
        Tag.SampleFormat: 1,
        **extra_tags,
    }
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, tags[tag]) for tag in sorted(tags))
    header = b"II*\0" + struct.pack("<I", 8 + array.nbytes)
    return header + array.tobytes() + struct.pack("<H", len(tags)) + entries + bytes(4)


def make_zip_of_jpegs():
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for index in range(4):
            archive.writestr(f"ppt/media/image{index}.jpeg", JPEG)
    return data.getvalue()


def make_tar_of_jpeg():
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        entry = tarfile.TarInfo("a.jpg")
        entry.size = len(JPEG)
        archive.addfile(entry, io.BytesIO(JPEG))
    return data.getvalue()


@pytest.mark.parametrize("name", ["a.HIF", "a.jpg", "a.mp4", "a"])
@pytest.mark.parametrize("true_suffix", [".heic", ".avif", ".jpg", ".png", ".tif", ".webp"])
def test_image_is_detected_regardless_of_file_name(tmp_path, true_suffix, name):
    original_path = Path(__file__).with_name("sideways.heic")
    if true_suffix != ".heic":
        original_path = tmp_path / f"b{true_suffix}"
        exif = PIL.Image.Exif()
        exif[Tag.Orientation] = 6
        PIL.Image.fromarray(np.rot90(IMAGE[..., ::-1])).save(original_path, exif=exif)
    (tmp_path / name).write_bytes(original_path.read_bytes())
    with open_source(tmp_path / name) as source:
        assert source.still
        assert compute_mean_absolute_error(source.frame_at(0).image, IMAGE) < 6


@pytest.mark.parametrize(
    ("original_name", "name", "encoding"),
    [
        ("a.mp4", "b.jpg", {}),
        ("a.ts", "b.png", {}),
        ("a.gif", "b.jpg", {"codec": "gif", "pix_fmt": "rgb8"}),
        ("a.mjpeg", "b.mjpeg", {"codec": "mjpeg", "pix_fmt": "yuvj420p"}),
        ("a.mjpeg", "b.dat", {"codec": "mjpeg", "pix_fmt": "yuvj420p"}),
    ],
)
def test_video_is_detected_regardless_of_file_name(tmp_path, original_name, name, encoding):
    original_path = write_video(tmp_path / original_name, make_scene_images(5), **encoding)
    with open_source(original_path.rename(tmp_path / name)) as source:
        assert len(list(source)) == 5


@pytest.mark.parametrize("name", ["a.bin", "a.jpg"])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param(b"%PDF-1.7\n" + JPEG * 4, "export the page", id="pdf"),
        pytest.param(b"\xef\xbb\xbf\r\n%PDF-1.7\n" + JPEG, "export the page", id="prefixed pdf"),
        pytest.param(make_zip_of_jpegs(), "export the page", id="pptx"),
        pytest.param(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + JPEG * 4, "export the page", id="ppt"),
        pytest.param(b'<?xml version="1.0"?>\n<svg></svg>', "export the page", id="svg"),
        pytest.param(make_tar_of_jpeg(), "archive", id="tar"),
        pytest.param(b"\0\1BOOK" * 50 + JPEG * 4, "not a video or an image", id="unknown"),
        pytest.param(b"\xff\x0a" + bytes(99), "JPEG XL", id="jxl"),
        pytest.param(
            encode_tiff(IMAGE, {Tag.NewSubfileType: 1, Tag.SubIFDs: 8}), "raw file", id="nef"
        ),
        pytest.param(encode_tiff(np.zeros((9, 9, 7), "u2"), {}), "7 x 16 bits", id="multispectral"),
        pytest.param(encode_tiff(IMAGE, {Tag.Compression: 50002}), "decode", id="new compression"),
    ],
)
def test_unsupported_format_is_named_without_blaming_damage(tmp_path, content, message, name):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(SourceError, match=message) as raised:
        open_source(tmp_path / name)
    assert "damaged" not in str(raised.value)


def test_truncated_mp4_is_reported_as_unfinished(tmp_path):
    path = truncate_file(write_video(tmp_path / "a.mp4", make_scene_images(9)), 0.5)
    with pytest.raises(SourceError, match="never finished"):
        open_source(path)
