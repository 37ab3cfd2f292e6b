"""The model's three steps: `preprocess_frame`, `compute_saliency` and `detect_spots`."""

import threading
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foveate.errors import ImageError, SettingsError
from foveate.imaging.dynamic_range import StreamScaler
from foveate.kernels.downsample import downsample_area
from foveate.kernels.grid import (
    BoolArray,
    Float32Array,
    Float64Array,
    Grid,
    build_grid,
    compute_grid_shape,
    rescale_points,
)
from foveate.kernels.jit.decorators import monomorphic_kernel
from foveate.kernels.pyramid import pad_pyramid_edges
from foveate.kernels.records import RecordTable
from foveate.kernels.simd.float32 import FLOAT_LANE_COUNT, load_vector, maximum, store_vector
from foveate.model.attribution import compute_shares_at
from foveate.model.blank_frame import is_blank_frame
from foveate.model.config import ModelConfig
from foveate.model.cues.objects.inference import run_network
from foveate.model.cues.registry import CUES
from foveate.model.exclusion import IgnoredAreas
from foveate.model.features import FeaturePyramids
from foveate.model.fusion import Fusion
from foveate.model.fusion_records import SPOT_DTYPE, MapRecord, SpotRecord
from foveate.model.inputs import FrameInput, ImageLike, PreprocessedFrame, validate_image
from foveate.model.postprocessing import postprocess_saliency
from foveate.model.spots import allocate_spot_buffers, find_spots
from foveate.model.weights import WeightHierarchy

# One for each recent frame shape and set of cues, as when two sources are compared.
_MAX_WORKSPACES_PER_THREAD = 4
# Passed instead of None, which would make Numba compile a second version of `find_spots`.
_EMPTY_MASK = np.zeros((0, 0), np.bool_)


class SpotDetections(NamedTuple):
    """One frame's saliency map and spots.

    Attributes:
        saliency: The saliency map, of shape (map height, map width).
        spots: `SPOT_DTYPE` records in frame pixels, strongest first.
        shares: Each node's share of each spot, of shape (spots, nodes). The scales' shares are 0
            for a spot that adaptation does not learn from.
    """

    saliency: Float32Array
    spots: NDArray[np.void]
    shares: Float64Array


class Workspace:
    """The buffers for one `grid` and `hierarchy`. Each thread reuses its own for every frame.

    Attributes:
        feature_pyramids: The input of the cues.
        fusion: The maps of all fusion stages.
        spot_buffers: The scratch buffers of `find_spots`.
        cue_buffers: For each cue, views of its scale maps and their units in `fusion`.
        is_blank: Whether the fused maps are only noise, which gets no spots.
    """

    def __init__(self, grid: Grid, hierarchy: WeightHierarchy) -> None:
        self.feature_pyramids = FeaturePyramids(grid)
        self.fusion = Fusion(grid, hierarchy)
        self.is_blank = False
        self.spot_buffers = allocate_spot_buffers(grid)
        feature_slices = map(hierarchy.get_feature_slice, range(len(hierarchy.cue_names)))
        self.cue_buffers = [
            (self.fusion.maps[features], self.fusion.units[features]) for features in feature_slices
        ]

    @property
    def spot_suppression_mask(self) -> BoolArray:
        """True at the map cells whose peaks are skipped. It is empty if no cell is excluded."""
        exclusion_mask = self.feature_pyramids.exclusion_mask
        return exclusion_mask.spot_suppression_mask if exclusion_mask else _EMPTY_MASK


class _WorkspaceCache(threading.local):
    """The calling thread's most recently used workspaces."""

    def __init__(self) -> None:
        self.get_workspace = lru_cache(maxsize=_MAX_WORKSPACES_PER_THREAD)(Workspace)


_workspace_cache = _WorkspaceCache()


def preprocess_frame(
    image: ImageLike,
    rgb: bool,
    inputs: Mapping[str, ArrayLike] | None,
    config: ModelConfig,
    ignored_areas: IgnoredAreas,
    scaler: StreamScaler | None = None,
) -> PreprocessedFrame:
    """Extract from an image all that the later steps need.

    Args:
        image: A Frame, an array or a PIL image.
        rgb: Whether an array's channels are in RGB order instead of BGR.
        inputs: The maps that cues such as depth need, by cue name. The default is a Frame's own.
        config: The model's configuration.
        ignored_areas: The areas to exclude from the saliency map.
        scaler: The range of the uint16 stream of `image`. The default is the image's own range.

    Raises:
        ImageError: `image` or `inputs` is invalid.
    """
    frame_input = build_frame_input(image, rgb, inputs, config, scaler)
    return extract_frame_features(frame_input, config, ignored_areas)


def build_frame_input(
    image: ImageLike,
    rgb: bool,
    inputs: Mapping[str, ArrayLike] | None,
    config: ModelConfig,
    scaler: StreamScaler | None = None,
) -> FrameInput:
    """Validate and downsample `image`, and run the network if a cue of `config` needs it.

    `rgb`, `inputs` and `scaler` are as for `preprocess_frame`, of which this is the first half.
    """
    if inputs is not None and not isinstance(inputs, Mapping):
        raise ImageError(
            'inputs must hold each map by the name of its cue, as in {"depth": distances}; '
            f"its type is {type(inputs).__name__}"
        )
    pixels, size, is_rgb = validate_image(image, rgb=rgb, scaler=scaler)
    grid_shape = compute_grid_shape(size, config.settings.detail)
    downsampled = downsample_area(pixels, grid_shape, rgb=is_rgb)
    network_output = None
    if config.needs_network:
        network_output = run_network(pixels, size, rgb=is_rgb)
    cue_inputs = inputs or getattr(image, "inputs", {})
    return FrameInput(image, pixels, is_rgb, cue_inputs, size, downsampled, network_output)


def extract_frame_features(
    frame_input: FrameInput, config: ModelConfig, ignored_areas: IgnoredAreas
) -> PreprocessedFrame:
    """Pass `frame_input` to each cue of `config`, and rasterize `ignored_areas` on the grid."""
    grid_shape = frame_input.downsampled.cells.shape[:2]
    grid = build_grid(*grid_shape)
    cue_maps = {}
    for cue in config.cues:
        cue_map = cue.extract_features(frame_input, grid)
        if cue_map is not None:
            cue_maps[cue.name] = cue_map
    ignored_mask = ignored_areas.rasterize_mask(frame_input.size, grid_shape)
    frame = PreprocessedFrame(frame_input.size, frame_input.downsampled, ignored_mask, cue_maps)
    if frame_input.network_output and config.hierarchy.top_down_node >= 0:
        return frame._replace(stages=frame_input.network_output.stages)
    return frame


def load_workspace(frame: PreprocessedFrame, config: ModelConfig) -> Workspace:
    """Return a workspace with the feature pyramids of `frame`, valid until this thread's next call.

    Raises:
        SettingsError: A cue of `config` has no average of maxima.
    """
    if config.uncalibrated_cues:
        cue_name = config.uncalibrated_cues[0]
        if cue_name in CUES:
            advice = "run python -m scripts.calibrate_profiles"
        else:
            advice = "call calibrate(frames) on typical frames"
        raise SettingsError(f"{cue_name} has no average of maxima under these settings; {advice}")
    workspace = _workspace_cache.get_workspace(frame.grid, config.hierarchy)
    workspace.feature_pyramids.load_frame(frame, config.settings, config.cue_parameters)
    return workspace


def compute_saliency(
    frame: PreprocessedFrame,
    config: ModelConfig,
    weights: Float64Array,
    workspace: Workspace | None = None,
) -> Workspace:
    """Compute every cue's scale maps and fuse them.

    Args:
        frame: The result of `preprocess_frame`.
        config: The model's configuration.
        weights: The adaptation weights, one per node of `config.hierarchy`.
        workspace: The result of `load_workspace` for `frame`, if the caller already has it.

    Returns:
        The workspace, whose `fusion` holds the maps until this thread loads another frame.
    """
    workspace = workspace or load_workspace(frame, config)
    for cue, (scale_maps, units) in zip(config.cues, workspace.cue_buffers, strict=True):
        unit = cue.compute_scale_maps(workspace.feature_pyramids, frame, scale_maps)
        if unit:
            units[:] = unit
    workspace.fusion.fuse_scale_maps(config, weights)
    # Instantaneous normalization amplifies noise by design, so no frame is blank under it.
    workspace.is_blank = config.settings.normalization == "long-term" and is_blank_frame(
        workspace.feature_pyramids, workspace.fusion, config.hierarchy
    )
    return workspace


def detect_spots(
    workspace: Workspace, frame_size: tuple[int, int], config: ModelConfig, max_spot_count: int
) -> SpotDetections:
    """Postprocess the saliency map, and find its spots and their shares.

    Args:
        workspace: The result of `compute_saliency`. Its saliency map is postprocessed in place.
        frame_size: The frame's (width, height) in pixels.
        config: The model's configuration.
        max_spot_count: The largest number of spots to return.

    Returns:
        New arrays, which stay valid when the workspace is reused.
    """
    settings = config.settings
    hierarchy = config.hierarchy
    fusion = workspace.fusion
    feature_pyramids = workspace.feature_pyramids
    exclusion_mask = feature_pyramids.exclusion_mask

    stored_saliency = fusion.saliency
    unblurred_saliency = stored_saliency.copy() if settings.blur else None
    if settings.blur or settings.centre_prior:
        stored_saliency[:] = postprocess_saliency(stored_saliency, settings)
        pad_pyramid_edges(fusion.maps[-1:], fusion.levels[:1])

    spots = np.empty(max_spot_count, SPOT_DTYPE)
    shares = np.zeros((max_spot_count, len(hierarchy.group_indices)))
    if workspace.is_blank:
        spot_count = 0
    else:
        spot_count = find_spots(
            fusion.buffers,
            hierarchy.group_indices,
            workspace.spot_suppression_mask,
            hierarchy.top_down_node,
            config.target_radius * stored_saliency.size**0.5,
            config.learning_spot_count,
            hierarchy.scale_nodes.start,
            *workspace.spot_buffers,
            spots,
            shares,
        )
    spots = spots[:spot_count]
    shares = shares[:spot_count]

    saliency = np.empty(stored_saliency.shape, np.float32)
    maps, map_records, _, _ = fusion.buffers
    _convert_to_output_units(maps, map_records, *frame_size, saliency, spots)
    if settings.blur:
        frame_positions = np.column_stack([spots["x"], spots["y"]])
        map_positions = rescale_points(frame_positions, frame_size, saliency.shape[::-1])
        for index, (x, y) in enumerate(map_positions):
            shares[index] = compute_shares_at(
                fusion, hierarchy, x, y, settings.blur, unblurred_saliency
            )
    if exclusion_mask:
        saliency[exclusion_mask.saliency_mask] = 0
    return SpotDetections(saliency, spots, shares)


@monomorphic_kernel
def _convert_to_output_units(
    maps: Float32Array,
    map_records: RecordTable[MapRecord],
    frame_width: int,
    frame_height: int,
    saliency: Float32Array,
    spots: RecordTable[SpotRecord],
) -> None:
    """Write the last of `maps`, times its unit, to `saliency`. Convert `spots` to frame pixels."""
    row_count, column_count = saliency.shape
    stored_saliency = maps[-1]
    unit = map_records[-1].unit
    for y in range(row_count):
        for x in range(0, column_count, FLOAT_LANE_COUNT):
            store_vector(saliency, y, x, maximum(load_vector(stored_saliency, y, x) * unit, 0))
    scale_x = frame_width / column_count
    scale_y = frame_height / row_count
    for spot in spots:
        spot.x = min(max((spot.x + 0.5) * scale_x - 0.5, 0.0), frame_width - 1)
        spot.y = min(max((spot.y + 0.5) * scale_y - 0.5, 0.0), frame_height - 1)
        spot.radius *= np.sqrt(scale_x * scale_y)
        spot.saliency *= unit
