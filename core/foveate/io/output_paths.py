"""Checks, before any work is done, that the outputs can be written without losing data."""

import os
from collections.abc import Iterable
from pathlib import Path

from foveate.errors import OutputError
from foveate.io.atomic import create_temporary_file, is_device
from foveate.io.paths import PathLike
from foveate.io.write_errors import wrap_write_errors


def validate_output_paths(
    files: Iterable[PathLike | None],
    *,
    directories: Iterable[PathLike | None] = (),
    inputs: Iterable[PathLike] = (),
    overwrite: bool = False,
) -> None:
    """Check that every output can be written without losing data.

    Args:
        files: The output files. None entries are skipped.
        directories: The output directories. None entries are skipped.
        inputs: The files that will be read. No output may be one, under any name, or contain one.
        overwrite: Allow files that exist, and directories that are not empty.

    Raises:
        OutputError: An output breaks one of those rules, is not writable, or is listed twice.
    """
    input_paths = [Path(path) for path in inputs]
    input_ids = {_get_file_id(path) for path in input_paths} - {None}
    outputs = [(Path(path), False) for path in files if path is not None]
    outputs += [(Path(path), True) for path in directories if path is not None]
    seen_paths: set[str] = set()
    for path, is_directory in outputs:
        with wrap_write_errors(path):
            if is_device(path) and not is_directory:
                continue
            # Most file systems of macOS and Windows are case-insensitive.
            canonical_path = os.path.realpath(path).casefold()
            if canonical_path in seen_paths:
                raise OutputError(f"{path} is named for two outputs; give each its own name")
            seen_paths.add(canonical_path)
            if _get_file_id(path) in input_ids:
                raise OutputError(f"{path} is also an input; choose another name for the output")
            if is_directory:
                _check_output_directory(path, input_paths, overwrite)
            else:
                _check_output_file(path, overwrite)


def _check_output_file(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise OutputError(f"{path} is a directory; give the name of a file")
    if path.exists():
        if not overwrite:
            raise OutputError(f"{path} exists already; add --overwrite to replace it")
        if not os.access(path, os.W_OK):
            raise OutputError(f"Cannot write {path}: it is read-only")
    directory = path.resolve().parent
    if not directory.is_dir():
        raise OutputError(f"Cannot write {path}: there is no directory {directory}")
    _check_writable(directory)


def _check_output_directory(path: Path, input_paths: list[Path], overwrite: bool) -> None:
    real_path = path.resolve()
    if real_path.exists():
        if not real_path.is_dir():
            raise OutputError(f"{path} is a file; give the name of a directory")
        for input_path in input_paths:
            if input_path.resolve().is_relative_to(real_path):
                raise OutputError(
                    f"{path} holds the input {input_path}; choose a separate directory"
                )
        if not overwrite and any(real_path.iterdir()):
            raise OutputError(f"{path} has files already; add --overwrite to write among them")
    ancestors = (real_path, *real_path.parents)
    _check_writable(next(directory for directory in ancestors if directory.exists()))


def _check_writable(directory: Path) -> None:
    """Raise OSError unless a file can be created in `directory`."""
    with create_temporary_file(directory):
        pass


def _get_file_id(path: Path) -> tuple[int, int] | Path | None:
    """Return a key that all links to a file and spellings of it share, or None if it is absent."""
    try:
        status = path.stat()
    except OSError, ValueError:
        return None
    # Some network drives on Windows report inode 0 for every file.
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()
