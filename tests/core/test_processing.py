"""`process_source`: time ranges, frame steps and independence from the caller's model."""

import numpy as np
import pytest

from foveate import Attention, open_source
from foveate.errors import SourceError
from foveate.processing import process_source
from tests.support.synthetic_video import make_scene_images, write_video


@pytest.fixture
def source(tmp_path):
    with open_source(write_video(tmp_path / "clip.mp4", make_scene_images(20))) as clip:
        yield clip


def test_range_with_step_matches_full_run_under_motion(source):
    attention = Attention("live")
    expected = [result.saliency for _, result in process_source(attention, source)]
    processed_frames = []

    pairs = list(process_source(attention, source, 0.4, 0.7, 3, on_frame=processed_frames.append))

    assert [frame.index for frame in processed_frames] == list(range(10, 18))
    assert [frame.index for frame, _ in pairs] == [10, 13, 16]
    for frame, result in pairs:
        np.testing.assert_array_equal(result.saliency, expected[frame.index])


def test_process_source_leaves_model_unchanged(source):
    attention = Attention(adaptation="unsupervised")
    initial_weights = attention.weights
    results = [result for _, result in process_source(attention, source)]
    assert results[-1].weights != initial_weights
    assert attention.weights == initial_weights


@pytest.mark.parametrize("profile", ["classic", "live"])
@pytest.mark.parametrize("every", [0, -2])
def test_frame_step_below_one_raises_source_error(source, profile, every):
    with pytest.raises(SourceError, match=f"every must be 1 or more, not {every}"):
        list(process_source(Attention(profile), source, every=every))
