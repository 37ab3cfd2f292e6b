"""The depth cue, on synthetic depth maps with a uniform image."""

import cv2
import numpy as np
import pytest

from foveate import Attention, FoveateError
from scripts.support.synthetic_scenes import make_uniform_image
from scripts.trials import depth
from tests.support.synthetic_images import find_spots_near


def process_depth(distances):
    return Attention(cues="depth").look(make_uniform_image(), inputs={"depth": distances})


def test_disc_visible_only_in_depth_is_first_spot():
    assert depth.count_depth_hits(20) >= 19


@pytest.mark.parametrize("seed", range(8))
def test_floor_with_holes_has_low_saliency(seed):
    floor, _ = depth.make_floor_depth_map(seed, with_disc=False)
    floor_with_disc, _ = depth.make_floor_depth_map(seed, with_disc=True)
    assert process_depth(floor).overall < 0.2 * process_depth(floor_with_disc).overall


def test_concavity_and_straight_step_have_low_saliency():
    wall = np.full((360, 640), 2000.0)
    step = wall.copy()
    step[:, 300:] = 1000
    concavity = cv2.circle(wall.copy(), (200, 200), 25, 3000, cv2.FILLED)
    protrusion = cv2.circle(wall.copy(), (200, 200), 25, 1500, cv2.FILLED)
    threshold = 0.05 * process_depth(protrusion).overall
    assert process_depth(step).overall < threshold
    assert process_depth(concavity).overall < threshold


@pytest.mark.parametrize(
    "convert_depth",
    [
        lambda mm: np.where(mm > 0, mm / 1000, np.nan),
        lambda mm: np.where(mm > 0, mm * 1e-9, np.inf).astype(np.float32),
        lambda mm: np.where(mm > 0, mm.astype(np.int64), -1)[..., None],
        lambda mm: mm[::2, ::2],
    ],
    ids=["metres and NaN", "tiny and infinite", "integer and negative", "half size"],
)
def test_result_is_independent_of_unit_size_and_hole_encoding(convert_depth):
    millimetres, (x, y, radius) = depth.make_floor_depth_map(1)
    result = process_depth(convert_depth(millimetres))
    assert find_spots_near(result.spots[:1], x, y, radius)
    assert result.overall == pytest.approx(process_depth(millimetres).overall, rel=0.1)


def test_depth_map_without_measurements_gives_no_spots():
    assert process_depth(np.zeros((48, 64), np.uint16)).spots == ()


def test_missing_depth_input_raises_error():
    with pytest.raises(FoveateError, match=r"depth needs a map.*inputs="):
        Attention(cues="depth").process(make_uniform_image())
