"""Weights that nothing has adapted are exactly uniform, so each frame is fused only once."""

from unittest.mock import patch

import pytest

from foveate import Attention
from foveate.model.fusion import Fusion
from foveate.stimuli import two_discs


def count_fusion_passes(attention):
    with patch.object(Fusion, "_run_kernel", autospec=True, side_effect=Fusion._run_kernel) as spy:
        attention.process(two_discs())
    return spy.call_count


@pytest.mark.parametrize("profile", ["classic", "live", "paper"])
def test_unadapted_model_fuses_once_after_loading_saving_and_changing_cues(profile, tmp_path):
    attention = Attention(profile)
    assert count_fusion_passes(attention) == 1
    attention.configure(cues="intensity,orientation,motion")
    assert count_fusion_passes(attention) == 1
    attention.save_profile(tmp_path / "profile.json")
    assert count_fusion_passes(Attention(tmp_path / "profile.json")) == 1


def test_slightly_changed_weight_is_applied():
    attention = Attention()
    attention.weights = attention.weights.replace_values(cues={"intensity": 0.333334})
    assert count_fusion_passes(attention) == 2
