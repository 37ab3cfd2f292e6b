"""The automatic session state: a bounded directory with one project file for each recent source."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from foveate.io.write_errors import wrap_write_errors
from foveate_app.player.playback.file_reference import FileReference
from foveate_app.player.project.launch_options import PROJECT_SUFFIX
from foveate_app.player.project.project import Project
from foveate_app.player.project.reader import read_project
from foveate_app.player.project.writer import write_project

# The limits of each of the two subdirectories. The least recently saved sessions are deleted first.
MAX_SESSION_COUNT = 100
MAX_TOTAL_BYTES = 32_000_000
# Only the user may list or read the sessions, since they name the user's files.
_DIRECTORY_MODE = 0o700
_KEY_BYTES = 16


class SessionStore:
    """Stores sessions under `directory`, keyed by their source's path and fingerprint.

    Sessions with edits and those without are in separate subdirectories, so that viewing many
    files never evicts the user's work.
    """

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def load_session(self, source: FileReference) -> Project | None:
        """Return the session of `source`, or None. Raises `ProjectError` if it is damaged."""
        for has_edits in (True, False):
            path = self._get_path(source, has_edits=has_edits)
            if path.is_file():
                return read_project(path)
        return None

    def save_session(self, project: Project) -> None:
        """Replace the session of the source of `project`. Raises `OutputError` if that fails."""
        path = self._get_path(project.source, has_edits=project.has_edits)
        with wrap_write_errors(path):
            path.parent.mkdir(_DIRECTORY_MODE, parents=True, exist_ok=True)
            write_project(project, path)
            self._get_path(project.source, has_edits=not project.has_edits).unlink(missing_ok=True)
            _evict_old_sessions(path)

    def _get_path(self, source: FileReference, *, has_edits: bool) -> Path:
        identity = os.fsencode(source.path) + b"\0" + source.fingerprint.encode()
        key = hashlib.blake2b(identity, digest_size=_KEY_BYTES).hexdigest()
        return self._directory / ("edited" if has_edits else "viewed") / f"{key}{PROJECT_SUFFIX}"


def _evict_old_sessions(newest_path: Path) -> None:
    """Enforce the limits in the directory of `newest_path`, which is kept.

    The temporary files that a killed process left count as sessions, so they are evicted too.
    """
    status_by_path = {}
    for path in newest_path.parent.glob(f"*{PROJECT_SUFFIX}"):
        with suppress(FileNotFoundError):  # Another window has evicted it.
            status_by_path[path] = path.stat()
    paths = sorted(
        status_by_path,
        key=lambda path: (path == newest_path, status_by_path[path].st_mtime_ns),
        reverse=True,
    )
    total_bytes = 0
    for index, path in enumerate(paths):
        total_bytes += status_by_path[path].st_size
        if index >= MAX_SESSION_COUNT or total_bytes > MAX_TOTAL_BYTES:
            path.unlink(missing_ok=True)
