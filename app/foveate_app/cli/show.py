"""`foveate [SOURCE]`, the default command: open the window, or else print a summary."""

import difflib
import os
from contextlib import suppress

import click

from foveate.errors import FoveateError, ProjectError
from foveate.overlay import VIEWS, validate_style
from foveate_app.cli.program import COMMANDS
from foveate_app.cli.support.options import (
    ModelOptions,
    add_model_options,
    create_attention,
    depth_option,
    make_choice_type,
)
from foveate_app.cli.support.terminal import print_message
from foveate_app.player.project.launch_options import PROJECT_SUFFIX, LaunchOptions
lazy from foveate import Attention
lazy from foveate.io.assets import get_asset_path
lazy from foveate_app import window
lazy from foveate_app.cli.analyze import analyze


@click.command(context_settings={"ignore_unknown_options": False, "allow_extra_args": True})
@click.argument("source", required=False)
@depth_option
@click.option("--view", type=make_choice_type(VIEWS), help="The window's initial view.")
@click.option("--mark-scale", type=float, metavar="FACTOR", help="Enlarge the window's markers.")
@click.option("--fresh", "is_fresh", is_flag=True, help="Start SOURCE afresh; do not resume it.")
@add_model_options()
@click.pass_context
def show(
    context: click.Context,
    source: str | None,
    depth: str | None,
    view: str | None,
    mark_scale: float | None,
    is_fresh: bool,
    model_options: ModelOptions,
) -> None:
    """Open the window on SOURCE, a project file or the demo. Without a display, print a summary."""
    is_project = source is not None and source.lower().endswith(PROJECT_SUFFIX)
    if is_project and (is_fresh or depth is not None):
        context.fail("--fresh and --depth apply to a source, not to a project file.")
    if source is not None:
        _validate_source_argument(context, source)
    elif depth is not None:
        context.fail("--depth needs the SOURCE that it belongs to.")
    # Invalid options are reported before any message about the display.
    validate_style(view or "spots", 1 if mark_scale is None else mark_scale)
    create_attention(model_options, depth)

    display_error = window.get_display_error()
    if display_error is None:
        attention = _create_initial_model(model_options, depth, is_project=is_project)
        options = LaunchOptions(model_options, is_fresh)
        context.exit(window.launch_window(source, attention, depth, view, mark_scale, options))
    if is_project:
        raise ProjectError(f"{display_error.rstrip('.')}. The project {source} needs the window.")

    print_message(f"{display_error.rstrip('.')}. Printing a summary instead of opening the window.")
    source_spec = str(get_asset_path("demo.mp4")) if source is None else source
    context.invoke(analyze, sources=(source_spec,), depth=depth, **model_options)


def _create_initial_model(
    model_options: ModelOptions, depth: str | None, *, is_project: bool
) -> Attention:
    """Apply `model_options` to the window's last profile.

    If that profile is missing or conflicts with the options, use the window's default profile.
    So does a launch that `is_project`: it has its own model, and the last one may need a download.
    """
    if not is_project:
        with suppress(FoveateError, click.UsageError):
            return create_attention({"profile": window.get_last_profile(), **model_options}, depth)
    return create_attention({"profile": window.DEFAULT_PROFILE, **model_options}, depth)


def _validate_source_argument(context: click.Context, source: str) -> None:
    """Raise a usage error if `source` is a misplaced or mistyped command, or is one of several."""
    if source in COMMANDS and context.args:
        context.fail(f"Put options after the command: foveate {source} ...")
    if not os.path.lexists(source) and source.isalpha():
        similar_commands = difflib.get_close_matches(source, COMMANDS, n=1)
        if similar_commands:
            context.fail(
                f"There is no file or command {source!r}. Did you mean {similar_commands[0]!r}?"
            )
    if context.args:
        context.fail("The window opens one source. For several, use: foveate analyze SOURCE...")
