"""Kernels that are compiled for another vector width give the same results."""

import os
import pickle
import subprocess
import sys

import cv2
import numpy as np
import pytest

from foveate import Attention, open_source
from foveate.io.assets import get_asset_path
from foveate.kernels.jit.target import FLOAT_LANE_COUNT

FRAME_COUNT = 24
MAX_POSITION_ERROR = 0.1  # pixels

# LLVM splits or pads a vector of any width, so both widths run on every processor.
CHILD_PROGRAM = """
import pickle, sys
from foveate.kernels.jit import target
target.FLOAT_LANE_COUNT = int(sys.argv[1])
from foveate.kernels.simd.types import FLOAT_VECTOR_TYPE
assert FLOAT_VECTOR_TYPE.llvm_type.count == target.FLOAT_LANE_COUNT
jobs = pickle.load(sys.stdin.buffer)
results = [[attention.process(frame) for frame in frames] for attention, frames in jobs]
boxes = [[result.box(spot) for spot in result.spots] for result in results[0]]
pickle.dump((results, boxes), sys.stdout.buffer)
"""


def read_panning_frames():
    """Return frames of the demo under a camera that pans and zooms, so that they are registered."""
    with open_source(get_asset_path("demo.mp4")) as source:
        images = [cv2.resize(frame.image, (800, 600)) for frame in source.frames(0, FRAME_COUNT)]
    return [
        cv2.resize(image[index:480, 5 * index : 640 + 4 * index], (640, 480))
        for index, image in enumerate(images)
    ]


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    """Return the results at this width, those at the other width, and the other's first boxes.

    The last model starts at this width, and is pickled in the middle of the clip.
    """
    frames = read_panning_frames()
    started = Attention("live")
    for frame in frames[: FRAME_COUNT // 2]:
        started.process(frame)
    jobs = [
        (Attention(adaptation="robust"), frames),
        (Attention("live"), frames),
        (Attention("paper"), frames),
        (started, frames[FRAME_COUNT // 2 :]),
    ]
    other_lane_count = 8 if FLOAT_LANE_COUNT == 16 else 16
    child = subprocess.run(
        [sys.executable, "-c", CHILD_PROGRAM, str(other_lane_count)],
        input=pickle.dumps(jobs),
        stdout=subprocess.PIPE,
        # The cache is keyed by the processor, which does not imply this overridden width.
        env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path_factory.mktemp("kernels"))},
        check=True,
    )
    results = [[attention.process(frame) for frame in clip] for attention, clip in jobs]
    return results, *pickle.loads(child.stdout)


@pytest.mark.parametrize("job_index", range(4), ids=["robust", "live", "paper", "pickled model"])
def test_spots_and_track_ids_agree_between_widths(outputs, job_index):
    results, other_results, _ = outputs
    assert results[job_index][-1].spots
    for result, other in zip(results[job_index], other_results[job_index], strict=True):
        np.testing.assert_allclose(
            [(spot.x, spot.y, spot.radius) for spot in other.spots],
            [(spot.x, spot.y, spot.radius) for spot in result.spots],
            atol=MAX_POSITION_ERROR,
        )
        assert [spot.track_id for spot in other.spots] == [spot.track_id for spot in result.spots]


def test_result_pickled_at_another_width_gives_the_same_maps(outputs):
    results, other_results, _ = outputs
    result = results[1][-1]
    other_maps = other_results[1][-1].maps()
    for name, expected in result.maps().items():
        np.testing.assert_allclose(other_maps[name], expected, atol=1e-3 * result.overall)


def test_result_pickled_at_another_width_gives_the_same_boxes(outputs):
    _, other_results, other_boxes = outputs
    for result, expected in zip(other_results[0], other_boxes, strict=True):
        np.testing.assert_allclose([result.box(spot) for spot in result.spots], expected, atol=1)
