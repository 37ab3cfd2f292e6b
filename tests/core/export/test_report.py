"""Tests of the HTML report and of the data that is accumulated for it."""

import pickle
import re

import jinja2
import numpy as np
import pytest

from foveate import Attention, Frame
from foveate.export import Export, Outputs
from foveate.export.report.accumulator import ReportAccumulator
from foveate.export.report.accuracy import CENTRE_NSS, NSS_BY_PROFILE, VIEWERS_NSS
from foveate.statistics import Region
from scripts.support.doc_tables import DOCS_DIRECTORY
from tests.support.parsed_page import ParsedPage
from tests.support.stub_results import make_stub_result, make_stub_spot
from tests.support.synthetic_video import make_scene_images

JPEG_URL_PREFIX = "data:image/jpeg;base64,"


def render_report(directory, attention, frames):
    outputs = Outputs(report=directory / "r.html", overwrite=True)
    with Export(outputs, ["clip"], attention) as export, export.source() as writer:
        for frame in frames:
            writer.write(frame, attention.process(frame))
    return ParsedPage(outputs.report)


def render_report_text(directory, attention, images):
    """Return the text of a report on `images` at 10 frames per second, with single spaces."""
    frames = [Frame(image, index, index / 10) for index, image in enumerate(images)]
    page = render_report(directory, attention, frames)
    return " ".join(" ".join(page.texts).split())


def test_report_is_self_contained_and_has_all_sections(tmp_path, write_clip, clip):
    outputs = Outputs(report=tmp_path / "r.html", regions=[Region("left", 0, 0, 80, 120)])
    with Export(outputs, ["clip.mp4"], Attention(), command="foveate analyze clip.mp4") as export:
        write_clip(export)
    page = ParsedPage(outputs.report)
    shot_count = sum(result.restarted for _, result in clip)
    url_prefixes = [url[: len(JPEG_URL_PREFIX)] for url in page.urls]
    assert url_prefixes == [JPEG_URL_PREFIX] * (shot_count + 6)
    titles = {"Overall saliency", "Shares", "Weights at the end", "Longest tracks", "Region left"}
    assert titles | {"foveate analyze clip.mp4"} <= set(page.texts)
    for table in export.summary.build_contribution_tables():
        fields = {field for row in table.rows for field in row}
        assert fields | {table.title} <= set(page.texts)


def test_undefined_attribute_in_template_raises_error(tmp_path, write_clip, monkeypatch):
    monkeypatch.delattr(ReportAccumulator, "key_frames")
    outputs = Outputs(report=tmp_path / "r.html", regions=[Region("left", 0, 0, 80, 120)])
    with (
        pytest.raises(jinja2.UndefinedError, match="key_frames"),
        Export(outputs, ["clip"], Attention()) as export,
    ):
        write_clip(export, frames=slice(1))
    assert not outputs.report.exists()


def test_weights_are_charted_only_if_they_change(tmp_path, clip):
    frames = [frame for frame, _ in clip[:10]]
    assert "Weights" in render_report(tmp_path, Attention(adaptation="unsupervised"), frames).texts
    assert "Weights" not in render_report(tmp_path, Attention(), frames).texts


def test_embedded_profile_restores_settings_and_weights(tmp_path, write_clip):
    attention = Attention(top=3, normalization="instantaneous")
    attention.set_weights(cues={"intensity": 0.5, "chromaticity": 0.25, "orientation": 0.25})
    with Export(Outputs(report=tmp_path / "r.html"), ["clip"], attention) as export:
        write_clip(export, frames=slice(1))
    texts = ParsedPage(tmp_path / "r.html").texts
    [profile_json] = [text for text in texts if text.startswith("{")]
    (tmp_path / "profile.json").write_text(profile_json)
    restored = Attention(tmp_path / "profile.json")
    assert restored.settings == attention.settings
    assert restored.weights.cues == pytest.approx(attention.weights.cues)


def test_user_text_is_html_escaped(tmp_path, write_clip):
    name = '"><script>{{ 1 + 1 }}</script>&amp;'
    outputs = Outputs(report=tmp_path / "r.html", regions=[Region(name, 0, 0, 80, 120)], title=name)
    with Export(outputs, [name, "other"], Attention(), command=name) as export:
        write_clip(export)
    page = ParsedPage(outputs.report)
    assert "script" not in page.tags
    assert {name, f"Region {name}"} <= set(page.texts)


def test_large_batch_limits_images_but_lists_all_sources(tmp_path, write_clip):
    names = [f"{index}.png" for index in range(60)]
    with Export(Outputs(report=tmp_path / "r.html"), names, Attention()) as export:
        for index in range(60):
            write_clip(export, index, slice(1), still=True)
    page = ParsedPage(tmp_path / "r.html")
    assert len(page.urls) == 2 * 48
    assert set(names) <= set(page.texts)


def test_accumulator_size_is_independent_of_source_length():
    def accumulate_frames(frame_count):
        accumulator = ReportAccumulator(Outputs())
        result = make_stub_result([make_stub_spot(9, 9)], (64, 36))
        for index in range(frame_count):
            result.index = index
            result.time = index / 25
            result.overall = result.time
            result.restarted = index % 3 == 0
            accumulator.add(Frame(np.zeros((36, 64, 3), np.uint8)), result, [])
        return accumulator

    short = accumulate_frames(384)
    long = accumulate_frames(384 * 32)
    assert len(pickle.dumps(long)) < 1.1 * len(pickle.dumps(short))
    assert np.mean(long.get_time_series("overall")) == pytest.approx(long.end_time / 2)
    assert long.key_frames[0].time < 0.2 * long.end_time
    assert long.key_frames[-1].time > 0.8 * long.end_time


def test_video_report_has_one_row_per_shot(tmp_path):
    images = [*make_scene_images(12, (192, 128), seed=1), *make_scene_images(8, (192, 128), seed=2)]
    text = render_report_text(tmp_path, Attention(), images)
    assert "Shot 1, 0.0 to 1.2 s" in text
    assert "Shot 2, 1.2 to 1.9 s" in text
    assert "Shot 3" not in text


def test_score_is_quoted_only_for_unmodified_profile(tmp_path):
    def is_score_quoted(attention):
        text = render_report_text(tmp_path, attention, make_scene_images(1))
        return f"it scores {NSS_BY_PROFILE['classic']}" in text

    reweighted = Attention()
    reweighted.set_weights(cues={"intensity": 0.9})
    assert is_score_quoted(Attention(top=2))
    assert not is_score_quoted(reweighted)
    assert not is_score_quoted(Attention(cues=["intensity"]))
    assert not is_score_quoted(Attention("paper"))


@pytest.mark.parametrize("weigh_rivals", [True, False])
def test_report_mentions_teaching_also_for_loaded_profile(tmp_path, weigh_rivals):
    def mentions_teaching(attention):
        return "that it was taught" in render_report_text(tmp_path, attention, make_scene_images(1))

    taught = Attention(weigh_rivals=weigh_rivals)
    taught.teach([(make_scene_images(1)[0], [(20, 20)])])
    taught.save_profile(tmp_path / "taught.json")
    loaded = Attention(tmp_path / "taught.json")
    assert mentions_teaching(taught)
    assert mentions_teaching(loaded)
    loaded.reset_weights()
    assert not mentions_teaching(loaded)


@pytest.mark.parametrize(
    ("quoted_nss", "page_name", "row_name"),
    [
        (NSS_BY_PROFILE["classic"], "model.md", "NSS; shuffled AUC, on `osie-test`"),
        (NSS_BY_PROFILE["gaze"], "gaze.md", "`gaze`"),
        (CENTRE_NSS, "gaze.md", "Centre baseline"),
        (VIEWERS_NSS, "gaze.md", "Half the viewers, predicting the other half"),
    ],
)
def test_quoted_scores_match_docs(quoted_nss, page_name, row_name):
    text = (DOCS_DIRECTORY / page_name).read_text("utf-8")
    documented_nss = re.search(rf"^\| {row_name} \| ([\d.]+)", text, re.MULTILINE)[1]
    assert quoted_nss == pytest.approx(float(documented_nss), abs=0.0501)


def test_live_and_classic_profiles_have_same_still_saliency_and_score():
    image = make_scene_images(1)[0]
    live = Attention("live").look(image).saliency
    classic = Attention("classic").look(image).saliency
    assert np.corrcoef(live.ravel(), classic.ravel())[0, 1] > 0.9999
    assert NSS_BY_PROFILE["live"] == NSS_BY_PROFILE["classic"]


def test_area_tick_stays_within_bar_for_low_saliency_region(tmp_path):
    frame = Frame(np.pad(np.full((20, 20, 3), 255, np.uint8), ((50, 50), (120, 20), (0, 0))))
    outputs = Outputs(report=tmp_path / "r.html", regions=[Region("empty", 0, 0, 80, 120)])
    attention = Attention()
    with Export(outputs, ["a.png"], attention) as export, export.source() as writer:
        writer.write(frame, attention.process(frame))
    tick_percents = re.findall(r'<u style="left: ([\d.]+)%', outputs.report.read_text("utf-8"))
    assert tick_percents == ["100.0"]
