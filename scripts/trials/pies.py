"""Accuracy of the shares of `live` on real clips, and the effect of its weights and adaptation."""

import math
from collections.abc import Sequence
from itertools import combinations, islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from foveate import Attention, Frame, Result, Spot, open_source
from foveate.kernels.grid import Float64Array
from scripts.support.synthetic_scenes import ADAPTIVE_MODES

MAX_FRAME_COUNT = 150  # from the start of each clip
MAX_FRAME_WIDTH = 640  # pixels
# Earlier frames are not scored, since the frame history and the weights are still settling.
SETTLING_SECONDS = 0.5
DOMINANT_SHARE = 0.9
# Two spots are the same if they are nearer than this fraction of the frame's width.
MATCH_DISTANCE_FRACTION = 0.05
# The ablations use this many frames of each clip, and this many spots of each frame.
ABLATION_FRAME_COUNT = 4
TOP_SPOT_COUNT = 3
LEAD_IN_FRAME_COUNT = 5
# To test the static cues' weights, one of them gets this weight, and motion keeps its uniform one.
FAVOURED_CUE_WEIGHT = 0.6


class PieMetrics(NamedTuple):
    """The metrics of one clip. All but `replaced_spot_count` are fractions or ratios.

    Attributes:
        motion_share: The mean share of motion, over all spots.
        dominated_fraction: The spots with a share over `DOMINANT_SHARE`, in the worst mode.
        shapley_error: The mean, over spots, of the largest |share - Shapley value| among the cues.
        greyscale_error: The mean |chromaticity's share - saliency lost on greyscale input|.
        weight_dependence: The frames whose first spot differs between favouring intensity and
            favouring chromaticity.
        replaced_spot_count: The mean number of the first three spots that `robust` replaces.
        overall_ratio: The mean of `overall` under `robust` over that of the generic model.
    """

    motion_share: float
    dominated_fraction: float
    shapley_error: float
    greyscale_error: float
    weight_dependence: float
    replaced_spot_count: float
    overall_ratio: float


def read_clip_frames(path: Path) -> list[Frame]:
    """Return the first `MAX_FRAME_COUNT` frames at `path`, at most `MAX_FRAME_WIDTH` wide."""
    frames = []
    with open_source(path) as source:
        for frame in islice(source, MAX_FRAME_COUNT):
            scale = min(MAX_FRAME_WIDTH / frame.image.shape[1], 1)
            image = cv2.resize(frame.image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            frames.append(Frame(np.asarray(image, np.uint8), frame.index, frame.time))
    return frames


def _process_frames(attention: Attention, frames: Sequence[Frame]) -> list[Result]:
    results = [attention.process(frame) for frame in frames]
    return [result for result in results if result.time - frames[0].time >= SETTLING_SECONDS]


def _process_with_favoured_cue(cue_name: str, frames: Sequence[Frame]) -> list[Result]:
    attention = Attention("live")
    motion_weight = attention.weights.cues["motion"]
    attention.set_weights(cues={cue_name: FAVOURED_CUE_WEIGHT, "motion": motion_weight})
    return _process_frames(attention, frames)


def _list_spots(results: Sequence[Result]) -> list[Spot]:
    return [spot for result in results for spot in result.spots]


def measure_dominated_fraction(results: Sequence[Result]) -> float:
    """Return the fraction of the spots in `results` that have a share over `DOMINANT_SHARE`."""
    largest_shares = np.array([max(spot.shares.values()) for spot in _list_spots(results)])
    return float(np.mean(largest_shares > DOMINANT_SHARE))


def count_replaced_spots(
    results: Sequence[Result], other_results: Sequence[Result], top: int
) -> float:
    """Return how many of the first `top` spots of `results` are not among `other_results`' first.

    The count is the mean over the frames.
    """
    replaced_count = 0
    for result, other_result in zip(results, other_results, strict=True):
        match_distance = MATCH_DISTANCE_FRACTION * result.size[0]
        other_positions = [(spot.x, spot.y) for spot in other_result.spots[:top]]
        for spot in result.spots[:top]:
            distances = [math.dist((spot.x, spot.y), position) for position in other_positions]
            if min(distances, default=math.inf) > match_distance:
                replaced_count += 1
    return replaced_count / len(results)


def _sample_saliency(
    cue_names: Sequence[str], frames: Sequence[Frame], spots: Sequence[Spot]
) -> Float64Array:
    """Return the saliency of `live` with only `cue_names`, at `spots` of the last of `frames`."""
    if not cue_names:
        return np.zeros(len(spots))
    result = Attention("live", cues=cue_names).look(frames[-1], frames[:-1])
    return np.array([result.explain(spot.x, spot.y).saliency for spot in spots])


def measure_shapley_error(frames: Sequence[Frame], result: Result) -> float:
    """Return `PieMetrics.shapley_error` for `result`, which is that of the last of `frames`.

    The Shapley values come from running the model with every subset of its cues.
    """
    cue_names = result.settings.cues
    spots = result.spots[:TOP_SPOT_COUNT]
    saliency_by_subset = {
        subset: _sample_saliency(subset, frames, spots)
        for size in range(len(cue_names) + 1)
        for subset in combinations(cue_names, size)
    }
    shapley_values = {name: np.zeros(len(spots)) for name in cue_names}
    for subset, saliency in saliency_by_subset.items():
        for name in subset:
            others = tuple(other for other in subset if other != name)
            # The fraction of all orders of the cues in which exactly `others` precede `name`.
            order_fraction = 1 / (len(subset) * math.comb(len(cue_names), len(subset)))
            shapley_values[name] += order_fraction * (saliency - saliency_by_subset[others])
    errors = [
        abs(values / saliency_by_subset[cue_names] - [spot.shares[name] for spot in spots])
        for name, values in shapley_values.items()
    ]
    return float(np.max(errors, axis=0).mean())


def _remove_colour(frame: Frame) -> Frame:
    grey = cv2.cvtColor(cv2.cvtColor(frame.image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    return Frame(np.asarray(grey, np.uint8), frame.index, frame.time)


def measure_greyscale_error(frames: Sequence[Frame], result: Result) -> float:
    """Return `PieMetrics.greyscale_error` for `result`, which is that of the last of `frames`."""
    cue_names = result.settings.cues
    spots = result.spots[:TOP_SPOT_COUNT]
    grey_saliency = _sample_saliency(cue_names, list(map(_remove_colour, frames)), spots)
    lost_fractions = 1 - grey_saliency / _sample_saliency(cue_names, frames, spots)
    return float(abs(lost_fractions - [spot.shares["chromaticity"] for spot in spots]).mean())


def measure_pie_metrics(frames: Sequence[Frame]) -> PieMetrics:
    """Return the metrics of `live` on the clip `frames`."""
    generic_results = _process_frames(Attention("live"), frames)
    results_by_mode = {
        mode: _process_frames(Attention("live", adaptation=mode), frames) for mode in ADAPTIVE_MODES
    }
    robust_results = results_by_mode["robust"]

    shapley_errors = []
    greyscale_errors = []
    for stop in np.linspace(LEAD_IN_FRAME_COUNT + 1, len(frames), ABLATION_FRAME_COUNT, dtype=int):
        excerpt = frames[stop - LEAD_IN_FRAME_COUNT - 1 : stop]
        result = Attention("live").look(excerpt[-1], excerpt[:-1])
        if result.spots:
            shapley_errors.append(measure_shapley_error(excerpt, result))
            greyscale_errors.append(measure_greyscale_error(excerpt, result))

    overall_ratios = [
        robust.overall / generic.overall
        for robust, generic in zip(robust_results, generic_results, strict=True)
    ]
    return PieMetrics(
        motion_share=float(
            np.mean([spot.shares["motion"] for spot in _list_spots(generic_results)])
        ),
        dominated_fraction=max(
            map(measure_dominated_fraction, (generic_results, *results_by_mode.values()))
        ),
        shapley_error=float(np.mean(shapley_errors)),
        greyscale_error=float(np.mean(greyscale_errors)),
        weight_dependence=count_replaced_spots(
            _process_with_favoured_cue("intensity", frames),
            _process_with_favoured_cue("chromaticity", frames),
            top=1,
        ),
        replaced_spot_count=count_replaced_spots(generic_results, robust_results, TOP_SPOT_COUNT),
        overall_ratio=float(np.mean(overall_ratios)),
    )
