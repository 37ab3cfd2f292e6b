"""The records that the model's kernels share: of maps, of nodes and of spots."""

from typing import Protocol

import numpy as np

from foveate.kernels.grid import Float32Array, Int64Array
from foveate.kernels.records import RecordTable, build_record_dtype


class NodeRecord(Protocol):
    """What fusion measures for one node. Its term in its sum is gain * (stored map - floor)."""

    gain: float  # normalization times competition times adaptation
    unweighted_gain: float  # normalization times competition
    floor: float  # the stored minimum under instantaneous normalization, otherwise 0
    peak: float  # the stored maximum
    mean: float  # the stored mean
    prominence: float  # the summed prominence of the peaks of (stored map - floor)²
    true_peak: float  # the true maximum before any weight or modulation: max(C) of [N] eq. 8


class MapRecord(Protocol):
    """The role of one pyramid of `Fusion.maps`."""

    first_node: int  # level k belongs to node first_node + k
    level_count: int  # the number of levels in use
    parent: int  # the index of the map that it is summed into
    competes: bool  # whether competition weights it
    unit: float  # the factor from stored values to true values
    peak: float  # the stored maximum; only the saliency map has it
    relative_gain: np.float32  # the gain of its coarsest level, over the unit of its parent


class SpotRecord(Protocol):
    """One spot. Lengths are in frame pixels, or in map cells within `find_spots`."""

    x: float  # the weighted centroid of the peak region
    y: float
    radius: float  # the radius of a disc with the region's area
    saliency: float  # the value at the peak


SPOT_DTYPE = build_record_dtype(SpotRecord)
NODE_DTYPE = build_record_dtype(NodeRecord)
MAP_RECORD_DTYPE = build_record_dtype(MapRecord)

#: The `maps`, `map_records`, `nodes` and `levels` of a `Fusion`, as one kernel argument.
type FusionBuffers = tuple[
    Float32Array, RecordTable[MapRecord], RecordTable[NodeRecord], Int64Array
]
