"""Run the `objects` cue's neural network on a frame of any size.

The network predicts a density: the relative probability of a fixation at each position. A stage is
the feature map after one group of its backbone's layers. See `architecture.py` and docs/gaze.md.
"""

from dataclasses import replace

from foveate.frame import YuvPlanes
from foveate.model.cues.objects.network import predict_density
from foveate.model.cues.objects.tiling import Size, compute_window_layout
from foveate.model.inputs import PixelData
from foveate.model.network_output import NetworkOutput, StageFeatureMap
lazy from foveate.kernels.colour import convert_to_bgr_planes
lazy from foveate.kernels.downsample import downsample_area

# This many frame rows per row of the network's input give nearly the same map as all rows do.
_MIN_ROWS_PER_INPUT_ROW = 1.75
# At least one frame row in this many is read.
_MAX_ROW_STEP = 3


def run_network(pixels: PixelData, frame_size: Size, *, rgb: bool) -> NetworkOutput:
    """Run the network on each window of a frame, and blend the outputs.

    Args:
        pixels: The frame's validated pixels.
        frame_size: The frame's (width, height) in pixels.
        rgb: Whether the channels of `pixels` are in RGB order instead of BGR.

    Returns:
        The density and the stages over the whole frame. `NetworkOutput` gives their shapes.
    """
    layout = compute_window_layout(frame_size)
    scaled_width, scaled_height = layout.scaled_size
    subsampled = _subsample_rows(pixels, scaled_height)
    downsampled = downsample_area(subsampled, (scaled_height, scaled_width), rgb=rgb)
    windows = layout.extract_windows(convert_to_bgr_planes(downsampled))
    outputs_by_window = [predict_density(window) for window in windows]
    # A window's outputs are its density and then its stages, each (channels, rows, columns).
    blended_outputs = [
        layout.blend_windows([outputs[output_index] for outputs in outputs_by_window])
        for output_index in range(len(outputs_by_window[0]))
    ]
    density = blended_outputs[0]
    stage_values = blended_outputs[1:]
    if layout.window_count > 1:  # Blending does not preserve the mean of 1.
        density /= density.mean()

    frame_width, frame_height = frame_size
    # The centre of the first input pixel, in frame pixels.
    origin = ((frame_width / scaled_width - 1) / 2, (frame_height / scaled_height - 1) / 2)
    stages = []
    for values in stage_values:
        _, row_count, column_count = values.shape
        spacing = (frame_width / column_count, frame_height / row_count)
        stages.append(StageFeatureMap(values, origin, spacing))
    return NetworkOutput(density[0], tuple(stages))


def _subsample_rows(pixels: PixelData, input_height: int) -> PixelData:
    """Return every second or third row of a large frame, since reading it is much of the cost."""
    rows = pixels.y if isinstance(pixels, YuvPlanes) else pixels
    step = int(len(rows) / input_height / _MIN_ROWS_PER_INPUT_ROW)
    step = min(max(step, 1), _MAX_ROW_STEP)
    # Take the middle row of each group of `step`, so that the image shifts as little as possible.
    rows = rows[(step - 1) // 2 :: step]
    return replace(pixels, y=rows) if isinstance(pixels, YuvPlanes) else rows
