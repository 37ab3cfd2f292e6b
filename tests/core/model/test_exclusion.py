"""Ignored areas and letterbox bars."""

import cv2
import numpy as np
import pytest

from foveate import Attention
from scripts.support.synthetic_scenes import draw_discs, make_uniform_image
from tests.support.synthetic_images import find_spots_near, get_spot_positions, make_ellipse_image


@pytest.mark.parametrize("area_format", ["rectangle", "greyscale mask", "alpha mask"])
def test_ignored_logo_gives_no_spots(area_format, tmp_path):
    bgra_mask = np.zeros((360, 640, 4), np.uint8)
    bgra_mask[20:70, 500:620, 3] = 255
    mask = bgra_mask if area_format == "alpha mask" else bgra_mask[..., 3]
    mask_path = tmp_path / "mäsk.png"
    mask_path.write_bytes(cv2.imencode(".png", mask)[1])
    attention = Attention(ignore=[(500, 20, 120, 50) if area_format == "rectangle" else mask_path])
    image = draw_discs(make_uniform_image(), [(200, 200, (150, 150, 150))])
    image_with_logo = image.copy()
    image_with_logo[20:70, 500:620] = (255, 0, 255)

    result = attention.look(image_with_logo)

    np.testing.assert_allclose(get_spot_positions(result.spots), [(200, 200)], atol=3)
    assert result.overall == pytest.approx(Attention().look(image).overall, rel=0.1)
    assert result.ignored[6, 84]
    assert not result.saliency[result.ignored].any()


def test_fully_ignored_frame_has_no_spots():
    result = Attention(ignore=[(0, 0, 1000, 1000)]).process(make_ellipse_image())
    assert result.spots == ()
    assert result.overall == 0


@pytest.mark.parametrize("seed", range(6))
def test_ignored_rectangle_excludes_every_cell_it_touches(seed):
    x, y, width, height = np.random.default_rng(seed).integers(1, 150, 4).tolist()
    pixel_mask = np.zeros((540, 960), bool)
    pixel_mask[y : y + height, x : x + width] = True
    result = Attention(ignore=[(x, y, width, height)]).look(make_uniform_image(size=(960, 540)))
    expected = pixel_mask.reshape(54, 10, 96, 10).any(axis=(1, 3))
    np.testing.assert_array_equal(result.ignored, expected)


def test_mask_with_opaque_alpha_is_read_by_brightness(tmp_path):
    mask = np.zeros((360, 640), np.uint8)
    mask[20:70, 500:620] = 255
    cv2.imwrite(str(tmp_path / "grey.png"), mask)
    cv2.imwrite(str(tmp_path / "opaque.png"), cv2.cvtColor(mask, cv2.COLOR_GRAY2BGRA))
    expected = Attention(ignore=tmp_path / "grey.png").look(make_uniform_image()).ignored
    ignored = Attention(ignore=tmp_path / "opaque.png").look(make_uniform_image()).ignored
    np.testing.assert_array_equal(ignored, expected)


@pytest.mark.parametrize(("bar_height", "bar_width"), [(0, 80), (45, 0), (0, 219), (40, 60)])
def test_letterbox_gives_no_spots(bar_height, bar_width):
    image = np.zeros((360, 640, 3), np.uint8)
    image[bar_height : 360 - bar_height, bar_width : 640 - bar_width] = 200
    spots = Attention().look(draw_discs(image, [(330, 170, (175, 175, 175))])).spots
    np.testing.assert_allclose(get_spot_positions(spots), [(330, 170)], atol=3)


def test_black_background_is_not_detected_as_letterbox():
    image = make_uniform_image(0)
    image[150:210, 290:350] = 255
    assert find_spots_near(Attention().look(image).spots[:1], 320, 180, 30)


@pytest.mark.parametrize("graphic", ["logo", "subtitle", "both"])
@pytest.mark.parametrize(("bar_height", "bar_width"), [(70, 0), (0, 200)])
def test_graphics_in_letterbox_do_not_change_saliency(bar_height, bar_width, graphic):
    interior = np.s_[bar_height : 540 - bar_height, bar_width : 960 - bar_width]
    image = np.zeros((540, 960, 3), np.uint8)
    image[interior] = make_ellipse_image((960, 540))[interior]
    expected = Attention().look(image).saliency

    if graphic != "subtitle":
        cv2.circle(image, (915, 35), 22, (255, 255, 255), cv2.FILLED)
    if graphic != "logo":
        text = "and so they lived happily ever after, they said" if bar_height else "12:45"
        cv2.putText(image, text, (90, 515), cv2.FONT_HERSHEY_DUPLEX, 1, (255, 255, 255), 2)
    saliency = Attention().look(image).saliency

    assert not saliency[0, 0]
    np.testing.assert_array_equal(saliency, expected)
