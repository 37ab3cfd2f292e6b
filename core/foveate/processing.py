"""Run the model over a time range of a source."""

import copy
from collections.abc import Callable, Iterator

from foveate.attention import Attention
from foveate.frame import Frame
from foveate.media.source import Source, check_frame_step
from foveate.result import Result


def process_source(
    attention: Attention,
    source: Source,
    start: float = 0.0,
    end: float | None = None,
    every: int = 1,
    *,
    on_frame: Callable[[Frame], object] | None = None,
) -> Iterator[tuple[Frame, Result]]:
    """Yield (frame, result) for the frames of `source` with `start <= time < end`.

    A copy of `attention` does the processing. It is restarted with the lead-in, the frames just
    before `start`, so the first saliency map equals that of processing the whole source.

    Args:
        attention: The model. It is not modified.
        source: An open source, seekable or live.
        start: The start time in seconds. It is ignored for a still image.
        end: The end time in seconds, or None for no limit. It is ignored for a still image.
        every: The frame step: one frame in this many is yielded. If a cue compares frames, the
            others are processed too, and a restart among them sets the next result's `restarted`.
        on_frame: Called with each frame before it is processed, to report progress. An exception
            that it raises ends the iteration.

    Examples:
        >>> from foveate import Attention, stimuli
        >>> from foveate.media import ArraySource
        >>> source = ArraySource([stimuli.two_discs()] * 10, rate=10)
        >>> [frame.index for frame, _ in process_source(Attention(), source, start=0.5, every=2)]
        [5, 7, 9]
    """
    check_frame_step(every)
    if source.still:
        start = 0.0
        end = None
    attention = copy.deepcopy(attention)
    lead_in = None
    if source.seekable and attention.compares_frames:
        indices = source.get_index_range(start, end)
        if indices and indices.start > 0:
            lead_in = source.lead_in(indices.start)
    attention.restart(lead_in, new_source=True)

    read_step = 1 if attention.compares_frames else every
    yield_step = every if attention.compares_frames else 1
    has_restarted = False
    for processed_count, frame in enumerate(source.between(start, end, read_step)):
        if on_frame is not None:
            on_frame(frame)
        result = attention.process(frame)
        has_restarted = has_restarted or result.restarted
        if processed_count % yield_step == 0:
            result.restarted = has_restarted
            has_restarted = False
            yield frame, result
