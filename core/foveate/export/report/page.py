"""Writes the report by filling the template page.html with the data of a run."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
lazy from importlib.metadata import version

from foveate.attention import Attention
from foveate.export.outputs import Outputs
from foveate.export.report.accumulator import ReportAccumulator
from foveate.export.report.accuracy import get_profile_accuracy
from foveate.export.report.charts import build_charts, format_css_colour
from foveate.export.report.templates import create_environment, write_template
from foveate.statistics import RegionComparison, Summary, build_comparison_table

# Later sources appear only in the tables, so that a report of thousands is small enough to open.
MAX_DETAILED_SOURCES = 48


class ReportSource(NamedTuple):
    """One source of the report. It has no `accumulator` if it is unopened or over the limit."""

    name: str
    summary: Summary
    accumulator: ReportAccumulator | None


class ReportWriter:
    """Writes the report of one run.

    Args:
        outputs: Has the report's path and title.
        attention: The model before the run. The report includes its profile at this point.
        command: The command line to show, or "".
    """

    def __init__(self, outputs: Outputs, attention: Attention, command: str) -> None:
        self.path = Path(outputs.report or "")
        # This is created first, so that a missing Jinja is reported before any frame is processed.
        self._environment = create_environment()
        self._title = outputs.title
        self._command = command
        self._settings = attention.settings
        self._profile_name = Path(attention.profile_name).name
        self._accuracy = get_profile_accuracy(attention)
        self._profile_json = attention.serialize_profile()

    def save_report(
        self,
        sources: Sequence[ReportSource],
        total_summary: Summary,
        comparisons: Sequence[RegionComparison],
        is_interrupted: bool,
    ) -> None:
        """Write the page to `path`.

        Args:
            sources: All sources of the run, including those without frames.
            total_summary: The total of their summaries.
            comparisons: The comparison of each region across the sources.
            is_interrupted: Whether to warn that the run is incomplete.
        """
        write_template(
            self._environment,
            "page.html",
            self.path,
            title=self._title,
            sources=sources,
            detailed_sources=[
                source for source in sources if source.accumulator and source.summary.frame_count
            ],
            unread_names=[source.name for source in sources if not source.summary.frame_count],
            max_detailed_sources=MAX_DETAILED_SOURCES,
            total_summary=total_summary,
            comparisons=comparisons,
            comparison_table=build_comparison_table(comparisons),
            is_interrupted=is_interrupted,
            accuracy=self._accuracy,
            settings=self._settings,
            profile_name=self._profile_name,
            profile_json=self._profile_json,
            command=self._command,
            foveate_version=version("foveate"),
            cue_colours={name: format_css_colour(cue) for name, cue in total_summary.cues.items()},
            build_charts=build_charts,
        )
