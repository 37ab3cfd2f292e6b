"""Score the motion cue under camera motion, flicker and duplicates, and rewrite docs/motion.md."""

from itertools import islice

import click
import numpy as np

from foveate import open_source
from foveate.frame import Image
from foveate.imaging.resize import resize_image
from scripts.support.datasets import DATA_DIRECTORY
from scripts.support.doc_tables import format_markdown_table, update_doc_sections
from scripts.trials import motion
from scripts.trials.motion import Flicker

SEEDS = range(6)
FRAME_COUNT = 45
# By label: the camera's speed in metres per second, and its sway in pixels.
CAMERA_MOTIONS = {
    "Fixed": (0, 0),
    "Forward at 1.5 m/s": (1.5, 0),
    "The same, turning 6 px from side to side": (1.5, 6),
    "Forward at 4 m/s": (4, 0),
    "Forward at 10 m/s": (10, 0),
    "Backward at 4 m/s": (-4, 0),
}
FLICKERS = {
    "None": Flicker(0, 0, 0),
    "Exposure, ±8%": Flicker(0.08, 0, 0.3),
    "Exposure, ±25%": Flicker(0.25, 0, 0.4),
    "2 bands of ±4%, drifting slowly": Flicker(0.04, 2, 0.05),
    "5 bands of ±10%": Flicker(0.1, 5, 0.35),
    "3 bands of ±30%": Flicker(0.3, 3, 0.25),
    "3 vertical bands of ±10%": Flicker(0.1, 3, 0.3, axis=1),
}
DUPLICATION_RATIOS = (1.25, 3, 7.5)
CLIP_PATHS = (
    "webcam/milk.mkv",
    "video/surveillance_concourse.webm",
    "video/traffic_motorway_fixed.mp4",
    "video/football_red_white.mp4",
)


def read_clip_images(relative_path: str) -> list[Image]:
    """Return the first `FRAME_COUNT` images at `relative_path`, resized to `motion.FRAME_SIZE`."""
    with open_source(DATA_DIRECTORY / relative_path) as source:
        frames = islice(source, FRAME_COUNT)
        return [resize_image(frame.image, motion.FRAME_SIZE) for frame in frames]


def build_camera_section() -> str:
    """Tabulate the spots on static scenery for each of `CAMERA_MOTIONS`."""
    rows = []
    for label, (speed, sway) in CAMERA_MOTIONS.items():
        clips = [motion.render_tunnel_clip(seed, speed, FRAME_COUNT, sway) for seed in SEEDS]
        row = [label]
        for profile in ("live", "classic"):
            fractions = [motion.measure_scenery_fraction(clip, profile) for clip in clips]
            row.append(f"{np.mean(fractions):.0%}")
        rows.append(row)
    return format_markdown_table(("Camera", "`live`", "`classic`"), rows)


def _format_motion_shares(clips: list[list[Image]]) -> str:
    shares = [motion.measure_motion_share(motion.process_images(images)) for images in clips]
    return ", ".join(f"{100 * share:.0f}" for share in shares)


def build_disturbance_section() -> str:
    """Tabulate motion's share in real clips and in frozen ones, under flicker and duplication."""
    clips = [read_clip_images(path) for path in CLIP_PATHS]
    frozen_clips = [images[-1:] * FRAME_COUNT for images in clips]
    rows = []
    for label, flicker in FLICKERS.items():
        cells = (
            _format_motion_shares([motion.apply_flicker(images, flicker) for images in group])
            for group in (clips, frozen_clips)
        )
        rows.append((label, *cells))
    for ratio in DUPLICATION_RATIOS:
        duplicated_clips = [motion.duplicate_frames(images, ratio) for images in clips]
        label = f"{motion.FRAME_RATE / ratio:g} distinct frames of {motion.FRAME_RATE} a second"
        rows.append((label, _format_motion_shares(duplicated_clips), ""))
    return format_markdown_table(("Disturbance", "The clips, %", "One frozen frame, %"), rows)


@click.command(help=__doc__)
def main() -> None:
    """Update both tables."""
    sections = {"camera": build_camera_section(), "disturbances": build_disturbance_section()}
    update_doc_sections("motion.md", sections)


if __name__ == "__main__":
    main()
