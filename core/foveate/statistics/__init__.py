"""Running statistics of a source's results, in constant memory."""

lazy from foveate.statistics.comparison import (
    RegionComparison,
    build_comparison_table,
    compare_regions,
)
lazy from foveate.statistics.regions import Region, RegionStatistics, get_latest_shares
lazy from foveate.statistics.shares import (
    compute_frame_feature_shares,
    compute_frame_shares,
    sum_saliency_by_cue,
    sum_saliency_by_feature,
)
lazy from foveate.statistics.summary import Contribution, Summary
lazy from foveate.statistics.tracks import TrackLog, TrackRecord

__all__ = [
    "Contribution",
    "Region",
    "RegionComparison",
    "RegionStatistics",
    "Summary",
    "TrackLog",
    "TrackRecord",
    "build_comparison_table",
    "compare_regions",
    "compute_frame_feature_shares",
    "compute_frame_shares",
    "get_latest_shares",
    "sum_saliency_by_cue",
    "sum_saliency_by_feature",
]
