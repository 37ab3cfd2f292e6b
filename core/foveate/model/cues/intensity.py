"""The intensity cue."""

from foveate.kernels.grid import Float32Array
from foveate.model.cues.base import Cue, Feature
from foveate.model.features import INTENSITY_CHANNEL, FeaturePyramids
from foveate.model.inputs import PreprocessedFrame


class Intensity(Cue):
    """Centre-surround contrast of intensity ([N] eq. 1; see docs/papers.md)."""

    name = "intensity"
    rgb = (0, 0, 0)
    description = "brighter or darker than its surroundings"
    features = (Feature("bright-dark", ("bright", "dark")),)
    # Moving shadows and highlights have intensity contrast too. Chosen on the training clips.
    modulation_gain = 0.8

    def compute_scale_maps(
        self, feature_pyramids: FeaturePyramids, frame: PreprocessedFrame, scale_maps: Float32Array
    ) -> None:
        """Write the intensity contrast of `feature_pyramids` to `scale_maps`; `frame` is unused."""
        channels = slice(INTENSITY_CHANNEL, INTENSITY_CHANNEL + 1)
        feature_pyramids.compute_signed_contrast(self.name, channels, scale_maps)
