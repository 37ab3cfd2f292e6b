"""Write the overlay's font, a subset of Inter SemiBold from Debian's fonts-inter package."""

import click
from fontTools import subset
from fontTools.ttLib import TTFont

from foveate.io.assets import get_asset_path
from foveate.overlay.raster.text import FONT_FILE_NAME, SUPPORTED_CHARACTERS

DEBIAN_FONT_PATH = "/usr/share/fonts/opentype/inter/Inter-SemiBold.otf"
OUTPUT_PATH = get_asset_path(FONT_FILE_NAME)


def use_tabular_digits(font: TTFont) -> None:
    """Map the digits of `font` to glyphs of equal width, so a changing number keeps its width.

    `cv2.putText` cannot enable the OpenType feature `tnum`, so it is applied to the character map.
    """
    substitutions = font["GSUB"].table
    feature = next(
        record.Feature
        for record in substitutions.FeatureList.FeatureRecord
        if record.FeatureTag == "tnum"
    )
    tabular_glyphs = substitutions.LookupList.Lookup[feature.LookupListIndex[0]].SubTable[0].mapping
    digit_glyphs = {
        code_point: tabular_glyphs[font.getBestCmap()[code_point]]
        for code_point in map(ord, "0123456789")
    }
    for character_map in font["cmap"].tables:
        character_map.cmap.update(digit_glyphs)


@click.command(help=__doc__)
@click.argument("font_path", type=click.Path(exists=True, dir_okay=False), default=DEBIAN_FONT_PATH)
def main(font_path: str) -> None:
    """Write the subset of the font at `font_path` to `OUTPUT_PATH`."""
    font = TTFont(font_path, recalcTimestamp=False)
    use_tabular_digits(font)
    # OpenCV 5.1 applies layout features such as kerning and 5.0 does not, so they are dropped.
    # All name records stay, because they hold the copyright and the licence.
    options = subset.Options(layout_features=[], hinting=False, name_IDs=["*"])
    subsetter = subset.Subsetter(options)
    subsetter.populate(unicodes=map(ord, SUPPORTED_CHARACTERS))
    subsetter.subset(font)
    font.save(OUTPUT_PATH)


if __name__ == "__main__":
    main()
