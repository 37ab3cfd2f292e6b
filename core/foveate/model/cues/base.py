"""The interface between the pipeline and a cue."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foveate.io.progress import ProgressCallback
from foveate.kernels.grid import Float32Array, Grid
from foveate.model.features import FeaturePyramids
from foveate.model.inputs import FrameInput, PreprocessedFrame


@dataclass(frozen=True, slots=True)
class Feature:
    """One feature of a cue.

    Attributes:
        name: The feature's name in weights, shares and maps.
        polarity_names: For a signed feature, the names of its positive and negative polarity.
            They replace it when `Settings.rectification` is "split".
    """

    name: str
    polarity_names: tuple[str, ...] = ()


class Cue(ABC):
    """One source of saliency, with its own map, weight, share and output column.

    `load_resources` is called by `Attention.prepare`, if at all. For each frame, the pipeline then
    calls these methods in order:

    1. `extract_features`, while the full-resolution frame is available.
    2. `aggregate_history`, if `uses_history` is set and the frame is part of a sequence.
    3. `compute_scale_maps`. It is called again whenever the frame is fused again, such as for
       `Result.maps` or with other weights.

    Steps 1 and 2 pass their results on by return value. A cue stores nothing between calls and
    reads nothing that another cue wrote. So the order of the cues does not matter, and threads
    can share one instance.

    Attributes:
        name: The cue's name in settings and outputs.
        rgb: Its colour in overlays and reports.
        description: A phrase that says what the cue responds to, for the user.
        features: Its features.
        is_multiscale: Whether each feature has six scales. A single-scale cue is not weighted by
            its competing peaks, but by the ratio of its peak to its mean.
        is_temporal: Whether its map is the response of `estimate_motion`, which replaces
            steps 1 and 2. This requires `uses_history`.
        uses_history: Whether its map is aggregated over the last `frame.AVERAGING_SECONDS`.
        needs_network: Whether it reads `FrameInput.network_output`, from the neural network.
        is_top_down: Whether its map is scaled by the sum of the other cues' peaks in the frame.
            Such a cue has no average of maxima, and adaptation does not change its weight.
        is_modulating: Whether its map multiplies the other bottom-up cues, instead of being added
            to them; see `foveate.model.modulation`. At most one cue may set this.
        modulation_gain: The factor on the modulating cue where it multiplies this cue's map. At 0,
            and for a top-down cue, the map is only added.
        target_radius: The radius of a top-down cue's target, as a fraction of sqrt(frame area).
    """

    name: str
    rgb: tuple[int, int, int]
    description: str
    features: tuple[Feature, ...]
    is_multiscale = True
    is_temporal = False
    uses_history = False
    needs_network = False
    is_top_down = False
    is_modulating = False
    modulation_gain = 1.0
    target_radius = 0.0

    def __repr__(self) -> str:
        return f"<cue {self.name}>"

    def get_feature_names(self, *, split: bool) -> tuple[str, ...]:
        """Return the features' names. With `split`, a signed feature gives its two polarities."""
        names: list[str] = []
        for feature in self.features:
            if split and feature.polarity_names:
                names.extend(feature.polarity_names)
            else:
                names.append(feature.name)
        return tuple(names)

    def needs_download(self) -> bool:
        """Return whether `load_resources` would download a file."""
        return False

    def load_resources(self, progress: ProgressCallback | None) -> None:  # noqa: B027
        """Load what the cue needs for its first frame. A download reports bytes to `progress`."""

    def extract_features(self, frame_input: FrameInput, grid: Grid) -> Float32Array | None:
        """Return a map of `frame_input`, resampled for `grid`, to store in the frame's `cue_maps`.

        The default, None, suits a cue that needs only the feature pyramids.
        """
        return None

    def aggregate_history(self, history: Sequence[Float32Array]) -> Float32Array:
        """Return the map to store in the frame's `cue_maps`: by default, the mean of `history`.

        `history` has at least one result of `extract_features`, oldest first.
        """
        return np.asarray(sum(history[1:], history[0]) / len(history), np.float32)

    @abstractmethod
    def compute_scale_maps(
        self, feature_pyramids: FeaturePyramids, frame: PreprocessedFrame, scale_maps: Float32Array
    ) -> float | None:
        """Write the cue's scale maps.

        Args:
            feature_pyramids: The frame's pyramids, with scratch buffers and contrast operations.
            frame: The frame. `frame.cue_maps` holds the result of the earlier steps, if any.
            scale_maps: The output: one pyramid on `grid.map_levels` per feature.

        Returns:
            The factor from the written values to their true values, or None if it is always 1.
        """
