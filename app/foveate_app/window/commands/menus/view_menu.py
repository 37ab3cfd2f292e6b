"""The commands of the View menu."""

from collections.abc import Callable
from functools import partial

from foveate.overlay import VIEWS
from foveate_app.player.inference.comparison import MODEL_COMPARISONS, ModelComparison
from foveate_app.player.inference.comparison_controller import ComparisonController
from foveate_app.player.notifier import Notifier
from foveate_app.player.rendering.display import DisplayController
from foveate_app.player.rendering.renderer import LARGE_MARKER_SCALE
from foveate_app.window.panels.docks import DockManager
from foveate_app.window.widgets.actions import Command, MenuSpec
from foveate_app.window.widgets.tooltips import TOOLTIPS


def build_view_menu(
    display: DisplayController,
    notifier: Notifier,
    comparison: ComparisonController,
    docks: DockManager,
    leave_mode: Callable[[], None],
) -> MenuSpec:
    """Return the View menu, which controls the overlay, model comparisons and the layout.

    Args:
        display: Holds the render options.
        notifier: Shows a caption for an option or a comparison that is turned on.
        comparison: Shows a second pane.
        docks: Controls the panels and full screen.
        leave_mode: Handles Esc, by leaving the innermost mode.
    """
    create_option_command = partial(_create_option_command, display, notifier)
    set_comparison = partial(_set_comparison, comparison, notifier)

    def toggle_comparison() -> None:
        set_comparison(None if comparison.is_comparing else MODEL_COMPARISONS[0])

    def create_comparison_command(model_comparison: ModelComparison) -> Command:
        return Command(
            model_comparison.title,
            model_comparison.title,
            lambda: set_comparison(model_comparison),
            tooltip="Show both side by side, on the same frames",
            is_checked=lambda: comparison.model_comparison is model_comparison,
        )

    def has_large_markers() -> bool:
        return display.render_options.mark_scale != 1

    def toggle_large_markers() -> None:
        display.update_render_options(mark_scale=1 if has_large_markers() else LARGE_MARKER_SCALE)

    return MenuSpec(
        "&View",
        Command("view", "Next view", display.cycle_view, shortcut="V"),
        *(_create_view_command(display, view_name) for view_name in VIEWS),
        None,
        create_option_command("clean", "Clean image", shortcut="H", button_text="Clean"),
        create_option_command("gauge", "Gauge and weights", shortcut="W"),
        create_option_command("ids", "Track ids"),
        None,
        Command(
            "compare",
            "Compare",
            toggle_comparison,
            shortcut="C",
            is_checked=lambda: comparison.is_comparing,
        ),
        MenuSpec("Comparisons", *map(create_comparison_command, MODEL_COMPARISONS)),
        None,
        Command(
            "large markers",
            "Large markers",
            toggle_large_markers,
            shortcut="L",
            is_checked=has_large_markers,
        ),
        create_option_command("mirror", "Mirror", shortcut="M"),
        Command(
            "full screen",
            "Full screen",
            docks.toggle_full_screen,
            shortcut="F",
            is_checked=lambda: docks.is_full_screen,
        ),
        Command("escape", "Back", leave_mode, shortcut="Esc"),
        None,
        docks.menu,
        Command("reset layout", "Reset the layout", docks.reset_layout),
    )


def _create_view_command(display: DisplayController, view_name: str) -> Command:
    """Return the command that selects `view_name`. It is unchecked while a map is enlarged."""

    def is_selected() -> bool:
        return display.render_options.view == view_name and not display.render_options.map_name

    return Command(
        f"view {view_name}",
        VIEWS[view_name].title,
        lambda: display.set_view(view_name),
        tooltip=VIEWS[view_name].description,
        is_checked=is_selected,
    )


def _create_option_command(
    display: DisplayController,
    notifier: Notifier,
    option_name: str,
    title: str,
    shortcut: str = "",
    button_text: str = "",
) -> Command:
    """Return the command that toggles `option_name`, a boolean field of `RenderOptions`."""

    def is_option_on() -> bool:
        return bool(getattr(display.render_options, option_name))

    def toggle_option() -> None:
        display.update_render_options(**{option_name: not is_option_on()})
        if is_option_on():
            notifier.caption_requested.emit(title, TOOLTIPS[option_name])

    return Command(
        option_name, title, toggle_option, shortcut, button_text, is_checked=is_option_on
    )


def _set_comparison(
    comparison: ComparisonController, notifier: Notifier, model_comparison: ModelComparison | None
) -> None:
    """Replace any second pane with that of `model_comparison`, or remove it if that is None."""
    comparison.close_comparison_source()
    comparison.set_model_comparison(model_comparison)
    if model_comparison:
        notifier.caption_requested.emit(
            model_comparison.title, "The same frames on both sides. Yours is on the left."
        )
