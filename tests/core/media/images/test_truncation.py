"""Truncated multi-page images give their complete frames and a problem."""

import numpy as np
import PIL.Image
import pillow_heif
import pytest
import tifffile

from foveate import open_source

PAGES = np.random.default_rng(3).integers(0, 256, (8, 64, 80, 3), np.uint8)


def save_with_pillow(path, **options):
    pillow_heif.register_heif_opener()
    first, *others = map(PIL.Image.fromarray, PAGES)
    first.save(path, save_all=True, append_images=others, duration=50, **options)


WRITERS = {
    "a.gif": save_with_pillow,
    "a.png": save_with_pillow,
    "a.webp": save_with_pillow,
    "a.heic": save_with_pillow,
    "raw.tif": save_with_pillow,
    "lzw.tif": lambda path: save_with_pillow(path, compression="tiff_lzw"),
    "zlib.tif": lambda path: tifffile.imwrite(path, PAGES, compression="zlib"),
    "contiguous.tif": lambda path: tifffile.imwrite(path, PAGES),
    "imagej.tif": lambda path: tifffile.imwrite(path, PAGES[..., 0] * np.uint16(257), imagej=True),
}


def read_images_and_problem(path):
    with open_source(path) as source:
        return [frame.image for frame in source], source.problem


@pytest.mark.parametrize("expected_count", [1, 5])
@pytest.mark.parametrize("name", WRITERS)
def test_truncated_file_gives_complete_frames_and_problem(tmp_path, name, expected_count):
    path = tmp_path / name
    WRITERS[name](path)
    all_images, problem = read_images_and_problem(path)
    assert (len(all_images), problem) == (len(PAGES), None)
    data = path.read_bytes()
    path.write_bytes(data[: int(len(data) * (expected_count + 0.5) / len(PAGES))])
    images, problem = read_images_and_problem(path)
    assert np.array_equal(images, all_images[:expected_count])
    assert f"after {expected_count} frames" in problem


@pytest.mark.parametrize("name", ["a.gif", "a.png", "a.webp"])
def test_trailing_bytes_are_no_problem(tmp_path, name):
    save_with_pillow(tmp_path / name)
    with (tmp_path / name).open("ab") as file:
        file.write(bytes(7))
    images, problem = read_images_and_problem(tmp_path / name)
    assert (len(images), problem) == (len(PAGES), None)


def test_damaged_page_of_stack_is_reported_and_skipped(tmp_path):
    path = tmp_path / "zlib.tif"
    WRITERS[path.name](path)
    with tifffile.TiffFile(path) as tiff:
        offset = tiff.pages[2].dataoffsets[0]
    with path.open("rb+") as file:
        file.seek(offset)
        file.write(bytes(64))
    with open_source(path) as source:
        assert [frame.index for frame in source] == [0, 1, 3, 4, 5, 6, 7]
    assert "frame 2" in source.problem


@pytest.mark.parametrize("dtype", [np.float16, np.int64, np.uint64])
def test_stack_of_rare_sample_type_is_read_exactly(tmp_path, dtype):
    tifffile.imwrite(tmp_path / "a.tif", PAGES[..., 0].astype(dtype))
    with open_source(tmp_path / "a.tif") as source:
        assert np.array_equal([frame.values for frame in source], PAGES[..., 0])
