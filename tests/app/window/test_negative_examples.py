"""Negative examples in the window: teaching, listing, undoing, resuming and exporting them."""

import cv2
import numpy as np
import pytest

from foveate import Attention, NotThis, media, open_source, read_marks
from foveate.processing import process_source
from foveate_app.player.inference.marks import NegativeExample
from foveate_app.player.playback.source_factory import SourceFactory
from foveate_app.window.preferences import Preferences
from scripts.support.window_driver import wait_until, wait_until_idle
from tests.app.window.helpers import convert_to_bgra, grab_video_view
from tests.support.cli_runner import run_foveate
from tests.support.synthetic_images import make_ellipse_image
from tests.support.synthetic_video import write_video

# The target is in the frames before this one, and a similar object in the others.
FIRST_ABSENT_INDEX = 10


def get_box(frame_index):
    return (60.0 + 20 * frame_index, 120.0, 84.0, 48.0)


@pytest.fixture(scope="module")
def images():
    """Return 20 frames of an orange rectangle, whose two windows change their colour halfway."""
    images = []
    for frame_index in range(20):
        left, top, width, height = map(int, get_box(frame_index))
        image = cv2.rectangle(
            make_ellipse_image(seed=3), (left, top, width, height), (30, 130, 240), -1
        )
        colour = (60, 40, 30) if frame_index < FIRST_ABSENT_INDEX else (40, 100, 170)
        for offset in (10, 47):
            cv2.rectangle(image, (left + offset, top + 7, 27, 17), colour, -1)
        images.append(image)
    return images


@pytest.fixture
def video_path(tmp_path, images):
    return write_video(tmp_path / "vehicles.mp4", images)


@pytest.fixture
def launch(open_window, tmp_path, video_path):
    """Return a function that opens the video in a window. Its windows share their sessions."""
    return lambda: open_window(video_path, preferences=Preferences(tmp_path / "window.ini"))


def teach_target(user):
    for frame_index in (1, 4, 7):
        user.teaching.teach_mark(user.pause_at(frame_index), get_box(frame_index))
    wait_until_idle(user.window)


def teach_absence(user, frame_index):
    user.pause_at(frame_index)
    user.press_keys("Ctrl+T")
    wait_until_idle(user.window)


def list_marked_frames(user):
    wait_until_idle(user.window)
    return user.teaching.list_marked_frames()


def test_negative_example_rejects_similar_object_until_undone(launch):
    user = launch()
    teach_target(user)
    assert user.pause_at(17).result.in_view
    teach_absence(user, 12)
    assert not user.pause_at(17).result.in_view
    assert user.pause_at(5).result.in_view
    user.press_keys("Ctrl+Z")
    assert list_marked_frames(user) == [1, 4, 7]
    assert user.pause_at(17).result.in_view


def test_in_view_after_seek_equals_that_of_processing_whole_video(launch, video_path):
    user = launch()
    teach_target(user)
    teach_absence(user, 12)
    attention = Attention(user.model.state.profile)
    with open_source(video_path) as source:
        expected = [result.in_view for _, result in process_source(attention, source)]
        unfiltered = [attention.look(frame).in_view for frame in source]
    assert expected != unfiltered
    wait_until(lambda: user.rendered_frame.analysis.has_tracks(len(expected) - 1))
    for frame_index in reversed(range(len(expected))):
        assert user.pause_at(frame_index).result.in_view == expected[frame_index]


def test_negative_example_needs_taught_target(launch):
    user = launch()
    action = user.window.action_registry["target absent"]
    user.teaching.teach_mark(user.pause_at(12), NotThis(*get_box(12)))
    wait_until_idle(user.window)
    assert not action.isEnabled()
    assert not user.window.panels.settings.cue_mixer.check_boxes["likeness"].isEnabled()
    teach_target(user)
    assert action.isEnabled()


def test_negative_example_is_listed_and_painted(launch):
    user = launch()
    teach_target(user)
    teach_absence(user, 12)
    panel = user.show_panel(user.window.panels.learning)
    wait_until(lambda: panel.mark_list.count() == 4)
    assert panel.mark_list.item(3).text() == "Frame 12: no target"
    assert panel.mark_count_label.text() == "4 marks"

    def count_alert_pixels(frame_index):
        user.pause_at(frame_index)
        pixels = convert_to_bgra(grab_video_view(user))
        return np.all(pixels[..., :3] == (0x3F, 0x3F, 0xD9), axis=2).sum()

    assert count_alert_pixels(12) > count_alert_pixels(13) + 1000


def test_conflicting_marks_on_one_frame_are_refused(launch):
    user = launch()
    teach_target(user)
    teach_absence(user, 4)
    assert "The target is marked" in user.window.status_bar.currentMessage()
    teach_absence(user, 12)
    teach_absence(user, 12)
    user.teaching.teach_mark(user.rendered_frame, get_box(12))
    assert "marked as having no target" in user.window.status_bar.currentMessage()
    assert list_marked_frames(user) == [1, 4, 7, 12]


@pytest.mark.parametrize("is_resumed", [False, True])
@pytest.mark.parametrize("deleted_index", [0, 4])
def test_deletion_keeps_other_negative_examples(launch, video_path, deleted_index, is_resumed):
    user = launch()
    teach_target(user)
    teach_absence(user, 12)
    teach_absence(user, 15)
    if is_resumed:
        user.trigger_command("quit")
        user = launch()
    marked_frames = [1, 4, 7, 12, 15]
    assert list_marked_frames(user) == marked_frames
    user.teaching.delete_mark(user.teaching.records[deleted_index])
    del marked_frames[deleted_index]
    assert list_marked_frames(user) == marked_frames

    reference = Attention()
    with media.open_source(video_path) as source:
        for index in marked_frames:
            marks = [get_box(index)] if index < FIRST_ABSENT_INDEX else []
            reference.teach([(source.frame_at(index), marks)])
    state = user.model.state.profile.trained_state
    assert state.serialize_exemplars() == reference.profile.trained_state.serialize_exemplars()


def test_exported_negative_example_is_read_by_learn(launch, video_path, tmp_path):
    user = launch()
    teach_target(user)
    teach_absence(user, 12)
    table_path = tmp_path / "marks.csv"
    with user.expect_dialogs(table_path):
        user.trigger_command("export marks")
    mark = read_marks(table_path)[-1]
    assert (mark.frame, mark.x, mark.not_this) == (12, None, True)
    run_foveate("learn", video_path, "--marks", table_path, "--output", tmp_path / "learned.json")
    with media.open_source(video_path) as source:
        assert not Attention(tmp_path / "learned.json").look(source.frame_at(17)).in_view


def test_retained_small_frames_teach_same_model_as_originals(open_window, images):
    user = open_window(SourceFactory("vehicles", lambda: media.ArraySource(images)))
    teach_target(user)
    teach_absence(user, 12)
    assert user.teaching.records[-1].mark == NegativeExample()
    assert user.teaching.records[-1].source.frame.image.size < images[0].size / 2
    user.teaching.delete_mark(user.teaching.records[0])
    assert list_marked_frames(user) == [4, 7, 12]

    reference = Attention()
    for index, marks in ((4, [get_box(4)]), (7, [get_box(7)]), (12, [])):
        reference.teach([(images[index], marks)])
    state = user.model.state.profile.trained_state
    assert state.serialize_statistics() == reference.profile.trained_state.serialize_statistics()
