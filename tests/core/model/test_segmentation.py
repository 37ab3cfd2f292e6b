"""`Result.outline`, `mask` and `box` of untaught spots."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product

import cv2
import numpy as np
import pytest

from foveate import Attention
from foveate.model.segmentation import MotionBox, find_motion_box
from foveate.model.window import Window
from foveate.stimuli import RED
from scripts.support.synthetic_scenes import (
    add_noise,
    draw_discs,
    make_texture_image,
    make_uniform_image,
)
from scripts.trials.boxes import score_boxes
from scripts.trials.composites import draw_row_of_objects


def test_mask_and_box_match_object_shape():
    expected_mask = np.zeros((360, 640), np.uint8)
    cv2.ellipse(expected_mask, (300, 170), (40, 22), 30, 0, 360, 1, cv2.FILLED)
    image = np.where(expected_mask[..., None], np.uint8(RED), make_uniform_image())
    result = Attention().look(add_noise(image, 3, 0))

    mask = result.mask(result.spots[0])

    intersection = (mask & (expected_mask > 0)).sum()
    union = (mask | (expected_mask > 0)).sum()
    assert intersection / union > 0.9
    assert result.box(result.spots[0]) == cv2.boundingRect(mask.view(np.uint8))


def test_boxes_of_objects_exclude_similar_band_behind_them():
    rng = np.random.default_rng(12345)
    area_ratios = []
    for _ in range(30):
        image, masks = draw_row_of_objects(rng)
        result = Attention().look(image)
        for spot, mask in product(result.spots, masks):
            if mask[round(spot.y), round(spot.x)]:
                true_area = np.prod(cv2.boundingRect(mask.view(np.uint8))[2:])
                area_ratios.append(np.prod(result.box(spot)[2:]) / true_area)
    assert 0.6 < np.median(area_ratios) < 1.4
    assert np.mean(np.greater(area_ratios, 3)) < 0.2


def test_mask_covers_person_cropped_by_frame():
    person_mask = np.zeros((360, 640), np.uint8)
    cv2.circle(person_mask, (220, 150), 40, 1, cv2.FILLED)
    cv2.ellipse(person_mask, (220, 360), (85, 180), 0, 0, 360, 1, cv2.FILLED)
    background = draw_discs(make_uniform_image(190), [(500, 80, (170, 170, 170))])
    image = np.where(person_mask[..., None], np.uint8(50), background)
    result = Attention().look(add_noise(image, 2, 0))
    spot = result.spots[0]
    assert person_mask[round(spot.y), round(spot.x)]
    assert (result.mask(spot) & (person_mask > 0)).sum() > 0.8 * person_mask.sum()


@pytest.mark.parametrize("size", [(70, 28), (28, 70)])
def test_box_of_moving_object_excludes_similar_static_one(size):
    background = make_texture_image((640, 360), seed=5)
    background[120:220, 220:420] = (40, 40, 90)
    attention = Attention("live")
    for index in range(50):
        box = (60 + 4 * index, 100 + index, *size)
        image = cv2.rectangle(background.copy(), box, (30, 30, 190), cv2.FILLED)
        result = attention.process(add_noise(image, 2, index))

    ious = [iou for iou, _, _ in score_boxes(result, np.array([box], float))]

    assert min(ious) > 0.6


def test_motion_box_with_smallest_relative_offset_is_selected():
    wide = MotionBox(Window(100, 100, 200, 40), 0.5)
    small = MotionBox(Window(160, 100, 20, 20), 0.5)
    assert find_motion_box([wide, small], 161, 100) == small
    assert find_motion_box([wide, small], 151, 100) == wide
    assert find_motion_box([wide, small], 100, 140) is None


@pytest.mark.parametrize("size", [(320, 200), (9, 300), (300, 9)])
def test_box_bounds_mask_of_any_point(size):
    result = Attention().look(cv2.resize(make_texture_image((640, 360), seed=1), size))
    for x, y, radius in product((0, size[0] / 2, size[0] - 1), (0, size[1] - 1), (0, 10, 500)):
        spot = replace(result.spots[0], x=x, y=y, radius=radius)
        assert result.box(spot) == cv2.boundingRect(result.mask(spot).view(np.uint8))


def test_outlines_do_not_depend_on_other_calls_or_threads():
    result = Attention().look(make_texture_image((640, 360), seed=2))
    expected = [result.outline(spot).tolist() for spot in result.spots]
    with ThreadPoolExecutor(3) as executor:
        outlines = list(executor.map(result.outline, result.spots * 20))
    assert [outline.tolist() for outline in outlines] == expected * 20
