"""Calibrates the model on segments of the open source."""

from collections.abc import Iterator

from foveate import Attention, Frame
from foveate.media import Source
from foveate_app.player.background.jobs import BackgroundJob
from foveate_app.player.playback.frame_reader import FrameReader

# A long file is calibrated on segments of consecutive frames, within which motion can be measured.
CALIBRATION_SEGMENT_COUNT = 20
CALIBRATION_SEGMENT_FRAMES = 50


def calibrate_on_source(
    job: BackgroundJob, reader: FrameReader, attention: Attention
) -> tuple[dict[str, float], str]:
    """Measure each cue's average of maxima, on segments that are evenly spaced over a source.

    Args:
        job: Receives the progress.
        reader: Identifies the source.
        attention: The model to calibrate.

    Returns:
        The new value of `Attention.calibration`, and a status message.
    """
    with reader.source_factory.open() as source:
        calibration = attention.calibrate(_read_calibration_frames(job, source))
    message = f"Calibrated on {calibration.frame_count} frames."
    if calibration.absent_cues:
        message += f" Nearly absent here, and left unchanged: {', '.join(calibration.absent_cues)}."
    return dict(attention.calibration), message


def _read_calibration_frames(job: BackgroundJob, source: Source) -> Iterator[Frame]:
    frame_count = source.frame_count or 1
    segment_stride = max(frame_count // CALIBRATION_SEGMENT_COUNT, CALIBRATION_SEGMENT_FRAMES)
    for start_index in range(0, frame_count, segment_stride):
        for frame in source.frames(start_index, start_index + CALIBRATION_SEGMENT_FRAMES):
            job.report_progress(frame.index, frame_count)
            yield frame
