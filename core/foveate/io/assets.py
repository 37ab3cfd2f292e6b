"""Locating the data files that are installed with foveate."""

from importlib.resources import files
from pathlib import Path


def get_asset_path(name: str) -> Path:
    """Return the path of the file `name` in `foveate_assets`, such as "profiles/classic.json"."""
    return Path(str(files("foveate_assets").joinpath(name)))
