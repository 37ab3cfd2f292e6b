"""Write a grid of sample frames from each clip, with their three strongest spots."""

from itertools import batched, islice

import click
import cv2
import numpy as np

from foveate import Attention, open_source
from foveate.frame import Image

TILE_SIZE = (384, 240)  # (width, height) in pixels
COLUMN_COUNT = 6
MAX_FRAME_COUNT = 300  # processed from the start of each clip
SAMPLE_POSITIONS = (0.3, 0.6, 0.9)  # fractions of the processed frames


def render_clip_tiles(clip_path: str, profile: str) -> list[Image]:
    """Return the overlay of `profile` at each sample position of the video at `clip_path`."""
    attention = Attention(profile, top=3)
    tiles = []
    with open_source(clip_path) as source:
        frame_count = min(source.frame_count or 1, MAX_FRAME_COUNT)
        sample_indices = {int(frame_count * position) for position in SAMPLE_POSITIONS}
        for frame in islice(source, frame_count):
            result = attention.process(frame)
            if frame.index in sample_indices:
                tiles.append(result.draw(frame, size=TILE_SIZE, legend=False))
    return tiles


@click.command(help=__doc__)
@click.argument("output_path", metavar="OUT", type=click.Path(dir_okay=False))
@click.argument("profile")
@click.argument("clip_paths", metavar="CLIP...", nargs=-1, required=True)
def main(output_path: str, profile: str, clip_paths: tuple[str, ...]) -> None:
    """Write the contact sheet of `clip_paths` under `profile` to `output_path`."""
    tiles = [tile for path in clip_paths for tile in render_clip_tiles(path, profile)]
    blank_count = -len(tiles) % COLUMN_COUNT
    tiles += [np.zeros_like(tiles[0])] * blank_count
    rows = [np.hstack(row) for row in batched(tiles, COLUMN_COUNT, strict=True)]
    cv2.imwrite(output_path, np.vstack(rows))


if __name__ == "__main__":
    main()
