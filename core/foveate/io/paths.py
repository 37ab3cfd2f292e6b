"""The type of a path argument, and the conversion of a file name to valid text."""

import os

type PathLike = str | os.PathLike[str]


def escape_surrogates(text: str) -> str:
    """Return `text` with its surrogates as backslash escapes, so that it encodes as UTF-8.

    Python decodes a file name that is not UTF-8 to surrogates.
    """
    return text.encode(errors="backslashreplace").decode()
