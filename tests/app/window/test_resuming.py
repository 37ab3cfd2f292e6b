"""Automatic sessions, project files and the list of marks, through the real window."""

import json
import shutil
import socket

import numpy as np
import pytest
from PyQt5.QtCore import Qt
from PyQt5.QtTest import QTest

from foveate import Attention, NotThis, media, read_marks
from foveate.errors import DownloadError
from foveate_app.player.project.launch_options import LaunchOptions
from foveate_app.window.preferences import Preferences
from scripts.support.mjpeg_server import MjpegServer
from scripts.support.window_driver import wait_until, wait_until_idle
from tests.app.window.helpers import GREEN_DISC, WHITE_DISC, drop_files
from tests.support.cli_runner import run_foveate
from tests.support.synthetic_video import write_video

MARKS = [(10, GREEN_DISC), (30, NotThis(*WHITE_DISC)), (50, (226.0, 116.0, 28.0, 28.0))]
IGNORED_AREA = (280.0, 10.0, 30.0, 30.0)
REGION = (20.0, 20.0, 100.0, 80.0)


@pytest.fixture
def video_path(tmp_path, clip_path):
    """A copy of the test clip that a test may move or replace."""
    (tmp_path / "study").mkdir()
    return shutil.copy(clip_path, tmp_path / "study" / "discs.mp4")


@pytest.fixture
def other_video_path(tmp_path, disc_images):
    return write_video(tmp_path / "other.mp4", disc_images[:20])


@pytest.fixture
def launch(open_window, tmp_path):
    """Return a function that opens a window. All of its windows share their sessions."""

    def launch_window(source, is_fresh=False, **model_options):
        return open_window(
            source,
            attention=Attention(**model_options),
            preferences=Preferences(tmp_path / "config" / "window.ini"),
            launch_options=LaunchOptions(model_options, is_fresh),
        )

    return launch_window


def teach_marks(user, marks=MARKS):
    for frame_index, mark in marks:
        user.teaching.teach_mark(user.pause_at(frame_index), mark)
    wait_until_idle(user.window)


def edit_everything(user):
    user.model.update_settings(top=4)
    user.window.annotations.add_ignored_area(IGNORED_AREA)
    teach_marks(user)
    user.player.regions.add_region(REGION)
    user.player.playback.set_loop_range(20, 80)
    return user.pause_at(42).result


def quit_window(user):
    """Quit, and assert that no dialog opens."""
    with user.expect_dialogs():
        user.trigger_command("quit")
    assert not user.window.isVisible()


def open_and_wait(user, location):
    reader = user.player.sources.frame_reader
    user.window.open_commands.open_location(location)
    wait_until(lambda: user.player.sources.frame_reader is not reader)
    wait_until_idle(user.window)


def list_marks(user):
    wait_until_idle(user.window)
    return [(record.frame_index, record.mark) for record in user.teaching.records]


def save_project(user, path):
    with user.expect_dialogs(path):
        user.trigger_command("save project")
    wait_until_idle(user.window)
    return path


def assert_everything_restored(user, expected_result):
    result = user.rendered_frame.result
    assert (result.index, user.player.playback.is_playing) == (42, False)
    assert user.player.playback.playhead.loop_range == (20, 80)
    assert [region.rectangle for region in user.player.regions.active_regions] == [REGION]
    assert (result.settings.top, result.settings.ignore) == (4, (IGNORED_AREA,))
    assert list_marks(user) == MARKS
    np.testing.assert_allclose(result.saliency, expected_result.saliency, rtol=1e-3, atol=1e-5)


def assert_nothing_restored(user):
    assert user.rendered_frame.result.settings == Attention().settings
    assert user.player.playback.is_playing
    assert not user.player.playback.playhead.has_loop_range
    assert not user.player.regions.active_regions
    assert list_marks(user) == []


def test_reopened_file_resumes_after_quitting(launch, video_path):
    user = launch(video_path)
    expected_result = edit_everything(user)
    user.show_panel(user.window.panels.learning)
    quit_window(user)
    user = launch(video_path)
    assert_everything_restored(user, expected_result)
    assert user.window.status_bar.currentMessage().startswith("Resumed")
    assert not user.window.panels.learning.visibleRegion().isEmpty()


def test_reopened_file_resumes_after_another_source(launch, video_path, other_video_path):
    user = launch(video_path)
    expected_result = edit_everything(user)
    open_and_wait(user, other_video_path)
    assert user.model.settings.ignore == ()
    user.model.load_profile("paper")
    wait_until_idle(user.window)
    open_and_wait(user, video_path)
    assert_everything_restored(user, expected_result)
    open_and_wait(user, other_video_path)
    assert (user.model.profile_name, user.model.settings.ignore) == ("paper", ())


def test_session_is_saved_without_quitting(launch, video_path):
    user = launch(video_path)
    teach_marks(user)
    wait_until(lambda: not user.window.sessions.would_lose_teaching)
    assert list_marks(launch(video_path)) == MARKS


def test_tour_does_not_overwrite_session(launch, video_path):
    user = launch(video_path)
    expected_result = edit_everything(user)
    with user.expect_dialogs("Discard"):
        user.trigger_command("tour")
    wait_until_idle(user.window)
    open_and_wait(user, video_path)
    assert_everything_restored(user, expected_result)


def test_taught_model_continues_on_file_that_was_only_viewed(launch, video_path, other_video_path):
    user = launch(other_video_path)
    user.pause_at(7)
    open_and_wait(user, video_path)
    teach_marks(user)
    open_and_wait(user, other_video_path)
    assert user.rendered_frame.frame.index == 7
    assert list_marks(user) == MARKS
    quit_window(user)
    assert list_marks(launch(other_video_path)) == MARKS


def test_options_override_session_for_one_run(launch, video_path):
    user = launch(video_path)
    expected_result = edit_everything(user)
    quit_window(user)

    user = launch(video_path, top=2)
    assert (user.model.settings.top, list_marks(user)) == (2, MARKS)
    quit_window(user)

    user = launch(video_path, profile="paper")
    assert (user.model.profile_name, list_marks(user)) == ("paper", [])
    assert (user.rendered_frame.frame.index, user.model.settings.ignore) == (42, (IGNORED_AREA,))
    quit_window(user)
    assert_everything_restored(launch(video_path), expected_result)


def test_start_afresh_and_fresh_option_discard_session(launch, video_path):
    user = launch(video_path)
    edit_everything(user)
    with user.expect_dialogs(None):
        user.trigger_command("start afresh")
    assert list_marks(user) == MARKS
    quit_window(user)

    user = launch(video_path)
    with user.expect_dialogs("Start afresh"):
        user.trigger_command("start afresh")
    assert_nothing_restored(user)
    quit_window(user)

    user = launch(video_path)
    assert list_marks(user) == []
    edit_everything(user)
    quit_window(user)
    assert_nothing_restored(launch(video_path, is_fresh=True))


def test_another_file_at_same_path_does_not_inherit_session(launch, video_path, disc_images):
    user = launch(video_path)
    edit_everything(user)
    quit_window(user)
    write_video(video_path, disc_images[::-1])
    assert_nothing_restored(launch(video_path))


def test_damaged_session_is_reported_and_file_plays(launch, video_path, tmp_path):
    user = launch(video_path)
    user.pause_at(30)
    quit_window(user)
    (session_path,) = (tmp_path / "config").rglob("*.foveate")
    session_path.write_text("{")
    user = launch(video_path)
    assert "Cannot resume" in user.window.status_bar.currentMessage()
    assert_nothing_restored(user)


def test_quitting_asks_if_session_cannot_be_saved(launch, video_path, tmp_path):
    (tmp_path / "config").mkdir()
    (tmp_path / "config" / "sessions").write_text("not a directory")
    user = launch(video_path)
    teach_marks(user, MARKS[:1])
    with user.expect_dialogs(None):
        user.trigger_command("quit")
    assert user.window.isVisible()


def test_stream_and_demo_have_no_session(launch, video_path, disc_images, tmp_path):
    with MjpegServer(disc_images[:5]) as server:
        user = launch(f"{server.url}?token=hunter2")
        user.teaching.teach_mark(user.rendered_frame, GREEN_DISC)
        assert not user.window.action_registry["save project"].isEnabled()
        user.trigger_command("demo")
        user.pause_at(30)
    user.trigger_command("demo")
    wait_until_idle(user.window)
    assert user.player.playback.is_playing
    with user.expect_dialogs(None):
        user.trigger_command("quit")
    assert not list((tmp_path / "config").rglob("*.foveate"))

    # The stream's mark stays in the model, but only later marks on files are listed on resuming.
    open_and_wait(user, video_path)
    teach_marks(user)
    quit_window(user)
    (session_path,) = (tmp_path / "config").rglob("*.foveate")
    assert "hunter2" not in session_path.read_text()
    assert "://" not in session_path.read_text()
    user = launch(video_path)
    assert list_marks(user) == MARKS
    user.teaching.delete_mark(user.teaching.records[0])
    assert list_marks(user) == MARKS[1:]
    assert user.teaching.profile_mark_count == 1


@pytest.mark.parametrize("is_resumed", [False, True])
@pytest.mark.parametrize("deleted_index", [0, 1, 2])
def test_deleted_mark_leaves_model_of_other_marks(launch, video_path, deleted_index, is_resumed):
    user = launch(video_path)
    teach_marks(user)
    if is_resumed:
        quit_window(user)
        user = launch(video_path)
    panel = user.show_panel(user.window.panels.learning)
    wait_until(lambda: panel.mark_list.count() == len(MARKS))
    panel.mark_list.setCurrentRow(deleted_index)
    assert user.rendered_frame.frame.index == MARKS[deleted_index][0]
    QTest.keyClick(panel.mark_list, Qt.Key_Delete)
    remaining_marks = MARKS[:deleted_index] + MARKS[deleted_index + 1 :]
    assert list_marks(user) == remaining_marks

    reference = Attention()
    with media.open_source(video_path) as source:
        for frame_index, mark in remaining_marks:
            reference.teach([(source.frame_at(frame_index), [mark], source.lead_in(frame_index))])
    rendered_frame = user.rendered_frame
    expected_saliency = reference.look(
        rendered_frame.frame, rendered_frame.previous_frames
    ).saliency
    np.testing.assert_allclose(rendered_frame.result.saliency, expected_saliency, atol=1e-5)


def test_resumed_marks_are_undone_to_untaught_model_with_current_settings(launch, video_path):
    user = launch(video_path)
    teach_marks(user, MARKS[:2])
    quit_window(user)
    user = launch(video_path)
    user.model.update_settings(top=3)
    teach_marks(user, MARKS[2:])
    for mark_count in (2, 1, 0):
        user.press_keys("Ctrl+Z")
        assert list_marks(user) == MARKS[:mark_count]
    assert not user.model.state.is_taught
    assert user.model.settings == Attention(top=3).settings
    assert user.model.weights.features == pytest.approx(Attention().weights.features)


def test_deletion_changes_nothing_if_marked_file_is_missing(launch, video_path, other_video_path):
    user = launch(video_path)
    teach_marks(user)
    open_and_wait(user, other_video_path)
    expected_weights = user.model.weights
    video_path.unlink()
    user.teaching.delete_mark(user.teaching.records[0])
    assert "discs.mp4" in user.error_message
    assert (list_marks(user), user.model.weights) == (MARKS, expected_weights)


def test_loaded_profile_shows_its_mark_count(launch, video_path, tmp_path):
    user = launch(video_path)
    teach_marks(user)
    user.model.save_profile(tmp_path / "taught.json")
    user.model.load_profile(tmp_path / "taught.json")
    panel = user.show_panel(user.window.panels.learning)
    wait_until(lambda: panel.mark_count_label.text() == "3 marks, 3 from a profile", timeout=30)


def test_exported_marks_are_read_by_learn(launch, video_path, tmp_path):
    user = launch(video_path)
    teach_marks(user)
    table_path = tmp_path / "marks.csv"
    with user.expect_dialogs(table_path):
        user.trigger_command("export marks")
    marks = read_marks(table_path)
    assert [(mark.frame, mark.to_coordinates((320, 180))) for mark in marks] == MARKS
    assert [mark.not_this for mark in marks] == [False, True, False]
    run_foveate("learn", video_path, "--marks", table_path, "--output", tmp_path / "learned.json")
    assert json.loads((tmp_path / "learned.json").read_text())["marks"] == len(MARKS)


@pytest.mark.parametrize("method", ["command line", "dialog", "drop"])
def test_project_opens_after_moving_with_its_video(launch, video_path, tmp_path, method):
    user = launch(video_path)
    expected_result = edit_everything(user)
    text = save_project(user, video_path.with_suffix(".foveate")).read_text()
    assert tmp_path.name not in text
    quit_window(user)
    project_path = video_path.parent.rename(tmp_path / "moved") / "discs.foveate"
    user = launch(project_path if method == "command line" else None)
    if method == "dialog":
        with user.expect_dialogs(project_path):
            user.trigger_command("open")
    elif method == "drop":
        drop_files(user, project_path)
    assert_everything_restored(user, expected_result)
    assert not user.window.banner.isVisible()
    user.press_keys("Ctrl+Z")
    assert list_marks(user) == MARKS[:2]


def test_project_restores_comparison_and_its_regions(launch, video_path, other_video_path):
    user = launch(video_path)
    with user.expect_dialogs(other_video_path):
        user.trigger_command("compare source")
    wait_until_idle(user.window)
    user.player.regions.add_region(REGION)
    project_path = save_project(user, video_path.with_suffix(".foveate"))
    quit_window(user)
    user = launch(project_path)
    assert [pane.caption for pane in user.rendered_frame.panes] == ["discs.mp4", "other.mp4"]
    region_sources = [region.source for region in user.player.regions.active_regions]
    assert region_sources == [str(video_path), str(other_video_path)]


def test_viewing_older_project_keeps_newer_session(launch, video_path):
    user = launch(video_path)
    project_path = save_project(user, video_path.with_suffix(".foveate"))
    expected_result = edit_everything(user)
    quit_window(user)
    user = launch(project_path)
    assert list_marks(user) == []
    quit_window(user)
    assert_everything_restored(launch(video_path), expected_result)


def test_project_with_changed_video_opens_with_warning(launch, video_path, disc_images):
    user = launch(video_path)
    user.pause_at(150)
    project_path = save_project(user, video_path.with_suffix(".foveate"))
    quit_window(user)
    write_video(video_path, disc_images[:20])
    user = launch(project_path)
    assert "discs.mp4 has changed" in user.error_message
    assert user.rendered_frame.frame.index == 19


@pytest.mark.parametrize("stored_path", ["gone.mp4", "0", "camera:0", "/dev/video0", "{url}"])
def test_project_opens_only_existing_local_file(
    launch, video_path, disc_images, monkeypatch, stored_path
):
    user = launch(video_path)
    project_path = save_project(user, video_path.with_suffix(".foveate"))
    opened_factories = []
    monkeypatch.setattr(user.player.sources, "open_source", opened_factories.append)
    with MjpegServer(disc_images[:5]) as server:
        document = json.loads(project_path.read_text())
        document["sources"][0]["path"] = stored_path.format(url=server.url)
        project_path.write_text(json.dumps(document))
        drop_files(user, project_path)
        assert "which is missing" in user.error_message
    assert opened_factories == []


def test_project_does_not_follow_urls_in_local_playlist(launch, video_path):
    user = launch(video_path)
    project_path = save_project(user, video_path.with_suffix(".foveate"))
    project_path.write_text(project_path.read_text().replace("discs.mp4", "list.m3u8"))
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/0.ts"
        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n"
        video_path.with_name("list.m3u8").write_text(playlist)
        drop_files(user, project_path)
        assert "list.m3u8" in user.error_message
        wait_until(lambda: user.player.sources.pending_factory is None, timeout=60)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("response", [None, "Download"])
def test_project_downloads_only_with_consent(launch, video_path, monkeypatch, response):
    user = launch(video_path)
    user.pause_at(42)
    project_path = save_project(user, video_path.with_suffix(".foveate"))
    document = json.loads(project_path.read_text())
    document["model"] = json.loads(Attention("gaze").serialize_profile())
    project_path.write_text(json.dumps(document))
    downloads = []

    def fail_download(attention, _progress):
        downloads.append(attention)
        raise DownloadError("You are offline.")

    monkeypatch.setattr(Attention, "needs_download", lambda _attention: True)
    monkeypatch.setattr(Attention, "prepare", fail_download)
    user.pause_at(3)
    with user.expect_dialogs(response):
        drop_files(user, project_path)
    assert user.rendered_frame.frame.index == 42
    assert len(downloads) == (1 if response else 0)
    assert "objects" not in user.model.settings.cues


def test_choice_buttons_are_wide_enough_for_their_text(user):
    def check_buttons(dialog):
        for button in dialog.buttons():
            text_width = button.fontMetrics().horizontalAdvance(button.text())
            spare_widths.append(button.width() - text_width)
        dialog.close()

    spare_widths = []
    user.player.playback.set_loop_range(20, 80)
    with user.expect_dialogs(check_buttons):
        user.trigger_command("export spots")
    # The style sheet pads each side by 8 pixels.
    assert min(spare_widths) >= 16


def test_resumed_unedited_model_is_equivalent_to_its_built_in_profile(launch, video_path):
    user = launch(video_path)
    user.model.load_profile("live")
    user.pause_at(7)
    quit_window(user)
    assert launch(video_path).model.find_equivalent_profile() == "live"
