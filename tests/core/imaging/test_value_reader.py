"""Reading the stored values of masks and maps."""

import subprocess
import sys

import numpy as np
import PIL.ExifTags
import PIL.Image
import pytest

from foveate.imaging.value_reader import read_image_values
from foveate.media import read_image, write_image

READ_WITHOUT_PILLOW = """
import sys
from pathlib import Path

sys.modules["PIL"] = None
from foveate.errors import SourceError
from foveate.imaging.value_reader import read_image_values

print(read_image_values(Path("small.png"), "mask", keep_alpha=True).shape)
try:
    read_image_values(Path("wide.png"), "mask")
except SourceError as error:
    print(error)
"""


def test_bit_depth_is_preserved_and_alpha_is_optional(tmp_path):
    bgra = np.full((2, 3, 4), (1000, 2000, 3000, 4000), np.uint16)
    write_image(tmp_path / "a.png", bgra)
    assert np.array_equal(read_image_values(tmp_path / "a.png", "mask", keep_alpha=True), bgra)
    assert np.array_equal(read_image_values(tmp_path / "a.png", "map"), bgra[..., :3])


def test_reading_and_size_limit_work_without_pillow(tmp_path):
    write_image(tmp_path / "small.png", np.zeros((2, 3), np.uint8))
    write_image(tmp_path / "wide.png", np.zeros((2, 40_000), np.uint8))
    command = [sys.executable, "-c", READ_WITHOUT_PILLOW]
    shape, error = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    assert shape == "(2, 3)"
    assert error.startswith("The mask wide.png is too large at 40000x2")


@pytest.mark.parametrize("orientation", range(1, 9))
def test_mask_is_upright_like_image(tmp_path, orientation):
    exif = PIL.Image.Exif()
    exif[PIL.ExifTags.Base.Orientation] = orientation
    pixels = np.arange(18, dtype=np.uint8).reshape(2, 3, 3)
    PIL.Image.fromarray(pixels).save(tmp_path / "a.png", exif=exif)
    mask = read_image_values(tmp_path / "a.png", "mask", keep_alpha=True)
    assert np.array_equal(mask, read_image(tmp_path / "a.png"))
