"""What the command line needs to know of projects. It imports neither Qt nor NumPy."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

PROJECT_SUFFIX = ".foveate"


@dataclass(frozen=True)
class LaunchOptions:
    """The command-line options that override what is restored for the first source.

    Attributes:
        model_options: Keywords of `Attention`, which override the restored model.
        is_fresh: Whether to ignore the source's session.
    """

    model_options: Mapping[str, Any] = field(default_factory=dict)
    is_fresh: bool = False
