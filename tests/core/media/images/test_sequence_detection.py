"""Distinguishing versions of one design from the frames of a video."""

import cv2
import pytest

from foveate.media import find_sources
from tests.support.design_versions import make_page_image
from tests.support.synthetic_video import write_image_sequence


def draw_box(left=60, top=400, colour=(30, 90, 240)):
    return cv2.rectangle(make_page_image(bold=False), (left, top, 90, 50), colour, cv2.FILLED)


def draw_headline(text):
    return cv2.putText(make_page_image(bold=False), text, (60, 450), 0, 1.2, (0, 0, 0), 2)


MOVING_BOX = [draw_box(left=60 + 12 * index) for index in range(6)]
VERSIONS = {
    "pair": [make_page_image(bold=False), make_page_image(bold=True)],
    "colour": [draw_box(colour=(40 * index, 90, 240 - 40 * index)) for index in range(6)],
    "headline": list(map(draw_headline, ["Buy today", "Save money", "Join us now", "Try it free"])),
    "position": [draw_box(left, top) for left, top in [(20, 60), (600, 400), (300, 60), (20, 400)]],
}


@pytest.mark.parametrize("edit", VERSIONS)
def test_versions_of_design_are_separate_sources(tmp_path, edit):
    write_image_sequence(tmp_path, VERSIONS[edit], "page{}.png")
    discovered = find_sources([tmp_path])
    assert len(discovered.inputs) == len(VERSIONS[edit])
    assert "versions of one image" in discovered.notes[0]


@pytest.mark.parametrize(
    "images",
    [MOVING_BOX, [image for image in MOVING_BOX for _ in range(2)], [draw_box()] * 5],
    ids=["motion", "duplicate frames", "static"],
)
def test_frames_of_screen_recording_are_one_source(tmp_path, images):
    write_image_sequence(tmp_path, images, "page{}.png")
    assert len(find_sources([tmp_path]).inputs) == 1


def test_images_named_as_versions_are_separate_sources(tmp_path):
    write_image_sequence(tmp_path, MOVING_BOX, "page_v{}.png")
    assert len(find_sources([tmp_path]).inputs) == len(MOVING_BOX)
