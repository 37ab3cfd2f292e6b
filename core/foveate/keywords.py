"""`SettingsKeywords`: the static types of the settings, as `Attention` takes them."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from numpy.typing import NDArray

from foveate.model.cues.base import Cue
from foveate.settings import (
    Adaptation,
    Competition,
    Contrast,
    Detail,
    Normalization,
    Opponency,
    Rectification,
    Rivals,
)

type _Numbers = Sequence[float] | NDArray[Any]
#: A rectangle (x, y, width, height) in frame pixels, or the path of a mask image.
type _Area = _Numbers | str | os.PathLike[str]


class SettingsKeywords(TypedDict, total=False):
    """The keywords of `Attention` and `Attention.configure`, for type checkers and editors.

    There is one for each field of `Settings`, which describes them. None keeps the current value.

    Examples:
        >>> from foveate import Attention
        >>> settings: SettingsKeywords = {"adaptation": "robust", "top": 3}
        >>> Attention("live", **settings).settings.top
        3
    """

    normalization: Normalization | None
    competition: Competition | None
    adaptation: Adaptation | None
    cues: Sequence[str | Cue] | str | Cue | None
    top: int | None
    detail: Detail | None
    # With two Sequence types in this union, mypy would reject a list of mixed areas.
    ignore: Sequence[_Area | float] | NDArray[Any] | str | os.PathLike[str] | None

    learning_time: float | None
    leak: float | None
    feedback: bool | None
    persistence: float | None
    weigh_rivals: bool | None
    frozen: bool | None

    contrast: Contrast | None
    opponency: Opponency | None
    rectification: Rectification | None
    cross_inhibition: float | None
    rivals: Rivals | None
    scale_gains: _Numbers | None
    cue_gains: Mapping[str, float] | Sequence[tuple[str, float]] | None
    blur: float | None
    centre_prior: bool | None
    centre_spread: _Numbers | None
    centre_floor: float | None
