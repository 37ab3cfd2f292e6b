"""`Settings`: every setting of the model, with its default and its valid range.

The command line imports this module for `--help`, so it must not import NumPy.
"""

import difflib
import os
import reprlib
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta

from foveate.errors import SettingsError

# These are not `type` statements, because `get_args` reads their choices at run time.
Competition = Literal["relative", "absolute", "iterative", "none"]
Normalization = Literal["long-term", "instantaneous"]
Adaptation = Literal["off", "unsupervised", "robust"]
Detail = Literal["normal", "low", "high"]
Contrast = Literal["all-sides", "difference"]
Opponency = Literal["damped", "hue"]
Rectification = Literal["split", "absolute"]
Rivals = Literal["objects", "maxima"]

BUILT_IN_PROFILES = ("classic", "live", "paper", "gaze")
#: The keys of `foveate.CUES`, for help texts: importing the cues would load NumPy.
BUILT_IN_CUES = (
    "intensity",
    "chromaticity",
    "orientation",
    "motion",
    "objects",
    "depth",
    "likeness",
)
#: The upper limit of `Settings.top`, in spots per frame.
MAX_TOP = 100

type _PixelCoordinate = Annotated[float, Meta(ge=-1e6, le=1e6)]
type _PixelLength = Annotated[float, Meta(gt=0, le=1e6)]
type _Gain = Annotated[float, Meta(ge=1e-6, le=1e6)]
type _ScaleGains = Annotated[tuple[_Gain, ...], Meta(min_length=6, max_length=6)]
type _Fraction = Annotated[float, Meta(ge=0, le=1)]
type _RelativeSigma = Annotated[float, Meta(ge=0.05, le=10)]
type _Seconds = Annotated[float, Meta(gt=0, le=3600)]
#: (x, y, width, height) in frame pixels, where (x, y) is the top left corner.
type Rectangle = tuple[_PixelCoordinate, _PixelCoordinate, _PixelLength, _PixelLength]


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, cache_hash=True):
    """The model's settings. Each is a keyword of `Attention` and of `Attention.configure`.

    The defaults are those of the `classic` profile. docs/model.md and docs/adaptation.md explain
    the effect of each.

    Attributes:
        normalization: `long-term` divides each cue's map by its average of maxima, so that
            saliency is comparable between frames. `instantaneous` stretches each map to 0..1.
        competition: The rule by which a map with one clear peak gains over a map with many:
            `relative`, `absolute`, `iterative` or `none`.
        adaptation: Whether `process` adapts the weights: `off`, `unsupervised` (to the strongest
            spots) or `robust` (to the persistent ones).
        cues: The names of the enabled cues. `Attention` also accepts a comma-separated string,
            and `MapCue` objects among the names.
        top: The maximum number of spots per frame, from 1 to 100.
        detail: The resolution of the working grid. For 16:9, `low`, `normal` and `high` are 128,
            192 and 320 cells wide.
        ignore: Areas to exclude: rectangles (x, y, width, height) in frame pixels, and paths of
            mask images.
        learning_time: The time constant of adaptation: the seconds in which the weights cover
            63% of the distance to their target.
        leak: The fraction of that target that is uniform, from 0 to 1. Above 0, it keeps every
            weight above 0.
        feedback: Whether the contributions that the weights learn from include the current
            weights, as in the paper.
        persistence: The seconds for which a track must be observed to become persistent.
        weigh_rivals: Whether teaching also trains the appearance classifier of the likeness cue.
            Otherwise it learns only weights. This setting is unrelated to `rivals`.
        frozen: Whether adaptation is paused, so that `process` leaves the weights unchanged.
        contrast: How a feature is compared with its surround: on `all-sides`, or as the
            `difference` of adjacent pyramid levels.
        opponency: The divisor of the colour opponencies: intensity + 0.5 (`damped`), or
            intensity (`hue`).
        rectification: Whether opposite polarities, such as red and green, are separate features
            (`split`) or share a map (`absolute`).
        cross_inhibition: The fraction of the perpendicular orientation's response that is
            subtracted from each orientation, from 0 to 1.
        rivals: What a map's highest peak competes with: prominent peaks (`objects`), or all local
            `maxima`.
        scale_gains: A fixed factor for each of the six scales, from fine to coarse.
        cue_gains: Pairs of a cue name and a fixed factor, independent of the cue's weight.
            `Attention` also accepts a dict.
        blur: The sigma of a final blur, as a fraction of the frame's long side, from 0 to 0.25.
        centre_prior: Whether to multiply the saliency by a centred Gaussian.
        centre_spread: That Gaussian's sigmas, as fractions of the frame's width and height.
        centre_floor: The prior's value far from the centre, from 0 to 1.
    """

    normalization: Normalization = "long-term"
    competition: Competition = "relative"
    adaptation: Adaptation = "off"
    cues: tuple[str, ...] = ("intensity", "chromaticity", "orientation")
    top: Annotated[int, Meta(ge=1, le=MAX_TOP)] = 6
    detail: Detail = "normal"
    ignore: tuple[Rectangle | str, ...] = ()

    learning_time: _Seconds = 0.8
    leak: _Fraction = 0.2
    feedback: bool = False
    persistence: _Seconds = 0.5
    weigh_rivals: bool = True
    frozen: bool = False

    contrast: Contrast = "all-sides"
    opponency: Opponency = "damped"
    rectification: Rectification = "split"
    cross_inhibition: _Fraction = 0.7
    rivals: Rivals = "objects"
    scale_gains: _ScaleGains = (1.0, 1.0, 0.8, 0.5, 0.3, 0.2)
    cue_gains: tuple[tuple[str, _Gain], ...] = ()
    blur: Annotated[float, Meta(ge=0, le=0.25)] = 0.0
    centre_prior: bool = False
    centre_spread: tuple[_RelativeSigma, _RelativeSigma] = (0.25, 0.25)
    centre_floor: _Fraction = 0.0

    def replace_options(self, /, **options: Any) -> Settings:
        """Return a validated copy with the values of `options`. A value of None changes nothing.

        Raises `SettingsError` for an unknown name or an invalid value.
        """
        values = msgspec.structs.asdict(self)
        for name, value in options.items():
            if name not in values:
                similar_names = difflib.get_close_matches(name, values, n=1)
                hint = f"choose from {', '.join(values)}"
                if similar_names:
                    hint = f"did you mean {similar_names[0]!r}?"
                raise SettingsError(f"There is no setting {name!r}; {hint}")
            if value is not None:
                values[name] = _expand_shorthand(name, value)
            if name in SETTING_CHOICES and str(values[name]) not in SETTING_CHOICES[name]:
                choices = ", ".join(SETTING_CHOICES[name])
                raise SettingsError(f"{name} must be one of {choices}, not {value!r}")
        try:
            builtin_values = msgspec.to_builtins(values, enc_hook=_convert_numpy_value)
            return msgspec.convert(builtin_values, Settings)
        except (msgspec.ValidationError, TypeError) as error:
            raise SettingsError(_describe_invalid_setting(error, values)) from None


#: By name, the valid strings of each setting that is a choice.
SETTING_CHOICES: dict[str, tuple[str, ...]] = {
    name: get_args(annotation)
    for name, annotation in Settings.__annotations__.items()
    if any(isinstance(argument, str) for argument in get_args(annotation))
}


def _describe_invalid_setting(error: Exception, values: dict[str, Any]) -> str:
    """Return a message with the name and value of the setting that msgspec's `error` points to."""
    for name, value in values.items():
        if f"`$.{name}`" in str(error) or f"`$.{name}[" in str(error):
            return f"Invalid setting {name}={reprlib.repr(value)}: {error}{_describe_range(name)}"
    return f"Invalid setting: {error}"


def _describe_range(name: str) -> str:
    """Return a sentence with both bounds of the setting `name`, or "" if it is not a number."""
    number_type = msgspec.inspect.type_info(Settings.__annotations__[name])
    if not isinstance(number_type, msgspec.inspect.IntType | msgspec.inspect.FloatType):
        return ""
    if number_type.ge is None:
        return f". It must be above {number_type.gt:g} and at most {number_type.le:g}"
    return f". It must be from {number_type.ge:g} to {number_type.le:g}"


def _expand_shorthand(name: str, value: Any) -> Any:
    """Convert a short form of `value`, such as "a,b" for `cues`, to the form that is stored."""
    if name == "cues" and isinstance(value, str):
        return [cue.strip().lower() for cue in value.split(",") if cue.strip()]
    if name == "cue_gains" and isinstance(value, Mapping):
        return list(value.items())
    if name == "ignore":
        return _expand_ignored_areas(value)
    return value


def _expand_ignored_areas(value: Any) -> Any:
    """Wrap a single area in a list, and make mask paths independent of the working directory."""
    is_rectangle = isinstance(value, list | tuple) and any(isinstance(item, Real) for item in value)
    areas = [value] if is_rectangle or _is_path(value) else value
    if not isinstance(areas, list | tuple):
        return value
    return [str(Path(area).expanduser().absolute()) if _is_path(area) else area for area in areas]


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _convert_numpy_value(value: object) -> object:
    """Convert a NumPy array or scalar, which msgspec does not support, to built-in types."""
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"no setting takes a value of type {type(value).__name__}")
