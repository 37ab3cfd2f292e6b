"""Tests of summaries, shares, regions and track records, on stub results."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

from foveate import FoveateError, Settings
from foveate.statistics import (
    Region,
    Summary,
    TrackLog,
    compare_regions,
    compute_frame_feature_shares,
    compute_frame_shares,
)
from tests.support.stub_results import make_stub_result, make_stub_spot


def make_two_spot_result(**overrides):
    red_spot = make_stub_spot(
        100,
        100,
        saliency=4.0,
        shares={"intensity": 0.0, "chromaticity": 0.75, "orientation": 0.25},
        feature_shares={"red": 0.6, "blue": 0.15, "orientation-90": 0.25},
    )
    bright_spot = make_stub_spot(
        900,
        500,
        saliency=1.0,
        shares={"intensity": 1.0, "chromaticity": 0.0, "orientation": 0.0},
        feature_shares={"bright": 1.0},
    )
    return make_stub_result([red_spot, bright_spot], **overrides)


def build_summary(results, regions=()):
    summary = Summary(regions)
    for result in results:
        summary.add(result)
    return summary


def test_contribution_tables_match_equation_5():
    summary = build_summary([make_two_spot_result(), make_stub_result()])
    assert (summary.frame_count, summary.spot_count) == (2, 2)
    cue_table, chromaticity_table, orientation_table = summary.build_contribution_tables()
    assert cue_table.rows == [
        ("intensity", "0.5", "20.0%"),
        ("chromaticity", "1.5", "60.0%"),
        ("orientation", "0.5", "20.0%"),
    ]
    assert chromaticity_table.title == "Table 2: within chromaticity"
    assert chromaticity_table.rows == [("red", "1.2", "80.0%"), ("blue", "0.3", "20.0%")]
    assert orientation_table.rows == [("orientation-90", "0.5", "100.0%")]


def test_frame_shares_are_weighted_by_spot_saliency():
    shares = compute_frame_shares(make_two_spot_result())
    assert list(shares.values()) == pytest.approx([0.2, 0.6, 0.2])
    assert compute_frame_shares(make_stub_result()) == {}


def test_frame_feature_shares_are_weighted_by_spot_saliency():
    spots = [
        make_stub_spot(100, 100, saliency=3.0, feature_shares={"red": 1.0, "blue": 0.0}),
        make_stub_spot(900, 500, saliency=1.0, feature_shares={"red": 0.5, "blue": 0.5}),
    ]
    weights = SimpleNamespace(hierarchy=SimpleNamespace(feature_names=("red", "blue")))
    shares = compute_frame_feature_shares(make_stub_result(spots, weights=weights))
    assert shares == {"red": 0.875, "blue": 0.125}
    assert compute_frame_feature_shares(make_stub_result(weights=weights)) == {}


def test_summary_accepts_cues_that_change_between_frames():
    motion_spot = make_stub_spot(5, 5, saliency=5.0, shares={"motion": 1.0})
    motion_result = make_stub_result([motion_spot], settings=Settings(cues=("motion",)))
    summary = build_summary([motion_result, make_two_spot_result()])
    shares = {name: contribution.share for name, contribution in summary.contributions().items()}
    assert shares == {"intensity": 0.1, "chromaticity": 0.3, "orientation": 0.1, "motion": 0.5}


def test_merged_summaries_equal_one_summary_of_all_results():
    regions = [Region("left", 0, 0, 640, 720)]
    results = [make_stub_result(), make_two_spot_result(index=1), make_two_spot_result(index=2)]
    summaries = [build_summary(batch, regions) for batch in (results[:1], [], results[1:])]
    expected = build_summary(results, regions)
    assert Summary.from_summaries(summaries).to_dict() == expected.to_dict()


@pytest.mark.parametrize("results", [[], [make_stub_result()]])
def test_summary_without_spots_has_finite_values(results):
    summary = build_summary(results, [Region("off", 5000, 0, 10, 10)])
    assert json.loads(json.dumps(summary.to_dict(), allow_nan=False))["spots"] == 0
    expected_fields = "off the frame", f"0 of {len(results)}", "never"
    assert summary.build_region_table().rows[0][3:] == expected_fields


def test_region_shares_equal_sums_over_pixels():
    rng = np.random.default_rng(0)
    result = make_stub_result(saliency=rng.random((72, 128), np.float32))
    pixels = np.kron(result.saliency, np.ones((10, 10)))
    for x, y, width, height in rng.integers((-99, -99, 100, 100), 700, (20, 4)).tolist():
        region = Region("any", x, y, width, height)
        crop = pixels[max(y, 0) : y + height, max(x, 0) : x + width]
        assert region.compute_saliency_share(result) == pytest.approx(crop.sum() / pixels.sum())
        assert region.compute_area_share(result.size) == pytest.approx(crop.size / pixels.size)


def test_region_statistics_record_first_frame_with_spot():
    results = [
        make_stub_result([make_stub_spot(100 * index, 50)], index=index) for index in range(6)
    ]
    statistics = build_summary(results, [Region.from_string("goal = 200, 0, 200, 100")]).regions[0]
    assert statistics.region.name == "goal"
    assert statistics.first_spot_frame == 2
    assert statistics.first_spot_time == 0.08
    assert statistics.spot_frame_count == 2


@pytest.mark.parametrize(
    "text", ["", "a", "a=1,2,3", "a=1,2,3,x", "=1,2,3,4", "1,2,3,4", "a=1,2,0,4", "a=nan,2,3,4"]
)
def test_invalid_region_string_raises_error(text):
    with pytest.raises(FoveateError, match=r"[Rr]egion"):
        Region.from_string(text)


def test_duplicate_region_names_raise_error():
    with pytest.raises(FoveateError, match="Two regions"):
        Summary([Region("a", 0, 0, 1, 1), Region("a", 5, 5, 1, 1)])


def test_track_missing_from_top_spots_keeps_one_record():
    track_log = TrackLog()
    assert track_log.add(make_stub_result([make_stub_spot(0, 0, track_id=4)])) == []
    assert track_log.add(make_stub_result(index=1, tracks={4: None})) == []
    spots = [
        make_stub_spot(9, 9, track_id=5),
        make_stub_spot(30, 40, saliency=3.0, track_id=4, persistent=True),
    ]
    assert track_log.add(make_stub_result(spots, index=2)) == []
    [record] = track_log.add(make_stub_result(index=3, tracks={5: None}))
    assert record.track_id == 4
    assert record.frame_count == 2
    assert record.duration == 0.08
    assert record.path_length == 50
    assert record.is_persistent is True
    assert record.best_rank == 1
    assert record.mean_saliency == 2
    assert [record.track_id for record in track_log.end_active_tracks()] == [5]


def test_comparison_of_equal_sources_reports_tie():
    summary = build_summary([make_two_spot_result()], [Region("all", 0, 0, 1280, 720)])
    [comparison] = compare_regions((name, summary) for name in "abc")
    assert comparison.sentence == "“all” gets 100.0% of the attention in all 3."


@pytest.mark.parametrize(
    ("offset", "is_inside"), [(-0.6, False), (-0.4, True), (9.4, True), (9.6, False)]
)
def test_region_boundary_is_at_pixel_edges(offset, is_inside):
    region = Region("goal", 200, 100, 10, 10)
    assert region.contains_spot(make_stub_spot(200 + offset, 105)) == is_inside
    assert region.contains_spot(make_stub_spot(205, 100 + offset)) == is_inside
