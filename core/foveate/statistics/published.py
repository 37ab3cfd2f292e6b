"""Tables 1 to 3 of Hügli and Bur ([A] in docs/papers.md), and a `Summary` in their columns."""

from foveate.model.cues.registry import CUES
from foveate.statistics.summary import Contribution, Summary

#: Contributions by table, then by column. Table 1, of the cues, has the key None. The other two
#: are of one cue's features, and have its name as their key.
type PaperTables = dict[str | None, dict[str, Contribution]]

TABLE_KEYS = (None, "chromaticity", "orientation")
#: The number of frames in each of the paper's clips.
PUBLISHED_FRAME_COUNT = 250

_PUBLISHED_CLIP_NAMES = ("football", "indoor", "traffic")
# (mean, percentage) for each of those clips. The paper's 90 degrees, a horizontal bar, is our 0.
_PUBLISHED_VALUES = {
    None: {
        "intensity": ((2.65, 6.1), (1.17, 3.8), (0.72, 1.7)),
        "chromaticity": ((36.17, 83.2), (2.10, 6.8), (22.38, 51.6)),
        "orientation": ((4.66, 10.7), (27.72, 89.5), (20.23, 46.7)),
    },
    "chromaticity": {
        "red-green": ((8.18, 90.2), (0.69, 66.0), (4.76, 90.9)),
        "blue-yellow": ((0.89, 9.8), (0.35, 34.0), (0.48, 9.1)),
    },
    "orientation": {
        "orientation-0": ((1.68, 44.7), (3.62, 37.6), (1.73, 12.9)),
        "orientation-45": ((0.55, 14.7), (4.54, 47.2), (3.82, 28.5)),
        "orientation-90": ((0.90, 24.0), (0.61, 6.3), (4.63, 34.5)),
        "orientation-135": ((0.62, 16.6), (0.85, 8.8), (3.22, 24.0)),
    },
}


def get_published_tables() -> dict[str, PaperTables]:
    """Return the published tables by clip name. The paper does not state the unit of its means."""
    tables_by_clip: dict[str, PaperTables] = {name: {} for name in _PUBLISHED_CLIP_NAMES}
    for table_key, columns in _PUBLISHED_VALUES.items():
        for column_name, values in columns.items():
            for tables, (mean, percentage) in zip(tables_by_clip.values(), values, strict=True):
                tables.setdefault(table_key, {})[column_name] = Contribution(mean, percentage / 100)
    return tables_by_clip


def build_paper_tables(summary: Summary) -> PaperTables:
    """Return the contributions of `summary` in the paper's columns, and those of any other cue.

    The polarities of a feature, such as red and green, are summed. A disabled cue has no columns.
    """
    tables: PaperTables = {None: summary.contributions()}
    for cue_name in filter(None, TABLE_KEYS):
        contributions = summary.contributions(cue_name)
        tables[cue_name] = {}
        for feature in CUES[cue_name].features:
            names = dict.fromkeys((feature.name, *feature.polarity_names))
            terms = [contributions[name] for name in names if name in contributions]
            if terms:
                tables[cue_name][feature.name] = Contribution(
                    sum(term.mean for term in terms), sum(term.share for term in terms)
                )
    return tables
