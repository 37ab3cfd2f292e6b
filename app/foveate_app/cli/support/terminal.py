"""Messages, tables and progress. Results go to standard output, and all else to standard error."""

import json
import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, override

lazy import msgspec
lazy from rich import box, progress
lazy from rich.console import Console
lazy from rich.table import Table

lazy from foveate import Attention

#: Takes the amount of completed work and the total, which is None if it is unknown.
type ProgressBarCallback = Callable[[float, float | None], None]

# The width of redirected output in characters, which is enough that table cells do not wrap.
_REDIRECTED_OUTPUT_WIDTH = 200


def print_message(message: str) -> None:
    """Print `message` on standard error, above any progress bar."""
    with suppress(OSError):  # The terminal may have been closed during the run.
        sys.stderr.write(f"{message}\n")


class StderrLogHandler(logging.Handler):
    """Prints the library's log messages, such as a stalled stream or a damaged file."""

    @override
    def emit(self, record: logging.LogRecord) -> None:
        print_message(record.getMessage())


@contextmanager
def deduplicate_source_warnings() -> Iterator[set[str]]:
    """Log each warning about a source only once, for work that opens its sources repeatedly.

    Yields the set of logged messages, which grows while the block runs.
    """
    messages: set[str] = set()

    def register_message(record: logging.LogRecord) -> bool:
        """Add the message of `record` to `messages`, and return whether it was absent."""
        message = record.getMessage()
        is_new = message not in messages
        messages.add(message)
        return is_new

    logger = logging.getLogger("foveate.media")
    logger.addFilter(register_message)
    try:
        yield messages
    finally:
        logger.removeFilter(register_message)


def print_json(record: dict[str, Any]) -> None:
    """Print `record` as ASCII-only JSON, which is valid in any terminal encoding."""
    print(json.dumps(record, indent=2, default=msgspec.to_builtins))


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print `title`, then `rows` under `header`: names in the first column, numbers in the rest."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, column_name in enumerate(header):
        table.add_column(column_name, justify="left" if index == 0 else "right", overflow="fold")
    for row in rows:
        table.add_row(*row)
    console = _create_console()
    if not console.is_terminal:
        console.width = _REDIRECTED_OUTPUT_WIDTH
    console.print()
    console.print(title, style="bold")
    console.print(table)


@contextmanager
def show_progress_bar(description: str) -> Iterator[ProgressBarCallback]:
    """Show a bar with `description` and the remaining time, if standard error is a terminal.

    Yields the function that updates the bar, which any thread may call.
    """
    if not sys.stderr.isatty():
        yield lambda completed, total: None
        return
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("left"),
        console=_create_console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    with bar:
        task_id = bar.add_task(description, total=None)
        yield lambda completed, total: bar.update(task_id, completed=completed, total=total)


def prepare_model(attention: Attention) -> None:
    """Compile the kernels and load any network of `attention`, showing a progress bar."""
    with show_progress_bar("Preparing the model (slow the first time only)") as report_progress:
        attention.prepare(report_progress)


def _create_console(*, stderr: bool = False) -> Console:
    """Return a console on standard output, or on standard error if `stderr` is true."""
    # File and region names are printed literally, even if they look like markup.
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)
