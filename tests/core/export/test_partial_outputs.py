"""Tests that an invalid, interrupted or live export loses no data and leaves only valid files."""

import csv
import json
import os

import pytest

from foveate import Attention, FoveateError, open_source
from foveate.errors import OutputError, SourceError
from foveate.export import Export, Outputs
from tests.support.fault_injection import limit_file_size

FILE_NAMES = {"spots": "s.csv", "frames": "f.csv", "overlay": "o.mp4", "report": "r.html"}
LIVE_FILE_NAMES = {"spots": "s.jsonl", "frames": "f.csv", "tracks": "t.csv", "overlay": "o.mp4"}


def make_outputs(directory, **options):
    paths = {output_name: directory / file_name for output_name, file_name in FILE_NAMES.items()}
    return Outputs(**paths, **options)


def get_outcome_states(export):
    return {outcome.path.name: outcome.state for outcome in export.outcomes}


def read_frame_indices(path):
    with path.open(newline="") as file:
        return [int(row["frame"]) for row in csv.DictReader(file, strict=True)]


def count_video_frames(path):
    with open_source(path) as source:
        return len(list(source))


def interrupt_after_12_frames(export, clip, **source_options):
    with export, export.source(**source_options) as writer:
        for frame, result in clip[:12]:
            writer.write(frame, result)
        raise KeyboardInterrupt


@pytest.fixture
def make_live_export(tmp_path, monkeypatch):
    """Return a factory of exports that flush live rows after every frame."""
    monkeypatch.setattr("foveate.export.source_writer._LIVE_BATCH_SECONDS", 0)
    monkeypatch.setattr("foveate.media.video.writer._IDLE_TIMEOUT_SECONDS", 3600)

    def make_export(source_names=("camera",), directory=tmp_path, output_names=LIVE_FILE_NAMES):
        paths = {name: directory / LIVE_FILE_NAMES[name] for name in output_names}
        return Export(Outputs(**paths, overwrite=True), source_names, Attention())

    return make_export


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"spots": "s.xlsx"}, "must end in .csv or .jsonl"),
        ({"overlay": "o.gif"}, "must end in .mp4"),
        ({"report": "r.pdf"}, "must end in .html"),
        ({"spots": "absent/s.csv"}, "no directory"),
        ({"spots": "s.csv", "frames": "s.csv"}, "two outputs"),
        ({"spots": "old.csv"}, "exists already"),
        ({"overlay": "input.png", "overwrite": True}, "also an input"),
        ({"maps": ".", "overwrite": True}, "holds the input"),
        ({"view": "glow"}, "no view"),
        ({"map_format": "tiff"}, "no map format"),
    ],
)
def test_invalid_output_raises_error_before_writing(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    for file_name in ("old.csv", "input.png"):
        (tmp_path / file_name).write_text("existing")
    with pytest.raises(FoveateError, match=message):
        Export(Outputs(**options), ["input.png"], Attention(), inputs=["input.png"])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["existing"] * 2


def test_overlay_directory_containing_inputs_raises_error(tmp_path, write_clip):
    outputs = Outputs(overlay=tmp_path / "frames.png", overwrite=True)
    (tmp_path / "frames").mkdir()
    export = Export(outputs, ["frames"], Attention(), inputs=[tmp_path / "frames/000000.png"])
    with pytest.raises(OutputError, match="holds the input"), export:
        write_clip(export)


def test_keyboard_interrupt_leaves_valid_partial_files(tmp_path, clip):
    export = Export(make_outputs(tmp_path), ["clip"], Attention())
    with pytest.raises(KeyboardInterrupt):
        interrupt_after_12_frames(export, clip)
    assert get_outcome_states(export) == dict.fromkeys(FILE_NAMES.values(), "partial")
    assert {path.name for path in tmp_path.iterdir()} == set(FILE_NAMES.values())
    assert read_frame_indices(tmp_path / "f.csv") == list(range(12))
    assert "cut short" in (tmp_path / "r.html").read_text("utf-8")
    assert count_video_frames(tmp_path / "o.mp4") == 12


def test_partial_file_does_not_replace_existing_file(tmp_path, clip):
    for file_name in FILE_NAMES.values():
        (tmp_path / file_name).write_text("existing")
    export = Export(make_outputs(tmp_path, overwrite=True), ["clip"], Attention())
    with pytest.raises(KeyboardInterrupt):
        interrupt_after_12_frames(export, clip)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["existing"] * len(FILE_NAMES)
    assert all("older one is untouched" in str(outcome) for outcome in export.outcomes)


def test_live_outputs_and_active_tracks_are_on_disk_during_run(tmp_path, clip, make_live_export):
    with make_live_export() as export, export.source(live=True) as writer:
        for frame, result in clip[:30]:
            writer.write(frame, result)
        assert read_frame_indices(tmp_path / "f.csv") == list(range(30))
        assert json.loads((tmp_path / "s.jsonl").read_text().splitlines()[-1])["frame"] == 29
        track = next(csv.DictReader((tmp_path / "t.csv").read_text().splitlines()))
        assert (track["first_frame"], track["last_frame"]) == ("0", "29")
        assert count_video_frames(tmp_path / "o.mp4") >= 20
    assert get_outcome_states(export) == dict.fromkeys(LIVE_FILE_NAMES.values(), "complete")


@pytest.mark.parametrize("live_flags", [(True, True), (False, True), (True, False)])
def test_final_live_tables_equal_tables_of_files(tmp_path, clip, make_live_export, live_flags):
    def export_tables(directory, is_first_live, is_second_live):
        directory.mkdir()
        (directory / "f.csv").write_text("existing")
        with (
            make_live_export(["a", "b"], directory, ["spots", "frames", "tracks"]) as export,
            export.source(0, live=is_first_live) as first_writer,
            export.source(1, live=is_second_live) as second_writer,
        ):
            for frame, result in clip:
                second_writer.write(frame, result)
                first_writer.write(frame, result)
        return {path.name: path.read_bytes() for path in directory.iterdir()}

    actual = export_tables(tmp_path / "live", *live_flags)
    assert actual == export_tables(tmp_path / "files", False, False)


def test_interrupted_live_run_is_kept_under_partial_names(tmp_path, clip, make_live_export):
    existing_names = [*LIVE_FILE_NAMES.values(), "f.partial.csv"]
    for file_name in existing_names:
        (tmp_path / file_name).write_text("existing")
    export = make_live_export()
    with pytest.raises(KeyboardInterrupt):
        interrupt_after_12_frames(export, clip, live=True)
    assert {(tmp_path / file_name).read_text() for file_name in existing_names} == {"existing"}
    partial_names = ["s.partial.jsonl", "f.partial2.csv", "t.partial.csv", "o.partial.mp4"]
    assert get_outcome_states(export) == dict.fromkeys(partial_names, "partial")
    assert read_frame_indices(tmp_path / "f.partial2.csv") == list(range(12))
    assert count_video_frames(tmp_path / "o.partial.mp4") == 12


@pytest.mark.parametrize(
    ("table_name", "free_bytes"), [("frames", 1), ("frames", 900), ("tracks", 2)]
)
def test_full_disk_leaves_only_complete_rows_in_live_table(
    tmp_path, write_clip, make_live_export, table_name, free_bytes
):
    path = tmp_path / LIVE_FILE_NAMES[table_name]
    with make_live_export(output_names=[table_name]) as export:
        write_clip(export, live=True, frames=slice(1))
    one_frame_bytes = path.stat().st_size
    path.unlink()
    export = make_live_export(output_names=[table_name])
    with pytest.raises(OutputError), limit_file_size(one_frame_bytes + free_bytes), export:
        write_clip(export, live=True)
    assert get_outcome_states(export) == {path.name: "partial"}
    header, *rows = csv.reader(path.read_text().splitlines())
    assert {len(row) for row in rows} == {len(header)}
    assert path.read_bytes().endswith(b"\r\n")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="there are no named pipes")
def test_pipe_receives_live_rows_immediately(tmp_path, clip, make_live_export):
    os.mkfifo(tmp_path / "f.csv")
    descriptor = os.open(tmp_path / "f.csv", os.O_RDONLY | os.O_NONBLOCK)
    with os.fdopen(descriptor, "rb", buffering=0) as pipe:
        export = make_live_export(output_names=["frames"])
        with export, export.source(live=True) as writer:
            writer.write(*clip[0])
            assert pipe.read(9999).count(b"\n") == 2
        assert not pipe.read(9999)


def test_export_without_frames_replaces_no_file(tmp_path, write_clip):
    (tmp_path / "s.csv").write_text("existing")
    with Export(make_outputs(tmp_path, overwrite=True), ["clip"], Attention()) as export:
        write_clip(export, frames=slice(0))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["existing"]


def test_interrupt_without_keep_partial_leaves_no_file(tmp_path, clip):
    export = Export(make_outputs(tmp_path), ["clip"], Attention(), keep_partial=False)
    with export, export.source() as writer:
        writer.write(*clip[0])
        export.mark_interrupted()
    assert not list(tmp_path.iterdir())
    assert set(get_outcome_states(export).values()) == {"none"}


def test_failed_source_keeps_its_frames_and_other_sources_complete(tmp_path, clip, write_clip):
    def fail_after_first_frame(export):
        with export.source(0) as writer:
            writer.write(*clip[0])
            raise SourceError("broken")

    with Export(make_outputs(tmp_path), ["bad", "unread", "good"], Attention()) as export:
        with pytest.raises(SourceError):
            fail_after_first_frame(export)
        write_clip(export, 2)
    assert read_frame_indices(tmp_path / "f.csv") == [0, *range(40)]
    states = get_outcome_states(export)
    assert [file_name for file_name, state in states.items() if state != "complete"] == [
        "o-bad.mp4"
    ]
    assert "not read" in (tmp_path / "r.html").read_text("utf-8")


@pytest.mark.parametrize("max_bytes", [100, 1500, 2500, 3000, 20_000])
def test_full_disk_leaves_only_valid_files(tmp_path, write_clip, monkeypatch, max_bytes):
    monkeypatch.setattr("foveate.export.source_writer._BATCH_ROW_COUNT", 8)
    export = Export(make_outputs(tmp_path), ["clip"], Attention())
    with pytest.raises(OutputError, match="Cannot write"), limit_file_size(max_bytes), export:
        write_clip(export)
    states = get_outcome_states(export)
    written_names = {file_name for file_name, state in states.items() if state != "none"}
    assert {path.name for path in tmp_path.iterdir()} == written_names
    assert "r.html" not in written_names
    if "o.mp4" in written_names:
        assert count_video_frames(tmp_path / "o.mp4") == export.summary.frame_count
    if "f.csv" in written_names:
        frame_indices = read_frame_indices(tmp_path / "f.csv")
        assert frame_indices == list(range(len(frame_indices)))
        assert len(frame_indices) == 40 or states["f.csv"] == "partial"
        assert (tmp_path / "f.csv").read_bytes().endswith(b"\n")
