"""Fusion and spot detection on a known single-scale map, whose result can be derived by hand."""

import cv2
import numpy as np
import pytest

from foveate import Attention, MapCue
from scripts.support.synthetic_scenes import make_uniform_image

MAP_SHAPE = (54, 96)


class FixedMapCue(MapCue):
    """A single-scale cue whose map is always `values`."""

    is_multiscale = False

    def __init__(self, values):
        super().__init__("fixed", lambda image: values)
        self.values = values

    def compute_scale_maps(self, feature_pyramids, frame, scale_maps):
        feature_pyramids.write_single_scale_map(self.values, scale_maps)


def process_map(values, **settings):
    attention = Attention(cues=[FixedMapCue(values)], **settings)
    attention.calibration = {"fixed": 1}
    return attention.look(make_uniform_image())


@pytest.mark.parametrize(("distance", "expected_spot_count"), [(15, 1), (17, 2)])
def test_weaker_peak_is_suppressed_only_near_spot(distance, expected_spot_count):
    values = cv2.circle(np.zeros(MAP_SHAPE, np.float32), (40, 27), 12, 1, cv2.FILLED)
    values[27, 40 + distance] = 0.6
    assert len(process_map(values).spots) == expected_spot_count


@pytest.mark.parametrize(
    ("peak_to_mean", "expected_weight"), [(300, 0.81), (100, 0.25), (50, 0.04)]
)
def test_weight_decreases_with_peak_to_mean_ratio(peak_to_mean, expected_weight):
    """The weight is 0.25 at the reference ratio, which is 100 for a custom cue."""
    cell_count = MAP_SHAPE[0] * MAP_SHAPE[1]
    background = (cell_count / peak_to_mean - 1) / (cell_count - 1)
    values = np.full(MAP_SHAPE, background, np.float32)
    values[20, 30] = 1
    weighted = process_map(values).overall
    unweighted = process_map(values, rivals="maxima").overall
    assert weighted / unweighted == pytest.approx(expected_weight)
