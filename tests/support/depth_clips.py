"""Synthetic depth recordings."""

import cv2
import numpy as np
lazy import av

from foveate.media import write_image
from tests.support.synthetic_video import write_video


def get_depth_disc_position(index):
    """Return the (x, y) in video pixels of the disc of `write_depth_disc_clip` at frame `index`."""
    return 60 + 8 * index, 90


def write_depth_disc_clip(directory, count=20):
    """Write `count` frames into `directory`, with a moving disc that is visible only in depth.

    Returns the paths of a uniform 320x180 video and of a directory of half-size depth maps.
    """
    depth_directory = directory / "depth"
    depth_directory.mkdir()
    for index in range(count):
        depth_map = np.full((90, 160), 3000, np.uint16)
        x, y = get_depth_disc_position(index)
        cv2.circle(depth_map, (x // 2, y // 2), 7, 1500, cv2.FILLED)
        write_image(depth_directory / f"{index}.png", depth_map)
    uniform_images = [np.full((180, 320, 3), 110, np.uint8)] * count
    return write_video(directory / "plain.mp4", uniform_images), depth_directory


def write_depth_video(path, depth_maps):
    """Write the uint16 `depth_maps` to `path` as a lossless 16-bit grey video."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("ffv1", 30)
        stream.cctx.height, stream.cctx.width = depth_maps[0].shape
        stream.cctx.pix_fmt = "gray16le"
        for depth_map in depth_maps:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(depth_map, "gray16le")))
        container.mux(stream.encode())
