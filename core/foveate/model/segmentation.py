"""Segmentation of the object at a spot, by the passes of `cell_classifier`.

A spot in the box of a moving track takes one pass around that box. Any other takes two, from
coarse to fine. `scripts/fit_segmentation.py` trains a classifier for each of the three passes.
"""

import threading
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate.io.assets import get_asset_path
from foveate.kernels.grid import BoolArray, Float32Array
from foveate.model.cell_classifier import (
    WINDOW_SIDE,
    Lattice,
    Prior,
    SpotInputs,
    WindowBuffers,
    allocate_window_buffers,
    classify_window,
)
from foveate.model.cues.motion import Motion
from foveate.model.inputs import PreprocessedFrame
from foveate.model.window import Window

CLASSIFIERS_PATH = get_asset_path("segmentation.npy")

# The side of the coarse window, in spot radii. A spot often covers only a part of its object, such
# as a person's face.
_COARSE_WINDOW_RADII = 32
# The fine window is this multiple of the coarse result's box, plus this many spot radii.
_FINE_WINDOW_GROWTH = 1.7
_FINE_MARGIN_RADII = 2
# Likewise for the box of a moving track, which can be much smaller than a large, uniform object.
_MOVING_WINDOW_GROWTH = 2.5
_MOVING_MARGIN_RADII = 4
_MIN_RADIUS_CELLS = 2
# A spot belongs to a track's box within this many box sizes of its centre. The edge is at 0.5.
_MAX_MOTION_BOX_OFFSET = 0.7
# The prior of a box is a map of this multiple of its size.
_BOX_PRIOR_SCALE = 3
_NO_MOTION = np.zeros((1, 1), np.float32)

_BOX_OUTLINE_POINT_COUNT = 48
# The superellipse exponent of a box's outline: 1 gives an ellipse, and 0 a rectangle.
_BOX_OUTLINE_EXPONENT = 0.6


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.buffers = allocate_window_buffers()


_thread_state = _ThreadState()


class Classifiers(NamedTuple):
    """The weights of the `coarse`, the `fine` and the `moving` pass, each of `WEIGHTS_SHAPE`."""

    coarse: Float32Array
    fine: Float32Array
    moving: Float32Array


class MotionBox(NamedTuple):
    """The `box` of a moving track, and its mean `evidence` of motion, from -1 to 1."""

    box: Window
    evidence: float


class Segmentation(NamedTuple):
    """The result of one pass. Its arrays are valid until the calling thread runs another pass.

    Attributes:
        window: The window that was sampled.
        buffers: The features and the foreground probabilities of its cells.
        contour: The object's contour: shape (points, 2), as (x, y) in frame pixels.
        box: The contour's bounding box.
    """

    window: Window
    buffers: WindowBuffers
    contour: Float32Array
    box: Window


class SpotSegmenter:
    """Segments the object at one spot.

    Args:
        frame: The frame that contains the spot.
        saliency: The frame's saliency map.
        x: The spot's x, in frame pixels.
        y: The spot's y, in frame pixels.
        radius: The spot's radius, in frame pixels.
    """

    def __init__(
        self, frame: PreprocessedFrame, saliency: Float32Array, x: float, y: float, radius: float
    ) -> None:
        self._frame_size = frame.size
        self._spot = SpotInputs(
            *frame.downsampled,
            saliency,
            frame.cue_maps.get(Motion.name, _NO_MOTION),
            (float(frame.size[0]), float(frame.size[1])),
            (float(x), float(y)),
            max(float(radius), _MIN_RADIUS_CELLS * frame.cell_side),
        )

    def segment(self, classifiers: Classifiers, motion_box: MotionBox | None) -> Segmentation:
        """Run the passes of `classifiers`. `motion_box` is that of the spot, if it has one."""
        if motion_box is not None:
            return self.run_moving_pass(classifiers.moving, motion_box)
        return self.run_fine_pass(classifiers.fine, self.run_coarse_pass(classifiers.coarse))

    def run_coarse_pass(self, weights: Float32Array) -> Segmentation:
        """Segment a large window around the spot, by the classifier `weights`."""
        x, y = self._spot.position
        radius = self._spot.radius
        prior = self._build_box_prior(Window(x, y, 2 * radius, 2 * radius), 0.0)
        return self._run_pass(weights, prior, 0, _COARSE_WINDOW_RADII)

    def run_fine_pass(self, weights: Float32Array, coarse: Segmentation) -> Segmentation:
        """Refine `coarse`, the last pass of this thread, by the classifier `weights`."""
        box = coarse.box
        lattice = self._compute_lattice(coarse.window)
        prior = Prior(coarse.buffers.probabilities, lattice, box[:2], box[2:], 0.0)
        return self._run_pass(weights, prior, _FINE_WINDOW_GROWTH, _FINE_MARGIN_RADII)

    def run_moving_pass(self, weights: Float32Array, motion_box: MotionBox) -> Segmentation:
        """Segment a window around `motion_box`, by the classifier `weights`."""
        prior = self._build_box_prior(*motion_box)
        return self._run_pass(weights, prior, _MOVING_WINDOW_GROWTH, _MOVING_MARGIN_RADII)

    def _compute_lattice(self, window: Window) -> Lattice:
        return window.compute_lattice(WINDOW_SIDE, self._frame_size, self._frame_size)

    def _build_box_prior(self, box: Window, evidence: float) -> Prior:
        lattice = self._compute_lattice(box.scale(_BOX_PRIOR_SCALE))
        return Prior(_compute_box_probabilities(), lattice, box[:2], box[2:], evidence)

    def _run_pass(
        self, weights: Float32Array, prior: Prior, growth: float, margin_radii: float
    ) -> Segmentation:
        """Classify a window of `growth` times the box of `prior`, plus `margin_radii`."""
        margin = margin_radii * self._spot.radius
        width, height = prior.size
        window = Window(*prior.centre, growth * width + margin, growth * height + margin)
        window = window.clip(self._frame_size)
        buffers = _thread_state.buffers
        point_count, (left, top), (right, bottom) = classify_window(
            self._spot, prior, self._compute_lattice(window), weights, buffers
        )
        box = Window.from_box(left, top, right - left + 1, bottom - top + 1)
        return Segmentation(window, buffers, buffers.contour[:point_count], box)


@cache
def load_classifiers() -> Classifiers:
    """Return the built-in classifiers."""
    return Classifiers(*np.load(CLASSIFIERS_PATH))


def find_motion_box(motion_boxes: Iterable[MotionBox], x: float, y: float) -> MotionBox | None:
    """Return the one of `motion_boxes` in which (`x`, `y`) is most central, or None if in none."""
    best_motion_box = None
    best_offset = _MAX_MOTION_BOX_OFFSET
    for motion_box in motion_boxes:
        box = motion_box.box
        offset = max(abs(x - box.x) / box.width, abs(y - box.y) / box.height)
        if offset < best_offset:
            best_motion_box = motion_box
            best_offset = offset
    return best_motion_box


def compute_box_outline(box: Window) -> Float32Array:
    """Return the (x, y) points of a rounded contour through the outermost pixels of `box`."""
    half_size = ((box.width - 1) / 2, (box.height - 1) / 2)
    return np.asarray(_compute_unit_superellipse() * half_size + (box.x, box.y), np.float32)


def rasterize_contour(contour: Float32Array, size: tuple[int, int]) -> BoolArray:
    """Return a mask of `size` (width, height) that is True inside the (x, y) points `contour`."""
    mask = np.zeros(size[::-1], np.uint8)
    cv2.fillPoly(mask, [np.rint(contour).astype(np.int32)], 1)
    return mask.view(np.bool_)


@cache
def _compute_unit_superellipse() -> NDArray[Any]:
    phasors = np.exp(2j * np.pi * np.arange(_BOX_OUTLINE_POINT_COUNT) / _BOX_OUTLINE_POINT_COUNT)
    circle = np.column_stack([phasors.real, phasors.imag])
    return np.asarray(np.sign(circle) * abs(circle) ** _BOX_OUTLINE_EXPONENT)


@cache
def _compute_box_probabilities() -> Float32Array:
    """Return the prior of a box: 1 at its centre, and 0.5 on its inscribed ellipse."""
    offsets = _BOX_PRIOR_SCALE * ((2 * np.arange(WINDOW_SIDE) + 1) / WINDOW_SIDE - 1)
    return np.asarray(1 / (1 + np.hypot(offsets, offsets[:, None]) ** 6), np.float32)
