"""Profiles: settings, weights, calibration and trained state, stored as versioned JSON.

docs/profiles.md describes the file format.
"""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta

from foveate.adaptation.calibration import (
    MAX_BUILT_IN_FACTOR,
    MIN_BUILT_IN_FACTOR,
    compute_contrast_exponent,
)
from foveate.adaptation.trained_state import TrainedState
from foveate.errors import ProfileError, SettingsError
from foveate.io.assets import get_asset_path
from foveate.io.atomic import atomic_write
from foveate.io.json_document import DocumentFormat
from foveate.io.mask_paths import find_mask, format_stored_mask_path
from foveate.model.config import ModelConfig
from foveate.model.cues.base import Cue
from foveate.model.cues.registry import CUES, select_cues
from foveate.model.weights import Weights, get_weight_hierarchy
from foveate.settings import BUILT_IN_PROFILES, Settings

PROFILE_FORMAT = "foveate-profile"
PROFILE_FORMAT_VERSION = 3
# Teaching takes about 0.4 MB, and each mask at most 0.1 MB.
_MAX_FILE_BYTES = 6_000_000
_FORMAT = DocumentFormat(
    "profile", PROFILE_FORMAT, PROFILE_FORMAT_VERSION, _MAX_FILE_BYTES, ProfileError
)

_BaseName = Literal["classic", "paper"]
_FormatVersion = Literal[1, 2, 3]
# These are checked first, because msgspec's error does not list the valid values.
_CHOICES_BY_KEY = {"base": get_args(_BaseName), "version": get_args(_FormatVersion)}
type _CalibrationFactor = Annotated[float, Meta(ge=1e-12, le=1e12)]
type _Weight = Annotated[float, Meta(ge=0, le=1e6)]
# Keyed by detail, then competition rule, then cue name.
type AveragesOfMaxima = dict[str, dict[str, dict[str, Annotated[float, Meta(gt=0)]]]]


class _WeightsSchema(msgspec.Struct, forbid_unknown_fields=True):
    """Weights as a file stores them: the keywords of `Weights.replace_values`."""

    cues: dict[str, _Weight] = {}
    features: dict[str, _Weight] = {}
    scales: dict[str, tuple[_Weight, ...]] = {}


class _ProfileSchema(
    msgspec.Struct,
    forbid_unknown_fields=True,
    rename={
        "mark_count": "marks",
        "taught_weights": "taught",
        "appearance_statistics": "likeness",
        "embedded_masks": "masks",
        "saved_directory": "folder",
    },
):
    """A profile file. `rename` gives the JSON keys that differ from the field names.

    Attributes:
        format: `PROFILE_FORMAT`.
        version: The format version.
        base: The built-in profile that supplies the averages of maxima and any missing setting.
        settings: Fields of `Settings`.
        calibration: Each cue's contrast factor.
        weights: The weights when the profile was saved.
        mark_count: The number of marks that were taught.
        taught_weights: The weights directly after teaching, before any adaptation.
        appearance_statistics: See `TrainedState.serialize_statistics`.
        exemplars: See `TrainedState.serialize_exemplars`.
        embedded_masks: A copy of each mask, by its path in `settings`.
        saved_directory: The directory that a profile with absolute mask paths was saved in.
    """

    format: str
    version: _FormatVersion
    base: _BaseName = "classic"
    settings: dict[str, Any] = {}
    calibration: dict[str, _CalibrationFactor] = {}
    weights: _WeightsSchema = msgspec.field(default_factory=_WeightsSchema)
    mark_count: Annotated[int, Meta(ge=0, le=10**9)] = 0
    taught_weights: _WeightsSchema | None = None
    appearance_statistics: dict[str, bytes] = {}
    exemplars: dict[str, bytes] = {}
    embedded_masks: dict[str, bytes] = {}
    saved_directory: str | None = None


class _BuiltInProfileSchema(_ProfileSchema):
    """A built-in profile file, which may also hold the default averages of maxima."""

    averages: AveragesOfMaxima = {}


@dataclass(frozen=True, slots=True)
class Profile:
    """A loaded and validated profile.

    Attributes:
        name: The built-in name or the path that it was loaded from.
        base: The name of the built-in profile whose averages of maxima it uses.
        settings: The settings.
        cues: The cues that `settings.cues` names. Likeness is untrained until `build_config`.
        weights: The stored weights.
        calibration: By cue name, the contrast factor on its default average of maxima.
        trained_state: What was learned from marks.
        embedded_masks: The value of `IgnoredAreas.encoded_masks`.
    """

    name: str
    base: str
    settings: Settings
    cues: tuple[Cue, ...]
    weights: Weights
    calibration: dict[str, float]
    trained_state: TrainedState
    embedded_masks: dict[str, bytes] = field(default_factory=dict)

    def get_default_averages(self) -> dict[str, float]:
        """Return the built-in average of maxima ([N] eq. 8) of each enabled cue that has one.

        A custom cue gets that of intensity.
        """
        averages_by_rule = _read_built_in_profile(self.base).averages[self.settings.detail]
        built_in_averages = averages_by_rule.get(self.settings.competition, {})
        averages = {}
        for cue in self.cues:
            reference_name = cue.name if cue.name in CUES else "intensity"
            if reference_name in built_in_averages:
                averages[cue.name] = built_in_averages[reference_name]
        return averages

    def compute_calibrated_averages(self) -> dict[str, float]:
        """Return the default averages of maxima with `calibration` applied, by cue name.

        A custom cue has no average until it is calibrated.
        """
        default_averages = self.get_default_averages()
        factors = dict.fromkeys(CUES, 1.0) | self.calibration
        averages = {}
        for cue in self.cues:
            if cue.name in default_averages and cue.name in factors:
                exponent = compute_contrast_exponent(self.settings, cue)
                averages[cue.name] = default_averages[cue.name] * factors[cue.name] ** exponent
        return averages

    def build_config(self) -> ModelConfig:
        """Return the model configuration, with the trained likeness cue if that is enabled."""
        likeness_cue = self.trained_state.likeness_cue
        cues = tuple(likeness_cue if cue.name == likeness_cue.name else cue for cue in self.cues)
        return ModelConfig.from_settings(self.settings, cues, self.compute_calibrated_averages())

    def replace_settings(self, available_cues: Mapping[str, Cue], /, **options: Any) -> Profile:
        """Return a copy with the settings in `options`. Cue names refer to `available_cues`."""
        settings, cues = _resolve_cues(self.settings.replace_options(**options), available_cues)
        return replace(self, settings=settings, cues=cues)


def load_profile(
    source: str | os.PathLike[str] | Profile, available_cues: Mapping[str, Cue] = CUES
) -> Profile:
    """Load a profile.

    Args:
        source: The name of a built-in profile, the path of a file, or a `Profile` to return.
        available_cues: The cues that the profile may name, built-in and custom.

    Raises:
        ProfileError: The file is missing or invalid.
    """
    validate_profile_source(source)
    if isinstance(source, Profile):
        return source
    is_built_in = source in BUILT_IN_PROFILES
    path = get_built_in_profile_path(str(source)) if is_built_in else Path(source).expanduser()
    document = _FORMAT.read_document(
        path, hint=f"The built-in profiles are {', '.join(BUILT_IN_PROFILES)}"
    )
    return parse_profile(document, os.fspath(source), path, available_cues)


def parse_profile(
    document: object, name: str, path: Path, available_cues: Mapping[str, Cue] = CUES
) -> Profile:
    """Validate and convert a profile's parsed JSON.

    Args:
        document: The parsed JSON.
        name: The value of `Profile.name`.
        path: The file that holds `document`. Mask paths are relative to its directory.
        available_cues: The cues that the profile may name, built-in and custom.

    Raises:
        ProfileError: `document` is invalid.
    """
    _validate_header(document, path)
    schema = _BuiltInProfileSchema if name in BUILT_IN_PROFILES else _ProfileSchema
    try:
        stored = msgspec.convert(document, schema)
        settings = Settings().replace_options(**(_get_base_settings(stored) | stored.settings))
        settings, embedded_masks = _resolve_masks(settings, stored, path)
        settings, cues = _resolve_cues(settings, available_cues)
        uniform_weights = Weights(get_weight_hierarchy(cues, settings))
        weights = uniform_weights.replace_values(**msgspec.structs.asdict(stored.weights))
        if stored.version == 1 and stored.mark_count and settings.contrast == "all-sides":
            weights = _migrate_orientation_scales(weights)
        calibration = validate_calibration(stored.calibration, available_cues)
        trained_state = _restore_trained_state(stored, weights)
    except (msgspec.ValidationError, SettingsError) as error:
        raise ProfileError(f"The profile {path} cannot be used. {error}") from None
    return Profile(
        name=name,
        base=stored.base,
        settings=settings,
        cues=cues,
        weights=weights,
        calibration=calibration,
        trained_state=trained_state,
        embedded_masks=embedded_masks,
    )


def save_profile(profile: Profile, path: str | os.PathLike[str]) -> None:
    """Write `profile` to `path` atomically.

    Raises:
        ProfileError: The file would be too large to load.
    """
    content = serialize_profile(profile, Path(path).parent).encode()
    if len(content) > _MAX_FILE_BYTES:
        raise ProfileError(
            f"Cannot save the profile {path}: it takes {len(content) / 1e6:.1f} MB, and the limit "
            f"is {_MAX_FILE_BYTES / 1e6:g} MB. Merge its masks into fewer images"
        )
    with atomic_write(Path(path)) as temporary_path:
        temporary_path.write_bytes(content)


def serialize_profile(profile: Profile, directory: Path | None) -> str:
    """Return `profile` as JSON with the keys of `_ProfileSchema`, for a file in `directory`.

    If `directory` is None, each mask is named by its file name alone.
    """
    stored_mask_paths = {
        area: format_stored_mask_path(Path(area), index, directory)
        for index, area in enumerate(profile.settings.ignore)
        if isinstance(area, str)
    }
    areas = tuple(
        stored_mask_paths[area] if isinstance(area, str) else area
        for area in profile.settings.ignore
    )
    # A disabled custom cue is omitted, so that the profile can be loaded without it.
    cue_names = {*CUES, *profile.settings.cues}
    cue_gains = [(name, gain) for name, gain in profile.settings.cue_gains if name in cue_names]
    calibration = {
        name: factor for name, factor in profile.calibration.items() if name in cue_names
    }
    state = profile.trained_state
    document = {
        "format": PROFILE_FORMAT,
        "version": PROFILE_FORMAT_VERSION,
        "base": profile.base,
        "settings": msgspec.structs.replace(
            profile.settings, cue_gains=tuple(cue_gains), ignore=areas
        ),
        "calibration": calibration,
        "weights": _serialize_weights(profile.weights),
        "marks": state.mark_count,
    }
    if state.weights is not None:
        taught_weights = state.weights.remap_to_hierarchy(profile.weights.hierarchy)
        document["taught"] = _serialize_weights(taught_weights)
    if state.appearance_statistics:
        document["likeness"] = state.serialize_statistics()
    if exemplars := state.serialize_exemplars():
        document["exemplars"] = exemplars
    if stored_mask_paths:
        document["masks"] = {
            stored_path: profile.embedded_masks[area]
            for area, stored_path in stored_mask_paths.items()
        }
    # Unlike msgspec, json can write the surrogates of a file name that is not UTF-8.
    return json.dumps(msgspec.to_builtins(document), indent=2) + "\n"


def validate_profile_source(source: object) -> None:
    """Raise `ProfileError` unless `source` is a string, a path or a `Profile`."""
    if not isinstance(source, str | os.PathLike | Profile):
        raise ProfileError(f"profile must be a name or a path, not {source!r}")


def validate_calibration(factors: object, available_cues: Mapping[str, Cue]) -> dict[str, float]:
    """Return `factors` as a dict of contrast factors by cue name.

    Raises `SettingsError` if a name is not in `available_cues`, or a factor is out of range.
    """
    try:
        calibration: dict[str, float] = msgspec.convert(factors, dict[str, _CalibrationFactor])
    except msgspec.ValidationError as error:
        raise SettingsError(f"Invalid calibration={factors!r}: {error}") from None
    for cue in select_cues(calibration, available_cues):
        factor = calibration[cue.name]
        if cue.name in CUES and not MIN_BUILT_IN_FACTOR <= factor <= MAX_BUILT_IN_FACTOR:
            raise SettingsError(
                f"calibration[{cue.name!r}] must be from {MIN_BUILT_IN_FACTOR:g} to "
                f"{MAX_BUILT_IN_FACTOR:g}, not {factor:g}"
            )
    return calibration


def get_built_in_profile_path(name: str) -> Path:
    """Return the path of the JSON file of the built-in profile `name`."""
    return get_asset_path(f"profiles/{name}.json")


@cache
def _read_built_in_profile(name: str) -> _BuiltInProfileSchema:
    content = get_built_in_profile_path(name).read_bytes()
    return msgspec.json.decode(content, type=_BuiltInProfileSchema)


def _validate_header(document: object, path: Path) -> None:
    """Check the format name, version and base of `document`, which was read from `path`."""
    document = _FORMAT.validate_header(document, path)
    for key, choices in _CHOICES_BY_KEY.items():
        if key in document and document[key] not in choices:
            raise ProfileError(
                f"The profile {path} cannot be used. {key} must be "
                f"{' or '.join(map(str, choices))}, not {document[key]!r}"
            )


def _resolve_cues(
    settings: Settings, available_cues: Mapping[str, Cue]
) -> tuple[Settings, tuple[Cue, ...]]:
    """Return `settings` with its cue names in canonical order, and the cues that they name."""
    select_cues(dict(settings.cue_gains), available_cues)  # This rejects unknown names.
    cues = select_cues(settings.cues, available_cues)
    if not cues:
        raise SettingsError(f"cues is empty; choose from {', '.join(available_cues)}")
    return msgspec.structs.replace(settings, cues=tuple(cue.name for cue in cues)), cues


def _get_base_settings(stored: _ProfileSchema) -> dict[str, Any]:
    """Return the values of the settings that `stored` omits, as its format version defines them."""
    base_settings = _read_built_in_profile(stored.base).settings
    if stored.base == "paper" and stored.version in (1, 2):
        return base_settings | {"competition": "absolute"}
    return base_settings


def _migrate_orientation_scales(weights: Weights) -> Weights:
    """Convert the taught `weights` of format 1.

    In that format's model, a texture responds at the finest orientation scale. In the current
    model it responds at the second, so 95% of the finest scale's weight moves there.
    """
    scales = {}
    for feature_name in weights.features_by_cue.get("orientation", ()):
        finest, second, *coarser = weights.scales[feature_name]
        scales[feature_name] = (0.05 * finest, second + 0.95 * finest, *coarser)
    return weights.replace_values(scales=scales)


def _restore_trained_state(stored: _ProfileSchema, weights: Weights) -> TrainedState:
    """Build the trained state. If `stored` has marks but no taught weights, use `weights`."""
    taught_weights = None
    if stored.taught_weights is not None:
        taught_weights = weights.replace_values(**msgspec.structs.asdict(stored.taught_weights))
    elif stored.mark_count:
        taught_weights = weights
    return TrainedState.from_serialized(
        stored.mark_count, taught_weights, stored.appearance_statistics, stored.exemplars
    )


def _serialize_weights(weights: Weights) -> _WeightsSchema:
    return _WeightsSchema(weights.cues, weights.features, weights.scales)


def _resolve_masks(
    settings: Settings, stored: _ProfileSchema, profile_path: Path
) -> tuple[Settings, dict[str, bytes]]:
    """Return `settings` with absolute mask paths, and the embedded masks by those paths."""
    stored_areas = stored.settings.get("ignore") or []
    if isinstance(stored_areas, str):
        stored_areas = [stored_areas]
    profile_directory = profile_path.absolute().parent
    areas = []
    embedded_masks = {}
    for area in stored_areas:
        if not isinstance(area, str):
            areas.append(area)
        elif area in stored.embedded_masks:
            mask_path = os.path.normpath(profile_directory / area)
            embedded_masks[mask_path] = stored.embedded_masks[area]
            areas.append(mask_path)
        else:
            areas.append(find_mask(area, stored.saved_directory, profile_directory))
    return settings.replace_options(ignore=areas), embedded_masks
