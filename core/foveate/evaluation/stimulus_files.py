"""Matching the stimulus names in a gaze table to the files in a directory."""

from collections.abc import Collection
from pathlib import Path

from foveate.errors import SourceError, TableError
from foveate.evaluation.gaze.reader import GazeTable
from foveate.io.path_matching import FileLookup, select_unique_names
from foveate.media.spec import MEDIA_SUFFIXES


class StimulusFiles:
    """The stimulus files of a data set.

    Args:
        stimuli_path: A directory, which is searched recursively, or the file of one stimulus.

    Raises:
        SourceError: `stimuli_path` does not exist.
    """

    def __init__(self, stimuli_path: Path) -> None:
        if not stimuli_path.exists():
            raise SourceError(
                f"There is no directory {stimuli_path}; name that of the stimuli with --stimuli"
            )
        self.directory = stimuli_path.parent
        #: Every image and video found, whether or not the table names it.
        self.all_paths = {stimuli_path}
        if stimuli_path.is_dir():
            self.directory = stimuli_path
            self.all_paths = {
                path
                for path in stimuli_path.rglob("[!.]*")
                if path.suffix.lower() in MEDIA_SUFFIXES
            }
        self._lookup = FileLookup(self.all_paths, self.directory)

    def match_names(self, table: GazeTable) -> dict[str | None, Path]:
        """Return the file of each stimulus name in `table` that matches one.

        Raises:
            TableError: A name matches several files, or two names match one file.
        """
        if table.unnamed_rows and len(self.all_paths) == 1:
            only_path = next(iter(self.all_paths))
            return dict.fromkeys(table.rows_by_stimulus, only_path)
        name_by_path: dict[Path, str] = {}
        for name in table.rows_by_stimulus:
            path = None if name is None else self._lookup.resolve(name)
            if path is None and table.unnamed_rows:
                raise TableError(
                    f"{table.path} has no column 'image' or 'video' with the file name of its "
                    f"stimulus, and {self.directory} holds {len(self.all_paths)} stimuli; "
                    "name the file with --stimuli"
                )
            if name is None or path is None:
                continue
            first_name = name_by_path.setdefault(path, name)
            if first_name != name:
                raise TableError(
                    f"{table.path} calls {path} both {first_name!r} and {name!r}; choose one"
                )
        return {name: path for path, name in name_by_path.items()}

    def get_relative_name(self, path: Path) -> str:
        """Return `path` relative to `directory`, with forward slashes."""
        return path.relative_to(self.directory).as_posix()

    def select_short_names(self, paths: Collection[Path]) -> dict[Path, str]:
        """Return the stem of each of `paths`, with directories and then suffix if not unique."""
        return select_unique_names({path: self._list_name_candidates(path) for path in paths})

    def _list_name_candidates(self, path: Path) -> list[str]:
        without_suffix = self.get_relative_name(path.with_suffix(""))
        return [path.stem, without_suffix, self.get_relative_name(path)]
