"""The exceptions that a user can cause. Each message names the cause and, if possible, the fix."""

from collections.abc import Sequence


class FoveateError(Exception):
    """The base class of every exception that foveate raises deliberately."""


class ImageError(FoveateError, ValueError):
    """An array is not a valid image, or a point is outside its image."""


class SettingsError(FoveateError, ValueError):
    """A setting or a weight has an invalid name or value."""


class ProfileError(FoveateError):
    """A profile is missing, damaged or of a later format version."""


class ProjectError(FoveateError):
    """A project file is missing, damaged or of a later format version, or lacks its source."""


class SourceError(FoveateError):
    """A file, directory, stream or camera cannot be read."""


class ServerUnavailableError(SourceError):
    """A server reports a temporary failure, and asks to retry after `retry_delay` seconds."""

    def __init__(self, message: str, retry_delay: float = 0.0) -> None:
        super().__init__(message)
        self.retry_delay = retry_delay


class TableError(FoveateError):
    """A table of marks, regions or fixations cannot be read."""


class OutputError(FoveateError):
    """An output file cannot be written."""


class DownloadError(FoveateError):
    """The pretrained network of the `objects` cue cannot be obtained."""


class MissingPackageError(FoveateError, ModuleNotFoundError):
    """A feature needs a package that a lean install omits. The message names what to install."""


def format_name_list(
    names: Sequence[str], max_names: int = 5, total_count: int | None = None
) -> str:
    """Format the first `max_names` of `names` for a message, as in "a, b and 3 more".

    `total_count` is the number of items, if `names` holds only some of them.
    """
    listed_names = names[:max_names]
    omitted_count = (total_count or len(names)) - len(listed_names)
    text = ", ".join(listed_names)
    return f"{text} and {omitted_count} more" if omitted_count else text
