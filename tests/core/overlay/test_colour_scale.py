"""Tests of the mapping from saliency to positions on the colour scale."""

import numpy as np
import pytest

from foveate import Settings
from foveate.overlay import colourize, normalize_for_display
from foveate.overlay.colour_scale import compute_ticks


def test_long_term_scale_is_fixed_and_shows_low_saliency():
    weak_map = np.array([[0.0, 0.03]])
    strong_map = np.array([[0.03, 1.0]])
    weak = normalize_for_display(weak_map, Settings())
    strong = normalize_for_display(strong_map, Settings())
    assert weak[0, 1] == strong[0, 0] > 0.1
    assert colourize(weak_map, Settings(), size=(8, 4)).shape == (4, 8, 3)


def test_peak_above_fixed_maximum_extends_scale():
    assert normalize_for_display(np.array([[4.0, 16.0]]), Settings()).tolist() == [[0.5, 1]]
    expected_ticks = (0, "0"), (0.18, "0.5"), (0.35, "2"), (0.56, "5"), (0.79, "10")
    assert compute_ticks(Settings(), 16.0) == expected_ticks


def test_instantaneous_scale_ends_at_peak():
    settings = Settings(normalization="instantaneous")
    values = np.array([[0.0, 0.5]])
    assert normalize_for_display(values, settings).tolist() == [[0, 1]]
    assert normalize_for_display(values, settings, peak=2).tolist() == [[0, 0.25]]
    assert normalize_for_display(values * 0, settings).tolist() == [[0, 0]]


def test_absolute_competition_scale_shows_magnitude_and_keeps_ratios():
    settings = Settings(competition="absolute")
    values = np.array([[0.1, 1.0]])
    weak = normalize_for_display(values * 1e-12, settings)
    strong = normalize_for_display(values * 1e-2, settings)
    assert 0.4 < weak.max() < strong.max() - 0.3
    assert weak / weak.max() == pytest.approx(values)
