"""The objects cue."""

import cv2
import numpy as np

from foveate.io.progress import ProgressCallback
from foveate.kernels.grid import Float32Array, Grid
from foveate.model.cues.base import Cue, Feature
from foveate.model.cues.objects.download import needs_backbone_download
from foveate.model.cues.objects.network import load_network
from foveate.model.features import FeaturePyramids
from foveate.model.inputs import FrameInput, PreprocessedFrame


class Objects(Cue):
    """The network's fixation density. It responds to faces and text, which contrast misses."""

    name = "objects"
    rgb = (255, 195, 40)
    description = "a face, text or an object that people tend to look at"
    features = (Feature("things"),)
    is_multiscale = False
    uses_history = True
    needs_network = True
    # A face attracts gaze at rest too. Multiplied by motion, it would flicker as the person moves.
    modulation_gain = 0.0

    def needs_download(self) -> bool:
        """Return whether the network's backbone would have to be downloaded."""
        return needs_backbone_download()

    def load_resources(self, progress: ProgressCallback | None) -> None:
        """Load the network. A download of its backbone reports bytes to `progress`."""
        load_network(progress)

    def extract_features(self, frame_input: FrameInput, grid: Grid) -> Float32Array:
        """Return the fixation density of `frame_input`, at `grid.map_size`."""
        assert frame_input.network_output is not None
        return np.asarray(cv2.resize(frame_input.network_output.density, grid.map_size))

    def compute_scale_maps(
        self, feature_pyramids: FeaturePyramids, frame: PreprocessedFrame, scale_maps: Float32Array
    ) -> None:
        """Write the density of `frame` to `scale_maps`, masked by `feature_pyramids`."""
        feature_pyramids.write_single_scale_map(frame.cue_maps[self.name], scale_maps)
