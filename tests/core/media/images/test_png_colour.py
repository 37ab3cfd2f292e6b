"""The precedence of the colour chunks of a PNG."""

import numpy as np
import PIL.Image
import pytest
from PIL import ImageCms
from PIL.PngImagePlugin import PngInfo

from foveate.media import read_image

DISPLAY_P3_TAGS = bytes([12, 13, 0, 1])


@pytest.mark.parametrize("padding_bytes", [0, 20_000])
def test_cicp_takes_precedence_over_icc_profile(tmp_path, padding_bytes):
    image = PIL.Image.new("RGB", (4, 4), (200, 90, 40))
    chunks = PngInfo()
    chunks.add(b"cICP", DISPLAY_P3_TAGS)
    image.save(tmp_path / "tags.png", pnginfo=chunks)
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    profile += np.random.default_rng(0).bytes(padding_bytes)
    image.save(tmp_path / "both.png", pnginfo=chunks, icc_profile=profile)
    expected = read_image(tmp_path / "tags.png")
    assert expected[0, 0, 2] > 210
    assert np.array_equal(read_image(tmp_path / "both.png"), expected)
