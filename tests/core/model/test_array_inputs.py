"""Arrays of a narrow uint16 range, and the advice for arrays that are not images."""

import cv2
import numpy as np
import pytest

from foveate import Attention, open_source
from foveate.errors import ImageError
from foveate.media import write_image
from tests.support.synthetic_images import make_ellipse_image


def make_thermal_array(contrast, background=29_000):
    array = np.full((120, 160), background, np.uint16)
    return cv2.circle(array, (110, 40), 9, background + contrast, cv2.FILLED)


@pytest.mark.parametrize(
    "array",
    [make_thermal_array(300), make_ellipse_image() * np.uint16(4)],
    ids=["thermal", "10-bit colour"],
)
def test_narrow_uint16_array_gives_result_of_its_file(tmp_path, array):
    write_image(tmp_path / "a.png", array)
    with open_source(tmp_path / "a.png") as source:
        frame = source.frame_at(0)
    expected = Attention().look(frame)
    assert expected.spots
    for result in (Attention().look(array), Attention().process(array)):
        assert np.array_equal(result.saliency, expected.saliency)
        assert result.levels == source.levels
    assert np.array_equal(Attention().look(array).draw(array), expected.draw(frame))


def test_stream_keeps_range_of_first_non_uniform_array():
    attention = Attention()
    results = [attention.process(make_thermal_array(contrast)) for contrast in (0, 400, 100, 400)]
    assert [result.levels for result in results] == [None, *[(29_000, 29_400)] * 3]
    assert results[2].overall < results[1].overall / 2


def test_range_is_measured_again_after_restart_or_outside_it():
    attention = Attention()
    attention.process(make_thermal_array(400))
    attention.restart()
    assert attention.process(make_thermal_array(100)).levels == (29_000, 29_100)
    assert attention.process(make_thermal_array(50, background=700)).levels == (700, 750)


def test_dark_array_in_full_range_stream_is_not_stretched():
    attention = Attention()
    attention.process(make_thermal_array(30_000))
    assert attention.process(make_thermal_array(20)).spots == ()


@pytest.mark.parametrize(
    ("array", "advice"),
    [
        (np.zeros((3, 48, 64), np.uint8), r"channels first.*array\.transpose\(1, 2, 0\)"),
        (np.zeros((1, 3, 48, 64), np.float32), r"batch.*array\[index\]\.transpose"),
        (np.linspace(-1, 1, 48 * 64).reshape(48, 64), r"\(image \+ 1\) / 2"),
        (np.linspace(-2.1, 2.6, 48 * 64).reshape(48, 64), "standardization"),
    ],
)
def test_invalid_array_error_gives_conversion(array, advice):
    with pytest.raises(ImageError, match=advice):
        Attention().look(array)
