"""The motion cue: the contrast of the response that `tracking.motion_estimation` measures."""

import cv2
import numpy as np

from foveate.kernels.grid import Float32Array, get_level
from foveate.model.cues.base import Cue, Feature
from foveate.model.features import FeaturePyramids
from foveate.model.inputs import PreprocessedFrame
lazy from foveate.kernels.morphology import apply_closing


class Motion(Cue):
    """Recent motion in the scene, after compensation for camera motion and illumination."""

    name = "motion"
    rgb = (60, 140, 255)
    description = "moves against its background"
    features = (Feature("change"),)
    is_temporal = True
    uses_history = True
    is_modulating = True

    def compute_scale_maps(
        self, feature_pyramids: FeaturePyramids, frame: PreprocessedFrame, scale_maps: Float32Array
    ) -> None:
        """Write the contrast of the motion in `frame` to `scale_maps`, or 0 without a history."""
        response = frame.cue_maps.get(self.name)
        if response is None:
            scale_maps.fill(0)
            return

        if feature_pyramids.settings.contrast == "difference":
            grid = feature_pyramids.grid
            first_level = get_level(feature_pyramids.scratch_pyramid[0], grid.levels[0])
            first_level[:] = cv2.resize(response, grid.size)
            feature_pyramids.compute_scratch_contrast(self.name, scale_maps)
            return

        # A uniform object changes only along its edges. Closing joins them into one region.
        closed = np.empty_like(response)
        apply_closing(response, feature_pyramids.scratch_maps[0], closed)
        parameters = feature_pyramids.cue_parameters[self.name]
        response_pyramid = feature_pyramids.scratch_maps[:1]
        feature_pyramids.write_single_scale_map(closed, response_pyramid)
        feature_pyramids.compute_all_sides_contrast(parameters, response_pyramid, 0, scale_maps)
