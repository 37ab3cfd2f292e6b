"""Motion as a factor on the other cues, its Shapley shares, and the scale of adapted saliency."""

from dataclasses import replace

import numpy as np
import pytest

from foveate import Attention
from foveate.equations import COMPETITION_RULES
from foveate.model.attribution import compute_contribution_maps
from foveate.model.pipeline import compute_saliency
from foveate.stimuli import RED
from scripts.support.synthetic_scenes import draw_discs, make_uniform_image
from tests.support import reference_model
from tests.support.synthetic_images import find_spots_near, make_ellipse_image

BLACK = (10, 10, 10)


def make_moving_disc_frames(background, frame_count=4):
    """Return frames in which a red and a black disc move across `background`."""
    return [
        draw_discs(background, [(150 + 6 * index, 120, RED), (480 - 6 * index, 250, BLACK)])
        for index in range(frame_count)
    ]


def compute_additive_terms(result):
    """Return the weighted term of each cue of `result`, before modulation."""
    analysis = result._analysis
    config = replace(analysis.config, modulating_node=-1)
    fusion = compute_saliency(analysis.preprocessed_frame, config, result.weights.values).fusion
    maps = compute_contribution_maps(fusion, config, None)
    return {name: maps[name].astype(float) for name in result.settings.cues}


@pytest.mark.parametrize("competition", COMPETITION_RULES)
@pytest.mark.parametrize("normalization", ["long-term", "instantaneous"])
@pytest.mark.parametrize("cues", [None, "motion", "chromaticity,motion"])
def test_cue_maps_and_shares_are_shapley_values(cues, normalization, competition):
    *previous, current = make_moving_disc_frames(make_ellipse_image())
    attention = Attention("live", cues=cues, normalization=normalization, competition=competition)
    result = attention.look(current, previous)
    terms = compute_additive_terms(result)
    assert terms["motion"].any()
    expected_saliency = reference_model.compute_modulated_saliency(terms)
    expected_maps = reference_model.compute_shapley_maps(terms)

    tolerance = 1e-4 * expected_saliency.max()
    np.testing.assert_allclose(result.saliency, expected_saliency, atol=tolerance)
    maps = result.maps()
    for name, expected_map in expected_maps.items():
        np.testing.assert_allclose(maps[name], expected_map, atol=tolerance)

    row, column = np.unravel_index(expected_saliency.argmax(), expected_saliency.shape)
    cell_size = current.shape[1] / expected_saliency.shape[1]
    explanation = result.explain((column + 0.5) * cell_size - 0.5, (row + 0.5) * cell_size - 0.5)
    expected_shares = {
        name: values[row, column] / expected_saliency[row, column]
        for name, values in expected_maps.items()
    }
    assert explanation.cues == pytest.approx(expected_shares, abs=1e-3)


@pytest.mark.parametrize("adaptation", ["off", "unsupervised", "robust"])
@pytest.mark.parametrize("is_taught", [False, True])
def test_shares_sum_to_1_and_cue_maps_sum_to_saliency(adaptation, is_taught):
    frames = make_moving_disc_frames(make_ellipse_image(), 12)
    attention = Attention("live", adaptation=adaptation)
    if is_taught:
        attention.teach([(frames[1], [(156, 120)], frames[0])])
    for frame in frames:
        result = attention.process(frame)
    maps = result.maps()
    map_sum = sum(maps[name] for name in result.settings.cues)
    np.testing.assert_allclose(map_sum, result.saliency, atol=1e-4 * result.overall)
    assert result.spots
    for spot in result.spots:
        assert sum(spot.shares.values()) == pytest.approx(1)
        assert result.explain(spot.x, spot.y).cues == pytest.approx(spot.shares, abs=1e-6)


def test_moving_disc_has_shares_of_motion_and_of_its_appearance():
    *previous, current = make_moving_disc_frames(make_uniform_image())
    spots = Attention("live").look(current, previous).spots
    red_spot = find_spots_near(spots, 168, 120)[0]
    black_spot = find_spots_near(spots, 462, 250)[0]
    assert red_spot.shares["chromaticity"] > 0.3
    assert black_spot.shares["intensity"] > 0.3
    assert black_spot.shares["chromaticity"] < 0.01
    for spot in (red_spot, black_spot):
        assert 0.3 < spot.shares["motion"] < 0.55


@pytest.mark.parametrize(
    ("cue_name", "position"), [("chromaticity", (168, 120)), ("intensity", (462, 250))]
)
def test_static_cue_weight_selects_first_of_two_moving_discs(cue_name, position):
    *previous, current = make_moving_disc_frames(make_uniform_image())
    attention = Attention("live")
    attention.set_weights(cues={cue_name: 0.7, "motion": 0.25})
    assert find_spots_near(attention.look(current, previous).spots[:1], *position)


def test_motion_is_additive_under_paper_profile():
    *previous, current = make_moving_disc_frames(make_ellipse_image())

    def compute_map(cues):
        return Attention("paper", cues=cues).look(current, previous).saliency

    expected = compute_map("intensity") + compute_map("motion")
    np.testing.assert_allclose(compute_map("intensity,motion"), expected, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("profile", ["classic", "live", "paper"])
@pytest.mark.parametrize("adaptation", ["unsupervised", "robust"])
def test_adaptation_keeps_scale_of_overall(profile, adaptation):
    generic = Attention(profile)
    adaptive = Attention(profile, adaptation=adaptation)
    for frame in make_moving_disc_frames(make_ellipse_image(), 40):
        ratio = adaptive.process(frame).overall / generic.process(frame).overall
        assert 0.5 < ratio < 1.0001
    assert adaptive.weights != generic.weights


def test_weights_that_suppress_all_content_lower_overall():
    image = draw_discs(make_uniform_image(), [(200, 100, BLACK)])
    attention = Attention()
    attention.set_weights(cues={"chromaticity": 0.98})
    assert attention.look(image).overall == pytest.approx(0.03 * Attention().look(image).overall)
