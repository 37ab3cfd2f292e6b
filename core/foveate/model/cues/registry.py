"""The built-in cues, and the lookup of built-in and custom cues by name."""

from collections.abc import Iterable, Mapping

from foveate.errors import SettingsError
from foveate.model.cues.base import Cue
from foveate.model.cues.chromaticity import Chromaticity
from foveate.model.cues.depth import Depth
from foveate.model.cues.intensity import Intensity
from foveate.model.cues.likeness.cue import Likeness
from foveate.model.cues.motion import Motion
from foveate.model.cues.objects.cue import Objects
from foveate.model.cues.orientation import Orientation

# By name, in the order in which overlays and tables show them.
CUES: dict[str, Cue] = {
    cue.name: cue
    for cue in (
        Intensity(),
        Chromaticity(),
        Orientation(),
        Motion(),
        Objects(),
        Depth(),
        Likeness(),
    )
}
MAX_CUSTOM_CUES = 8

# Maps are looked up by these names, so a custom cue may not have one of them.
_RESERVED_NAMES = {"saliency", *CUES} | {
    name
    for cue in CUES.values()
    for feature in cue.features
    for name in (feature.name, *feature.polarity_names)
}


def select_cues(names: Iterable[str], available_cues: Mapping[str, Cue]) -> tuple[Cue, ...]:
    """Return the cues that have these `names`, in the order of `available_cues`.

    Raises:
        SettingsError: A name is not in `available_cues`.
    """
    requested_names = set(names)
    if unknown_names := requested_names - available_cues.keys():
        raise SettingsError(
            f"There is no cue {min(unknown_names)!r}; choose from {', '.join(available_cues)}. "
            "In a program, pass a custom cue as a MapCue"
        )
    return tuple(cue for name, cue in available_cues.items() if name in requested_names)


def register_custom_cues(
    cues_setting: object, available_cues: Mapping[str, Cue]
) -> tuple[object, dict[str, Cue]]:
    """Replace the `Cue` objects in a `cues` setting by their names.

    Args:
        cues_setting: The caller's value. A cue, or a list or tuple of cues and names, is converted.
            Any other value is returned unchanged, for `Settings` to validate.
        available_cues: The cues that are registered so far, by name.

    Returns:
        The converted setting, and a copy of `available_cues` that includes its custom cues.

    Raises:
        SettingsError: A custom cue has a reserved name, or there are over `MAX_CUSTOM_CUES`.
    """
    registered_cues = dict(available_cues)
    entries = [cues_setting] if isinstance(cues_setting, Cue) else cues_setting
    if not isinstance(entries, list | tuple):
        return cues_setting, registered_cues

    for entry in entries:
        is_custom_cue = isinstance(entry, Cue) and type(entry) is not type(CUES.get(entry.name))
        if is_custom_cue:
            if entry.name in _RESERVED_NAMES:
                raise SettingsError(f"The cue name {entry.name!r} is reserved; choose another")
            registered_cues[entry.name] = entry
    custom_cue_count = len(registered_cues) - len(CUES)
    if custom_cue_count > MAX_CUSTOM_CUES:
        raise SettingsError(
            f"One Attention takes at most {MAX_CUSTOM_CUES} custom cues, not {custom_cue_count}"
        )
    names = [entry.name if isinstance(entry, Cue) else entry for entry in entries]
    return names, registered_cues
