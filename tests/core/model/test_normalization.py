"""Normalization (figures 1 and 2 of Ouerhani et al.) and the detection of blank frames."""

from itertools import product
from typing import get_args

import cv2
import numpy as np
import pytest

from foveate import Attention
from foveate.equations import COMPETITION_RULES
from foveate.settings import Detail, Normalization
from foveate.stimuli import RED, two_discs
from scripts.support.synthetic_scenes import add_noise, draw_discs, make_uniform_image, process_clip
from tests.support.synthetic_images import find_spots_near, make_ellipse_image


def measure_disc_saliency_ratio(profile, normalization):
    """Return the saliency of the strong disc of figure 1 over that of the faint disc."""
    result = Attention(profile, normalization=normalization).process(two_discs())
    assert len(result.spots) == 2
    left, right = np.hsplit(result.saliency, 2)
    return left.max() / right.max()


@pytest.mark.parametrize("profile", ["classic", "live", "paper"])
def test_only_long_term_normalization_separates_strong_from_faint_disc(profile):
    """Figure 1, with all of the profile's cues."""
    assert measure_disc_saliency_ratio(profile, "instantaneous") == pytest.approx(1, abs=0.01)
    assert measure_disc_saliency_ratio(profile, "long-term") > 3


def test_only_long_term_normalization_separates_photographs_by_contrast(shared_data):
    """Figure 2."""
    images = [cv2.imread(str(path)) for path in sorted((shared_data / "corpus").iterdir())]

    def measure_percentile_ratio(normalization):
        attention = Attention(normalization=normalization)
        low, high = np.percentile([attention.look(image).overall for image in images], (5, 95))
        return high / low

    assert measure_percentile_ratio("instantaneous") < 2
    assert measure_percentile_ratio("long-term") > 3


@pytest.mark.parametrize("profile", ["classic", "paper"])
def test_long_term_saliency_is_linear_in_contrast(profile):
    image = cv2.cvtColor(make_ellipse_image(), cv2.COLOR_BGR2GRAY) / 255
    full, half = (Attention(profile).look(0.5 + gain * (image - 0.5)).overall for gain in (1, 0.5))
    assert half / full == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("profile", ["classic", "live", "paper"])
@pytest.mark.parametrize("size", [(320, 240), (640, 480), (1280, 720)])
@pytest.mark.parametrize(("level", "sigma"), [(190, 3), (128, 8), (26, 4), (6, 5), (0, 0)])
def test_noisy_blank_frame_has_no_spots(profile, size, level, sigma):
    shading = np.linspace(1, 0.9, size[0])[:, None]
    wall = (make_uniform_image(level, size) * shading).astype(np.uint8)
    attention = Attention(profile)
    assert not any(attention.process(add_noise(wall, sigma, seed)).spots for seed in range(10))


def test_faint_disc_on_noisy_background_is_first_spot():
    image = add_noise(draw_discs(make_uniform_image(180), [(200, 100, (165, 165, 165))]), 4, 0)
    assert find_spots_near(Attention().look(image).spots[:1], 200, 100)


@pytest.mark.parametrize("file_name", ["gray_chaplin.mp4", "dark_night_traffic.mp4"])
def test_grey_and_dark_videos_are_not_blank(shared_data, file_name):
    results = process_clip(Attention(), shared_data / "video" / file_name)
    assert all(len(result.spots) == 6 for result in results)


def test_normalization_change_applies_to_next_frame():
    attention = Attention()
    image = make_ellipse_image()
    for normalization in ("instantaneous", "long-term", "instantaneous"):
        attention.configure(normalization=normalization)
        expected = Attention(normalization=normalization).look(image).saliency
        np.testing.assert_array_equal(attention.process(image).saliency, expected)


@pytest.mark.parametrize("profile", ["classic", "paper"])
def test_all_setting_combinations_find_single_disc(profile):
    previous, current = (draw_discs(make_uniform_image(), [(x, 100, RED)], 10) for x in (196, 200))
    choices = {
        "normalization": get_args(Normalization),
        "competition": COMPETITION_RULES,
        "detail": get_args(Detail),
        "cues": [
            "intensity",
            "chromaticity",
            "orientation",
            "motion",
            "intensity,chromaticity,orientation,motion",
        ],
    }
    assert all(choices.values())
    for values in product(*choices.values()):
        settings = dict(zip(choices, values, strict=True))
        result = Attention(profile, **settings).look(current, previous)
        assert np.isfinite(result.saliency).all(), settings
        assert find_spots_near(result.spots[:1], 200, 100), settings
        assert sum(result.spots[0].shares.values()) == pytest.approx(1), settings
