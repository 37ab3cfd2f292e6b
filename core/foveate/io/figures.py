"""The style of the project's Matplotlib figures, and writing them as vector graphics."""

import threading
import warnings
from collections.abc import Callable
from typing import Literal

lazy from matplotlib import style
lazy from matplotlib.figure import Figure

from foveate.io.atomic import atomic_write
from foveate.io.paths import PathLike
from foveate.optional_packages import explain_missing_package

_STYLE = {
    # Text stays text, which can be searched and edited.
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # TrueType
    "svg.hashsalt": "foveate",  # Equal figures give identical files.
    "text.parse_math": False,  # A user's names may contain dollar signs.
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": "medium",
}
_DATE_KEY_BY_FORMAT = {"svg": "Date", "pdf": "CreationDate"}
# Matplotlib's style is global to the process.
_style_lock = threading.Lock()


@explain_missing_package()
def write_figure(
    build_figure: Callable[[], Figure], path: PathLike, file_format: Literal["svg", "pdf"]
) -> None:
    """Call `build_figure` under the style, and write its result to `path` in `file_format`.

    Raises:
        OutputError: The file cannot be written. An earlier file at `path` is unchanged.
    """
    with _style_lock, style.context(["default", _STYLE]), warnings.catch_warnings():
        # For SVG, Matplotlib's font only measures the text, and the viewer supplies the glyphs.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = build_figure()
        metadata = {_DATE_KEY_BY_FORMAT[file_format]: None}
        with atomic_write(path) as temporary_path:
            figure.savefig(
                temporary_path, format=file_format, bbox_inches="tight", metadata=metadata
            )
