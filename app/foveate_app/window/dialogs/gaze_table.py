"""Questions about the parameters that a table of fixations does not state."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from foveate.errors import SettingsError
from foveate.evaluation import SECONDS_PER_TIME_UNIT, GazeTableFormat
from foveate.evaluation.gaze.table_format import MissingParameterError
from foveate_app.window.dialogs.prompts import Dialogs


class _TextQuestion(NamedTuple):
    """A prompt, and a parser of the answer that raises ValueError if it is invalid."""

    prompt: str
    parse_answer: Callable[[str], object]


def _parse_screen_size(text: str) -> tuple[int, int]:
    width, height = map(int, re.split(r"\s*[x\N{MULTIPLICATION SIGN},\s]\s*", text))
    return width, height


def _parse_onset(text: str) -> str | float:
    return text if text == "first" else float(text)


# By the name of a field of `GazeTableFormat`.
_TEXT_QUESTIONS = {
    "screen": _TextQuestion(
        "The screen's width and height in pixels, such as 1920x1080:", _parse_screen_size
    ),
    "onset": _TextQuestion(
        "When the video began, as a time like those in the table.\n"
        "Type the word “first” if it began with each viewer's first fixation:",
        _parse_onset,
    ),
}


def ask_missing_parameter(
    dialogs: Dialogs, error: MissingParameterError, table_format: GazeTableFormat
) -> GazeTableFormat | None:
    """Ask, through `dialogs`, for the parameter that `error` names.

    Returns a copy of `table_format` with the answer, or None if the user cancels.
    """

    def apply_answer(value: Any) -> GazeTableFormat:
        return replace(table_format, **{error.parameter: value})

    if error.parameter == "rectangle":
        choice = dialogs.ask_choice(f"{error.error_message}.", ["Read them as fractions"])
        return None if choice is None else apply_answer((0, 0, 1, 1))
    if error.parameter not in _TEXT_QUESTIONS:
        units = list(SECONDS_PER_TIME_UNIT)
        choice = dialogs.ask_choice(f"{error.error_message}. Which unit is it?", units)
        return None if choice is None else apply_answer(units[choice])

    question = _TEXT_QUESTIONS[error.parameter]
    prompt = question.prompt
    while text := dialogs.ask_text("The table does not say", prompt):
        try:
            return apply_answer(question.parse_answer(text.lower()))
        except ValueError, SettingsError:
            prompt = f"That was not understood.\n{question.prompt}"
    return None
