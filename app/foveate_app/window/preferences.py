"""User preferences that persist between runs of the window."""

from collections.abc import Mapping
from pathlib import Path

import platformdirs
from PyQt5.QtCore import QByteArray, QSettings

from foveate.errors import SettingsError
from foveate.overlay import validate_style

MAX_RECENT_SOURCES = 10


class Preferences:
    """Preferences in the INI file at `path`. If it is not writable, they last for this run only.

    Attributes:
        session_directory: The directory of the automatic sessions, beside that file.
    """

    def __init__(self, path: Path) -> None:
        self.session_directory = path.parent / "sessions"
        self._store = QSettings(str(path), QSettings.Format.IniFormat)

    @classmethod
    def from_user_config(cls) -> Preferences:
        """Return the preferences in the user's configuration directory."""
        return cls(platformdirs.user_config_path("foveate", appauthor=False) / "window.ini")

    def get_recent_sources(self) -> list[str]:
        """Return the paths and URLs of recently opened sources, newest first."""
        return str(self._store.value("recent", "")).splitlines()

    def add_recent_source(self, location: str) -> None:
        """Move or add `location`, a path or URL, to the front of the recent sources."""
        older = [recent for recent in self.get_recent_sources() if recent != location]
        self._store.setValue("recent", "\n".join([location, *older][:MAX_RECENT_SOURCES]))

    def clear_recent_sources(self) -> None:
        """Empty the list of recent sources."""
        self._store.remove("recent")

    @property
    def last_directory(self) -> Path:
        """The directory of the path that was last chosen in a file dialog."""
        return Path(str(self._store.value("folder", "")))

    @last_directory.setter
    def last_directory(self, directory: Path) -> None:
        self._store.setValue("folder", str(directory))

    @property
    def profile(self) -> str:
        """The name or path of the last profile, or "" if the user has not chosen one."""
        return str(self._store.value("profile", ""))

    def get_overlay_style(self) -> tuple[str, float]:
        """Return the saved (view, mark scale), or the defaults if either is invalid."""
        try:
            view = str(self._store.value("view", "spots"))
            mark_scale = float(self._store.value("mark_scale", 1))
            validate_style(view, mark_scale)
        except SettingsError, TypeError, ValueError:
            return "spots", 1.0
        return view, mark_scale

    def save_values(self, values: Mapping[str, object]) -> None:
        """Store each item of `values` under its key."""
        for name, value in values.items():
            self._store.setValue(name, value)

    def load_layout(self) -> tuple[QByteArray, QByteArray] | None:
        """Return the (geometry, dock state) of `save_layout`, or None if none is stored."""
        geometry = self._store.value("geometry")
        dock_state = self._store.value("panels")
        if isinstance(geometry, QByteArray) and isinstance(dock_state, QByteArray):
            return geometry, dock_state
        return None

    def save_layout(self, geometry: QByteArray, dock_state: QByteArray) -> None:
        """Write the `geometry` and `dock_state` that QMainWindow serialized, and flush the file."""
        self._store.setValue("geometry", geometry)
        self._store.setValue("panels", dock_state)
        self._store.sync()
