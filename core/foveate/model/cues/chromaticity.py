"""The chromaticity cue. docs/papers.md cites [N]."""

from foveate.kernels.grid import Float32Array
from foveate.model.cues.base import Cue, Feature
from foveate.model.features import BLUE_YELLOW_CHANNEL, RED_GREEN_CHANNEL, FeaturePyramids
from foveate.model.inputs import PreprocessedFrame


class Chromaticity(Cue):
    """Centre-surround contrast of the red-green and blue-yellow opponencies ([N] eq. 1)."""

    name = "chromaticity"
    rgb = (230, 40, 40)
    description = "another colour than its surroundings"
    features = (Feature("red-green", ("red", "green")), Feature("blue-yellow", ("blue", "yellow")))
    # Of all that moves, coloured objects are fixated most. Chosen on the training clips.
    modulation_gain = 1.3

    def compute_scale_maps(
        self, feature_pyramids: FeaturePyramids, frame: PreprocessedFrame, scale_maps: Float32Array
    ) -> None:
        """Write the colour contrast of `feature_pyramids` to `scale_maps`; `frame` is unused."""
        channels = slice(RED_GREEN_CHANNEL, BLUE_YELLOW_CHANNEL + 1)
        feature_pyramids.compute_signed_contrast(self.name, channels, scale_maps)
