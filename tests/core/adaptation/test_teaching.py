"""`Attention.teach`: weights, the likeness cue, undo, and taught profiles."""

import json
import math
import pickle

import cv2
import numpy as np
import pytest

from foveate import Attention, FoveateError, NotThis, open_source
from foveate.io.assets import get_asset_path
from foveate.stimuli import RED
from scripts.support.synthetic_scenes import add_noise, draw_discs, make_uniform_image
from scripts.trials import targets, teaching
from tests.support.synthetic_images import find_spots_near, make_ellipse_image

GREEN = (105, 160, 105)
BLUE = (175, 120, 120)
IMAGE = draw_discs(make_uniform_image(), [(100, 100, RED), (300, 250, GREEN), (520, 120, BLUE)])
GREEN_EXAMPLE = (IMAGE, [(300, 250)])
BLUE_EXAMPLE = (IMAGE, [(520, 120)])


@pytest.mark.parametrize(
    ("mark_offset", "min_hit_rate"), [(0, 0.9), (3, 0.85)], ids=["on target", "beside target"]
)
def test_five_marks_find_object_in_other_photographs(shared_data, mark_offset, min_hit_rate):
    photographs = sorted((shared_data / "corpus").iterdir())
    image_sets = [teaching.make_composite_images(photographs, seed) for seed in teaching.SEEDS]
    hit_rates = [
        teaching.measure_taught_hit_rate(images, style, mark_offset)
        for images in image_sets
        for style in teaching.OBJECT_STYLES
    ]
    assert np.mean(hit_rates) >= min_hit_rate


def test_mark_beside_faint_object_ranks_it_first():
    attention = Attention()
    outcome = attention.teach([(IMAGE, [(320, 250)])])
    assert (outcome.mark_count, outcome.hits_before, outcome.hits_after) == (1, 0, 1)
    assert find_spots_near(attention.look(IMAGE).spots[:1], 300, 250)
    assert attention.weights.values[attention.weights.hierarchy.uniform_weights > 0].min() > 0


def test_stepwise_teaching_matches_single_call_and_can_be_undone():
    stepwise = Attention()
    at_once = Attention()
    stepwise.teach([GREEN_EXAMPLE])
    first_step_weights = stepwise.weights
    stepwise.teach([BLUE_EXAMPLE])
    at_once.teach([(IMAGE, [(520, 120), (300, 250)])])

    assert stepwise.weights.values == pytest.approx(at_once.weights.values)
    top_spots = stepwise.look(IMAGE).spots[:2]
    assert find_spots_near(top_spots, 300, 250)
    assert find_spots_near(top_spots, 520, 120)
    stepwise.undo_teaching()
    assert (stepwise.weights, stepwise.mark_count) == (first_step_weights, 1)


def test_marks_add_to_saved_profile(tmp_path):
    green_model = Attention()
    green_model.teach([GREEN_EXAMPLE])
    green_model.save_profile(tmp_path / "green.json")

    combined_model = Attention(tmp_path / "green.json")
    combined_model.teach([BLUE_EXAMPLE])

    assert combined_model.weights.features["green"] > 0.3
    assert combined_model.weights.features["blue"] > 0.3


@pytest.mark.parametrize("cone", [(42, 182), (171, 196), (299, 198), (447, 188)])
def test_mark_on_static_object_does_not_snap_to_nearby_motion(cone):
    with open_source(get_asset_path("demo.mp4")) as demo:
        previous, current, later = map(demo.frame_at, (109, 110, 200))
    attention = Attention("live")
    attention.teach([(current, [cone], previous)])
    result = attention.look(later)
    assert result.in_view
    assert math.dist((result.spots[0].x, result.spots[0].y), cone) < 20
    assert result.spots[0].radius < 25  # A cone is about 12 px wide and 22 high.


def test_moving_target_increases_motion_weight():
    previous = draw_discs(make_uniform_image(), [(100, 100, RED), (400, 200, RED)])
    current = draw_discs(make_uniform_image(), [(106, 100, RED), (400, 200, RED)])
    motion_weights = []
    for position in ((106, 100), (400, 200)):
        attention = Attention(cues="chromaticity,motion")
        attention.teach([(current, [position], previous)])
        motion_weights.append(attention.weights.cues["motion"])
    moving_target_weight, static_target_weight = motion_weights
    assert moving_target_weight > 3 * static_target_weight


@pytest.mark.parametrize(
    ("examples", "message"),
    [
        ([], "no marks"),
        (None, "list of examples"),
        ([(IMAGE, (300, 250))], "must be"),
        ([(IMAGE, [(300, 250, 20)])], "must be"),
        ([(IMAGE, [(700, 10, 20, 20)])], "covers nothing"),
        ([(IMAGE, [(700, 10)])], "not on the 640x360"),
        ([(IMAGE, [(float("nan"), 10)])], "not on the"),
    ],
)
def test_invalid_examples_raise_without_teaching(examples, message):
    attention = Attention()
    with pytest.raises(FoveateError, match=message):
        attention.teach(examples)
    assert (attention.weights, attention.mark_count) == (Attention().weights, 0)


def test_red_shirts_increase_red_weight(shared_data):
    shirts = [(523, 519), (250, 596), (69, 501), (491, 363), (1178, 345)]
    attention = Attention()
    with open_source(shared_data / "video" / "football_red_white.mp4") as source:
        attention.teach([(source.frame_at(353), shirts)])
    assert attention.weights.features["red"] > 0.5


def make_striped_image(x, y, background=None):
    """Draw a striped patch, which weights alone cannot distinguish from stronger stripes."""
    image = (make_ellipse_image() if background is None else background).copy()
    stripes = np.where(np.arange(44) // 5 % 2, 90, 190).astype(np.uint8)[:, None, None]
    image[y - 22 : y + 22, x - 22 : x + 22] = stripes
    return image


def test_likeness_has_share_map_and_weight():
    attention = Attention()
    assert attention.look(IMAGE).likeness is None
    attention.teach([(make_striped_image(200, 150), [(200, 150)])])
    result = attention.look(make_striped_image(430, 250, background=make_ellipse_image(seed=1)))
    assert find_spots_near(result.spots[:1], 430, 250)
    assert result.spots[0].shares["likeness"] > 0.5
    assert sum(result.spots[0].shares.values()) == pytest.approx(1)
    assert result.maps()["likeness"].max() > result.overall / 2
    assert result.weights.cues["likeness"] == pytest.approx(0.25)
    attention.undo_teaching()
    assert (attention.settings, attention.weights) == (Attention().settings, Attention().weights)


def test_paper_profile_teaches_only_weights():
    attention = Attention("paper")
    attention.teach([GREEN_EXAMPLE])
    assert attention.settings == Attention("paper").settings
    assert attention.weights != Attention("paper").weights


@pytest.mark.parametrize("seed", range(1, 6))
def test_other_cues_lead_when_target_is_absent(seed):
    attention = Attention()
    background = draw_discs(make_ellipse_image(seed=seed), [(100, 60, RED)], 28)
    attention.teach(
        [
            (make_striped_image(200 + 50 * index, 150), [(200 + 50 * index, 150)])
            for index in range(3)
        ]
    )
    present = attention.look(make_striped_image(430, 250, background=background))
    absent = attention.look(background)
    assert present.in_view
    assert not absent.in_view
    assert absent.spots[0].shares["likeness"] < 0.5


def test_not_this_suppresses_similar_distractor():
    def make_pair_image(x):
        image = make_striped_image(x, 100, background=make_uniform_image())
        large_stripes = np.where(np.arange(70) // 5 % 2, 90, 190)[:, None, None]
        image[215:285, x + 115 : x + 185] = large_stripes
        return image

    def measure_distractor_ratio():
        result = attention.look(make_pair_image(200))
        return result.explain(350, 250).saliency / result.explain(200, 100).saliency

    attention = Attention()
    attention.teach([(make_striped_image(300, 200, background=make_uniform_image()), [(300, 200)])])
    initial_ratio = measure_distractor_ratio()
    attention.teach([(make_pair_image(100), [NotThis(250, 250)])])
    assert measure_distractor_ratio() < 0.5 < initial_ratio


def test_box_mark_sets_target_box():
    def make_car_image(x, y):
        return cv2.rectangle(make_ellipse_image(), (x, y, 120, 40), (200, 40, 200), cv2.FILLED)

    attention = Attention()
    attention.teach([(make_car_image(100, 100), [(100, 100, 120, 40)])])
    result = attention.look(make_car_image(380, 240))
    assert (
        targets.compute_max_iou(result.box(result.spots[0]), np.array([(380.0, 240, 120, 40)]))
        > 0.7
    )
    assert result.box(result.spots[0]) == cv2.boundingRect(result.mask(result.spots[0]).view("u1"))


def test_target_keeps_track_id_across_jump():
    attention = Attention()
    attention.teach([(make_striped_image(200, 150), [(200, 150)])])
    positions = [(100 + 4 * index + (90 if index > 15 else 0), 200) for index in range(30)]
    first_spots = [
        attention.process(make_striped_image(*position)).spots[0] for position in positions
    ]
    assert find_spots_near(first_spots[-1:], *positions[-1])
    assert len({spot.track_id for spot in first_spots}) == 1


@pytest.mark.parametrize("mode", ["unsupervised", "robust"])
@pytest.mark.parametrize("weigh_rivals", [True, False], ids=["likeness", "weights alone"])
def test_adaptation_preserves_teaching(mode, weigh_rivals, tmp_path):
    attention = Attention(adaptation=mode, weigh_rivals=weigh_rivals)
    attention.teach([GREEN_EXAMPLE])
    distractor_image = draw_discs(make_uniform_image(), [(100, 100, RED), (520, 120, BLUE)])
    for _ in range(2):
        for index in range(150):
            attention.process(add_noise(distractor_image, 2, index))
        attention.save_profile(tmp_path / "green.json")
        attention = Attention(tmp_path / "green.json")
    assert find_spots_near(attention.look(IMAGE).spots[:1], 300, 250)


def test_profile_and_pickle_preserve_teaching(tmp_path):
    attention = Attention()
    test_image = make_striped_image(430, 250, background=make_ellipse_image(seed=1))
    attention.teach([(make_striped_image(200, 150), [(180, 130, 44, 44), NotThis(500, 50)])])
    attention.save_profile(tmp_path / "p.json")
    expected = attention.look(test_image)
    for restored in (Attention(tmp_path / "p.json"), pickle.loads(pickle.dumps(attention))):
        result = restored.look(test_image)
        np.testing.assert_allclose(result.saliency, expected.saliency, rtol=1e-4)
        assert result.box(result.spots[0]) == expected.box(expected.spots[0])


@pytest.mark.parametrize(
    "overrides",
    [
        {"colour_scene": "AAAA"},
        {"smell": ""},
        {"texture_marked": "/" * 432},
        {"hill_size": "A" * 16},
        {"texture_scene": None},
    ],
)
def test_damaged_likeness_raises_error(overrides, tmp_path):
    attention = Attention()
    path = tmp_path / "p.json"
    attention.teach([GREEN_EXAMPLE])
    attention.save_profile(path)
    document = json.loads(path.read_text())
    document["likeness"] = {
        key: value for key, value in (document["likeness"] | overrides).items() if value is not None
    }
    path.write_text(json.dumps(document))
    with pytest.raises(FoveateError, match="likeness is damaged"):
        Attention(path)


@pytest.mark.parametrize("shape", [(1, 1), (8, 2000), (2000, 8), (360, 640)])
@pytest.mark.parametrize("mark", [(0, 0), (0, 0, 1, 1), NotThis(0, 0)])
def test_teach_on_uniform_image_gives_finite_saliency(shape, mark, tmp_path):
    attention = Attention()
    attention.teach([(np.full(shape, 90, np.uint8), [mark])])
    attention.save_profile(tmp_path / "p.json")
    result = Attention(tmp_path / "p.json").process(IMAGE)
    assert np.isfinite(result.saliency).all()
    assert result.mask(result.spots[0]).any()


def test_mark_on_first_spot_keeps_it_first(shared_data):
    assert teaching.count_displaced_spots(sorted((shared_data / "corpus").iterdir())[::6]) <= 1


def test_five_marks_find_real_targets(shared_data):
    target_sets = targets.read_targets(shared_data / "targets" / "train")
    scores = [
        targets.score_attention(targets.teach_target(Attention(), target_set), target_set)
        for target_set in target_sets
    ]
    assert targets.average_scores(scores).hit_rate >= 0.78
    assert targets.average_scores(scores).box_iou >= 0.45


def test_saved_profile_is_weighted_by_mark_count(tmp_path):
    green_model = Attention()
    blue_model = Attention()
    green_model.teach([(IMAGE, [(300, 250), (301, 250), (300, 251)])])
    green_model.save_profile(tmp_path / "green.json")
    blue_model.teach([BLUE_EXAMPLE])

    combined_model = Attention(tmp_path / "green.json")
    combined_model.teach([BLUE_EXAMPLE])

    for name in ("green", "blue"):
        expected = (
            0.75 * green_model.weights.features[name] + 0.25 * blue_model.weights.features[name]
        )
        assert combined_model.weights.features[name] == pytest.approx(expected, abs=0.01)


def test_likeness_leaves_old_position_within_three_frames():
    attention = Attention()
    attention.teach([(make_striped_image(200, 150), [(200, 150)])])
    results = [
        attention.process(make_striped_image(200 if index < 10 else 430, 150))
        for index in range(13)
    ]
    old_position = results[-1].explain(200, 150)
    new_position = results[-1].explain(430, 150)
    assert old_position.cues["likeness"] * old_position.saliency < 0.02 * new_position.saliency
    assert new_position.cues["likeness"] > 0.5


def test_target_in_ignored_area_is_not_in_view():
    attention = Attention()
    attention.teach([(make_striped_image(200, 150), [(200, 150)])])
    assert attention.look(make_striped_image(430, 250)).in_view
    attention.configure(ignore=[(380, 200, 100, 100)])
    assert not attention.look(make_striped_image(430, 250)).in_view


def test_centre_prior_does_not_hide_target_in_corner():
    attention = Attention(centre_prior=True, centre_floor=0.15)
    attention.teach([(make_striped_image(200, 150), [(200, 150)])])
    background = draw_discs(make_ellipse_image(seed=1), [(320, 180, RED)])
    assert find_spots_near(
        attention.look(make_striped_image(590, 320, background=background)).spots[:1], 590, 320, 25
    )


def test_cues_keyword_keeps_likeness_of_taught_profile(tmp_path):
    attention = Attention()
    attention.teach([GREEN_EXAMPLE])
    attention.save_profile(tmp_path / "p.json")
    assert Attention(tmp_path / "p.json", cues="motion").settings.cues == ("motion", "likeness")


def test_cues_include_trained_likeness_after_teach():
    attention = Attention()
    attention.teach([GREEN_EXAMPLE])
    assert attention.cues[-1].classifier is not None
    assert attention.cues == attention.look(IMAGE).cues
