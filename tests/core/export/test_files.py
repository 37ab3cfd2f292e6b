"""Tests of the contents of exported tables, maps and overlays."""

import csv
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest

from foveate import Attention, FoveateError, Frame, open_source
from foveate.export import Export, Outputs
from foveate.export.outputs import make_unique_stems
from foveate.overlay import normalize_for_display
from foveate.statistics import Region
from tests.support.synthetic_video import make_scene_images, write_image_sequence

CUE_NAMES = ["intensity", "chromaticity", "orientation"]


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def read_jsonl(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def test_spots_table_has_one_row_per_spot(tmp_path, clip, write_clip):
    path = tmp_path / "spots.csv"
    with Export(Outputs(spots=path), ["é,1.mp4"], Attention()) as export:
        write_clip(export)
    rows = read_csv(path)
    fixed_columns = "source,frame,time,rank,x,y,radius,saliency,track_id,persistent"
    assert list(rows[0]) == [*fixed_columns.split(","), *CUE_NAMES, "file"]
    assert len(rows) == sum(len(result.spots) for _, result in clip)
    for row in rows:
        frame, result = clip[int(row["frame"])]
        spot = result.spots[int(row["rank"]) - 1]
        assert (row["source"], row["persistent"]) == ("é,1.mp4", str(spot.persistent))
        assert float(row["time"]) == pytest.approx(frame.time)
        assert (float(row["x"]), float(row["y"])) == pytest.approx((spot.x, spot.y), abs=0.006)
        assert sum(float(row[name]) for name in CUE_NAMES) == pytest.approx(1, abs=1e-6)
    assert [str(outcome) for outcome in export.outcomes] == [f"Wrote {path}"]


def test_file_column_has_paths_of_image_sequence(tmp_path):
    paths = write_image_sequence(tmp_path / "banners", make_scene_images(3), "banner_v{}.png")
    outputs = Outputs(spots=tmp_path / "s.csv", frames=tmp_path / "f.jsonl")
    attention = Attention()
    with Export(outputs, ["banners"], attention) as export, export.source(0) as writer:
        for frame in open_source(tmp_path / "banners"):
            writer.write(frame, attention.process(frame))
    expected = {index: str(path) for index, path in enumerate(paths)}
    for rows in (read_csv(outputs.spots), read_jsonl(outputs.frames)):
        assert {int(row["frame"]): row["file"] for row in rows} == expected


def test_tracks_and_frames_tables_describe_moving_disc(tmp_path, write_clip):
    outputs = Outputs(
        tracks=tmp_path / "tracks.jsonl",
        frames=tmp_path / "frames.JSONL",
        regions=[Region("left", 0, 0, 80, 120)],
    )
    with Export(outputs, ["clip"], Attention()) as export:
        write_clip(export)
    track = max(read_jsonl(outputs.tracks), key=lambda row: row["saliency"])
    assert (track["first_frame"], track["last_frame"], track["persistent"]) == (0, 35, True)
    assert track["distance"] == pytest.approx(105, rel=0.1)
    frame_rows = read_jsonl(outputs.frames)
    assert [row["frame"] for row in frame_rows] == list(range(40))
    assert frame_rows[0]["region_left"] > 0.7 > 0.3 > frame_rows[35]["region_left"]
    assert (frame_rows[-1]["spots"], frame_rows[-1]["chromaticity"]) == (0, None)
    assert frame_rows[-1]["weight_chromaticity"] == pytest.approx(1 / 3)


def test_parallel_export_is_byte_identical_to_serial_export(tmp_path, write_clip, monkeypatch):
    monkeypatch.setattr("foveate.export.source_writer._BATCH_ROW_COUNT", 3)

    def export_sources(directory, thread_count, source_order):
        directory.mkdir()
        outputs = Outputs(
            spots=directory / "s.csv",
            tracks=directory / "t.csv",
            frames=directory / "f.jsonl",
            report=directory / "r.html",
        )
        with (
            Export(outputs, list("abcd"), Attention()) as export,
            ThreadPoolExecutor(thread_count) as executor,
        ):
            futures = [
                executor.submit(write_clip, export, index, slice(index, None))
                for index in source_order
            ]
            for future in futures:
                future.result()
        return {path.name: path.read_bytes() for path in directory.iterdir()}

    serial = export_sources(tmp_path / "serial", 1, [0, 1, 2, 3])
    parallel = export_sources(tmp_path / "parallel", 3, [3, 1, 0, 2])
    assert serial == parallel


@pytest.mark.parametrize(
    ("source_name", "expected_field"),
    [
        ("=1+1.png", "'=1+1.png"),
        ("@home.png", "'@home.png"),
        ("-5.png", "'-5.png"),
        ("a;+1.png", "a;'+1.png"),
        ("two\nlines.png", "two\nlines.png"),
        ("caf\udce9.png", "caf\\udce9.png"),
    ],
)
def test_source_name_is_escaped_for_spreadsheets(tmp_path, write_clip, source_name, expected_field):
    with Export(Outputs(spots=tmp_path / "spots.csv"), [source_name], Attention()) as export:
        write_clip(export, frames=slice(1))
    assert read_csv(tmp_path / "spots.csv")[0]["source"] == expected_field


def test_maps_are_written_as_exact_floats_and_frame_sized_images(tmp_path, clip, write_clip):
    directory = tmp_path / "maps"
    with Export(Outputs(maps=directory), ["a.b.png", "clip.mp4"], Attention()) as export:
        write_clip(export, 0, slice(1), still=True)
        write_clip(export, 1, slice(7, 9))
    assert {path.name for path in directory.iterdir()} == {"saliency", *CUE_NAMES}
    _, first_result = clip[0]
    assert np.array_equal(np.load(directory / "saliency/a.b.npy"), first_result.saliency)
    _, result = clip[8]
    expected_map = result.maps()["chromaticity"]
    assert np.array_equal(np.load(directory / "chromaticity/clip/000008.npy"), expected_map)
    image = cv2.imread(str(directory / "saliency/clip/000008.png"), cv2.IMREAD_UNCHANGED)
    assert image.shape == (120, 160)
    expected_maximum = 255 * normalize_for_display(result.saliency, result.settings).max()
    assert image.max() == pytest.approx(expected_maximum, abs=6)


def test_overlay_video_has_source_timestamps_and_requested_view(tmp_path, clip, write_clip):
    with Export(Outputs(overlay=tmp_path / "o.mp4", view="heat"), ["clip"], Attention()) as export:
        write_clip(export, rate=25)
    with open_source(tmp_path / "o.mp4") as source:
        frames = list(source)
    expected_times = [frame.time for frame, _ in clip]
    assert [frame.time for frame in frames] == pytest.approx(expected_times, abs=1e-3)
    frame, result = clip[20]
    assert cv2.PSNR(frames[20].image, result.draw(frame, view="heat")) > 26


def test_sources_get_separate_overlay_paths(tmp_path, clip, write_clip):
    names = ["x/a.jpg", "y/A.png", "clip.mp4"]
    with Export(Outputs(overlay=tmp_path / "o.png", mirror=True), names, Attention()) as export:
        write_clip(export, 0, slice(1), still=True)
        write_clip(export, 1, slice(1, 2), still=True)
        write_clip(export, 2, slice(3, 5))
    paths = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.png")}
    assert paths == {"o-a.png", "o-A-2.png", "o-clip/000003.png", "o-clip/000004.png"}
    frame, result = clip[1]
    assert np.array_equal(cv2.imread(str(tmp_path / "o-A-2.png")), result.draw(frame, mirror=True))


def test_stems_are_valid_and_unique_file_names():
    names = ["a.png", "a-2.png", "a.jpg", "..", "frames/*.png", "rtsp://cam:554/a?b", "x" * 300]
    assert make_unique_stems(names) == ["a", "a-2", "a-3", "source", "_", "a_b", "x" * 50]


def test_cue_without_column_raises_error(tmp_path, write_clip):
    export = Export(Outputs(spots=tmp_path / "s.csv"), ["clip"], Attention(cues=["intensity"]))
    with pytest.raises(FoveateError, match="no column for chromaticity"), export:
        write_clip(export)


@pytest.mark.parametrize(("file_name", "read_rows"), [("f.csv", read_csv), ("f.jsonl", read_jsonl)])
def test_non_utf8_frame_path_is_escaped(tmp_path, clip, file_name, read_rows):
    first_frame, result = clip[0]
    frame = Frame(first_frame.image)
    frame.path = Path("caf\udce9-1.png")
    outputs = Outputs(frames=tmp_path / file_name, report=tmp_path / "r.html", title="caf\udce9")
    with Export(outputs, ["frames"], Attention()) as export, export.source() as writer:
        writer.write(frame, result)
    assert read_rows(tmp_path / file_name)[0]["file"] == r"caf\udce9-1.png"


def test_mot_file_of_each_source_has_one_based_rows_of_persistent_tracks(
    tmp_path, clip, write_clip
):
    with Export(Outputs(mot=tmp_path / "mot.txt"), ["a.mp4", "b.mp4"], Attention()) as export:
        write_clip(export, 0)
        write_clip(export, 1, slice(20))
    expected = [
        [result.index + 1, track.id, *np.add(track.box, (1, 1, 0, 0)), 1, -1, -1, -1]
        for _, result in clip
        for track in result.tracks.values()
        if track.persistent and track.moving
    ]
    rows = np.loadtxt(tmp_path / "mot-a.txt", delimiter=",")
    np.testing.assert_allclose(rows[rows[:, 6] == 1], expected, atol=0.01)
    assert np.loadtxt(tmp_path / "mot-b.txt", delimiter=",")[-1, 0] == 20
    assert [outcome.state for outcome in export.outcomes] == ["complete", "complete"]


def test_boxes_option_appends_box_of_each_spot(tmp_path, clip, write_clip):
    path = tmp_path / "spots.jsonl"
    with Export(Outputs(spots=path, boxes=True), ["a.mp4"], Attention()) as export:
        write_clip(export, frames=slice(1))
    row = read_jsonl(path)[0]
    _, result = clip[0]
    assert list(row)[-4:] == ["bbox_x", "bbox_y", "bbox_width", "bbox_height"]
    assert tuple(row.values())[-4:] == result.box(result.spots[0])


@pytest.mark.parametrize(
    ("options", "message"), [({"boxes": True}, "spots table"), ({"mot": "a.jsonl"}, ".txt")]
)
def test_invalid_box_output_raises(options, message):
    with pytest.raises(FoveateError, match=message):
        Export(Outputs(**options), ["a.mp4"], Attention())


def test_frames_table_reports_whether_taught_target_is_in_view(tmp_path, clip):
    attention = Attention()
    attention.teach([(clip[20][0], [(80, 60)])])
    path = tmp_path / "frames.jsonl"
    with Export(Outputs(frames=path), ["a.mp4"], attention) as export, export.source() as writer:
        for frame, _ in (clip[20], clip[-1]):
            writer.write(frame, attention.look(frame))
    assert [row["in_view"] for row in read_jsonl(path)] == [True, False]
