"""The metrics against hand-computed values and naive definitions, and bootstrap intervals."""

import math

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

from foveate import FoveateError
from foveate.evaluation import (
    Scores,
    auc,
    build_fixation_map,
    cc,
    compute_chance_adjusted_score,
    compute_information_gain,
    compute_kl_divergence,
    compute_similarity,
    nss,
    scoring_map,
)

# Its mean is 2, and its variance (4 + 4 + 1 + 1 + 0 + 36 + 4 + 4) / 8 = 6.75.
SALIENCY = np.array([[0.0, 0, 1, 1], [2, 8, 4, 0]])
# Points, named by the value of their cell.
ON_8 = (0.3, 0.9)
ON_1 = (0.6, 0.1)
ON_2 = (0.1, 0.6)
ON_0 = (1.0, 1.0)
POINTS = np.array([ON_8, ON_1])


def test_location_metrics_match_hand_computed_values():
    assert nss(SALIENCY, POINTS) == approx((4.5 - 2) / math.sqrt(6.75))
    assert compute_chance_adjusted_score(SALIENCY, POINTS) == approx((4.5 - 2) / 8)
    # 8 beats seven cells and ties one; 1 beats three and ties two.
    assert auc(SALIENCY, POINTS) == approx((7.5 + 4) / 16)
    # Against 2, 0 and 1: 8 beats all three, and 1 beats one and ties one.
    assert auc(SALIENCY, POINTS, np.array([ON_2, ON_0, ON_1])) == approx((3 + 1.5) / 6)
    # With negligible blur, the density is 1 on the two cells: variance 3/16, covariance 9/8 - 1/2.
    assert cc(SALIENCY, POINTS, sigma=1e-3) == approx(0.625 / math.sqrt(6.75 * 3 / 16))


@pytest.mark.parametrize("seed", range(5))
def test_metrics_match_naive_definitions_at_any_scale(seed):
    rng = np.random.default_rng(seed)
    saliency = rng.integers(0, 9, (12, 20)).astype(float)
    points = rng.random((15, 2))
    cells = [(int(y * 12), int(x * 20)) for x, y in points]
    wins = [np.heaviside(saliency[cell] - value, 0.5) for cell in cells for value in saliency.flat]
    ys, xs = np.indices(saliency.shape)
    density = sum(np.exp(-((ys - y) ** 2 + (xs - x) ** 2) / (2 * 2**2)) for y, x in cells)
    assert auc(saliency, points) == approx(np.mean(wins))
    assert cc(saliency, points, 0.1) == approx(np.corrcoef(saliency.flat, density.flat)[0, 1])
    for metric in (nss, auc, cc, compute_chance_adjusted_score):
        assert metric(1e-30 * (saliency + 5), points) == approx(metric(saliency, points))


@pytest.mark.parametrize("level", [0, 0.1, 255])
def test_constant_map_scores_chance(level):
    constant_map = scoring_map(np.full((333, 777), level), (777, 333), blur=4)
    for metric in (nss, cc, compute_chance_adjusted_score):
        assert metric(constant_map, POINTS) == 0
    assert auc(constant_map, POINTS) == 0.5


def test_scoring_map_has_stimulus_aspect_ratio_and_requested_blur():
    impulse = np.zeros((120, 160))
    impulse[60, 80] = 1
    blurred = scoring_map(impulse, (800, 600), blur=4)
    assert blurred[60, 84] / blurred[60, 80] == approx(math.exp(-0.5))
    assert scoring_map(impulse, (1920, 1080)).shape == (90, 160)
    assert scoring_map(impulse, (4000, 2)).shape == (1, 160)


def test_paired_intervals_match_normal_theory():
    rng = np.random.default_rng(0)
    baseline = rng.normal(5, 1, 400)
    improvement = rng.normal(0.5, 0.05, 400)
    scores = Scores(
        [],
        {
            "a": {"nss": baseline},
            "b": {"nss": baseline + improvement},
            "c": {"nss": baseline * 1.22},
        },
    )
    for estimate, values in (
        (scores.mean("a", "nss"), baseline),
        (scores.difference("b", "a", "nss"), improvement),
    ):
        assert estimate.value == approx(values.mean())
        assert estimate.high - estimate.low == approx(2 * 1.96 * values.std() / 20, rel=0.1)
    assert scores.compute_relative_gain("c", "a", "nss") == approx((0.22, 0.22, 0.22))


def test_single_stimulus_gives_no_interval():
    scores = Scores([], {"a": {"nss": np.array([2, np.nan]), "sauc": np.array([np.nan])}})
    assert scores.mean("a", "nss").format_text() == "2.000"
    assert scores.mean("a", "sauc").format_text() == "-"


def test_density_metrics_match_hand_computed_values():
    # SALIENCY sums to 16, and each of the two points has a density of 1/2.
    fixation_map = build_fixation_map(SALIENCY.shape, POINTS, sigma=1e-3)
    assert compute_kl_divergence(SALIENCY, fixation_map) == approx(
        0.5 * math.log(8 / 8) + 0.5 * math.log(8 / 1)
    )
    assert compute_similarity(SALIENCY, fixation_map) == approx(8 / 16 + 1 / 16)
    assert compute_information_gain(SALIENCY, POINTS, np.ones_like(SALIENCY)) == approx((2 - 1) / 2)
    assert compute_similarity(SALIENCY - 3, fixation_map) == compute_similarity(
        SALIENCY, fixation_map
    )
    assert compute_similarity(0 * SALIENCY, fixation_map) == approx(2 / 8)


def test_auc_by_sorting_equals_auc_by_counting():
    assert auc(SALIENCY, np.tile(POINTS, (20, 1))) == auc(SALIENCY, POINTS)


@pytest.mark.parametrize(
    "metric", [nss, auc, cc, compute_chance_adjusted_score, compute_information_gain]
)
def test_points_in_pixels_are_rejected(metric):
    with pytest.raises(FoveateError, match="fractions"):
        metric(np.arange(12.0).reshape(3, 4), np.array([(345, 371)]))
