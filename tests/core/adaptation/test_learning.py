"""Unsupervised and robust learning, and setting weights by name."""

import math
from itertools import product

import numpy as np
import pytest

from foveate import Attention, FoveateError
from foveate.adaptation.rule import compute_discriminative_contributions, update_weights
from foveate.stimuli import RED
from scripts.support import synthetic_scenes
from scripts.support.synthetic_scenes import add_noise, draw_discs, make_uniform_image, process_clip
from scripts.trials import flashes, persistence
from tests.support.synthetic_images import make_ellipse_image


def test_only_robust_learning_finds_persistent_patch():
    assert synthetic_scenes.measure_patch_hit_rate("robust") >= 0.9
    assert synthetic_scenes.measure_patch_hit_rate("unsupervised") < 0.3
    assert synthetic_scenes.measure_patch_hit_rate("off") == 0


# Seven seeds cover every appearance and flash duration, static and drifting objects and late ones.
@pytest.mark.parametrize(
    ("profile", "saliency_ratio"), [("classic", 1), ("classic", 10), ("live", 1), ("live", 3)]
)
@pytest.mark.parametrize("seed", range(21, 28))
def test_robust_learning_ranks_persistent_object_above_flashes(seed, profile, saliency_ratio):
    models = [Attention(profile, adaptation="robust")]
    scene = flashes.FlashScene.from_seed(seed)
    assert flashes.measure_object_hit_rates(models, scene, saliency_ratio)[0] >= 0.9


@pytest.mark.parametrize("seed", [21, 23])
def test_offline_robust_learning_ranks_persistent_object_above_flashes(seed):
    scene = flashes.FlashScene.from_seed(seed)
    images, positions = zip(*scene.generate_frames(scene.find_contrast(8)), strict=True)
    attention = Attention()
    assert not flashes.is_first_spot_near(attention.look(images[-1]), positions[-1])
    attention.learn([images], "robust")
    assert flashes.is_first_spot_near(attention.look(images[-1]), positions[-1])


def test_discriminative_contributions_match_reference():
    hierarchy = Attention().weights.hierarchy
    persistent, transient = np.random.default_rng(0).random((2, len(hierarchy.group_indices)))
    expected = persistent**3 / (persistent + transient) ** 2
    for parent in reversed(range(hierarchy.scale_nodes.start)):
        expected[parent] = expected[hierarchy.group_indices == parent + 1].sum()
    actual = compute_discriminative_contributions(hierarchy, persistent, transient)
    assert actual == pytest.approx(expected)


@pytest.mark.parametrize("mode", ["unsupervised", "robust"])
def test_weights_follow_scene_within_leak_bound(shared_data, mode):
    attention = Attention(adaptation=mode)
    results = process_clip(attention, shared_data / "video" / "football_red_white.mp4")
    assert attention.weights.cues["chromaticity"] > 0.5
    results += process_clip(attention, shared_data / "video" / "gray_chaplin.mp4")
    assert attention.weights.cues["chromaticity"] < 0.2
    assert min(result.weights.values.min() for result in results) >= 0.2 / 6 - 1e-9


def test_paper_profile_step_matches_equation_7():
    attention = Attention("paper", adaptation="unsupervised", normalization="instantaneous")
    attention.set_weights(cues={"intensity": 0.5, "chromaticity": 0.2, "orientation": 0.3})

    result = attention.process(make_ellipse_image())

    step_size = 1 - math.exp(-0.04 / 0.8)
    contributions = {
        cue: np.mean([spot.saliency * spot.shares[cue] for spot in result.spots])
        for cue in result.settings.cues
    }
    for cue, weight in result.weights.cues.items():
        target = contributions[cue] / sum(contributions.values())
        assert attention.weights.cues[cue] == pytest.approx(weight + step_size * (target - weight))


def test_classic_profile_step_has_leak_without_feedback():
    attention = Attention(adaptation="unsupervised", learning_time=0.1, leak=0.3, top=9)
    attention.set_weights(features={"red": 0.7})

    result = attention.process(make_ellipse_image())

    weights = result.weights.features
    colours = result.weights.features_by_cue["chromaticity"]
    contributions = dict.fromkeys(colours, 0)
    for spot, name in product(result.spots[:6], colours):
        spot_weight = spot.saliency / result.spots[0].saliency
        unweighted_share = spot.feature_shares[name] / weights[name]
        contributions[name] += spot_weight * spot.saliency * unweighted_share
    for name in colours:
        target = 0.7 * contributions[name] / sum(contributions.values()) + 0.3 / 4
        expected = weights[name] + (1 - math.exp(-0.4)) * (target - weights[name])
        assert attention.weights.features[name] == pytest.approx(expected)


@pytest.mark.parametrize("mode", ["unsupervised", "robust"])
def test_weights_are_similar_at_15_and_60_fps(shared_data, mode):
    clip = shared_data / "gaze/hevc-test/stimuli/BQMall.mp4"
    weights_15 = synthetic_scenes.learn_weights_at_rate(clip, mode, 15)
    weights_60 = synthetic_scenes.learn_weights_at_rate(clip, mode, 60)
    assert np.abs(weights_15.values - weights_15.hierarchy.uniform_weights).max() > 0.1
    assert weights_15.values == pytest.approx(weights_60.values, abs=0.05)


@pytest.mark.parametrize(
    ("options", "image", "frame_count"),
    [
        ({"adaptation": "off"}, make_ellipse_image(), 20),
        ({"adaptation": "unsupervised", "frozen": True}, make_ellipse_image(), 20),
        ({"adaptation": "unsupervised"}, add_noise(make_uniform_image(), 3, 0), 20),
        ({"adaptation": "robust", "feedback": True}, make_ellipse_image(), 10),
    ],
    ids=["off", "frozen", "blank", "nothing persistent yet"],
)
def test_weights_are_unchanged_without_contributions(options, image, frame_count):
    attention = Attention(**options)
    attention.set_weights(cues={"intensity": 0.6})
    initial_weights = attention.weights
    for _ in range(frame_count):
        attention.process(image)
    assert attention.weights == initial_weights


def test_stall_counts_as_maximum_step():
    def learn_with_gap(seconds):
        attention = Attention(adaptation="unsupervised")
        for time in (0, seconds):
            attention.process(draw_discs(make_uniform_image(), [(100, 100, RED)]), time)
        return attention.weights

    assert learn_with_gap(3600) == learn_with_gap(0.25) != learn_with_gap(0.1)


def test_set_weights_shares_remainder_among_siblings():
    attention = Attention()
    attention.set_weights(cues={"chromaticity": 0.8}, scales={"red": [2, 2, 0, 0, 0, 0]})
    assert list(attention.weights.cues.values()) == pytest.approx([0.1, 0.8, 0.1])
    assert attention.weights.scales["red"] == (0.5, 0.5, 0, 0, 0, 0)
    attention.reset_weights()
    assert attention.weights == Attention().weights


def test_enabled_cue_starts_at_uniform_weight():
    attention = Attention(cues="intensity,chromaticity")
    attention.set_weights(cues={"intensity": 0.25}, features={"red": 0.7})
    attention.configure(cues="intensity,chromaticity,motion")
    assert attention.weights.cues == pytest.approx(
        {"intensity": 1 / 6, "chromaticity": 1 / 2, "motion": 1 / 3}
    )
    assert attention.weights.features["red"] == pytest.approx(0.7)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"cues": {"motion": 1}}, "not an enabled cue"),
        ({"cues": {"intensity": -1}}, "0 or more"),
        ({"features": {"bright": 0, "dark": 0}}, "cannot all be 0"),
        ({"scales": {"red": [1]}}, "6 scale weights"),
        ({"cues": [0.5, 0.25, 0.25]}, "cues must be a dict"),
    ],
)
def test_invalid_weights_error_names_cause(weights, message):
    with pytest.raises(FoveateError, match=message):
        Attention().set_weights(**weights)


def test_learn_rejects_iterator():
    with pytest.raises(FoveateError, match="iterator"):
        Attention().learn([iter([make_ellipse_image()])])


def test_learn_rejects_live_source():
    class LiveFrames(list):
        live = True

    source = LiveFrames([make_ellipse_image()])
    with pytest.raises(FoveateError, match="none can be live"):
        Attention().learn([source])


def test_subnormal_contributions_give_finite_weights():
    hierarchy = Attention().weights.hierarchy
    contributions = np.arange(len(hierarchy.uniform_weights)) * 1e-320
    weights = update_weights(
        hierarchy, hierarchy.uniform_weights, contributions, step_size=0.5, leak=0.2
    )
    assert weights == pytest.approx(hierarchy.normalize_groups(weights))
    assert weights[2] > weights[0]


def test_robust_learning_reduces_transient_spots(shared_data):
    clips = sorted((shared_data / "gaze" / "hevc-train" / "stimuli").iterdir())[::2]

    def measure_mean_fraction(mode):
        runs = (process_clip(Attention(adaptation=mode), clip) for clip in clips)
        return np.mean([persistence.measure_transient_fraction(results) for results in runs])

    assert (
        measure_mean_fraction("robust")
        < measure_mean_fraction("unsupervised")
        < measure_mean_fraction("off")
    )


def test_offline_learning_stretches_each_uint16_source_by_its_range():
    image = draw_discs(make_uniform_image(), [(200, 100, RED), (400, 250, (255, 255, 255))])
    sources = [[image.astype(np.uint16) * gain + (5000 - 128 * gain)] * 3 for gain in (1, 8)]
    attention = Attention()
    reversed_attention = Attention()

    attention.learn(sources, "unsupervised")
    reversed_attention.learn(sources[::-1], "unsupervised")

    assert attention.weights.values == pytest.approx(reversed_attention.weights.values)
