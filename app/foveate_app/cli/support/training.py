"""What `learn` and `calibrate` share: their options, their sources and the output profile."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import click

from foveate.errors import SourceError
from foveate_app.cli.support import options
from foveate_app.cli.support.terminal import (
    ProgressBarCallback,
    deduplicate_source_warnings,
    prepare_model,
    print_message,
    print_table,
)
lazy from foveate import Frame
lazy from foveate.io.output_paths import validate_output_paths
lazy from foveate.media import DirectoryMode

_TRAINING_OPTIONS = (
    options.sources_argument,
    click.option(
        "-o",
        "--output",
        "output_path",
        required=True,
        metavar="PROFILE.json",
        help="Write the profile here.",
    ),
    options.overwrite_option,
    options.every_option,
    options.directory_mode_option,
    options.depth_option,
    options.add_model_options(),
)


def add_training_options(command: options.CommandFunction) -> options.CommandFunction:
    """Decorate `command` with the options that `TrainingSession` takes as keywords."""
    for add_option in reversed(_TRAINING_OPTIONS):
        command = add_option(command)
    return command


class TrainingSession:
    """A prepared model and its sources, for a command that writes a profile.

    Construction checks that the profile can be written, so that no training is wasted.

    Args:
        sources: The SOURCE arguments.
        output_path: Where to write the profile.
        overwrite: Whether a file there may be replaced.
        every: The frame step: one frame in this many is read, unless a cue compares frames.
        directory_mode: How to read a directory of images.
        depth: The source of the depth maps, if any.
        model_options: The keywords of `Attention`.
        marks_path: The table of marks, for supervised learning.

    Attributes:
        attention: The model to train.
        inputs: A descriptor of each source.
    """

    def __init__(
        self,
        *,
        sources: Sequence[str],
        output_path: str,
        overwrite: bool,
        every: int,
        directory_mode: DirectoryMode,
        depth: str | None,
        model_options: options.ModelOptions,
        marks_path: str | None = None,
    ) -> None:
        self.attention = options.create_attention(model_options, depth)
        if not marks_path:
            options.check_likeness_taught(self.attention)
        discovered = options.discover_sources(sources, directory_mode, depth)
        self.inputs = discovered.inputs
        self._output_path = output_path
        self._every = every

        input_paths = [*discovered.paths, *self.attention.files]
        if marks_path:
            input_paths.append(Path(marks_path))
        validate_output_paths([output_path], inputs=input_paths, overwrite=overwrite)
        for note in discovered.notes:
            print_message(note)
        if every > 1 and self.attention.compares_frames:
            self._every = 1
            print_message("Motion compares neighbouring frames, so every frame is read.")
        prepare_model(self.attention)
        context = click.get_current_context()
        self._source_warnings = context.with_resource(deduplicate_source_warnings())

    def get_frame_iterables(self, report_progress: ProgressBarCallback) -> list[Iterable[Frame]]:
        """Return an iterable per source, which reopens that source for each iteration.

        `report_progress` receives the number of sources read, such as 1.5, and the source count.
        """
        return [
            _RepeatableFrames(partial(self._read_frames, source_index, report_progress))
            for source_index in range(len(self.inputs))
        ]

    def save_profile_and_exit(
        self, title: str, header: Sequence[str], rows: Iterable[Sequence[str]], *summary_lines: str
    ) -> None:
        """Save the profile, print the results and exit: with status 1 if a source was damaged.

        The results are a table of `title`, `header` and `rows`, followed by `summary_lines`.
        """
        self.attention.save_profile(self._output_path)
        print_table(title, header, rows)
        click.echo("\n".join(["", *summary_lines, f"Wrote {self._output_path}"]))
        click.get_current_context().exit(1 if self._source_warnings else 0)

    def _read_frames(
        self, source_index: int, report_progress: ProgressBarCallback
    ) -> Iterator[Frame]:
        with self.inputs[source_index].open() as source:
            if source.frame_count is None:
                raise SourceError(
                    f"{source.name} is live and has no end; record a clip of it first"
                )
            for frame in source.frames(every=self._every):
                report_progress(source_index + frame.index / source.frame_count, len(self.inputs))
                yield frame


class _RepeatableFrames:
    """An iterable that calls `create_iterator` for each iteration."""

    def __init__(self, create_iterator: Callable[[], Iterator[Frame]]) -> None:
        self._create_iterator = create_iterator

    def __iter__(self) -> Iterator[Frame]:
        return self._create_iterator()
