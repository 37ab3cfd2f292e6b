"""Print the summary of `foveate analyze`, as text or as JSON."""

from dataclasses import dataclass
from typing import Any

import click

from foveate import Attention
from foveate.export import Export
from foveate.statistics import build_comparison_table
from foveate_app.cli.support.batch import BatchRunner
from foveate_app.cli.support.terminal import print_json, print_table

# The text summary lists at most this many sources, and this many complete output files.
_MAX_LISTED_COUNT = 20


@dataclass(frozen=True, slots=True)
class RunSummary:
    """The outcome of a run.

    Attributes:
        batch: The finished batch, with the outcome of each source.
        export: The closed export, with the statistics and the outcome of each output file.
        attention: The model that was run.
        notes: Messages on how directories were interpreted.
        elapsed_seconds: The run's wall-clock duration.
    """

    batch: BatchRunner
    export: Export
    attention: Attention
    notes: list[str]
    elapsed_seconds: float

    def print_text(self) -> None:
        """Print the notes, the speed, the statistics and the list of output files."""
        for note in self.notes:
            click.echo(note)
        if self.export.summary.frame_count:
            self._print_speed()
            self._print_statistics()
            if self.export.outcomes:
                click.echo()
        self._print_outputs()

    def print_json(self) -> None:
        """Print the summary as one JSON object, whose keys docs/command-line.md lists."""
        processed_indices = self._get_processed_indices()
        source_records = []
        for job in self.batch.jobs:
            source_record: dict[str, Any] = {
                "source": job.descriptor.name,
                "finished": job.is_finished,
                "problem": job.error_message,
            }
            if job.index in processed_indices:
                source_record |= self.export.summaries[job.index].to_dict()
            source_records.append(source_record)
        output_records = [
            {"path": str(outcome.path), "state": outcome.state} for outcome in self.export.outcomes
        ]
        summary = self.export.summary
        record = {
            **summary.to_dict(),
            "comparison": [comparison.to_dict() for comparison in self.export.comparison],
            "seconds": self.elapsed_seconds,
            "frames_per_second": summary.frame_count / self.elapsed_seconds,
            "interrupted": self.batch.is_interrupted,
            "profile": self.attention.profile_name,
            "settings": self.attention.settings,
            "notes": self.notes,
            "outputs": output_records,
            "sources": source_records,
        }
        print_json(record)

    def _get_processed_indices(self) -> set[int]:
        """Return the indices of the sources of which at least one frame was processed."""
        return {index for index, summary in self.export.summaries.items() if summary.frame_count}

    def _print_speed(self) -> None:
        jobs = self.batch.jobs
        frame_count = self.export.summary.frame_count
        if len(jobs) == 1:
            sources_text = jobs[0].descriptor.name
        else:
            sources_text = f"{len(self._get_processed_indices())} sources"
        frames_text = "1 frame" if frame_count == 1 else f"{frame_count} frames"
        speed_text = f"{frame_count / self.elapsed_seconds:.0f} frames a second"
        click.echo(f"{sources_text}: {frames_text} in {self.elapsed_seconds:.2f} s ({speed_text})")

    def _print_statistics(self) -> None:
        """Print the tables of the cues' contributions, of the sources and of the regions."""
        summary = self.export.summary
        source_count = len(self.batch.jobs)
        if summary.spot_count:
            print_table(*summary.build_contribution_tables()[0])
        else:
            click.echo("Nothing stands out: there are no spots.")
        if 1 < source_count <= _MAX_LISTED_COUNT:
            self._print_source_table()
        comparisons = self.export.comparison
        if comparisons:
            if source_count > 1:
                print_table(*build_comparison_table(comparisons))
            else:
                print_table(*summary.build_region_table())
            click.echo()
            for comparison in comparisons:
                click.echo(comparison.sentence)

    def _print_source_table(self) -> None:
        cue_names = self.attention.settings.cues
        rows = []
        for index in sorted(self._get_processed_indices()):
            summary = self.export.summaries[index]
            contributions = summary.contributions()
            shares = [f"{contributions[cue_name].share:.1%}" for cue_name in cue_names]
            name = self.batch.jobs[index].descriptor.name
            rows.append((name, str(summary.frame_count), f"{summary.mean_overall:.3g}", *shares))
        print_table("Each source", ("source", "frames", "overall", *cue_names), rows)

    def _print_outputs(self) -> None:
        """List the first complete output files, and every incomplete one."""
        outcomes = self.export.outcomes
        complete = [outcome for outcome in outcomes if outcome.state == "complete"]
        incomplete = [outcome for outcome in outcomes if outcome.state != "complete"]
        for outcome in complete[:_MAX_LISTED_COUNT] + incomplete:
            click.echo(outcome)
        if len(complete) > _MAX_LISTED_COUNT:
            click.echo(f"Wrote {len(complete) - _MAX_LISTED_COUNT} more")
