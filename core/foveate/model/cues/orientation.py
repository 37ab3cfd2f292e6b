"""The orientation cue."""

from foveate.kernels.grid import SCALE_COUNT, Float32Array
from foveate.model.cues.base import Cue, Feature
from foveate.model.features import INTENSITY_CHANNEL, FeaturePyramids
from foveate.model.inputs import PreprocessedFrame
lazy from foveate.kernels.oriented import compute_orientation_energies
lazy from foveate.kernels.pyramid import apply_band_pass


class Orientation(Cue):
    """Oriented energy of band-pass intensity. 0 degrees is horizontal; 45 rises to the right."""

    name = "orientation"
    rgb = (160, 160, 160)
    description = "edges or stripes in a direction that is rare here"
    features = tuple(Feature(f"orientation-{degrees}") for degrees in (0, 45, 90, 135))

    def compute_scale_maps(
        self, feature_pyramids: FeaturePyramids, frame: PreprocessedFrame, scale_maps: Float32Array
    ) -> None:
        """Write the oriented energies of `feature_pyramids` to `scale_maps`; `frame` is unused."""
        grid = feature_pyramids.grid
        settings = feature_pyramids.settings
        is_all_sides = settings.contrast != "difference"
        if is_all_sides:
            # All-sides contrast takes the finest energy as its feature, and derives the scales.
            scale_count = 1
            energies = feature_pyramids.scratch_maps[: len(self.features)]
        else:
            scale_count = SCALE_COUNT
            energies = scale_maps

        levels = grid.levels[: scale_count + 1]
        bands = feature_pyramids.band_pass_pyramid
        apply_band_pass(feature_pyramids.pyramids[INTENSITY_CHANNEL], levels, bands)
        compute_orientation_energies(
            bands,
            levels,
            settings.cross_inhibition,
            feature_pyramids.ring_buffer,
            energies,
            grid.map_levels[:scale_count],
        )
        if is_all_sides:
            parameters = feature_pyramids.cue_parameters[self.name]
            feature_pyramids.compute_all_sides_contrast(parameters, energies, 0, scale_maps)
