"""`foveate analyze`: regions, their comparison across sources, and time ranges."""

import json
from pathlib import Path

import cv2
import pytest

from foveate.export import write_regions
from foveate.statistics import Region
from tests.support.av_sync_clip import measure_audio_lags, write_av_sync_clip
from tests.support.cli_runner import read_csv_column, run_analyze
from tests.support.design_versions import (
    BUTTON_BOX,
    LOGO_BOX,
    LOGO_START_SECONDS,
    make_advert_images,
    make_page_image,
)
from tests.support.parsed_page import ParsedPage
from tests.support.synthetic_video import write_video


@pytest.fixture(autouse=True)
def page_images(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cv2.imwrite("a.png", make_page_image(bold=False))
    # The second button is elsewhere, so each source must get its own rectangle.
    cv2.imwrite("b.png", make_page_image(bold=True)[:, ::-1])
    x, y, width, height = BUTTON_BOX
    mirrored = Region("button", 720 - x - width, y, width, height, "b.png")
    write_regions("r.csv", [Region("button", *BUTTON_BOX, "a.png"), mirrored])


def get_json_summary(*arguments):
    return json.loads(run_analyze(*arguments, "--json").stdout)


def test_text_json_and_report_give_same_comparison():
    region_options = ("--regions", "r.csv")
    arguments = ("a.png", "b.png", *region_options)
    [comparison] = get_json_summary(*arguments)["comparison"]
    share_a = get_json_summary("a.png", *region_options)["regions"]["button"]["saliency_share"]
    share_b = get_json_summary("b.png", *region_options)["regions"]["button"]["saliency_share"]
    assert share_b > 1.5 * share_a
    assert comparison["versions"] == [
        {"source": "a.png", "saliency_share": share_a, "difference": 0},
        {"source": "b.png", "saliency_share": share_b, "difference": share_b - share_a},
    ]

    percentage_points = round(100 * share_b, 1) - round(100 * share_a, 1)
    sentence = comparison["sentence"]
    assert sentence == (
        f"“button” gets {share_b:.1%} of the attention in b.png and {share_a:.1%} in a.png: "
        f"{percentage_points:.1f} points more."
    )
    assert sentence in run_analyze(*arguments, "--report", "r.html", "--title", "Red?").stdout
    texts = ParsedPage(Path("r.html")).texts
    expected_order = ["Red?", sentence, "Where attention goes", "The papers' tables"]
    assert sorted(expected_order, key=texts.index) == expected_order
    [reversed_comparison] = get_json_summary("b.png", "a.png", *region_options)["comparison"]
    assert "points less" in reversed_comparison["sentence"]


def test_overwrite_never_replaces_region_table():
    arguments = "a.png", "--regions", "r.csv", "--spots", "r.csv", "--overwrite"
    assert "also an input" in run_analyze(*arguments, expected_status=1).stderr


def test_unreadable_source_is_excluded_from_comparison():
    Path("b.png").write_bytes(b"not an image")
    result = run_analyze("a.png", "b.png", "--regions", "r.csv", "--json", expected_status=1)
    versions = json.loads(result.stdout)["comparison"][0]["versions"]
    assert [version["source"] for version in versions] == ["a.png"]


def test_timed_region_matches_trimmed_clip():
    images = make_advert_images(bold=True)
    write_video("whole.mkv", images, "ffv1")
    write_video("cut.mkv", images[30:45], "ffv1")
    write_regions("r.csv", [Region("logo", *LOGO_BOX, start=LOGO_START_SECONDS, end=1.8)])
    region_options = "--region", "logo={},{},{},{}".format(*LOGO_BOX)
    timed = get_json_summary("whole.mkv", "--regions", "r.csv", "--frames", "f.csv")["regions"][
        "logo"
    ]
    trimmed = get_json_summary("cut.mkv", *region_options)["regions"]["logo"]
    for key in ("frames", "saliency_share", "area_share", "ratio", "frames_with_spot"):
        assert timed[key] == trimmed[key]
    assert (
        timed["ratio"]
        > 1.5 * get_json_summary("whole.mkv", *region_options)["regions"]["logo"]["ratio"]
    )
    logo_fields = read_csv_column("f.csv", "region_logo")
    assert [index for index, field in enumerate(logo_fields) if field] == [*range(30, 45)]

    motion_arguments = "whole.mkv", "--profile", "live"
    timed = get_json_summary(*motion_arguments, "--regions", "r.csv")["regions"]["logo"]
    range_options = ("--start", LOGO_START_SECONDS, "--end", 1.8)
    ranged = get_json_summary(*motion_arguments, *region_options, *range_options)["regions"]["logo"]
    assert timed["saliency_share"] == pytest.approx(ranged["saliency_share"])


def test_cut_between_written_frames_sets_restarted():
    write_video("a.mp4", make_advert_images(bold=True))
    run_analyze("a.mp4", "--profile", "live", "--every", 7, "--frames", "f.csv")
    restarted_fields = read_csv_column("f.csv", "restarted")
    assert [index for index, field in enumerate(restarted_fields) if field == "True"] == [0, 3]


def test_overlay_of_time_range_keeps_audio_in_sync():
    run_analyze(write_av_sync_clip(Path("a.mp4"), 90), "--overlay", "o.mp4", "--start", 1)
    assert measure_audio_lags("o.mp4") == pytest.approx([0, 0], abs=0.01)
