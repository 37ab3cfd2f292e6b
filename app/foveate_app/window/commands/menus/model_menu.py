"""The commands of the Model menu."""

from functools import partial

from foveate.settings import SETTING_CHOICES
from foveate_app.player.inference.controller import ModelController
from foveate_app.player.inference.teaching import TeachingController
from foveate_app.window.commands.model import ModelCommands
from foveate_app.window.video.annotations import AnnotationState, ToolName
from foveate_app.window.widgets.actions import Command, MenuSpec
from foveate_app.window.widgets.tooltips import PROFILE_TITLES


def build_model_menu(
    teaching: TeachingController,
    model: ModelController,
    model_commands: ModelCommands,
    annotations: AnnotationState,
) -> MenuSpec:
    """Return the Model menu, which controls profiles, settings, teaching and ignored areas.

    Args:
        teaching: Undoes marks.
        model: Provides the current profile and settings.
        model_commands: Handles the commands that change the model.
        annotations: Holds the active mouse tool.
    """

    def create_profile_command(name: str) -> Command:
        return Command(
            f"profile {name}",
            PROFILE_TITLES[name],
            lambda: model_commands.load_profile(name),
            is_checked=lambda: model.profile_name == name,
        )

    def create_tool_command(tool: ToolName, title: str, shortcut: str, button_text: str) -> Command:
        return Command(
            tool,
            title,
            partial(annotations.toggle_tool, tool),
            shortcut,
            button_text,
            is_checked=lambda: annotations.active_tool == tool,
        )

    return MenuSpec(
        "&Model",
        MenuSpec("Profile", *map(create_profile_command, PROFILE_TITLES)),
        Command(
            "faces",
            "Find faces and objects",
            model_commands.toggle_objects_cue,
            shortcut="E",
            button_text="Faces and objects",
            is_enabled=lambda: model.settings.cues != ("objects",),
            is_checked=lambda: "objects" in model.settings.cues,
        ),
        Command(
            "load profile",
            "Load a profile…",
            model_commands.prompt_load_profile,
            button_text="Load…",
        ),
        Command(
            "save profile",
            "Save the profile…",
            model_commands.prompt_save_profile,
            shortcut="Ctrl+S",
            button_text="Save…",
        ),
        None,
        _build_setting_menu(model, model_commands, "normalization", shortcut="N"),
        _build_setting_menu(model, model_commands, "adaptation", shortcut="A"),
        None,
        create_tool_command("teach", "Teach by clicking", shortcut="T", button_text="Teach"),
        Command(
            "target absent",
            "The target is not in this frame",
            model_commands.teach_negative_example,
            shortcut="Ctrl+T",
            is_enabled=model_commands.can_teach_negative_example,
        ),
        Command(
            "undo",
            "Undo the last mark",
            teaching.undo_teaching,
            shortcut="Ctrl+Z",
            button_text="Undo",
            is_enabled=lambda: teaching.mark_count,
        ),
        Command(
            "reset",
            "Reset the weights",
            model_commands.reset_weights,
            shortcut="R",
            button_text="Reset",
        ),
        None,
        Command(
            "calibrate",
            "Calibrate on this video",
            model_commands.start_calibration,
            is_enabled=model_commands.can_calibrate,
        ),
        create_tool_command(
            "ignore", "Drag out an area to ignore", shortcut="X", button_text="Ignore area"
        ),
        Command(
            "ignore mask",
            "Ignore by a mask image…",
            model_commands.prompt_load_mask,
            button_text="Ignore by mask…",
        ),
        Command(
            "ignore nothing",
            "Clear ignored areas",
            lambda: model.update_settings(ignore=()),
            button_text="Clear ignored",
            is_enabled=lambda: model.settings.ignore,
        ),
        create_tool_command(
            "region", "Drag out a region to measure", shortcut="G", button_text="Add region"
        ),
    )


def _build_setting_menu(
    model: ModelController, model_commands: ModelCommands, setting: str, shortcut: str
) -> MenuSpec:
    """Return a submenu with the choices of `setting`. `shortcut` cycles through them."""
    choices = SETTING_CHOICES[setting]

    def create_choice_command(value: str) -> Command:
        return Command(
            f"{setting} {value}",
            value.capitalize(),
            lambda: model_commands.set_setting(setting, value),
            is_checked=lambda: getattr(model.settings, setting) == value,
        )

    cycle_command = Command(
        setting,
        f"Next {setting}",
        lambda: model_commands.cycle_setting(setting),
        shortcut,
        tooltip=f"Switch between {', '.join(choices)}",
    )
    return MenuSpec(setting.capitalize(), cycle_command, None, *map(create_choice_command, choices))
