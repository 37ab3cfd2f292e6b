"""The mean contribution of each cue and feature to the spots, the peaks of the saliency map.

These are Tables 1 to 3 of Hügli and Bur ([A] in docs/papers.md).
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

from foveate.model.cues.registry import CUES
from foveate.result import Result
from foveate.statistics.regions import (
    REGION_TABLE_HEADER,
    Region,
    RegionStatistics,
    validate_unique_names,
)
from foveate.statistics.shares import sum_saliency_by_cue


class Contribution(NamedTuple):
    """The contribution of one cue or feature to the spots.

    Attributes:
        mean: Its mean saliency per spot (equation 5 of Hügli and Bur).
        share: Its fraction of the total of all cues, or of its cue's features.
    """

    mean: float
    share: float


class TextTable(NamedTuple):
    """A table of formatted text; each row has one field per column name in `header`."""

    title: str
    header: tuple[str, ...]
    rows: list[tuple[str, ...]]


class Summary:
    """Running totals of a sequence of results. A cue counts as 0 while it is disabled.

    Args:
        regions: The regions to measure. Their names must be unique.

    Attributes:
        frame_count: The number of results added.
        spot_count: The total number of their spots.
        weights: The cue weights of the latest result, by name.
        regions: The statistics of each region.
        cues: The built-in cues, then any custom cues in the results, by name.

    Examples:
        >>> from foveate import Attention, stimuli
        >>> summary = Summary()
        >>> summary.add(Attention(top=1).process(stimuli.two_discs()))
        >>> summary.frame_count, summary.spot_count
        (1, 1)
    """

    def __init__(self, regions: Iterable[Region] = ()) -> None:
        self.frame_count = 0
        self.spot_count = 0
        self.weights: dict[str, float] = {}
        self.regions = [RegionStatistics(region) for region in regions]
        validate_unique_names(statistics.region for statistics in self.regions)
        self.cues = dict(CUES)
        self._overall_sum = 0.0
        self._saliency_by_cue: defaultdict[str, float] = defaultdict(float)
        self._saliency_by_feature: defaultdict[str, float] = defaultdict(float)

    def add(self, result: Result) -> None:
        """Accumulate `result`, the source's next frame."""
        self.frame_count += 1
        self.spot_count += len(result.spots)
        self.weights = dict(result.weights.cues)
        self._overall_sum += result.overall
        self.cues |= {cue.name: cue for cue in result.cues}
        for cue_name, saliency in sum_saliency_by_cue(result).items():
            self._saliency_by_cue[cue_name] += saliency
        for spot in result.spots:
            for feature_name, share in spot.feature_shares.items():
                self._saliency_by_feature[feature_name] += spot.saliency * share
        for statistics in self.regions:
            statistics.add(result)

    @classmethod
    def from_totals(
        cls,
        *,
        frame_count: int,
        spot_count: int,
        overall_sum: float,
        saliency_by_cue: Mapping[str, float],
        saliency_by_feature: Mapping[str, float],
    ) -> Self:
        """Return a summary of frames whose values were summed elsewhere. It has no weights.

        Args:
            frame_count: The number of frames.
            spot_count: The total number of their spots.
            overall_sum: The sum of their `Result.overall`.
            saliency_by_cue: The sum of their `sum_saliency_by_cue`.
            saliency_by_feature: The sum of their `sum_saliency_by_feature`.
        """
        summary = cls()
        summary.frame_count = frame_count
        summary.spot_count = spot_count
        summary._overall_sum = overall_sum
        summary._saliency_by_cue.update(saliency_by_cue)
        summary._saliency_by_feature.update(saliency_by_feature)
        return summary

    @classmethod
    def from_summaries(cls, summaries: Iterable[Summary]) -> Self:
        """Return the total of `summaries`, with regions merged by name and weights averaged."""
        summaries = list(summaries)
        merged_regions: dict[str, RegionStatistics] = {}
        for summary in summaries:
            for statistics in summary.regions:
                region = statistics.region
                merged = merged_regions.setdefault(region.name, RegionStatistics(region))
                merged.merge_from(statistics)
        total = cls()
        total.regions = list(merged_regions.values())
        nonempty_summaries = [summary for summary in summaries if summary.frame_count]
        for summary in nonempty_summaries:
            total.frame_count += summary.frame_count
            total.spot_count += summary.spot_count
            total._overall_sum += summary._overall_sum
            total.cues |= summary.cues
            _accumulate_terms(total._saliency_by_cue, summary._saliency_by_cue)
            _accumulate_terms(total._saliency_by_feature, summary._saliency_by_feature)
            _accumulate_terms(total.weights, summary.weights, 1 / len(nonempty_summaries))
        return total

    @property
    def mean_overall(self) -> float:
        """The mean of `Result.overall`, the saliency map's maximum; 0 without frames."""
        return self._overall_sum / max(self.frame_count, 1)

    def contributions(self, cue: str | None = None) -> dict[str, Contribution]:
        """Return the contribution of each cue, or of each feature of the cue named `cue`, by name.

        The means of a cue's features sum to the mean of that cue.
        """
        if cue is None:
            names = list(self.cues)
            all_sums = self._saliency_by_cue
        else:
            names = list(self.cues[cue].get_feature_names(split=False))
            names += self.cues[cue].get_feature_names(split=True)
            all_sums = self._saliency_by_feature
        sums = {name: all_sums[name] for name in names if name in all_sums}
        total = sum(sums.values()) or 1.0
        return {
            name: Contribution(mean=saliency / max(self.spot_count, 1), share=saliency / total)
            for name, saliency in sums.items()
        }

    def get_table_groups(self) -> dict[str, str | None]:
        """Return the title of each of the paper's tables with data, and its `contributions` key."""
        groups: dict[str, str | None] = {"Table 1: contribution of each cue": None}
        multi_feature_cues = [cue.name for cue in CUES.values() if len(cue.features) > 1]
        for table_number, cue_name in enumerate(multi_feature_cues, 2):
            if self.contributions(cue_name):
                groups[f"Table {table_number}: within {cue_name}"] = cue_name
        return groups

    def build_contribution_tables(self) -> list[TextTable]:
        """Return Tables 1 to 3 as text, with a row for each cue or feature."""
        tables = []
        for title, cue_name in self.get_table_groups().items():
            header = ("feature" if cue_name else "cue", "mean", "share")
            rows: list[tuple[str, ...]] = [
                (name, f"{contribution.mean:.3g}", f"{contribution.share:.1%}")
                for name, contribution in self.contributions(cue_name).items()
            ]
            tables.append(TextTable(title, header, rows))
        return tables

    def build_region_table(self) -> TextTable:
        """Return the statistics of the regions as text, with a row for each region."""
        rows = [statistics.format_row() for statistics in self.regions]
        return TextTable("Regions", REGION_TABLE_HEADER, rows)

    def to_dict(self) -> dict[str, Any]:
        """Return all statistics, unrounded, in JSON types."""
        cue_contributions = self.contributions()
        return {
            "frames": self.frame_count,
            "spots": self.spot_count,
            "mean_overall": self.mean_overall,
            "cues": _serialize_contributions(cue_contributions),
            "features": {
                cue_name: _serialize_contributions(self.contributions(cue_name))
                for cue_name in cue_contributions
            },
            "weights": dict(self.weights),
            "regions": {
                statistics.region.name: statistics.to_dict() for statistics in self.regions
            },
        }


def _accumulate_terms(
    sums: dict[str, float], terms: Mapping[str, float], factor: float = 1.0
) -> None:
    """Add `factor` times each of `terms` to the entry of `sums` with the same key."""
    for name, term in terms.items():
        sums[name] = sums.get(name, 0.0) + factor * term


def _serialize_contributions(
    contributions: Mapping[str, Contribution],
) -> dict[str, dict[str, float]]:
    return {name: contribution._asdict() for name, contribution in contributions.items()}
