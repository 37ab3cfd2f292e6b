"""The lead-in: the frames before a seek's target or a still frame, which refill the history."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from foveate.frame import AVERAGING_SECONDS, Frame
from foveate.imaging.dynamic_range import StreamScaler
from foveate.model.config import ModelConfig
from foveate.model.exclusion import IgnoredAreas
from foveate.model.inputs import ImageLike, PreprocessedFrame
lazy from foveate.model.pipeline import preprocess_frame

#: The previous frame, or the last few, oldest first.
type PreviousFrames = ImageLike | Sequence[ImageLike] | None
#: Consecutive frames, oldest first, each with its time in seconds if that is known.
type LeadIn = Sequence[tuple[PreprocessedFrame, float | None]]


def preprocess_lead_in(
    previous: PreviousFrames,
    is_rgb: bool,
    config: ModelConfig,
    ignored_areas: IgnoredAreas,
    scaler: StreamScaler,
) -> LeadIn:
    """Preprocess `previous` for the cues of `config` that use history. Without any, it is empty.

    `is_rgb`, `ignored_areas` and `scaler` are as for `preprocess_frame`.
    """
    if previous is None or not config.history_cues:
        return []
    recent_config = replace(config, cues=config.history_cues)
    # Only motion reads the older frames, so they need no network.
    older_config = replace(config, cues=())
    frames: Sequence[Any] = previous if isinstance(previous, list | tuple) else [previous]
    times = [frame.time if isinstance(frame, Frame) else None for frame in frames]
    lead_in = []
    for frame, time in zip(frames, times, strict=True):
        frame_config = recent_config
        if time is not None and times[-1] is not None and times[-1] - time > AVERAGING_SECONDS:
            frame_config = older_config
        preprocessed = preprocess_frame(frame, is_rgb, None, frame_config, ignored_areas, scaler)
        lead_in.append((preprocessed, time))
    return lead_in
