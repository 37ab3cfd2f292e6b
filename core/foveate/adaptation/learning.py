"""Unsupervised and robust learning from the model's own spots ([A] 4.2 and 4.3).

Both run online, frame by frame, or offline over complete sources. Without the `feedback` setting,
robust learning weights each spot by the age of its track, and not by the paper's persistence test.
While transient peaks dominate the generic saliency, they could take the weights and hide every
persistent object from the tracker. It then learns from the generic model's persistent peaks
instead, which no weight can suppress.

The generic model is that with uniform weights. As in [A] eq. 5, b is the vector of each node's
contribution to the saliency of the spots.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from foveate.adaptation import rule
from foveate.errors import SettingsError
from foveate.imaging.dynamic_range import StreamScaler
from foveate.kernels.grid import Float64Array
from foveate.kernels.jit.decorators import monomorphic_kernel
from foveate.model.config import LEARNING_SPOT_COUNT, ModelConfig
from foveate.model.inputs import ImageLike, PreprocessedFrame, is_frame_iterable
from foveate.tracking.temporal_pipeline import TemporalPipeline, TemporalResult

_UNIT_SPOT_WEIGHTS = np.ones(LEARNING_SPOT_COUNT)
# The `min_group_share` of `rule.update_weights` for online learning without feedback.
_MIN_GROUP_SHARE = 0.1
# The longest duration that one frame counts for, so that a stall does not dominate the weights.
_MAX_STEP_SECONDS = 0.25
# Weighting by track age looks back over this multiple of `persistence` and of `learning_time`.
_WINDOW_FACTOR = 2
# Motion multiplies the other cues, so a moving spot keeps its rank under moderate weights. With
# motion, b is therefore raised to this power before it is squared.
_MODULATED_EXPONENT = 1.5
# The time constant at the start of a shot. If it started at 0, the number of large early steps,
# and with it the weights of the groups that move slowly, would depend on the frame rate.
_MIN_TIME_CONSTANT_SECONDS = 0.1
# The lower limit of a duration that is used as a divisor.
_MIN_DURATION_SECONDS = 1e-6


def update_weights_online(
    frame_result: TemporalResult,
    config: ModelConfig,
    weights: Float64Array,
    prior_weights: Float64Array | None,
) -> Float64Array:
    """Adapt the weights to one frame. The rate is per second, so the frame rate does not matter.

    Args:
        frame_result: The frame's spots, tracks and duration.
        config: The model configuration, whose settings select the mode and the rate.
        weights: The weight vector that produced `frame_result`. It is not modified.
        prior_weights: The taught weight vector to vary around, or None for uniform weights.

    Returns:
        The new weight vector.
    """
    settings = config.settings
    weight_by_track_age = _uses_track_age(settings.adaptation, config)
    time_constant = settings.learning_time
    min_group_share = 0.0 if settings.feedback else _MIN_GROUP_SHARE
    if weight_by_track_age:
        # Drifting weights would end tracks. So the time constant grows with the shot, which gives
        # a running mean that converges at once and then stays stable.
        elapsed_seconds = frame_result.shot_duration - frame_result.duration
        window_seconds = min(elapsed_seconds, _WINDOW_FACTOR * settings.learning_time)
        # What transient peaks have taught is forgotten sooner, and also in the groups to which the
        # persistent peaks contribute little.
        evidence = frame_result.persistence_evidence
        dominance = evidence.dominance if evidence else 0.0
        window_seconds -= dominance * max(window_seconds - settings.learning_time, 0)
        min_group_share *= 1 - dominance
        time_constant = max(window_seconds, min(settings.learning_time, _MIN_TIME_CONSTANT_SECONDS))
    step_size = -math.expm1(-min(frame_result.duration, _MAX_STEP_SECONDS) / time_constant)
    contributions = _compute_frame_contributions(frame_result, settings.adaptation, config, weights)
    return rule.update_weights(
        config.hierarchy,
        weights,
        contributions,
        step_size,
        settings.leak,
        min_group_share=min_group_share,
        prior_weights=prior_weights,
        square_shares=weight_by_track_age,
    )


def learn_from_sources(
    sources: Sequence[Iterable[ImageLike]],
    mode: str,
    preprocess: Callable[[ImageLike, StreamScaler], PreprocessedFrame],
    config: ModelConfig,
    weights: Float64Array,
    prior_weights: Float64Array | None,
) -> tuple[Float64Array, int]:
    """Update the weights from all frames of all sources, until the weights converge.

    Args:
        sources: Iterables of frames, each of which is read once per pass.
        mode: `unsupervised` or `robust`.
        preprocess: Converts a frame for the model, with the uint16 range of its source.
        config: The model configuration.
        weights: The initial weight vector.
        prior_weights: The taught weight vector to vary around, or None for uniform weights.

    Returns:
        The converged weight vector, and the number of frames that contributed in the last pass.

    Raises:
        SettingsError: `sources` or `mode` is invalid.
    """
    if mode not in ("unsupervised", "robust"):
        raise SettingsError(f"mode must be 'unsupervised' or 'robust', not {mode!r}")
    _validate_sources(sources)
    config = replace(config, settings=config.settings.replace_options(adaptation=mode))
    weight_by_track_age = _uses_track_age(mode, config)
    contributing_frame_count = 0

    def sum_contributions(current_weights: Float64Array) -> Float64Array:
        nonlocal contributing_frame_count
        contributing_frame_count = 0
        total = np.zeros(len(current_weights))
        for source in sources:
            pipeline = TemporalPipeline()
            scaler = StreamScaler()
            for frame in source:
                time = pipeline.resolve_frame_time(frame)
                preprocessed_frame = preprocess(frame, scaler)
                result = pipeline.process_frame(preprocessed_frame, time, config, current_weights)
                if weight_by_track_age and result.shot_duration < config.settings.persistence:
                    continue  # Offline, learning can wait until a track has had time to persist.
                contributions = _compute_frame_contributions(result, mode, config, current_weights)
                total += contributions
                if contributions.any():
                    contributing_frame_count += 1
        return total

    learned_weights = rule.iterate_until_converged(
        config.hierarchy,
        weights,
        sum_contributions,
        config.settings.leak,
        prior_weights=prior_weights,
        square_shares=weight_by_track_age,
    )
    return learned_weights, contributing_frame_count


def _validate_sources(sources: Sequence[Iterable[ImageLike]]) -> None:
    """Raise `SettingsError` unless `sources` holds frame iterables that can be read repeatedly."""
    is_single_source = hasattr(sources, "frame_at")
    if not isinstance(sources, Iterable) or is_single_source:
        raise SettingsError(
            f"learn takes a list of sources, not a {type(sources).__name__}; "
            "put a single one in a list"
        )
    for iterable in (sources, *sources):
        if isinstance(iterable, Iterator) or getattr(iterable, "live", False):
            raise SettingsError(
                "learn reads its sources many times, so none can be live or an iterator; "
                f"got a {type(iterable).__name__}"
            )
    for index, source in enumerate(sources):
        if not is_frame_iterable(source):
            raise SettingsError(
                f"sources[{index}] is a {type(source).__name__}; each source of learn has several "
                "frames, as in learn([[one, two]])"
            )


def _uses_track_age(mode: str, config: ModelConfig) -> bool:
    """Return whether spots are weighted by track age. With `feedback`, the paper's rule holds."""
    return mode == "robust" and not config.settings.feedback


def _compute_frame_contributions(
    frame_result: TemporalResult, mode: str, config: ModelConfig, weights: Float64Array
) -> Float64Array:
    """Return b of [A] eq. 5, from the strongest spots (4.2) or from the persistent ones (4.3)."""
    if _uses_track_age(mode, config):
        return _compute_robust_contributions(frame_result, config, weights)
    tracking = frame_result.tracking_result
    if mode == "robust":
        spot_weights = tracking.is_persistent.astype(float)
    else:
        spot_weights = _UNIT_SPOT_WEIGHTS[: len(tracking.track_ids)]
    return rule.compute_contributions(frame_result.detections, spot_weights, 1.0, config, weights)


def _compute_robust_contributions(
    frame_result: TemporalResult, config: ModelConfig, weights: Float64Array
) -> Float64Array:
    """Return b from the tracked spots and the generic model's peaks, each scaled to sum to 1."""
    # A spot counts by the fraction of the shot that it has lasted, so learning starts at once.
    ages = frame_result.tracking_result.observed_seconds[:LEARNING_SPOT_COUNT]
    window_seconds = _WINDOW_FACTOR * config.settings.persistence
    full_age = max(min(frame_result.shot_duration, window_seconds), _MIN_DURATION_SECONDS)
    spot_contributions = rule.compute_contributions(
        frame_result.detections, ages, full_age, config, weights
    )
    if config.modulating_node >= 0:
        spot_contributions **= _MODULATED_EXPONENT
    _normalize_sum(spot_contributions)
    evidence = frame_result.persistence_evidence
    if evidence is None:
        return spot_contributions
    persistent, transient, dominance = evidence
    peak_contributions = rule.compute_discriminative_contributions(
        config.hierarchy, persistent, transient
    )
    _normalize_sum(peak_contributions)
    return (1 - dominance) * spot_contributions + dominance * peak_contributions


@monomorphic_kernel
def _normalize_sum(contributions: Float64Array) -> None:
    """Divide `contributions` in place by their sum, unless that is 0."""
    total = 0.0
    for index in range(len(contributions)):
        total += contributions[index]
    if total > 0:
        for index in range(len(contributions)):
            contributions[index] /= total
