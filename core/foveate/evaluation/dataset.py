"""A gaze data set: stimuli with their aligned fixations, and an account of the dropped ones."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from foveate import media
from foveate.errors import SourceError, TableError, format_name_list
from foveate.evaluation.gaze.alignment import (
    DROP_REASONS,
    StimulusInfo,
    align_fixations,
    check_coordinate_units,
)
from foveate.evaluation.gaze.fixations import Fixations
from foveate.evaluation.gaze.reader import GazeTable, read_gaze_table
from foveate.evaluation.gaze.table_format import GazeTableFormat
from foveate.evaluation.gaze.time_bins import IndexArray, TimeBins, iter_active_rows
from foveate.evaluation.stimulus_files import StimulusFiles
from foveate.frame import Frame
from foveate.io.path_matching import shorten_source_names
from foveate.io.paths import PathLike

#: Advice by key of DROP_REASONS, shown if that reason drops over _HINT_FRACTION of the fixations.
_DROP_HINTS = {
    "off": "if x and y are the screen's, give the stimulus's --rectangle",
    "late": "check --time-unit and --time-offset",
}
_HINT_FRACTION = 0.1
#: By default, a data set with more fixations than this is scored on one frame in _FRAME_STEP.
_SMALL_DATASET_FIXATIONS = 2000
_FRAME_STEP = 5


class FrameSample(NamedTuple):
    """One frame of a stimulus, with the fixations that are scored on it.

    Attributes:
        frame: The decoded frame.
        rows: Shape (n,): indices into `Stimulus.fixations`. It is empty if the frame is not scored.
    """

    frame: Frame
    rows: IndexArray


@dataclass(frozen=True, slots=True)
class Stimulus:
    """An image or a video, with the fixations that fall on it."""

    path: Path
    #: Its path relative to the directory of stimuli.
    name: str
    #: As much of `name` as is unique in the data set. Its saved maps are found by this.
    short_name: str
    #: (width, height) in pixels.
    size: tuple[int, int]
    frame_count: int
    fixations: Fixations
    time_bins: TimeBins
    #: Shape (n, 2): the half-open range of time bins that each fixation covers.
    bin_spans: IndexArray

    def iter_frame_samples(self, every: int = _FRAME_STEP) -> Iterator[FrameSample]:
        """Yield all frames up to the last fixation. `every` is the step between scored frames."""
        last_frame_index = self.time_bins.frame_indices[self.bin_spans.max() - 1]
        return self.iter_frame_samples_at(np.arange(0, last_frame_index + 1, every))

    def iter_frame_samples_at(self, frame_indices: IndexArray) -> Iterator[FrameSample]:
        """Yield all frames up to the last of the sorted `frame_indices`. Only those have rows."""
        active_rows = iter_active_rows(self.time_bins.to_frame_spans(self.bin_spans), frame_indices)
        scored_indices = set(frame_indices.tolist())
        no_rows = frame_indices[:0]
        with media.open_source(self.path) as source:
            for frame in source.frames(0, int(frame_indices[-1]) + 1):
                rows = next(active_rows) if frame.index in scored_indices else no_rows
                yield FrameSample(frame, rows)


@dataclass(frozen=True, slots=True)
class Dataset:
    """The result of `read_dataset`."""

    table_paths: list[Path]
    #: The stimuli that have at least one fixation, sorted by path.
    stimuli: list[Stimulus]
    #: The number of dropped fixations, by key of DROP_REASONS.
    dropped_counts: dict[str, int]
    #: Sentences for the user on how the table was read and what was dropped.
    notes: list[str]

    @property
    def fixation_count(self) -> int:
        """The number of fixations that can be scored."""
        return sum(len(stimulus.fixations) for stimulus in self.stimuli)

    @property
    def default_frame_step(self) -> int:
        """The default of `every`. With few fixations, skipping would save little and add noise."""
        return 1 if self.fixation_count <= _SMALL_DATASET_FIXATIONS else _FRAME_STEP


class _TableRows(NamedTuple):
    """The `rows` of one stimulus in `table`."""

    table: GazeTable
    rows: slice


def read_dataset(
    path: PathLike | Sequence[PathLike],
    *,
    stimuli: PathLike | None = None,
    table_format: GazeTableFormat | None = None,
) -> Dataset:
    """Read tables of fixations and align them to their stimuli.

    Args:
        path: The table, or a directory that contains fixations.csv, or a list of those. In a
            list, a table that names no viewer is one viewer, named after its file.
        stimuli: The directory of stimuli, or the file of the only one. The default is stimuli/
            beside the tables.
        table_format: The tables' column names, units and coordinates, where they are not implied.

    Raises:
        TableError: A table is missing or invalid, or there is no fixation that can be scored.
        SourceError: `stimuli` does not exist.
    """
    table_format = table_format or GazeTableFormat()
    table_paths = _resolve_table_paths([path] if isinstance(path, str | os.PathLike) else path)
    table_names = shorten_source_names([str(table_path) for table_path in table_paths])
    default_viewers = table_names if len(table_paths) > 1 else [""]
    tables = [
        read_gaze_table(table_path, table_format, viewer)
        for table_path, viewer in zip(table_paths, default_viewers, strict=True)
    ]
    files = StimulusFiles(Path(stimuli) if stimuli else _get_default_stimuli_path(table_paths))

    notes = list(_describe_table_formats(tables, table_format))
    dropped_counts = Counter[str]()
    missing_names = set()
    rows_by_path: dict[Path, list[_TableRows]] = defaultdict(list)
    for table in tables:
        path_by_name = files.match_names(table)
        check_coordinate_units(table, table_format)
        for name, rows in table.rows_by_stimulus.items():
            if name in path_by_name:
                rows_by_path[path_by_name[name]].append(_TableRows(table, rows))
            else:
                missing_names.add(name or "(no name)")
                dropped_counts["missing"] += rows.stop - rows.start

    scorable_stimuli = []
    unused_paths = files.all_paths - rows_by_path.keys()
    for stimulus_path, short_name in sorted(files.select_short_names(rows_by_path).items()):
        table_rows = rows_by_path[stimulus_path]
        try:
            stimulus, dropped = _load_stimulus(
                stimulus_path,
                files.get_relative_name(stimulus_path),
                short_name,
                table_rows,
                table_format,
            )
        except SourceError as error:
            notes.append(str(error))
            dropped_counts["missing"] += sum(rows.stop - rows.start for _, rows in table_rows)
            continue
        dropped_counts += dropped
        if len(stimulus.fixations):
            scorable_stimuli.append(stimulus)
        else:
            unused_paths.add(stimulus_path)

    notes += _describe_unmatched_files(files.directory, missing_names, unused_paths)
    total_count = sum(len(table.fixations) for table in tables)
    notes += _describe_dropped_fixations(dropped_counts, total_count)
    if not scorable_stimuli:
        summary = f"{format_name_list(table_names)}: there is no fixation that can be scored."
        raise TableError("\n".join([summary, *notes]))
    return Dataset(table_paths, scorable_stimuli, dict(dropped_counts), notes)


def _resolve_table_paths(paths: Sequence[PathLike]) -> list[Path]:
    """Return the table file of each of `paths`. Raise TableError if one is missing or repeated."""
    if not paths:
        raise TableError("path is an empty list; there must be a table of fixations")
    table_paths: dict[str, Path] = {}
    for path in map(Path, paths):
        if not os.path.lexists(path):
            raise TableError(f"There is no data set {path}")
        table_path = path / "fixations.csv" if path.is_dir() else path
        real_path = os.path.realpath(table_path)
        if real_path in table_paths:
            raise TableError(f"The table {table_path} is listed twice")
        table_paths[real_path] = table_path
    return list(table_paths.values())


def _get_default_stimuli_path(table_paths: list[Path]) -> Path:
    if len({os.path.realpath(path.parent) for path in table_paths}) > 1:
        raise TableError("The tables are in different directories; name the stimuli with --stimuli")
    return table_paths[0].with_name("stimuli")


def _load_stimulus(
    path: Path,
    name: str,
    short_name: str,
    table_rows: list[_TableRows],
    table_format: GazeTableFormat,
) -> tuple[Stimulus, Counter[str]]:
    """Return the stimulus at `path` with all `table_rows`, and the counts of dropped rows."""
    with media.open_source(path) as source:
        info = StimulusInfo.from_source(source)
        frame_count = source.frame_count or 1
    groups = [align_fixations(table, rows, info, table_format) for table, rows in table_rows]
    stimulus = Stimulus(
        path=path,
        name=name,
        short_name=short_name,
        size=info.size,
        frame_count=frame_count,
        fixations=Fixations.concatenate([group.fixations for group in groups]),
        time_bins=info.time_bins,
        bin_spans=np.concatenate([group.bin_spans for group in groups]),
    )
    return stimulus, sum((group.dropped_counts for group in groups), Counter[str]())


def _describe_table_formats(
    tables: list[GazeTable], table_format: GazeTableFormat
) -> Iterator[str]:
    """Yield notes on the vendors of `tables`, and on any merging of their rows."""
    vendors = {table.vendor_format.name: table.vendor_format for table in tables}
    for vendor in vendors.values():
        if vendor.name:
            note = f"Read as an export of {vendor.name}"
            if vendor.surface == "screen" and not (table_format.screen or table_format.rectangle):
                note += ", with each stimulus filling the screen; if not, add --screen WxH"
            yield note
    row_count = sum(table.row_count for table in tables)
    fixation_count = sum(len(table.fixations) for table in tables)
    if row_count > fixation_count:
        yield f"Fixations are repeated for each sample: {row_count} rows make {fixation_count}"


def _describe_unmatched_files(
    directory: Path, missing_names: set[str], unused_paths: set[Path]
) -> Iterator[str]:
    """Yield notes on names without a file in `directory`, and on files without fixations."""
    if missing_names:
        yield f"Not in {directory}: {format_name_list(sorted(missing_names))}"
    if unused_paths:
        unused_names = sorted(path.name for path in unused_paths)
        yield f"Without fixations, so left out: {format_name_list(unused_names)}"


def _describe_dropped_fixations(dropped_counts: Counter[str], total_count: int) -> Iterator[str]:
    for reason, count in dropped_counts.items():
        note = f"Left out {count} of {total_count} fixations: {DROP_REASONS[reason]}"
        if reason in _DROP_HINTS and count > _HINT_FRACTION * total_count:
            note += f"; {_DROP_HINTS[reason]}"
        yield note
