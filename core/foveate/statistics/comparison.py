"""Compares the saliency share of regions with the same name across sources."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from foveate.statistics.regions import REGION_TABLE_HEADER, RegionStatistics
from foveate.statistics.summary import Summary, TextTable


class RegionMeasurement(NamedTuple):
    """The statistics of one region in one source."""

    source_name: str
    statistics: RegionStatistics

    @property
    def saliency_percent(self) -> float:
        """The saliency share in percent, rounded as printed, so that printed differences add up."""
        return round(100 * self.statistics.saliency_share, 1)

    @property
    def source_label(self) -> str:
        """The source's name, followed by the region's time range if it has one."""
        time_range = self.statistics.region.time_range_text
        return f"{self.source_name} ({time_range})" if time_range else self.source_name


class RegionComparison(NamedTuple):
    """One region's measurements in source order. The first is the baseline of the differences."""

    region_name: str
    measurements: list[RegionMeasurement]

    @property
    def sentence(self) -> str:
        """The comparison as one English sentence, for the report and the command line."""
        name = f"“{self.region_name}”"
        if not self.measurements:
            return (
                f"{name} was not measured: it is outside the image, or outside the time analysed."
            )
        if len(self.measurements) > 2:
            return f"{name} gets {self._describe_extremes()}."
        last = self.measurements[-1]
        clause = f"{name} gets {last.saliency_percent}% of the attention in {last.source_label}"
        if len(self.measurements) == 1:
            return f"{clause}: {last.statistics.ratio:.2f} times its share of the image."
        baseline = self.measurements[0]
        difference = last.saliency_percent - baseline.saliency_percent
        if difference:
            conclusion = f"{abs(difference):.1f} points {'more' if difference > 0 else 'less'}"
        else:
            conclusion = "the same"
        return (
            f"{clause} and {baseline.saliency_percent}% in {baseline.source_label}: {conclusion}."
        )

    def format_difference(self, measurement: RegionMeasurement) -> str:
        """Return `measurement` minus the baseline in percentage points; empty for the baseline."""
        baseline = self.measurements[0]
        if measurement is baseline:
            return ""
        return f"{measurement.saliency_percent - baseline.saliency_percent:+.1f} points"

    def to_dict(self) -> dict[str, Any]:
        """Return the comparison in JSON types, with unrounded shares as fractions of 1."""
        measurement_records = []
        for source_name, statistics in self.measurements:
            baseline_share = self.measurements[0].statistics.saliency_share
            measurement_records.append(
                {
                    "source": source_name,
                    "saliency_share": statistics.saliency_share,
                    "difference": statistics.saliency_share - baseline_share,
                }
            )
        return {
            "region": self.region_name,
            "sentence": self.sentence,
            "versions": measurement_records,
        }

    def _describe_extremes(self) -> str:
        ranked = sorted(
            self.measurements, key=lambda measurement: measurement.statistics.saliency_share
        )
        lowest = ranked[0]
        highest = ranked[-1]
        if lowest.saliency_percent == highest.saliency_percent:
            return f"{highest.saliency_percent}% of the attention in all {len(ranked)}"
        return (
            f"most attention in {highest.source_label}, {highest.saliency_percent}%, "
            f"and least in {lowest.source_label}, {lowest.saliency_percent}%"
        )


def compare_regions(sources: Iterable[tuple[str, Summary]]) -> list[RegionComparison]:
    """Return one comparison per region name in `sources`, which are (source name, summary) pairs.

    A source in which the region was never visible has no measurement.
    """
    measurements_by_name: dict[str, list[RegionMeasurement]] = {}
    for source_name, summary in sources:
        for statistics in summary.regions:
            measurements = measurements_by_name.setdefault(statistics.region.name, [])
            if statistics.ratio is not None:
                measurements.append(RegionMeasurement(source_name, statistics))
    return [
        RegionComparison(region_name, measurements)
        for region_name, measurements in measurements_by_name.items()
    ]


def build_comparison_table(comparisons: Sequence[RegionComparison]) -> TextTable:
    """Return the region table of all `comparisons`, with added source and difference columns."""
    name_column, share_column, *other_columns = REGION_TABLE_HEADER
    header = (name_column, "source", share_column, "difference", *other_columns)
    rows: list[tuple[str, ...]] = []
    for comparison in comparisons:
        for measurement in comparison.measurements:
            region_name, _, *other_fields = measurement.statistics.format_row()
            share = f"{measurement.saliency_percent}%"
            difference = comparison.format_difference(measurement)
            rows.append((region_name, measurement.source_label, share, difference, *other_fields))
    return TextTable("Regions", header, rows)
