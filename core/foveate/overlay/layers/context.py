"""`DrawContext`, the inputs that the layers of one frame share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from foveate.overlay.layers.label_placement import Labels
from foveate.overlay.layers.rings import Ring
from foveate.overlay.raster.palette import BgrColour
from foveate.overlay.style import OverlayStyle

if TYPE_CHECKING:
    from foveate.result import Result

#: The name and the colour of each enabled cue.
type CueColours = tuple[tuple[str, BgrColour], ...]


@dataclass(slots=True)
class DrawContext:
    """The inputs of the layers of one frame.

    Attributes:
        result: The result to draw.
        style: The options of the overlay.
        rings: The rings of the visible spots, by rank.
        cue_colours: The `get_cue_colours` of `result`.
        labels: The pie chart positions and the outlines of earlier frames.
        is_steady: Whether `rings` come from `result.steady_spots`, and trails are drawn.
    """

    result: Result
    style: OverlayStyle
    rings: list[Ring]
    cue_colours: CueColours
    labels: Labels
    is_steady: bool


def get_cue_colours(result: Result) -> CueColours:
    """Return the name and the BGR colour of each enabled cue of `result`."""
    return tuple([(cue.name, (cue.rgb[2], cue.rgb[1], cue.rgb[0])) for cue in result.cues])
