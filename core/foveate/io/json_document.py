"""Reads a stored JSON document within a size limit, and validates its format and version."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from foveate.errors import FoveateError


class DocumentFormat(NamedTuple):
    """A versioned JSON file format.

    Attributes:
        noun: What error messages call such a file, such as "profile".
        name: The required value of the key "format".
        latest_version: The highest value of the key "version" that can be read.
        max_bytes: The size limit. A larger file, such as a video, is not read in full.
        error_type: The exception to raise for a file that cannot be used.
    """

    noun: str
    name: str
    latest_version: int
    max_bytes: int
    error_type: type[FoveateError]

    def read_document(self, path: Path, hint: str = "") -> object:
        """Return the parsed JSON at `path`. `hint` ends the error message of an unreadable file."""
        try:
            with path.open("rb") as file:
                content = file.read(self.max_bytes + 1)
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", error)
            message = f"Cannot read the {self.noun} {path}: {reason}. {hint}"
            raise self.error_type(message.rstrip()) from None
        if len(content) > self.max_bytes:
            raise self.error_type(
                f"{path} is not a {self.noun}: it is larger than {self.max_bytes / 1e6:g} MB"
            )
        try:
            return json.loads(content)
        except (ValueError, RecursionError) as error:
            raise self.error_type(
                f"The {self.noun} {path} is damaged. It is not valid JSON: {error}"
            ) from None

    def validate_header(self, document: object, path: Path) -> dict[str, Any]:
        """Return the parsed `document` of the file at `path`, if it has this format."""
        if not isinstance(document, dict) or document.get("format") != self.name:
            raise self.error_type(f'{path} is not a {self.noun}: it lacks "format": "{self.name}"')
        version = document.get("version")
        if isinstance(version, int) and version > self.latest_version:
            raise self.error_type(
                f"The {self.noun} {path} has format version {version}, and this foveate reads up "
                f"to {self.latest_version}; upgrade foveate"
            )
        return document
