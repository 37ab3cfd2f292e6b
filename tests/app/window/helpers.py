"""Test data and utilities that several of the window's test modules share."""

import csv
import threading

import cv2
import numpy as np
from PyQt5.QtCore import QMimeData, QPointF, Qt, QUrl
from PyQt5.QtGui import QDropEvent, QImage

from scripts.support.window_driver import wait_until, wait_until_idle

# Disc centres (x, y) in pixels, in frame 10 of the test clip. Only the red disc moves.
RED_DISC = (70, 60)
GREEN_DISC = (240, 130)
WHITE_DISC = (90, 135)
# A point (x, y) that no disc ever covers.
BACKGROUND_POINT = (280, 30)
BACKGROUND_LEVEL = 110


def get_red_disc_x(frame_index):
    """Return the red disc's x in frame `frame_index`. It moves right by one pixel per frame."""
    return 60 + frame_index % 100


def make_disc_image(frame_index):
    """Return frame `frame_index` of the test clip: red, faint green and white discs on grey."""
    image = np.full((180, 320, 3), BACKGROUND_LEVEL, np.uint8)
    cv2.circle(image, (get_red_disc_x(frame_index), RED_DISC[1]), 12, (30, 30, 230), -1)
    cv2.circle(image, GREEN_DISC, 12, (90, 140, 90), -1)
    cv2.circle(image, WHITE_DISC, 10, (255, 255, 255), -1)
    return image


def write_gaze_table(path, clip_path):
    """Write the fixations of two viewers on `clip_path` to `path`, and return `path`.

    Both fixate the white disc, except in frames 50 to 54, when they fixate the background.
    """
    lines = ["video,subject,t_ms,duration_ms,x,y\n"]
    for viewer, x_offset in (("ann", 0), ("bo", 3)):
        disc_point = (WHITE_DISC[0] + x_offset, WHITE_DISC[1])
        background_point = (BACKGROUND_POINT[0] - 10 * x_offset, BACKGROUND_POINT[1])
        for start_ms, duration_ms, (x, y) in (
            (0, 2000, disc_point),
            (2000, 200, background_point),
            (2200, 5800, disc_point),
        ):
            lines.append(f"{clip_path.name},{viewer},{start_ms},{duration_ms},{x},{y}\n")
    path.write_text("".join(lines))
    return path


def read_top_spot_rows(path):
    """Return the rows with rank 1 of the CSV spots table at `path`."""
    with path.open(encoding="utf-8-sig") as file:
        return [row for row in csv.DictReader(file) if row["rank"] == "1"]


def drop_files(user, *paths):
    """Drop `paths` onto the window of `user`."""
    mime_data = QMimeData()
    mime_data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
    event = QDropEvent(QPointF(), Qt.CopyAction, mime_data, Qt.LeftButton, Qt.NoModifier)
    user.window.dropEvent(event)


def convert_to_bgra(qimage):
    """Return the pixels of `qimage` as a uint8 array of shape (height, width, 4)."""
    qimage = qimage.convertToFormat(QImage.Format_RGB32)
    data = qimage.constBits().asstring(qimage.sizeInBytes())
    return np.frombuffer(data, np.uint8).reshape(qimage.height(), qimage.width(), 4)


def grab_video_view(user):
    """Wait until the window of `user` is idle, and return a QImage of its video view."""
    wait_until_idle(user.window)
    return user.window.video.grab().toImage()


def get_displayed_index(user):
    """Return the index of the frame that `user` sees now, without waiting for pending requests."""
    return user.player.display.rendered_frame.frame.index


def record_rendered_frames(user):
    """Return a list that receives each frame that the window of `user` displays from now on."""
    display = user.player.display
    rendered_frames = []
    display.rendered_frame_changed.connect(lambda: rendered_frames.append(display.rendered_frame))
    return rendered_frames


def wait_for_chart(user, condition=lambda data: True):
    """Return the strip chart of `user`, once it fits its panel and its data meet `condition`."""
    plots = user.window.panels.plots

    def is_chart_ready():
        chart = plots.strip_chart
        return chart and chart.image.size() == plots.size() and condition(chart.data)

    wait_until(is_chart_ready)
    return plots.strip_chart


def count_threads(name):
    """Return the number of running threads called `name`."""
    return sum(thread.name == name for thread in threading.enumerate())
