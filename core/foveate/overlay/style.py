"""The views and style options of the overlay.

Menus and command-line help import this module, so it must not import NumPy or OpenCV.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypedDict

from foveate.errors import SettingsError

# Minimum and maximum of `mark_scale`, a factor on the nominal size of markers and text.
MARK_SCALE_RANGE = (0.25, 8.0)
# Opacity of the heat map at its maximum, from 0 to 1.
DEFAULT_HEAT_MAP_OPACITY = 0.7


class View(NamedTuple):
    """The title and one-line description of an overlay mode, for menus and help."""

    title: str
    description: str


#: The keys of `VIEWS`.
type ViewName = Literal["spots", "heat", "spotlight", "outlines", "scanpath", "saliency"]

VIEWS = {
    "spots": View("Spots", "The strongest spots, ranked, each with a pie chart of its cues"),
    "heat": View("Heat map", "The saliency in colour, over the image"),
    "spotlight": View("Spotlight", "Salient areas keep their brightness, and the rest is dimmed"),
    "outlines": View("Outlines", "The contour of the object at each spot"),
    "scanpath": View("Scanpath", "The spots visited in turn, each inhibited after its visit"),
    "saliency": View("Saliency map", "The saliency alone, without the image"),
}


class StyleOptions(TypedDict, total=False):
    """The fields of `OverlayStyle` other than `view`, as keywords for type checkers."""

    mirror: bool
    mark_scale: float
    opacity: float
    clean: bool
    ids: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class OverlayStyle:
    """The options of an overlay that apply to every frame.

    A dataclass that configures an overlay inherits from this one. It then accepts these fields as
    keywords, and can be passed to `paint_with_style`.

    Attributes:
        view: A key of `VIEWS`.
        mirror: Whether the image and the markers, but not the text, are flipped horizontally.
        mark_scale: Factor on the size of markers and text, within `MARK_SCALE_RANGE`.
        opacity: Opacity of the heat map at its maximum, from 0 to 1.
        clean: Whether rings, trails, pie charts, the legend and the target's status are omitted.
        ids: Whether pie charts are labelled with track ids.
    """

    view: str = "spots"
    mirror: bool = False
    mark_scale: float = 1.0
    opacity: float = DEFAULT_HEAT_MAP_OPACITY
    clean: bool = False
    ids: bool = False


def validate_style(view: str, mark_scale: float, opacity: float = DEFAULT_HEAT_MAP_OPACITY) -> None:
    """Raise SettingsError if `view` is unknown, or `mark_scale` or `opacity` is out of range."""
    if view not in VIEWS:
        raise SettingsError(f"There is no view {view!r}; choose from {', '.join(VIEWS)}")
    minimum, maximum = MARK_SCALE_RANGE
    if not minimum <= mark_scale <= maximum:
        raise SettingsError(
            f"The mark scale must be from {minimum:g} to {maximum:g}, not {mark_scale}"
        )
    if not 0 <= opacity <= 1:
        raise SettingsError(f"The opacity must be from 0 to 1, not {opacity}")
