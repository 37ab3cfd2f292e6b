"""Measure the averages of maxima ([N] eq. 8) of a user's frames, as factors on the default ones."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from foveate.equations import COMPETITION_RULES, compute_average_of_maxima
from foveate.errors import ImageError
from foveate.model.config import ModelConfig
from foveate.model.cues.base import Cue
from foveate.model.cues.registry import CUES
from foveate.model.inputs import ImageLike, PreprocessedFrame, is_frame_iterable
from foveate.settings import Settings
lazy from foveate.model.pipeline import compute_saliency
lazy from foveate.tracking.temporal_pipeline import TemporalPipeline

#: The valid range of a built-in cue's contrast factor.
MIN_BUILT_IN_FACTOR = 1e-3
MAX_BUILT_IN_FACTOR = 1e3
# Below this contrast factor a built-in cue is absent, and normalizing it would only amplify noise.
_ABSENT_CUE_FACTOR = 0.04


@dataclass(frozen=True, slots=True)
class Calibration:
    """The outcome of `Attention.calibrate`.

    Attributes:
        frame_count: The number of frames that were measured.
        averages: By cue name, the average of maxima of those frames ([N] eq. 8).
        factors: By cue name, the contrast of those frames relative to the default contrast.
        absent_cues: The built-in cues with almost no response. Their factor is 1.
    """

    frame_count: int
    averages: dict[str, float]
    factors: dict[str, float]
    absent_cues: tuple[str, ...]


def measure_calibration(
    frames: Iterable[ImageLike],
    preprocess: Callable[[ImageLike], PreprocessedFrame],
    config: ModelConfig,
    default_averages: Mapping[str, float],
) -> Calibration:
    """Measure the averages of maxima under uniform weights and long-term normalization.

    Args:
        frames: The frames, in temporal order.
        preprocess: Converts one of `frames` for the model.
        config: The model configuration.
        default_averages: By cue name, the averages that the factors are relative to. A cue that is
            not in it gets no factor.

    Raises:
        ImageError: There are no frames, or a custom cue's map is constant in all of them.
    """
    if not is_frame_iterable(frames):
        raise ImageError(
            f"calibrate takes several frames, not a {type(frames).__name__}; "
            "put a single image in a list"
        )
    settings = config.settings.replace_options(normalization="long-term")
    # A cue's map is measured before it is divided by its average, so any average works here.
    unit_averages = dict.fromkeys(config.hierarchy.cue_names, 1.0)
    config = ModelConfig.from_settings(settings, config.cues, unit_averages, config.cue_parameters)
    hierarchy = config.hierarchy

    pipeline = TemporalPipeline()
    maxima_by_frame = []
    for frame in frames:
        time = pipeline.resolve_frame_time(frame)
        update = pipeline.update_history(preprocess(frame), time, config)
        workspace = compute_saliency(
            update.preprocessed_frame, config, hierarchy.uniform_weights, update.workspace
        )
        maxima_by_frame.append(workspace.fusion.get_cue_maxima(hierarchy))
    if not maxima_by_frame:
        raise ImageError("frames is empty, so there are no frames to calibrate on")

    averages = {}
    factors = {}
    absent_cues = []
    maxima_by_cue = zip(*maxima_by_frame, strict=True)
    for cue, maxima in zip(config.cues, maxima_by_cue, strict=True):
        is_built_in = cue.name in CUES
        average = compute_average_of_maxima(maxima)
        averages[cue.name] = average
        if not is_built_in and average == 0:
            raise ImageError(f"The map of {cue.name} is flat in all of these frames")
        if cue.name not in default_averages:
            continue
        exponent = compute_contrast_exponent(settings, cue)
        factor = (average / default_averages[cue.name]) ** (1 / exponent)
        if is_built_in and factor < _ABSENT_CUE_FACTOR:
            absent_cues.append(cue.name)
            factor = 1.0
        factors[cue.name] = min(factor, MAX_BUILT_IN_FACTOR) if is_built_in else factor
    return Calibration(len(maxima_by_frame), averages, factors, tuple(absent_cues))


def compute_contrast_exponent(settings: Settings, cue: Cue) -> float:
    """Return the power of contrast to which the map of `cue` is proportional under `settings`.

    A multiscale cue's map has passed two stages of competition: among scales and among features.
    """
    if not cue.is_multiscale:
        return 1
    return COMPETITION_RULES[settings.competition].contrast_exponent ** 2
