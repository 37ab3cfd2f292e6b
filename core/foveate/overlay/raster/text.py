"""Rasterizes single lines of text with `cv2.putText` and the font in the assets."""

import os
import sys
import threading
import unicodedata
from functools import cache, lru_cache

import cv2
import numpy as np

from foveate.io.assets import get_asset_path
from foveate.overlay.raster.palette import WHITE, BgrColour
from foveate.overlay.raster.sprite import CoverageMask, Sprite, render_label_background

# OpenCV's built-in font has no Greek or Vietnamese. scripts/assets/make_font.py writes this one.
FONT_FILE_NAME = "Inter-SemiBold-subset.otf"

# The first and last code point of each range in the font.
_LATIN_RANGES = (0x20, 0x7E), (0xA1, 0xAC), (0xAE, 0x17F), (0x218, 0x21B)
_VIETNAMESE_RANGES = (0x1A0, 0x1A1), (0x1AF, 0x1B0), (0x1EA0, 0x1EF9)
_GREEK_RANGES = (0x386, 0x38A), (0x38C, 0x38C), (0x38E, 0x3A1), (0x3A3, 0x3CE)
_CYRILLIC_RANGES = (0x400, 0x45F), (0x490, 0x491)
_SYMBOL_RANGES = (0x2013, 0x2014), (0x2018, 0x201E), (0x20AC, 0x20AC)
SUPPORTED_CHARACTERS = frozenset(
    chr(code_point)
    for first, last in (
        _LATIN_RANGES + _VIETNAMESE_RANGES + _GREEK_RANGES + _CYRILLIC_RANGES + _SYMBOL_RANGES
    )
    for code_point in range(first, last + 1)
)

# OpenCV rounds each glyph's position to a whole pixel, which spaces small text unevenly. So a line
# is drawn at this height and then resized. All three values are in pixels; the baseline centres
# capitals and digits vertically.
_LINE_HEIGHT = 80
_FONT_SIZE = 62
_BASELINE_Y = 63

_MAX_LABEL_CHARACTERS = 40
# Fractions of a label's height.
_LABEL_TEXT_HEIGHT = 0.72
_LABEL_TOTAL_PADDING = 0.55

# Sources are drawn on several threads, and OpenCV does not document a FontFace as thread-safe.
_FONT_LOCK = threading.Lock()


def replace_unsupported_text(text: str, placeholder: str) -> str:
    """Return `text` in NFC form, limited to `SUPPORTED_CHARACTERS`.

    `placeholder` replaces the span from the first unsupported character to the last.
    """
    text = unicodedata.normalize("NFC", text)
    unsupported_indices = [
        index for index, character in enumerate(text) if character not in SUPPORTED_CHARACTERS
    ]
    if not unsupported_indices:
        return text
    return text[: unsupported_indices[0]] + placeholder + text[unsupported_indices[-1] + 1 :]


def render_text(text: str, height: int) -> CoverageMask:
    """Return the coverage of `text` on one line, `height` pixels high and as wide as the text.

    A character outside `SUPPORTED_CHARACTERS` is drawn as "?".
    """
    text = "".join(
        character if character in SUPPORTED_CHARACTERS else "?" for character in text or " "
    )
    origin = 0, _BASELINE_Y
    with _FONT_LOCK:
        font = _load_font()
        _, _, line_width, _ = cv2.getTextSize((0, 0), text, origin, font, _FONT_SIZE)
        line = np.zeros((_LINE_HEIGHT, line_width), np.uint8)
        cv2.putText(line, text, origin, (255,), font, _FONT_SIZE)
    width = max(1, round(line_width * height / _LINE_HEIGHT))
    resized = cv2.resize(line, (width, height), interpolation=cv2.INTER_AREA)
    return resized.astype(np.float32) / np.float32(255)


@lru_cache(maxsize=64)
def render_label(
    text: str, height: int, text_colour: BgrColour, background_colour: BgrColour
) -> Sprite:
    """Return `text` in `text_colour` on a rounded box of `background_colour`, `height` pixels high.

    Text beyond `_MAX_LABEL_CHARACTERS` is truncated.
    """
    coverage = render_text(text[:_MAX_LABEL_CHARACTERS], round(height * _LABEL_TEXT_HEIGHT))
    text_height, text_width = coverage.shape
    width = max(height, text_width + round(height * _LABEL_TOTAL_PADDING))
    label = render_label_background(width, height, height / 2, background_colour)
    return label.composite_layer(
        coverage, text_colour, (width - text_width) // 2, (height - text_height) // 2
    )


def render_banner(text: str, line_height: int, padding: int, corner_radius: float) -> Sprite:
    """Return `text` in white on a dark box, `line_height` high with `padding` above and below.

    All lengths, with `corner_radius`, are in pixels. Each side has a margin of half the height.
    """
    text_mask = render_text(text, line_height)
    height = line_height + 2 * padding
    banner = render_label_background(text_mask.shape[1] + height, height, corner_radius)
    return banner.composite_layer(text_mask, WHITE, height // 2, padding)


@cache
def _load_font() -> cv2.FontFace:
    """Load the font file. If it cannot be opened, OpenCV draws with its built-in font."""
    path = get_asset_path(FONT_FILE_NAME)
    font = cv2.FontFace()
    # OpenCV accepts a path as bytes, although its type stubs say str.
    is_loaded = font.set(os.fsencode(path))  # type: ignore[arg-type]
    if sys.platform == "win32" and not is_loaded:
        # The C runtime reads a non-ASCII path in the ANSI code page, not in UTF-8.
        font.set(str(path).encode("mbcs", "replace"))
    return font
