"""Feature pyramids ([N] 2.1), and the centre-surround contrast that makes scale maps ([N] eq. 1).

docs/papers.md cites [N], and `kernels/grid.py` describes the memory layout of pyramids.
`Settings.contrast` selects the measure: "difference" is the papers' difference of Gaussians, and
"all-sides" is described in `kernels.contrast`.
"""

from collections.abc import Mapping

import numpy as np

from foveate.kernels.grid import FEATURE_COUNT, Float32Array, Grid, allocate_pyramids, get_level
from foveate.model.cue_parameters import CueParameters
from foveate.model.exclusion import ExclusionMask, compute_border_map
from foveate.model.inputs import PreprocessedFrame
from foveate.settings import Settings
lazy from foveate.kernels.colour import compute_opponencies
lazy from foveate.kernels.contrast import compute_contrast_maps
lazy from foveate.kernels.masking import detect_letterbox
lazy from foveate.kernels.oriented import RING_BUFFER_ROW_COUNT
lazy from foveate.kernels.pyramid import (
    apply_band_pass,
    build_pyramids,
    pad_pyramid_edges,
    rectify_bands,
)

# Indices into `FeaturePyramids.pyramids`.
INTENSITY_CHANNEL = 0
RED_GREEN_CHANNEL = 1
BLUE_YELLOW_CHANNEL = 2
# Each channel has a positive and a negative polarity.
_POLARITY_COUNT = 2 * FEATURE_COUNT

# Damped opponencies are divided by this plus the intensity (0..1). Divided by the intensity alone,
# sensor noise in dark areas has the highest chromaticity in the frame.
OPPONENCY_DAMPING = 0.5
# Undamped opponencies are 0 below this intensity (0..1).
_MIN_HUE_INTENSITY = 0.1


class FeaturePyramids:
    """One frame's feature pyramids on `grid`, and the operations that turn them into scale maps.

    Every frame reuses the buffers. A cue may overwrite any buffer except `pyramids` during its
    `compute_scale_maps`, and must not expect to find another cue's values there.

    Each method's `scale_maps` is its output: one pyramid on `grid.map_levels` per feature.

    Attributes:
        grid: The working grid.
        pyramids: Gaussian pyramids of intensity and the two opponencies, on `grid.levels`.
        settings: The settings of the loaded frame.
        cue_parameters: The fitted constants of the loaded frame, by cue name.
        exclusion_mask: The loaded frame's letterbox and ignored areas, or None if it has neither.
        scratch_pyramid: A stack of one pyramid on `grid.levels`.
        band_pass_pyramid: One pyramid on `grid.levels`.
        ring_buffer: The row buffer of the orientation filters.
        scratch_maps: A stack of six pyramids on `grid.map_levels`.
    """

    settings: Settings
    cue_parameters: Mapping[str, CueParameters]

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.pyramids = allocate_pyramids(FEATURE_COUNT, grid.levels)
        self.scratch_pyramid = allocate_pyramids(1, grid.levels)
        self.exclusion_mask: ExclusionMask | None = None
        self.band_pass_pyramid = allocate_pyramids(1, grid.levels)[0]
        ring_levels = np.array([(0, RING_BUFFER_ROW_COUNT, grid.width)])
        self.ring_buffer = allocate_pyramids(1, ring_levels)[0]
        self.scratch_maps = allocate_pyramids(_POLARITY_COUNT, grid.map_levels)
        self._default_border_map = compute_border_map(np.zeros(grid.map_size[::-1], bool))
        self._reconstruction_input = allocate_pyramids(_POLARITY_COUNT, grid.map_levels[1:2])
        self._reconstruction_output = allocate_pyramids(_POLARITY_COUNT, grid.map_levels[1:2])

    def load_frame(
        self,
        frame: PreprocessedFrame,
        settings: Settings,
        cue_parameters: Mapping[str, CueParameters],
    ) -> None:
        """Build the pyramids of `frame`, with its letterbox and ignored areas inpainted.

        `settings` and `cue_parameters` are stored for the cues to read.
        """
        self.settings = settings
        self.cue_parameters = cue_parameters
        if settings.opponency == "damped":
            damping = OPPONENCY_DAMPING
            min_intensity = 0.0
        else:
            damping = 0.0
            min_intensity = _MIN_HUE_INTENSITY
        cells, to_bgr = frame.downsampled
        compute_opponencies(cells, to_bgr, damping, min_intensity, self.pyramids)

        grid = self.grid
        letterbox = detect_letterbox(self.pyramids[INTENSITY_CHANNEL], grid.height, grid.width)
        if frame.ignored_mask is None and letterbox == (0, 0):
            self.exclusion_mask = None
        else:
            mask = self.exclusion_mask
            if (
                mask is None
                or mask.ignored_mask is not frame.ignored_mask
                or mask.letterbox != letterbox
            ):
                mask = ExclusionMask(grid, frame.ignored_mask, letterbox)
                self.exclusion_mask = mask
            mask.inpaint_pyramids(self.pyramids)
        build_pyramids(self.pyramids, grid.levels)

    def compute_signed_contrast(
        self, cue_name: str, channels: slice, scale_maps: Float32Array
    ) -> None:
        """Write the contrast of `pyramids[channels]`, with the parameters of the cue `cue_name`.

        With one pyramid per channel, `scale_maps` gets the magnitude. With two, it gets the
        positive and the negative polarity.
        """
        self._compute_contrast(cue_name, self.pyramids[channels], scale_maps, signed=True)

    def compute_scratch_contrast(self, cue_name: str, scale_maps: Float32Array) -> None:
        """Write to `scale_maps` the positive contrast of the first level of `scratch_pyramid`.

        The parameters are those of the cue `cue_name`.
        """
        build_pyramids(self.scratch_pyramid[:1], self.grid.levels)
        self._compute_contrast(cue_name, self.scratch_pyramid[:1], scale_maps, signed=False)

    def _compute_contrast(
        self, cue_name: str, pyramids: Float32Array, scale_maps: Float32Array, *, signed: bool
    ) -> None:
        """Apply the contrast measure that the settings select to pyramids on `grid.levels`."""
        grid = self.grid
        maps_per_pyramid = len(scale_maps) // len(pyramids)
        if self.settings.contrast == "difference":
            split = self.settings.rectification == "split"
            for index, pyramid in enumerate(pyramids):
                apply_band_pass(pyramid, grid.levels, self.band_pass_pyramid)
                outputs = scale_maps[index * maps_per_pyramid : (index + 1) * maps_per_pyramid]
                rectify_bands(self.band_pass_pyramid, grid.levels, split, outputs, grid.map_levels)
            return

        parameters = self.cue_parameters[cue_name]
        # The second level of `pyramids` has the saliency map's size, and starts at this row.
        top_row = grid.height
        if signed and maps_per_pyramid == 1:
            polarities = self.scratch_maps[: 2 * len(scale_maps)]
            self.compute_all_sides_contrast(parameters, pyramids, top_row, polarities, signed=True)
            np.add(polarities[::2], polarities[1::2], out=scale_maps)
            pad_pyramid_edges(scale_maps, grid.map_levels)
        else:
            self.compute_all_sides_contrast(
                parameters, pyramids, top_row, scale_maps, signed=signed
            )

    def compute_all_sides_contrast(
        self,
        parameters: CueParameters,
        sources: Float32Array,
        top_row: int,
        scale_maps: Float32Array,
        *,
        signed: bool = False,
    ) -> None:
        """Write the all-sides contrast of feature maps that have the saliency map's size.

        Args:
            parameters: The cue's fitted constants.
            sources: A stack of pyramids, each of which contains one feature map.
            top_row: The row of each pyramid at which its feature map starts.
            scale_maps: The output: one pyramid per source, or two if `signed`.
            signed: Whether to compute the negative polarity as well as the positive one.
        """
        mask = self.exclusion_mask
        compute_contrast_maps(
            sources,
            top_row,
            signed,
            parameters.detail,
            mask.border_map if mask else self._default_border_map,
            self._reconstruction_input,
            self._reconstruction_output,
            scale_maps,
            self.grid.map_levels,
        )

    def write_single_scale_map(self, values: Float32Array, scale_maps: Float32Array) -> None:
        """Copy `values`, of the saliency map's shape, to the first level of `scale_maps[0]`.

        Excluded cells are set to 0.
        """
        first_level = get_level(scale_maps[0], self.grid.map_levels[0])
        first_level[:] = values
        if self.exclusion_mask:
            first_level[self.exclusion_mask.saliency_mask] = 0
        pad_pyramid_edges(scale_maps, self.grid.map_levels[:1])
