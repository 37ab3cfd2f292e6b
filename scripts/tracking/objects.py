"""Provides the annotated clips, and collects foveate's tracks of moving objects."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from foveate import Attention, open_source
from foveate.frame import Image
from foveate.kernels.grid import Float64Array
from scripts.support.datasets import DATA_DIRECTORY
from scripts.tracking import pasted_objects
from scripts.tracking.metrics import OUTPUT_COLUMN_COUNT

#: The sequences that the tracker and the segmentation are fitted on. The others are held out.
TRAINING_SEQUENCE_NAMES = ("PETS09-S2L1", "ETH-Sunnyday")
_PASTED_CLIP_COUNT = 6


class AnnotatedClip(NamedTuple):
    """A clip's `frames`, their `ground_truth` as `score_tracks` takes it, and its `frame_rate`."""

    frames: list[Image]
    ground_truth: list[Float64Array]
    frame_rate: float


def read_sequence(name: str) -> AnnotatedClip:
    """Read the sequence `name` of the `tracks` data set."""
    directory = DATA_DIRECTORY / "tracks" / name
    with open_source(directory / "video.mp4") as source:
        frames = [frame.image for frame in source]
        frame_rate = source.rate
    assert frame_rate is not None
    table = np.loadtxt(directory / "tracks.csv", delimiter=",", skiprows=1)
    ground_truth = [table[table[:, 0] == index, 1:] for index in range(len(frames))]
    return AnnotatedClip(frames, ground_truth, frame_rate)


def render_test_clips(*, is_panning: bool) -> Iterator[AnnotatedClip]:
    """Yield the clips of pasted test objects, with a camera that `is_panning` or is fixed."""
    for seed in range(100, 100 + _PASTED_CLIP_COUNT):
        clip = pasted_objects.render_pasted_objects("test", seed, is_panning=is_panning)
        yield AnnotatedClip(clip.frames, clip.ground_truth, pasted_objects.FRAME_RATE)


def track_with_foveate(frames: Sequence[Image], frame_rate: float) -> list[Float64Array]:
    """Return the persistent, moving tracks of `live` in `frames`, at `frame_rate` per second."""
    attention = Attention("live")
    outputs = []
    for index, frame in enumerate(frames):
        tracks = attention.process(frame, index / frame_rate).tracks.values()
        rows = [
            (track.id, *track.box, *track.position)
            for track in tracks
            if track.persistent and track.moving
        ]
        outputs.append(np.reshape(rows, (-1, OUTPUT_COLUMN_COUNT)))
    return outputs
