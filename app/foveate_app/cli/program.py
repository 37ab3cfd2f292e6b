"""The `foveate` program: its table of commands, error reporting and exit statuses."""

import atexit
import gc
import logging
import os
import sys
from importlib import import_module
from typing import Any, cast, override

import click

from foveate.errors import FoveateError, SettingsError
from foveate_app.cli.support.terminal import StderrLogHandler, print_message
lazy from foveate.media import format_source_name

#: The summary of each command. The command NAME is the function `foveate_app.cli.NAME.NAME`.
COMMANDS = {
    "analyze": "Analyse videos and images, and write tables, maps, overlays and reports.",
    "learn": "Learn weights from videos or from marks, and save them as a profile.",
    "calibrate": "Measure each cue's average strength in sources, and save it as a profile.",
    "evaluate": "Score the model against human fixations.",
    "cameras": "List the cameras.",
}
# The command that runs when the first argument is not in `COMMANDS`.
_DEFAULT_COMMAND = "show"
# The net count of allocated objects that triggers a garbage collection.
_GC_THRESHOLD = 10_000


class _ProgramGroup(click.Group):
    """A group that imports its commands on demand, and has a default command."""

    @override
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["arguments"] = list(args)  # The HTML report quotes the command line.
        return super().parse_args(ctx, args)

    @override
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    @override
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load_command(cmd_name) if cmd_name in COMMANDS else None

    @override
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] in COMMANDS:
            return super().resolve_command(ctx, args)
        return "", _load_command(_DEFAULT_COMMAND), args

    @override
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """List the commands, then the options of the default command and of the group."""
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))
        parameters = [*_load_command(_DEFAULT_COMMAND).params, *self.get_params(ctx)]
        help_records = [
            parameter.get_help_record(ctx)
            for parameter in parameters
            if isinstance(parameter, click.Option)
        ]
        with formatter.section("Options"):
            formatter.write_dl([record for record in help_records if record is not None])

    @override
    def invoke(self, ctx: click.Context) -> Any:
        """Run the command, and convert the errors that a user can cause to click's messages."""
        try:
            return super().invoke(ctx)
        except SettingsError as error:
            raise click.UsageError(str(error)) from error
        except FoveateError as error:
            raise click.ClickException(str(error)) from error
        except click.UsageError as error:
            if error.ctx and not error.ctx.info_name:
                error.ctx = ctx  # The default command has no name, so show the program's usage.
            if "://" in error.message:
                # Click quotes unexpected arguments, and a URL can contain a password.
                raise click.UsageError(format_source_name(error.message), error.ctx) from None
            raise
        except ImportError as error:
            if "libGL" not in str(error) and "libglib" not in str(error):
                raise
            hint = "on Debian or Ubuntu: apt install libgl1 libglib2.0-0"
            raise click.ClickException(f"OpenCV lacks a library ({error}); {hint}") from error


def _load_command(name: str) -> click.Command:
    return cast(click.Command, getattr(import_module(f"foveate_app.cli.{name}"), name))


@click.group(
    "foveate",
    cls=_ProgramGroup,
    invoke_without_command=True,
    subcommand_metavar="[SOURCE | COMMAND ...]",
    # Options that the group does not define are passed to the default command.
    context_settings={"ignore_unknown_options": True, "help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="foveate", message="foveate %(version)s")
@click.pass_context
def program(context: click.Context) -> None:
    """Show what draws the eye in a video, and why.

    Without a command, foveate opens its window on SOURCE: a video, an image, a directory of
    frames, a URL, or 0 for the first camera. Without SOURCE, it plays the demo clip.
    """
    logger = logging.getLogger("foveate")
    handler = StderrLogHandler()
    logger.addHandler(handler)
    context.call_on_close(lambda: logger.removeHandler(handler))
    if context.invoked_subcommand is None:
        context.invoke(_load_command(_DEFAULT_COMMAND))


def main() -> None:
    """Run the program. The exit status is 0 on success, 1 on failure and 2 for a usage error."""
    # OpenCV would print a warning of its own before each of our error messages.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    # The program has its own worker threads, and idle BLAS threads would busy-wait beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Scanning the libraries' objects for reference cycles takes a tenth of a short run.
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(gc.freeze)
    # A file name can have characters that the terminal's encoding lacks.
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    # On Windows, click would expand globs, and a glob of frames would not be one sequence.
    try:
        try:
            program(prog_name="foveate", windows_expand_args=False)
        finally:
            if sys.stdout:
                sys.stdout.flush()
    except OSError as error:
        file_name = error.filename or "standard output"
        print_message(f"Error: {file_name}: {error.strerror or error}")
        sys.stdout = None  # Otherwise the interpreter would repeat the failed flush on exit.
        sys.exit(1)
