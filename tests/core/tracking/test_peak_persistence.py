"""The kernel that links peaks from frame to frame, against a naive reference."""

from dataclasses import dataclass

import numpy as np
import pytest

from foveate import Attention
from foveate.model.attribution import _write_shares_kernel
from foveate.stimuli import BLUE, RED
from foveate.tracking import peak_persistence
from scripts.support.synthetic_scenes import add_noise, draw_discs
from tests.support.synthetic_images import make_ellipse_image


@dataclass(eq=False)
class ReferencePeak:
    position: complex
    saliency: float
    signature: np.ndarray
    age: float = 0.0


def compute_reference_signature(buffers, feature_count, modulating_node, x, y):
    maps, map_records, nodes, _ = buffers
    signature = np.zeros(peak_persistence._SIGNATURE_LENGTH)
    for index in range(feature_count):
        record = map_records[feature_count + index]
        if record["competes"] and map_records[record["parent"]]["first_node"] != modulating_node:
            node = nodes[record["first_node"]]
            response = max(float(maps[feature_count + index, y, x]) - node["floor"], 0)
            signature[index % len(signature)] += node["gain"] * response
    return signature


def find_reference_peaks(buffers, feature_count, modulating_node, suppression_mask):
    """Return the strongest 3x3 local maxima of the saliency, in descending order."""
    maps, _, _, levels = buffers
    _, height, width = levels[0]
    saliency = maps[-1, :height, :width]
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(saliency, 1), (3, 3))
    # Of equal values, `argmax` selects the first in raster order. Index 4 is the window's centre.
    is_peak = windows.reshape(height, width, 9).argmax(axis=-1) == 4
    is_peak &= saliency > peak_persistence._MIN_PEAK_FRACTION * saliency.max()
    if suppression_mask.size:
        is_peak &= ~suppression_mask
    peaks = [
        ReferencePeak(
            complex(x, y),
            float(saliency[y, x]),
            compute_reference_signature(buffers, feature_count, modulating_node, x, y),
        )
        for y, x in np.argwhere(is_peak)
    ]
    return sorted(peaks, key=lambda peak: -peak.saliency)[: peak_persistence._MAX_PEAK_COUNT]


def link_reference_peaks(peaks, previous_peaks, global_shift, gate_radius, age_step):
    """Set the ages of `peaks` by greedy matching. Return the `previous_peaks` that remain."""
    unmatched_peaks = list(previous_peaks)
    for peak in peaks:
        costs = {}
        for candidate in unmatched_peaks:
            offset = peak.position - candidate.position
            distance = min(abs(offset), abs(offset - global_shift))
            intersection = np.minimum(peak.signature, candidate.signature).sum()
            union = np.maximum(peak.signature, candidate.signature).sum()
            jaccard_distance = 1 - intersection / union if union else 0
            dissimilarity = jaccard_distance / peak_persistence._MAX_DISSIMILARITY
            if distance <= gate_radius and dissimilarity < 1:
                costs[candidate] = distance / gate_radius + dissimilarity - candidate.age
        if costs:
            match = min(costs, key=costs.get)
            unmatched_peaks.remove(match)
            peak.age = match.age
        peak.age = min(peak.age + age_step, peak_persistence._FULL_WEIGHT_AGE_FACTOR)
    for peak in unmatched_peaks:
        peak.age -= peak_persistence._MISS_PENALTY * age_step
    return [peak for peak in unmatched_peaks if peak.age > 0]


def sum_reference_evidence(peaks, buffers, group_indices):
    """Return the contributions and saliency sums of the persistent and the transient `peaks`."""
    contributions = np.zeros((2, len(group_indices)))
    saliency_sums = [0.0, 0.0]
    shares = np.empty(len(group_indices))
    for row, is_persistent in enumerate((True, False)):
        selected_peaks = [peak for peak in peaks if (peak.age > 1) == is_persistent]
        for peak in selected_peaks[: peak_persistence._CONTRIBUTING_PEAK_COUNT]:
            weight = 1
            if is_persistent:
                weight = (peak.age - 1) / (peak_persistence._FULL_WEIGHT_AGE_FACTOR - 1)
            position = peak.position
            _write_shares_kernel(buffers, group_indices, position.real, position.imag, shares)
            contributions[row] += weight * peak.saliency * shares
            saliency_sums[row] += peak.saliency
    return contributions, saliency_sums


@pytest.mark.parametrize(
    ("profile", "pan_speed", "ignored_areas"),
    [("classic", 0, []), ("classic", 14, [(0, 0, 200, 150)]), ("live", 6, [])],
)
def test_peak_linking_matches_naive_reference(monkeypatch, profile, pan_speed, ignored_areas):
    update_peaks = peak_persistence._update_peaks
    reference_tables = [[]]

    def compare_with_reference(*arguments):
        buffers, group_indices, feature_count, modulating_node, suppression_mask = arguments[:5]
        table, global_shift, gate_radius, age_step, contributions = arguments[-5:]
        peaks = find_reference_peaks(buffers, feature_count, modulating_node, suppression_mask)
        unmatched_peaks = link_reference_peaks(
            peaks, reference_tables[-1], global_shift, gate_radius, age_step
        )
        expected_peaks = (peaks + unmatched_peaks)[: len(table)]
        reference_tables.append(expected_peaks)
        expected_contributions, expected_sums = sum_reference_evidence(
            peaks, buffers, group_indices
        )

        peak_count, *saliency_sums = update_peaks(*arguments)

        assert peak_count == len(expected_peaks)
        for field in ("position", "saliency", "signature", "age"):
            expected_values = [getattr(peak, field) for peak in expected_peaks]
            np.testing.assert_allclose(table[field][:peak_count], expected_values, rtol=1e-5)
        np.testing.assert_allclose(contributions[:2], expected_contributions, rtol=1e-5)
        assert saliency_sums == pytest.approx(expected_sums)
        return peak_count, *saliency_sums

    # The contributions are computed only near the start of this ramp.
    monkeypatch.setattr(peak_persistence, "_DOMINANCE_RAMP", (0.0, 0.7))
    monkeypatch.setattr(peak_persistence, "_update_peaks", compare_with_reference)
    attention = Attention(profile, adaptation="robust", persistence=0.15, ignore=ignored_areas)
    scene = make_ellipse_image((1000, 360), seed=pan_speed)
    rng = np.random.default_rng(pan_speed)
    frame_count = 20
    for index in range(frame_count):
        flash_x, flash_y = rng.integers(30, 330, 2).tolist()
        discs = [(350 + 5 * index, 200, RED), (flash_x, flash_y, BLUE)]
        view = scene[:, pan_speed * index :][:, :640]
        attention.process(add_noise(draw_discs(view, discs), 2, index))

    assert len(reference_tables) == frame_count + 1
    ages = [peak.age for peak in reference_tables[-1]]
    assert min(ages) < 1 < max(ages)
