"""Conversion of tagged colour to sRGB: wide-gamut primaries, HDR transfer curves, YUV matrices.

Primaries, transfer curves and matrices are identified by their ITU-T H.273 code points, which
FFmpeg uses too.
"""

from functools import cache
from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate.frame import Image

#: A CIE 1931 (x, y) chromaticity.
type _Chromaticity = tuple[float, float]

UNSPECIFIED_COLOUR_TAG = 2
TRANSFER_PQ = 16
TRANSFER_HLG = 18
#: H.273 has no code point for Adobe RGB, so this one is private.
PRIMARIES_ADOBE_RGB = -1
_PRIMARIES_BT709 = 1
_PRIMARIES_BT2020 = 9
_PRIMARIES_DCI_P3 = 11
_PRIMARIES_DISPLAY_P3 = 12
_MATRIX_BT709 = 1

#: The weights of red and blue in luma, by matrix. Any other matrix is BT.601, as in FFmpeg.
LUMA_WEIGHTS = {
    _MATRIX_BT709: (0.2126, 0.0722),
    4: (0.30, 0.11),  # FCC
    7: (0.212, 0.087),  # SMPTE 240M
    9: (0.2627, 0.0593),  # BT.2020
}
_BT601_LUMA_WEIGHTS = (0.299, 0.114)

# Each gamut is the chromaticities of its blue, green and red primaries.
_SRGB_GAMUT = ((0.15, 0.06), (0.3, 0.6), (0.64, 0.33))
_P3_GAMUT = ((0.15, 0.06), (0.265, 0.69), (0.68, 0.32))
_WIDE_GAMUTS = {
    _PRIMARIES_BT2020: ((0.131, 0.046), (0.17, 0.797), (0.708, 0.292)),
    _PRIMARIES_DCI_P3: _P3_GAMUT,
    _PRIMARIES_DISPLAY_P3: _P3_GAMUT,
    PRIMARIES_ADOBE_RGB: ((0.15, 0.06), (0.21, 0.71), (0.64, 0.33)),
}
_D65_WHITE_POINT = (0.3127, 0.329)

#: The luminance of diffuse white in HDR video, from ITU-R BT.2408.
_HDR_REFERENCE_WHITE_NITS = 203
#: The luminance above which tone mapping compresses, as a fraction of reference white.
_TONE_MAPPING_KNEE = 0.4
#: Images are converted in strips of this many pixels, whose floats fit in the CPU cache.
_STRIP_PIXELS = 32_768

#: The 256 code values, scaled to 0..1. Each lookup table below has one entry for each.
_CODE_VALUES = np.linspace(0, 1, 256)
SRGB_TO_LINEAR = np.where(
    _CODE_VALUES <= 0.04045, _CODE_VALUES / 12.92, ((_CODE_VALUES + 0.055) / 1.055) ** 2.4
).astype(np.float32)
_ADOBE_RGB_TO_LINEAR = (_CODE_VALUES**2.2).astype(np.float32)
_GAMMA_2_TO_SRGB = (
    np.interp(_CODE_VALUES**2, SRGB_TO_LINEAR, np.arange(256)).round().astype(np.uint8)
)


class ColourTags(NamedTuple):
    """A colour space, as the H.273 code points of its `primaries` and its `transfer` curve."""

    primaries: int
    transfer: int

    @property
    def is_hdr(self) -> bool:
        """Whether the transfer curve is PQ or HLG."""
        return self.transfer in (TRANSFER_PQ, TRANSFER_HLG)

    @property
    def is_srgb_compatible(self) -> bool:
        """Whether pixels can be displayed as sRGB without conversion."""
        return not self.is_hdr and self.primaries not in _WIDE_GAMUTS


def apply_colour_tags(image: Image, tags: ColourTags) -> Image:
    """Return the BGR `image` converted from the colour space `tags` to sRGB. HDR is tone-mapped."""
    matrix = _build_gamut_matrix(tags.primaries)
    if tags.is_hdr:
        return _convert_to_gamma_2(image, _build_tone_curve(tags.transfer), matrix)
    curve = _ADOBE_RGB_TO_LINEAR if tags.primaries == PRIMARIES_ADOBE_RGB else SRGB_TO_LINEAR
    return apply_curve_and_matrix(image, curve, matrix)


def apply_curve_and_matrix(
    image: Image, curve: NDArray[np.float32], matrix: NDArray[np.float32]
) -> Image:
    """Return a BGR image converted to sRGB.

    Args:
        image: Shape (height, width, 3).
        curve: Shape (256,). The linear intensity, in 0..1, of each code value.
        matrix: Shape (3, 3). Maps the linear BGR of `image` to that of sRGB.
    """
    encoded = _convert_to_gamma_2(image, curve, matrix)
    return cast(Image, cv2.LUT(encoded, _GAMMA_2_TO_SRGB, dst=encoded))


def resolve_matrix_tag(tag: int, width: int, height: int) -> int:
    """Return the YUV matrix to use for a video of `width` x `height` pixels tagged `tag`.

    Like other players, this assumes BT.709 for untagged video above standard definition.
    """
    if tag == UNSPECIFIED_COLOUR_TAG and (width >= 1280 or height > 576):
        return _MATRIX_BT709
    return tag if tag in LUMA_WEIGHTS else UNSPECIFIED_COLOUR_TAG


@cache
def build_yuv_to_bgr_matrix(matrix: int, *, full_range: bool) -> NDArray[np.float32]:
    """Return the (3, 4) matrix that maps (y, u, v, 1) to (b, g, r), all on a 0..255 scale.

    `matrix` is an H.273 code point. Luma spans 0..255 if `full_range`, and otherwise 16..235.
    """
    red_weight, blue_weight = LUMA_WEIGHTS.get(matrix, _BT601_LUMA_WEIGHTS)
    green_weight = 1 - red_weight - blue_weight
    blue_row = np.array([1, 2 * (1 - blue_weight), 0])
    red_row = np.array([1, 0, 2 * (1 - red_weight)])
    luma_row = np.array([1, 0, 0])
    green_row = (luma_row - red_weight * red_row - blue_weight * blue_row) / green_weight
    linear = np.array([blue_row, green_row, red_row])
    if not full_range:
        linear *= 255 / np.array([219, 224, 224])
    black_yuv = np.array([0 if full_range else 16, 128, 128])
    return np.column_stack([linear, -linear @ black_yuv]).astype(np.float32)


def _convert_to_gamma_2(
    image: Image, curve: NDArray[np.float32], matrix: NDArray[np.float32]
) -> Image:
    """Linearize `image` by `curve`, apply `matrix`, and encode the square root in 8 bits.

    A square root is fast, and quantizes about as evenly as the sRGB curve.
    """
    result = np.empty(image.shape, np.uint8)
    strip_height = max(_STRIP_PIXELS // image.shape[1], 1)
    for top in range(0, len(image), strip_height):
        rows = slice(top, top + strip_height)
        strip = cv2.transform(cv2.LUT(image[rows], curve), matrix)
        cv2.threshold(strip, 0, 0, cv2.THRESH_TOZERO, dst=strip)
        cv2.convertScaleAbs(cv2.sqrt(strip, dst=strip), result[rows], 255)
    return result


@cache
def _build_gamut_matrix(primaries: int) -> NDArray[np.float32]:
    """Return the matrix from linear BGR to that of sRGB. HDR without `primaries` is BT.2020."""
    if primaries == _PRIMARIES_BT709:
        gamut = _SRGB_GAMUT
    else:
        gamut = _WIDE_GAMUTS.get(primaries, _WIDE_GAMUTS[_PRIMARIES_BT2020])
    matrix = np.linalg.solve(_build_xyz_matrix(_SRGB_GAMUT), _build_xyz_matrix(gamut))
    return matrix.astype(np.float32)


def _build_xyz_matrix(gamut: tuple[_Chromaticity, ...]) -> NDArray[np.float64]:
    """Return the (3, 3) matrix from the linear BGR of `gamut` to CIE XYZ, with white at D65."""
    # Each column is the (X, Y, Z) of one chromaticity at Y = 1: the three primaries, then white.
    xyz = np.array([(x / y, 1, (1 - x - y) / y) for x, y in (*gamut, _D65_WHITE_POINT)]).T
    primaries_xyz = xyz[:, :3]
    white_xyz = xyz[:, 3]
    # The primaries are scaled so that they sum to the white point.
    return np.asarray(primaries_xyz * np.linalg.solve(primaries_xyz, white_xyz), np.float64)


@cache
def _build_tone_curve(transfer: int) -> NDArray[np.float32]:
    """Return the squared SDR level of each code value of the HDR curve `transfer`.

    The square is close enough to linear intensity for the conversion of primaries.
    """
    decode_to_nits = _decode_pq if transfer == TRANSFER_PQ else _decode_hlg
    luminance = decode_to_nits(_CODE_VALUES) / _HDR_REFERENCE_WHITE_NITS
    # Highlights are compressed, because clipping would erase their contrast.
    headroom = 1 - _TONE_MAPPING_KNEE
    excess = np.maximum(luminance - _TONE_MAPPING_KNEE, 0) / headroom
    # Above the knee, Reinhard's curve x / (1 + x) maps any luminance to less than 1.
    luminance = np.minimum(luminance, _TONE_MAPPING_KNEE) + headroom * excess / (1 + excess)
    return np.asarray(luminance ** (2 / 2.2), np.float32)


def _decode_pq(signal: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the luminance in nits of a PQ `signal` in 0..1 (SMPTE ST 2084)."""
    power = signal ** (1 / 78.84375)
    ratio = np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)
    return 10_000 * ratio ** (1 / 0.1593017578125)


def _decode_hlg(signal: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the luminance in nits of an HLG `signal` in 0..1 (ITU-R BT.2100).

    The display peaks at 1000 nits, and the system gamma is applied to each channel.
    """
    upper_segment = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return 1000 * np.where(signal <= 0.5, signal**2 / 3, upper_segment) ** 1.2
