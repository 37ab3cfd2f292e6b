"""Files that each release wrote still load. Never regenerate these fixtures."""

import json
from pathlib import Path

import numpy as np
import pytest

from foveate import Attention, Mark, read_marks
from foveate.export import read_regions
from foveate.statistics import Region
from tests.fixtures.scenes import HELD_OUT_SEEDS, make_teaching_scene, measure_held_out_hit_rate

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures"
PROFILE_2_0_0 = FIXTURE_DIRECTORY / "2.0.0" / "profile.json"
PROFILE_3_0_0 = FIXTURE_DIRECTORY / "3.0.0" / "profile.json"
parametrize_profile = pytest.mark.parametrize(
    "path", [PROFILE_2_0_0, PROFILE_3_0_0], ids=["2.0.0", "3.0.0"]
)


def assert_contains_document(actual, expected):
    """Check that `actual` has every key of `expected`, recursively, with the same value."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_contains_document(actual[key], value)
    elif np.asarray(expected).dtype.kind == "f":
        np.testing.assert_allclose(actual, expected)
    else:
        assert actual == expected


@pytest.mark.parametrize("target_name", ["green", "stripes", "blue"])
def test_1_0_0_taught_profile_finds_target(target_name):
    """Release 1.0.0 itself found each target in all of the held-out images."""
    taught = Attention(FIXTURE_DIRECTORY / "1.0.0" / f"{target_name}.json")
    assert measure_held_out_hit_rate(Attention(), target_name) <= 0.1
    assert measure_held_out_hit_rate(taught, target_name) >= 0.95


def test_1_0_0_profile_loads_all_values():
    path = FIXTURE_DIRECTORY / "1.0.0" / "profile.json"
    attention = Attention(path)
    stored = json.loads(path.read_text())
    assert attention.settings == attention.settings.replace_options(**stored["settings"])
    assert attention.calibration == stored["calibration"]
    for level, weights in stored["weights"].items():
        for name, expected in weights.items():
            if level == "scales" and name.startswith("orientation"):
                # Loading moves 95% of the finest scale's weight to the second scale.
                finest, second, *coarser = expected
                expected = [0.05 * finest, second + 0.95 * finest, *coarser]
            assert getattr(attention.weights, level)[name] == pytest.approx(expected)


def test_1_0_0_marks_load_all_rows():
    marks = read_marks(FIXTURE_DIRECTORY / "1.0.0" / "marks.csv")
    assert [(mark.frame, mark.time, mark.image, mark.x, mark.y) for mark in marks] == [
        (12, None, None, 310.5, 200),
        (None, 1.5, None, 320, 204),
        (None, None, "goal.jpg", 40, 80),
    ]


@parametrize_profile
def test_taught_profile_finds_target_by_likeness(path):
    attention = Attention(path)
    assert measure_held_out_hit_rate(attention, "stripes") >= 0.95
    for image, centres in map(make_teaching_scene, HELD_OUT_SEEDS[:5]):
        x, y = centres["stripes"]
        result = attention.look(image)
        assert result.in_view
        assert result.box(result.spots[0]) == pytest.approx((x - 20, y - 20, 40, 40), abs=6)
        image[y - 20 : y + 20, x - 20 : x + 20] = image[y - 22, x]
        assert not attention.look(image).in_view


@parametrize_profile
def test_profile_round_trips(path, tmp_path):
    stored = json.loads(path.read_text())
    del stored["version"]
    assert stored["taught"] != stored["weights"]
    Attention(path).save_profile(tmp_path / "copy.json")
    assert_contains_document(json.loads((tmp_path / "copy.json").read_text()), stored)


def test_2_0_0_marks_load_all_rows():
    assert read_marks(FIXTURE_DIRECTORY / "2.0.0" / "marks.csv") == [
        Mark(227, 269, 2, frame=0),
        Mark(93, 95, 3, frame=1, width=40, height=38),
        Mark(127, 97, 4, frame=2),
        Mark(395, 80, 5, frame=2, not_this=True),
        Mark(117, 119, 6, frame=3),
        Mark(508, 116, 7, frame=4),
    ]


def test_2_0_0_regions_load_all_rows():
    assert read_regions(FIXTURE_DIRECTORY / "2.0.0" / "regions.csv") == [
        Region("button", 40, 300, 160, 48, "a.png"),
        Region("button", 36, 290, 200.5, 64, "b.png"),
        Region("café, logo", 520, 20, 100, 60, "spots/advert.mp4", 6, 9.48),
        Region("-20% off", 0, 0, 640, 80),
    ]


def test_3_0_0_marks_load_all_rows():
    assert read_marks(FIXTURE_DIRECTORY / "3.0.0" / "marks.csv") == [
        Mark(40.25, 30, 2, frame=0, source="discs.mp4"),
        Mark(20, 12, 3, frame=1, source="discs.mp4", width=40.5, height=38),
        Mark(95, 50, 4, frame=1, source="discs.mp4", not_this=True),
        Mark(None, None, 5, frame=3, source="discs.mp4", not_this=True),
    ]


def test_3_0_0_regions_load_all_rows():
    assert read_regions(FIXTURE_DIRECTORY / "3.0.0" / "regions.csv") == [
        Region("button", 40, 300, 160.5, 48, "a.png"),
        Region("café, logo", 520, 20, 100, 60, "spots/advert.mp4", 6, 9.48),
        Region("=total", 0, 0, 640, 80),
    ]
