"""Measure how much of the spots' rings the overlay's pies cover, on the webcam clips."""

import click
import cv2
import numpy as np

from foveate import Attention, Frame, Result, open_source
from foveate.media import scaled_image
from foveate.overlay import Labels, OverlayStyle
from foveate.overlay.layers.context import DrawContext, get_cue_colours
from foveate.overlay.layers.legend import draw_legend
from foveate.overlay.layers.pie_charts import draw_pie_charts
from foveate.overlay.layers.rings import build_rings
from foveate.overlay.layers.spots import draw_rings
from foveate.overlay.raster.canvas import Canvas
from scripts.benchmarks.timing import print_table
from scripts.trials.webcam import PERSON_ANNOTATIONS, get_clip_path

DISPLAY_SIZE = (1440, 1080)  # (width, height) in pixels: a 4:3 clip in full screen
SCORED_RING_COUNT = 3


def count_covered_pixels(
    frame: Frame, result: Result, labels: Labels, mark_scale: float
) -> tuple[int, int]:
    """Draw `result` on `frame` at `mark_scale`, with the pie positions kept in `labels`.

    Returns the number of pixels inside the first rings that pies cover, and the number of all
    pixels inside those rings.
    """
    canvas = Canvas(
        scaled_image(frame, DISPLAY_SIZE), result.size, mirror=False, mark_scale=mark_scale
    )
    rings = build_rings(canvas, result, steady=True)
    cue_colours = get_cue_colours(result)
    context = DrawContext(result, OverlayStyle(), rings, cue_colours, labels, is_steady=True)
    draw_rings(canvas, context)
    draw_legend(canvas, result, cue_colours=cue_colours)
    pixels_without_pies = canvas.pixels.copy()
    draw_pie_charts(canvas, context)
    unchanged_mask = cv2.inRange(canvas.pixels, pixels_without_pies, pixels_without_pies)

    ring_mask = np.zeros(canvas.pixels.shape[:2], np.uint8)
    for ring in rings[:SCORED_RING_COUNT]:
        centre = round(ring.x), round(ring.y)
        cv2.circle(ring_mask, centre, round(ring.radius), (255,), cv2.FILLED)
    covered_mask = cv2.subtract(ring_mask, unchanged_mask)
    return cv2.countNonZero(covered_mask), cv2.countNonZero(ring_mask)


def measure_covered_fraction(profile: str, mark_scale: float) -> tuple[float, float]:
    """Return the fraction of the rings' area under pies, for `profile` at `mark_scale`.

    The first value is over all frames, and the second is that of the worst frame.
    """
    pixel_counts = []
    for clip_name in PERSON_ANNOTATIONS:
        attention = Attention(profile)
        labels = Labels()
        with open_source(get_clip_path(clip_name)) as source:
            for frame in source:
                result = attention.process(frame)
                pixel_counts.append(count_covered_pixels(frame, result, labels, mark_scale))
    counts = np.array(pixel_counts)  # (frames, 2)
    covered_counts = counts[:, 0]
    ring_counts = counts[:, 1]
    return covered_counts.sum() / ring_counts.sum(), (covered_counts / ring_counts.clip(1)).max()


@click.command(help=__doc__)
def main() -> None:
    """Print the covered area for two profiles, at the normal and the large mark scale."""
    rows = []
    for profile in ("live", "classic"):
        for mark_scale in (1.0, 1.7):
            mean_fraction, max_fraction = measure_covered_fraction(profile, mark_scale)
            label = f"{profile}, mark_scale={mark_scale}"
            rows.append((label, 100 * mean_fraction, 100 * max_fraction))
    print_table("The first three rings' area under pies", ("", "%", "worst frame, %"), rows)


if __name__ == "__main__":
    main()
