"""Pop-out: a bar that differs from all others in one feature is the most salient."""

import numpy as np
import pytest

from foveate import Attention
from foveate.stimuli import GALLERY, POP_OUTS, bar_array
from scripts.trials.pop_out import count_pop_out_hits


@pytest.mark.parametrize("stimulus_name", POP_OUTS)
def test_target_bar_is_first_spot(stimulus_name):
    assert count_pop_out_hits(POP_OUTS[stimulus_name], 20) >= 19


@pytest.mark.parametrize("angle", [0, 45, 90, 135])
def test_dominant_orientation_feature_matches_bar_angle(angle):
    bars = bar_array(POP_OUTS["Turned by 90 degrees"], seed=1, angle=angle - 90)
    shares = Attention().look(bars.image).spots[0].feature_shares
    assert max(shares, key=shares.get) == f"orientation-{angle}"


def test_all_gallery_images_have_spots():
    assert all(Attention().look(make_image()).spots for make_image in GALLERY.values())


def test_gallery_target_bar_avoids_caption_and_legend_rows():
    for _ in range(30):
        image = GALLERY["Red among green"]()
        target_rows, _ = np.nonzero(image[..., 2] > 200)
        assert 0.15 < target_rows.mean() / len(image) < 0.85
