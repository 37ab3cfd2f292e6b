"""The compiled model against the naive NumPy implementation in `tests.support.reference_model`."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from foveate import CUES, Attention, Settings
from foveate.kernels.colour import convert_to_bgr_planes
from foveate.kernels.downsample import downsample_area
from foveate.kernels.grid import allocate_pyramids, build_grid, compute_grid_shape, get_level
from foveate.model.config import resolve_cue_parameters
from foveate.model.exclusion import ExclusionMask
from foveate.profile import load_profile
from tests.support import reference_model
from tests.support.synthetic_images import make_ellipse_image


def randomize_weights(attention, rng):
    weights = attention.weights
    attention.set_weights(
        cues={name: rng.uniform(0.5, 1) for name in weights.cues},
        features={name: rng.uniform(0.5, 1) for name in weights.features},
        scales={name: rng.uniform(0.5, 1, 6) for name in weights.scales},
    )


def downsample_to_bgr(image, grid_shape):
    """Return `image` on the grid, as BGR in 0..1 of shape (height, width, 3)."""
    return convert_to_bgr_planes(downsample_area(image, grid_shape, rgb=False)).transpose(1, 2, 0)


def assert_matches_reference(size, profile, **settings):
    """Compare the saliency, the cues' maps and the shares at the peak, under random weights."""
    assert compute_grid_shape(size, "normal") == size[::-1]
    image = make_ellipse_image(size, seed=size[1])
    attention = Attention(profile, **settings)
    configured_profile = replace(load_profile(profile), settings=attention.settings)
    compute_fusion_terms = partial(
        reference_model.compute_fusion_terms,
        downsample_to_bgr(image, size[::-1]).astype(float),
        attention.settings,
        averages=configured_profile.compute_calibrated_averages(),
        cue_parameters=resolve_cue_parameters(CUES, attention.settings),
    )
    generic_cue_terms, _, _ = compute_fusion_terms(attention.weights)
    randomize_weights(attention, np.random.default_rng(0))
    cue_terms, feature_terms, scale_terms = compute_fusion_terms(attention.weights)
    cue_terms = reference_model.limit_peak(cue_terms, generic_cue_terms)
    expected_saliency = sum(cue_terms.values())

    result = attention.look(image)

    tolerance = 1e-3 * expected_saliency.max()
    np.testing.assert_allclose(result.saliency, expected_saliency, atol=tolerance)
    for name, expected_map in cue_terms.items():
        np.testing.assert_allclose(result.maps()[name], expected_map, atol=tolerance)

    peak = np.unravel_index(expected_saliency.argmax(), expected_saliency.shape)
    assert result.spots[0].saliency == pytest.approx(expected_saliency[peak], rel=1e-3)
    explanation = result.explain(2 * peak[1] + 0.5, 2 * peak[0] + 0.5)
    for cue_name, feature_names in attention.weights.features_by_cue.items():
        cue_share = cue_terms[cue_name][peak] / expected_saliency[peak]
        assert explanation.cues[cue_name] == pytest.approx(cue_share, abs=1e-3)
        feature_sum = sum(feature_terms[name][peak] for name in feature_names)
        for name in feature_names:
            feature_share = cue_share * feature_terms[name][peak] / (feature_sum or 1)
            scale_values = np.array([term[peak] for term in scale_terms[name]])
            scale_shares = feature_share * scale_values / (scale_values.sum() or 1)
            assert explanation.features[name] == pytest.approx(feature_share, abs=1e-3)
            assert explanation.scales[name] == pytest.approx(scale_shares, abs=1e-3)


@pytest.mark.parametrize("size", [(192, 128), (192, 172)], ids=["even levels", "odd levels"])
@pytest.mark.parametrize("competition", ["relative", "absolute", "iterative", "none"])
@pytest.mark.parametrize("normalization", ["long-term", "instantaneous"])
@pytest.mark.parametrize("profile", ["classic", "paper"])
def test_saliency_maps_and_shares_match_reference(profile, normalization, competition, size):
    assert_matches_reference(size, profile, normalization=normalization, competition=competition)


@pytest.mark.parametrize("settings", [{"contrast": "difference"}, {"rectification": "absolute"}])
def test_saliency_matches_reference_with_mixed_settings(settings):
    assert_matches_reference((192, 128), "classic", **settings)


@pytest.mark.parametrize("seed", range(25))
def test_downsampling_matches_area_average_at_any_size(seed):
    rng = np.random.default_rng(seed)
    width, height = np.exp(rng.uniform(0, np.log(1500), 2)).astype(int).tolist()
    image = rng.integers(0, 256, (height, width, 3), np.uint8)
    grid_shape = compute_grid_shape((width, height), Settings().detail)

    cells = downsample_to_bgr(image, grid_shape)

    expected = reference_model.downsample_area(image / 255, grid_shape)
    # The kernel's row weights are multiples of 1 / 256.
    np.testing.assert_allclose(cells, expected, atol=1.5 / 256)


def test_inpainting_of_excluded_cells_matches_reference():
    grid = build_grid(108, 192)
    values = np.random.default_rng(0).random((108, 192))
    ignored_mask = np.zeros((108, 192), bool)
    ignored_mask[20:70, 100:] = True
    pyramids = allocate_pyramids(1, grid.levels)
    get_level(pyramids, grid.levels[0])[:] = values

    ExclusionMask(grid, ignored_mask, (0, 0)).inpaint_pyramids(pyramids)

    expected = reference_model.inpaint_pyramid(values, ~ignored_mask)
    np.testing.assert_allclose(get_level(pyramids[0], grid.levels[0]), expected, atol=1e-5)
