"""The options that several commands share, and the conversion of their values."""

import functools
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, override

import click

from foveate.errors import SettingsError
from foveate.io.timecode import parse_timecode
from foveate.settings import BUILT_IN_CUES, BUILT_IN_PROFILES, MAX_TOP, SETTING_CHOICES, Rectangle
lazy from foveate import Attention
lazy from foveate.media import DirectoryMode, DiscoveredSources, attach_depth_sources, find_sources

type CommandFunction = Callable[..., Any]
#: The keywords of `Attention` that the user set on the command line.
type ModelOptions = dict[str, Any]


class AreaParamType(click.ParamType[Rectangle | str]):
    """A rectangle "x,y,width,height", or else the path of a mask image."""

    name = "x,y,w,h|mask"

    @override
    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> Rectangle | str:
        if not re.fullmatch(r"[-\d.,\s]+", value):
            return value
        try:
            x, y, width, height = map(float, value.split(","))
        except ValueError:
            self.fail(f"{value!r} is not four numbers, as in 20,10,200,80", param, ctx)
        return x, y, width, height


class TimeParamType(click.ParamType[float]):
    """A time in seconds, written as 90, 1:30 or 0:01:30.5."""

    name = "time"

    @override
    def convert(
        self, value: str | float, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        try:
            return parse_timecode(str(value))
        except ValueError as error:
            self.fail(str(error), param, ctx)


class SizeParamType(click.ParamType[tuple[int, int]]):
    """A (width, height) in pixels, written as 1280x720."""

    name = "WxH"

    @override
    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[int, int]:
        match = re.fullmatch(r"([1-9]\d{0,4})[xX]([1-9]\d{0,4})", value)
        if match is None:
            self.fail(f"{value!r} is not a size, such as 1280x720", param, ctx)
        return int(match[1]), int(match[2])


def make_choice_type(choices: Iterable[str]) -> click.Choice[str]:
    """Return a parameter type that accepts any of `choices`, in any letter case."""
    return click.Choice(list(choices), case_sensitive=False)


sources_argument = click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
every_option = click.option(
    "--every", type=click.IntRange(1), default=1, metavar="N", help="Take one frame in N."
)
directory_mode_option = click.option(
    "--folders",
    "directory_mode",
    type=make_choice_type(("auto", "sequence", "separate")),
    default="auto",
    help="Read a directory or glob of images as one video, or as separate sources. By default it "
    "is one video if they are numbered, of one size, and similar.",
)
depth_option = click.option(
    "--depth",
    metavar="SOURCE",
    help="The distances for each frame, as 16-bit grey: an image, a directory, a quoted glob or a "
    "video. It enables the depth cue.",
)
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace outputs that exist.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")

# The arguments of `click.option` for each keyword of `Attention`. No option has a default value,
# so that the profile's value applies. A boolean flag needs an explicit default of None for that.
_MODEL_OPTIONS: dict[str, dict[str, Any]] = {
    "profile": {
        "metavar": "NAME|FILE",
        "help": f"{', '.join(BUILT_IN_PROFILES)} or a saved profile. The default is "
        "classic; the window starts on live, or on its last one. The options below override it.",
    },
    "normalization": {
        "type": make_choice_type(SETTING_CHOICES["normalization"]),
        "help": "Scale each cue by its average strength, or by its range in this frame.",
    },
    "competition": {
        "type": make_choice_type(SETTING_CHOICES["competition"]),
        "help": "How a map with one clear peak gains over a map with many.",
    },
    "adaptation": {
        "type": make_choice_type(SETTING_CHOICES["adaptation"]),
        "help": "Learn weights from every spot (unsupervised) or from persistent ones (robust).",
    },
    "cues": {
        "metavar": "CUE,...",
        "help": f"Some of: {', '.join(BUILT_IN_CUES)}. depth needs --depth, and likeness "
        "a taught profile.",
    },
    "top": {
        "type": click.IntRange(1, MAX_TOP),
        "metavar": "N",
        "help": "The maximum number of spots per frame; 6 in the built-in profiles.",
    },
    "detail": {
        "type": make_choice_type(SETTING_CHOICES["detail"]),
        "help": "The resolution of the working grid.",
    },
    "ignore": {
        "type": AreaParamType(),
        "multiple": True,
        "help": "Exclude a rectangle, in pixels, or a mask image's area. Repeatable.",
    },
    "centre_prior": {
        "is_flag": True,
        "default": None,
        "help": "Favour the centre, as the gaze profile does.",
    },
}


def add_model_options(
    *, exclude: tuple[str, ...] = ()
) -> Callable[[CommandFunction], CommandFunction]:
    """Return a decorator that adds the model's options, except those named in `exclude`.

    The command receives the options that the user set as one dict, `model_options`, which holds
    the keywords for `Attention`.
    """
    option_specs = {name: spec for name, spec in _MODEL_OPTIONS.items() if name not in exclude}

    def decorate_command(command: CommandFunction) -> CommandFunction:
        @functools.wraps(command)
        def invoke_command(*args: Any, **kwargs: Any) -> Any:
            model_options = {}
            for name in option_specs:
                value = kwargs.pop(name)
                if value not in (None, ()):
                    model_options[name] = value
            return command(*args, model_options=model_options, **kwargs)

        # Decorators apply from the bottom up, so this keeps the order of `_MODEL_OPTIONS` in help.
        for name, spec in reversed(option_specs.items()):
            flag = name.replace("_", "-")
            declaration = f"--{flag}/--no-{flag}" if spec.get("is_flag") else f"--{flag}"
            click.option(declaration, **spec)(invoke_command)
        return invoke_command

    return decorate_command


def create_attention(model_options: ModelOptions, depth: str | None) -> Attention:
    """Create the model from `model_options`, with the depth cue if there is a `depth` source.

    Raises `click.UsageError` if the cue is enabled without that source.
    """
    attention = Attention(**model_options)
    if depth is not None:
        attention.configure(cues=[*attention.settings.cues, "depth"])
    elif "depth" in attention.settings.cues:
        origin = "--cues" if "cues" in model_options else "The profile"
        raise click.UsageError(
            f"{origin} has depth, which needs the distances: add --depth SOURCE, "
            "or give --cues without it."
        )
    return attention


def check_likeness_taught(attention: Attention) -> None:
    """Raise `SettingsError` if `attention` has the likeness cue enabled but untrained.

    The cue would find nothing, and would only take weight from the other cues.
    """
    if "likeness" in attention.settings.cues and not attention.has_appearance_classifier:
        raise SettingsError(
            f"The likeness cue must be taught first, and the profile {attention.profile_name} has "
            "no taught target. Teach with foveate learn --marks or in the window, and give the "
            "result as --profile."
        )


def discover_sources(
    specs: Sequence[str], directory_mode: DirectoryMode, depth: str | None
) -> DiscoveredSources:
    """Expand the SOURCE arguments `specs` under `directory_mode`, and pair them with `depth`."""
    discovered = find_sources(specs, directory_mode)
    return discovered if depth is None else attach_depth_sources(discovered, depth)
