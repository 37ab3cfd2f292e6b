"""The shares of cues and features in one frame, with each spot weighted by its saliency.

A spot is a peak of the saliency map, and a share is a fraction of its height, from 0 to 1.
"""

from foveate.result import Result


def sum_saliency_by_cue(result: Result) -> dict[str, float]:
    """Return, for each enabled cue, the saliency that it contributes to the spots of `result`."""
    return {
        cue_name: sum(spot.saliency * spot.shares[cue_name] for spot in result.spots)
        for cue_name in result.settings.cues
    }


def sum_saliency_by_feature(result: Result) -> dict[str, float]:
    """Return, for each enabled feature, the saliency it contributes to the spots of `result`."""
    return {
        name: sum(spot.saliency * spot.feature_shares[name] for spot in result.spots)
        for name in result.weights.hierarchy.feature_names
    }


def compute_frame_shares(result: Result) -> dict[str, float]:
    """Return each cue's fraction of the total saliency of `result.spots`; empty without spots."""
    return _divide_by_total_saliency(sum_saliency_by_cue(result), result)


def compute_frame_feature_shares(result: Result) -> dict[str, float]:
    """Return each feature's fraction of the saliency of `result.spots`; empty without spots."""
    return _divide_by_total_saliency(sum_saliency_by_feature(result), result)


def _divide_by_total_saliency(saliency_sums: dict[str, float], result: Result) -> dict[str, float]:
    total_saliency = sum(spot.saliency for spot in result.spots)
    if not total_saliency:
        return {}
    return {name: saliency / total_saliency for name, saliency in saliency_sums.items()}
