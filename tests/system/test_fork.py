"""A source that a forked process inherits raises an error there, and still works in the parent."""

import os
import subprocess
import sys

import cv2
import pytest

from scripts.support.mjpeg_server import MjpegServer
from tests.support.av_sync_clip import write_av_sync_clip
from tests.support.file_server import serve_directory
from tests.support.synthetic_video import make_scene_images, write_image_sequence, write_video

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs os.fork")

IMAGES = make_scene_images(30)
# The child closes the source and exits normally, so that all its finalizers run.
FORK_SCRIPT = """
import os, signal, sys
from itertools import islice
from foveate import open_source
from foveate.errors import SourceError

with open_source(sys.argv[1]) as source:
    frames = iter(source)
    next(frames)
    if os.fork() == 0:
        signal.alarm(20)
        try:
            list(islice(frames, 20))
        except SourceError as error:
            print("forked" in str(error))
        sys.exit()
    print(os.wait()[1], len(list(islice(frames, 20))))
    if source.sound:
        source.sound.reopen_container().close()
"""


def assert_only_child_raises(location):
    command = [sys.executable, "-c", FORK_SCRIPT, str(location)]
    completed = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (completed.returncode, completed.stdout.split()) == (0, ["True", "0", "20"])


def test_inherited_video_raises(tmp_path):
    assert_only_child_raises(write_video(tmp_path / "a.mkv", IMAGES))


def test_inherited_image_stack_raises(tmp_path):
    cv2.imwritemulti(str(tmp_path / "a.tif"), IMAGES)
    assert_only_child_raises(tmp_path / "a.tif")


def test_inherited_iteration_over_images_raises(tmp_path):
    write_image_sequence(tmp_path, IMAGES)
    assert_only_child_raises(tmp_path)


def test_inherited_stream_raises():
    with MjpegServer(IMAGES, frame_rate=100) as server:
        assert_only_child_raises(server.url)


def test_child_does_not_delete_download(tmp_path):
    write_av_sync_clip(tmp_path / "a.mkv", 30)
    with serve_directory(tmp_path) as server:
        assert_only_child_raises(f"{server.url}/a.mkv")
