"""Detection of blank frames, such as a bare wall or a covered lens, which get no spots.

The test uses the contrast of the scale maps, before competition and adaptation. A threshold on the
saliency would hide the spots of a greyscale video under weights that were learned on colour.
Learning would then stop, and those weights would never recover.
"""

from foveate.kernels.grid import get_level
from foveate.kernels.jit.decorators import monomorphic_kernel
from foveate.kernels.records import RecordTable
from foveate.model.features import INTENSITY_CHANNEL, OPPONENCY_DAMPING, FeaturePyramids
from foveate.model.fusion import Fusion
from foveate.model.fusion_records import MapRecord, NodeRecord
from foveate.model.weights import WeightHierarchy

# A scale map has content if its peak exceeds either threshold:
#   relative: min_peak + _NOISE_PEAK_TO_MEAN * the map's mean
#   absolute: absolute_threshold
_NOISE_PEAK_TO_MEAN = 6.0
# (first level tested, min_peak, absolute_threshold) for each `Settings.contrast`. Peaks are
# contrasts of values in 0..1. All-sides contrast has noise peaks at its finest levels, before
# pooling.
_THRESHOLDS_BY_CONTRAST = {"difference": (0, 0.006, 0.06), "all-sides": (2, 0.0015, 0.025)}


def is_blank_frame(
    feature_pyramids: FeaturePyramids, fusion: Fusion, hierarchy: WeightHierarchy
) -> bool:
    """Return whether no scale map of a frame has contrast above the noise.

    Args:
        feature_pyramids: The frame's pyramids.
        fusion: The frame's fused maps.
        hierarchy: The enabled cues. If none of them is multiscale, the result is False.
    """
    settings = feature_pyramids.settings
    hue_maps = slice(0, 0)
    hue_attenuation = 1.0
    if settings.opponency == "hue" and "chromaticity" in hierarchy.cue_names:
        # Hue is mostly noise in dark frames. So only the absolute threshold applies to it, after
        # the attenuation that damped opponencies would have.
        intensity = feature_pyramids.pyramids[INTENSITY_CHANNEL]
        mean_intensity = float(get_level(intensity, feature_pyramids.grid.levels[-1]).mean())
        hue_maps = hierarchy.get_feature_slice(hierarchy.cue_names.index("chromaticity"))
        hue_attenuation = mean_intensity / (mean_intensity + OPPONENCY_DAMPING)
    _, map_records, nodes, _ = fusion.buffers
    return _are_scale_maps_blank(
        map_records,
        fusion.scale_slice.stop,
        nodes,
        _THRESHOLDS_BY_CONTRAST[settings.contrast],
        hue_maps.start,
        hue_maps.stop,
        hue_attenuation,
    )


@monomorphic_kernel
def _are_scale_maps_blank(
    map_records: RecordTable[MapRecord],
    scale_map_count: int,
    nodes: RecordTable[NodeRecord],
    thresholds: tuple[int, float, float],
    hue_start: int,
    hue_stop: int,
    hue_attenuation: float,
) -> bool:
    """Test the first `scale_map_count` maps, of which `hue_start:hue_stop` hold hue."""
    first_level, min_peak, absolute_threshold = thresholds
    has_tested_map = False
    for map_index in range(scale_map_count):
        record = map_records[map_index]
        if not record.competes:
            continue
        for level_index in range(first_level, record.level_count):
            node = nodes[record.first_node + level_index]
            if hue_start <= map_index < hue_stop:
                threshold = absolute_threshold / hue_attenuation
            else:
                threshold = min(absolute_threshold, min_peak + _NOISE_PEAK_TO_MEAN * node.mean)
            if node.peak > threshold:
                return False
            has_tested_map = True
    return has_tested_map
