"""The time series, the tracks and the contribution tables that an analysis stores."""

import cv2
import numpy as np
import pytest

from foveate import Attention, Frame
from foveate.statistics import Summary, TrackLog
from foveate_app.player.analysis import frame_table, track_catalogue, track_store
from foveate_app.player.analysis.source_analysis import ModelVersion, SourceAnalysis
from foveate_app.player.analysis.statistics import SourceStatistics
from foveate_app.player.analysis.track_ids import (
    TrackIdMapper,
    is_provisional,
    make_ids_provisional,
)
from foveate_app.player.analysis.track_store import NO_TRACK_ID
from foveate_app.player.inspection.timeline_data import TimelineData

FRAME_COUNT = 100
FRAME_RATE = 25
FRAME_TIMES = np.arange(FRAME_COUNT) / FRAME_RATE
FRAME_EDGES = np.arange(FRAME_COUNT + 1) / FRAME_RATE
FIXED_MODEL = ModelVersion("fixed", is_adaptive=False, description="fixed")
ADAPTIVE_MODEL = ModelVersion("adaptive", is_adaptive=True, description="adaptive")


def make_frame(index):
    """Return a moving red disc, brightest at frames 30 and 70, and from frame 40 a white one."""
    image = np.full((90, 160, 3), 110, np.uint8)
    contrast = 110 - 3 * min(abs(index - 30), abs(index - 70))
    cv2.circle(image, (20 + index, 30), 8, (110 - contrast, 110 - contrast, 110 + contrast), -1)
    if index >= 40:
        cv2.circle(image, (40, 70), 7, (150, 150, 150), -1)
    return Frame(image, index, index / FRAME_RATE)


@pytest.fixture(scope="module")
def results():
    attention = Attention()
    return [attention.process(make_frame(index)) for index in range(FRAME_COUNT)]


def build_analysis(results):
    analysis = SourceAnalysis(FRAME_TIMES, FIXED_MODEL)
    for result in results:
        analysis.add_background_result(make_frame(result.index), result)
    return analysis


def play_results(analysis, results, *, is_playing=True):
    """Add `results` as playback after a seek would, and return whether each was stored."""
    return [
        analysis.add_playback_result(
            make_frame(result.index), result, is_seek=result is results[0], is_playing=is_playing
        )
        for result in results
    ]


@pytest.mark.parametrize("frames_per_bin", [1, 4, 25])
def test_sample_has_maximum_per_bin_and_nan_without_results(results, frames_per_bin):
    sample = build_analysis(results[:75]).series.sample_intervals(FRAME_EDGES[::frames_per_bin])
    overall = np.array([result.overall for result in results[:75]] + [np.nan] * 25)
    expected = np.fmax.reduce(overall.reshape(-1, frames_per_bin), axis=1)
    assert sample.overall == pytest.approx(expected, nan_ok=True)
    assert sum(sample.shares.values()) == pytest.approx(~np.isnan(expected) * 1.0)


def test_frame_fills_all_bins_of_its_interval(results):
    sample = build_analysis(results).series.sample_intervals(np.linspace(0.4, 0.48, 11))
    assert sample.overall == pytest.approx([results[10].overall] * 5 + [results[11].overall] * 5)


@pytest.mark.parametrize("frame_range", [(0, 99), (20, 55), (60, 60)])
def test_summary_of_frame_range_equals_summary_of_its_results(results, frame_range):
    expected = Summary()
    for result in results[frame_range[0] : frame_range[1] + 1]:
        expected.add(result)
    summary = build_analysis(results).series.build_summary(frame_range)
    assert (summary.frame_count, summary.spot_count) == (expected.frame_count, expected.spot_count)
    assert summary.get_table_groups() == expected.get_table_groups()
    for cue_name in expected.get_table_groups().values():
        for name, contribution in expected.contributions(cue_name).items():
            assert summary.contributions(cue_name)[name] == pytest.approx(contribution, rel=1e-5)


def test_peaks_are_maxima_within_separation(results):
    series = build_analysis(results).series
    overall = np.array([result.overall for result in results])
    expected_indices = [overall[:50].argmax(), 50 + overall[50:].argmax()]
    assert series.find_peaks(0.5) == pytest.approx(FRAME_TIMES[expected_indices])
    assert series.find_peaks(4.0) == pytest.approx([FRAME_TIMES[overall.argmax()]])


def test_history_and_entry_equal_exported_track_record(results):
    analysis = build_analysis(results)
    log = TrackLog()
    records = [record for result in results for record in log.add(result)]
    records += log.end_active_tracks()
    persistent_ids = {record.track_id for record in records if record.is_persistent}
    assert {entry.track_id for entry in analysis.catalogue.list_entries()} == persistent_ids
    assert len(persistent_ids) >= 2
    for record in records:
        history = analysis.tracks.build_history(record.track_id)
        assert history.frame_indices[[0, -1]].tolist() == [record.first_frame, record.last_frame]
        assert len(history.times) == record.frame_count
        assert history.positions[-1] == pytest.approx(record.last_position)
        assert history.saliency.mean() == pytest.approx(record.mean_saliency, rel=1e-5)
        for name, shares in history.shares.items():
            assert shares.mean() == pytest.approx(record.mean_shares[name], abs=1e-3)
        if entry := analysis.catalogue.get_entry(record.track_id):
            assert entry.duration == record.duration
    assert analysis.tracks.build_history(0) is None


def test_thumbnail_is_centred_on_its_track(results):
    entry = build_analysis(results).catalogue.get_entry(results[30].spots[0].track_id)
    image = cv2.imdecode(np.frombuffer(entry.thumbnail.jpeg, np.uint8), cv2.IMREAD_COLOR)
    blue, _green, red = image[len(image) // 2, len(image) // 2].tolist()
    assert red > blue + 50


def test_lanes_hold_every_persistent_track_once_and_in_one_lane(results):
    track_ids = build_analysis(results).tracks.sample_lanes(FRAME_EDGES).track_ids
    for result, frame_ids in zip(results, track_ids.T.tolist(), strict=True):
        expected_ids = {spot.track_id for spot in result.spots if spot.persistent}
        assert sorted(set(frame_ids) - {NO_TRACK_ID}) == sorted(expected_ids)
    red_disc_id = results[30].spots[0].track_id
    assert (track_ids == red_disc_id).any(axis=1).sum() == 1


def test_selected_track_is_sampled_only_during_its_lifetime(results):
    analysis = build_analysis(results)
    white_spot = next(spot for spot in results[90].spots if spot.y > 60)
    history = analysis.tracks.build_history(white_spot.track_id)
    series = TimelineData.from_analysis(analysis, FRAME_EDGES, history, ()).track_series
    assert history.frame_indices[0] >= 40
    assert np.flatnonzero(~np.isnan(series.overall)).tolist() == history.frame_indices.tolist()
    assert series.overall[90] == pytest.approx(white_spot.saliency)


def test_result_after_seek_gets_stored_ids_and_flags(results):
    tracks = build_analysis(results).tracks
    attention = Attention()
    mapper = TrackIdMapper()
    for index in range(80, 90):
        result = attention.process(make_frame(index))
        relabelled = mapper.relabel_result(result, tracks.get_frame_spots(index))
        assert relabelled.spots == results[index].spots
        expected_labels = {(spot.track_id, spot.persistent) for spot in results[index].spots}
        assert {(s.track_id, s.persistent) for s in relabelled.steady_spots} == expected_labels
        track_id = relabelled.spots[0].track_id
        assert track_id in relabelled.tracks
        assert track_id in relabelled.get_trails({track_id})
    assert not result.spots[0].persistent


def test_provisional_ids_keep_their_tracks(results):
    result = make_ids_provisional(results[90])
    assert all(is_provisional(spot.track_id) for spot in result.spots + result.steady_spots)
    assert result.tracks[result.spots[0].track_id].persistent


def test_model_change_starts_empty_analysis_of_file(results):
    statistics = SourceStatistics(FRAME_TIMES)
    statistics.set_model_version(FIXED_MODEL)
    statistics.analysis.add_frame_values(results[0], is_cut=False)
    statistics.set_model_version(FIXED_MODEL)
    assert statistics.compute_contribution_tables()[0] == 1
    statistics.set_model_version(ADAPTIVE_MODEL)
    assert statistics.compute_contribution_tables()[0] == 0


def test_model_change_is_marked_on_live_source_and_restarts_its_tables(results):
    statistics = SourceStatistics(None)
    statistics.set_model_version(FIXED_MODEL)
    play_results(statistics.analysis, results[:60])
    statistics.set_model_version(ADAPTIVE_MODEL)
    play_results(statistics.analysis, results[60:])
    assert statistics.analysis.series.find_model_changes().tolist() == [results[60].time]
    assert statistics.compute_contribution_tables()[0] == 40


def test_replay_under_adaptation_is_marked_but_paused_revisit_changes_nothing(results):
    analysis = SourceAnalysis(FRAME_TIMES, ADAPTIVE_MODEL)
    play_results(analysis, results)
    assert play_results(analysis, results[20:22], is_playing=False) == [False, False]
    assert analysis.series.find_model_changes().tolist() == []
    play_results(analysis, results[20:50])
    assert analysis.series.find_model_changes() == pytest.approx(FRAME_TIMES[[20, 50]])
    assert analysis.series.build_summary().frame_count == FRAME_COUNT


def test_live_source_keeps_latest_rows_within_capacity(results, monkeypatch):
    monkeypatch.setattr(frame_table, "LIVE_ROW_CAPACITY", 16)
    analysis = SourceAnalysis(None, FIXED_MODEL)
    play_results(analysis, results)
    stored_indices = [index for index in range(FRAME_COUNT) if analysis.has_tracks(index)]
    assert 8 <= len(stored_indices) <= 16
    sample = analysis.series.sample_intervals(FRAME_EDGES[-9:])
    assert sample.overall == pytest.approx([result.overall for result in results[-8:]])


def test_spots_beyond_memory_limit_are_not_stored(results, monkeypatch):
    monkeypatch.setattr(track_store, "MAX_STORED_SPOTS", 40)
    analysis = build_analysis(results)
    assert analysis.has_tracks(0)
    assert not analysis.has_tracks(41)
    assert analysis.series.has_frame(99)


def test_catalogue_stays_within_track_limit(monkeypatch):
    monkeypatch.setattr(track_catalogue, "MAX_TRACK_COUNT", 10)
    catalogue = track_catalogue.TrackCatalogue()
    attention = Attention(persistence=0.08)
    track_ids = set()
    for index in range(FRAME_COUNT):
        if index % 5 == 0:
            attention.restart()
        result = attention.process(make_frame(index))
        catalogue.add_result(make_frame(index), result)
        track_ids |= {spot.track_id for spot in result.spots if spot.persistent}
    assert 9 <= len(catalogue.list_entries()) <= 10 < len(track_ids)
