"""Spots and their shares, on synthetic images and photographs."""

import cv2
import numpy as np
import pytest

from foveate import Attention
from foveate.stimuli import BLUE, GREEN, RED
from scripts.support.synthetic_scenes import draw_discs, make_uniform_image
from scripts.trials import photographs
from tests.support.synthetic_images import find_spots_near, get_spot_positions, make_ellipse_image


@pytest.mark.parametrize("radius", [4, 8, 16, 30, 60])
@pytest.mark.parametrize("colour", [RED, (255, 255, 255), (20, 20, 20)])
def test_disc_has_one_spot_at_its_centre(radius, colour):
    for x, y in ((201, 150), (333, 178), (404, 207)):
        image = draw_discs(make_uniform_image(), [(x, y, colour)], radius)
        (spot,) = Attention().look(image).spots
        # A map cell is 6.7 pixels wide.
        assert np.hypot(spot.x - x, spot.y - y) < max(2, radius / 5)
        assert 0.8 * radius < spot.radius < 2 * radius + 8


@pytest.mark.parametrize("colours", [(RED, GREEN, BLUE), (RED, RED, RED)])
def test_three_discs_give_three_spots(colours):
    discs = list(zip((100, 300, 520), (90, 250, 120), colours, strict=True))
    spots = Attention().look(draw_discs(make_uniform_image(), discs)).spots
    assert len(spots) == 3
    assert all(find_spots_near(spots, x, y, 4) for x, y, _ in discs)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("normalization", ["long-term", "instantaneous"])
def test_spots_maps_and_explanations_are_consistent(seed, normalization):
    result = Attention(normalization=normalization, top=100).look(make_ellipse_image(seed=seed))

    saliencies = [spot.saliency for spot in result.spots]
    assert saliencies == sorted(saliencies, reverse=True)
    assert saliencies[0] == pytest.approx(result.overall)

    maps = result.maps()
    tolerance = 1e-4 * result.overall
    cue_sum = sum(maps[name] for name in result.settings.cues)
    np.testing.assert_allclose(cue_sum, result.saliency, atol=tolerance)
    for cue_name, feature_names in result.weights.features_by_cue.items():
        feature_sum = sum(maps[name] for name in feature_names)
        np.testing.assert_allclose(feature_sum, maps[cue_name], atol=tolerance)

    for spot in result.spots[:4]:
        explanation = result.explain(spot.x, spot.y)
        assert explanation.cues == pytest.approx(spot.shares)
        assert explanation.features == pytest.approx(spot.feature_shares)
        assert sum(map(sum, explanation.scales.values())) == pytest.approx(1)


def test_top_setting_only_truncates_spots():
    top_2 = Attention(top=2).process(make_ellipse_image()).spots
    top_50 = Attention(top=50).process(make_ellipse_image()).spots
    assert len(top_50) > 6
    assert top_2 == top_50[:2]


def detect_at_vga_and_4k(image):
    """Return the spots of `image` at 640x480, and at six times that size."""
    image_4k = cv2.resize(image, (3840, 2880), interpolation=cv2.INTER_CUBIC)
    image_vga = cv2.resize(image_4k, (640, 480), interpolation=cv2.INTER_AREA)
    return Attention().look(image_vga).spots, Attention().look(image_4k).spots


def test_discs_have_same_spots_at_vga_and_4k():
    discs = [(100, 90, RED), (300, 350, GREEN), (520, 120, BLUE)]
    image = draw_discs(make_uniform_image(size=(640, 480)), discs)
    spots_vga, spots_4k = detect_at_vga_and_4k(image)
    expected = 6 * get_spot_positions(spots_vga) + 2.5
    np.testing.assert_allclose(get_spot_positions(spots_4k), expected, atol=6)


def test_photographs_have_same_top_spots_at_vga_and_4k(shared_data):
    matches = []
    for path in sorted((shared_data / "gaze" / "osie-test" / "stimuli").iterdir())[:20]:
        spots_vga, spots_4k = detect_at_vga_and_4k(cv2.imread(str(path)))
        for spot in spots_vga[:3]:
            matches.append(bool(find_spots_near(spots_4k, 6 * spot.x, 6 * spot.y, 6 * spot.radius)))
    # Two nearly equal peaks on one ridge can swap ranks.
    assert np.mean(matches) >= 0.95


@pytest.mark.parametrize("blur", [0, 0.02, 0.1])
@pytest.mark.parametrize("competition", ["iterative", "relative"])
def test_shares_sum_to_one_when_spot_lies_between_peaks(competition, blur):
    attention = Attention(competition=competition, blur=blur, top=20)
    disc_pair = draw_discs(make_uniform_image(), [(280, 180, RED), (360, 180, RED)], 8)
    for image in (disc_pair, *(make_ellipse_image(seed=seed) for seed in range(6))):
        for spot in attention.look(image).spots:
            assert sum(spot.shares.values()) == pytest.approx(1)
            assert sum(spot.feature_shares.values()) == pytest.approx(1)
    assert attention.look(disc_pair).spots[0].feature_shares["red"] > 0.5


@pytest.mark.parametrize("seed", range(4))
def test_saliency_is_continuous_in_image(seed):
    start = make_ellipse_image(seed=2 * seed) / 255
    end = make_ellipse_image(seed=2 * seed + 1) / 255
    maps = [
        Attention().look(start + (end - start) * fraction).saliency
        for fraction in np.linspace(0, 1, 201)
    ]
    assert np.abs(np.diff(maps, axis=0)).max() < 0.04 * np.max(maps)


def test_spots_on_photographs_are_accurate_and_stable(shared_data):
    labelled_images = list(photographs.read_masked_images("test"))
    images = [image for image, _ in labelled_images]
    attention = Attention()
    hit_rate, overlap = photographs.measure_pointing_accuracy(attention, labelled_images)
    typical_change, worst_change = photographs.measure_noise_sensitivity(attention, images)
    assert hit_rate >= 0.8
    assert overlap >= 0.5
    assert typical_change <= 0.05
    assert worst_change <= 0.15
    assert photographs.measure_edge_distraction_rate(attention, images) <= 0.03
