"""Cues exchange data only through return values, so their order does not affect the result."""

import numpy as np
import pytest

from foveate import CUES, Attention
from foveate.model import pipeline
from foveate.model.config import ModelConfig
from foveate.model.exclusion import IgnoredAreas
from foveate.profile import load_profile
from foveate.stimuli import RED
from scripts.support.synthetic_scenes import draw_discs
from tests.support.synthetic_images import make_ellipse_image

pytestmark = pytest.mark.usefixtures("objects_network")

IMAGE = draw_discs(make_ellipse_image(), [(200, 100, RED)])


@pytest.fixture(scope="module")
def taught_config(tmp_path_factory):
    """Return a configuration whose objects and likeness cues both read the network's output."""
    attention = Attention("gaze")
    attention.teach([(IMAGE, [(200, 100)])])
    path = tmp_path_factory.mktemp("profiles") / "taught.json"
    attention.save_profile(path)
    config = load_profile(path).build_config()
    assert config.cues[-1].classifier.stage_weights
    return config


def run_pipeline(settings, cues):
    """Return the cues' maps by name, and the saliency map."""
    config = ModelConfig.from_settings(settings, cues, dict.fromkeys(CUES, 1.0))
    frame = pipeline.preprocess_frame(IMAGE, False, None, config, IgnoredAreas(()))
    workspace = pipeline.compute_saliency(frame, config, config.hierarchy.uniform_weights)
    return frame.cue_maps, pipeline.detect_spots(workspace, frame.size, config, 1).saliency


def test_reversed_cue_order_gives_same_maps(taught_config):
    expected_maps, expected_saliency = run_pipeline(taught_config.settings, taught_config.cues)
    cue_maps, saliency = run_pipeline(taught_config.settings, taught_config.cues[::-1])

    assert cue_maps.keys() == expected_maps.keys() == {"objects", "likeness"}
    for name, expected in expected_maps.items():
        np.testing.assert_array_equal(cue_maps[name], expected)
    # The cues are summed in another order, so the rounding differs.
    np.testing.assert_allclose(saliency, expected_saliency, atol=1e-5 * expected_saliency.max())


def test_network_runs_once_per_frame(taught_config, monkeypatch):
    run_network = pipeline.run_network
    outputs = []

    def record_output(*arguments, **options):
        outputs.append(run_network(*arguments, **options))
        return outputs[-1]

    monkeypatch.setattr(pipeline, "run_network", record_output)
    run_pipeline(taught_config.settings, taught_config.cues)
    assert len(outputs) == 1
