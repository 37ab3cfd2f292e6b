"""Atomic writes, and the validation of output paths."""

import errno
import os
from pathlib import Path

import pytest

from foveate.errors import OutputError
from foveate.io.atomic import atomic_write, sync_descriptor
from foveate.io.output_paths import validate_output_paths
from tests.support.markers import require_posix


@pytest.fixture
def existing_file(tmp_path):
    path = tmp_path / "old.csv"
    path.write_text("old")
    return path


def write_atomically(path, error=None):
    with atomic_write(path) as temporary_path:
        temporary_path.write_text("new")
        if error:
            raise error


@require_posix("file modes")
def test_atomic_write_replaces_file_and_preserves_mode(existing_file):
    existing_file.chmod(0o640)
    write_atomically(existing_file)
    assert (existing_file.read_text(), existing_file.stat().st_mode & 0o777) == ("new", 0o640)
    assert list(existing_file.parent.iterdir()) == [existing_file]


@pytest.mark.parametrize(
    ("error", "expected_type"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space"), OutputError)],
)
def test_failed_write_preserves_existing_file_and_removes_temporary_file(
    existing_file, error, expected_type
):
    with pytest.raises(expected_type):
        write_atomically(existing_file, error)
    assert existing_file.read_text() == "old"
    assert list(existing_file.parent.iterdir()) == [existing_file]


@require_posix("symbolic links")
def test_atomic_write_follows_symlink(existing_file):
    link = existing_file.with_name("link.csv")
    link.symlink_to(existing_file)
    write_atomically(link)
    assert link.is_symlink()
    assert existing_file.read_text() == "new"


@require_posix("FIFOs")
def test_atomic_write_does_not_replace_fifo(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    descriptor = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    validate_output_paths([pipe])
    write_atomically(pipe)
    assert os.read(descriptor, 10) == b"new"
    os.close(descriptor)


@pytest.mark.parametrize(
    "link_method",
    [pytest.param("symlink_to", marks=require_posix("symbolic links")), "hardlink_to"],
)
def test_output_linked_to_input_is_rejected(existing_file, link_method):
    link_path = existing_file.with_name("other.csv")
    getattr(link_path, link_method)(existing_file)
    with pytest.raises(OutputError, match="also an input"):
        validate_output_paths([link_path], inputs=[existing_file], overwrite=True)


@pytest.mark.parametrize(
    ("files", "directories", "message"),
    [
        (["old.csv"], [], "--overwrite"),
        (["a.csv", "./a.csv"], [], "two outputs"),
        (["a.csv", "A.csv"], [], "two outputs"),
        (["absent/a.csv"], [], "no directory"),
        (["."], [], "is a directory"),
        pytest.param(["x" * 300], [], "too long", marks=require_posix("its error codes")),
        pytest.param([], ["x" * 300], "too long", marks=require_posix("its error codes")),
        ([], ["old.csv"], "is a file"),
        pytest.param(
            [], ["old.csv/maps"], "Not a directory", marks=require_posix("its error codes")
        ),
        ([], ["."], "--overwrite"),
    ],
)
def test_invalid_output_path_raises_descriptive_error(
    existing_file, monkeypatch, files, directories, message
):
    monkeypatch.chdir(existing_file.parent)
    with pytest.raises(OutputError, match=message):
        validate_output_paths(files, directories=directories)


def test_output_directory_containing_input_is_rejected(existing_file):
    with pytest.raises(OutputError, match="holds the input"):
        validate_output_paths(
            [], directories=[existing_file.parent], inputs=[existing_file], overwrite=True
        )


def test_validation_creates_no_files(existing_file):
    validate_output_paths(
        [existing_file, None], directories=[existing_file.parent / "a" / "b"], overwrite=True
    )
    assert list(existing_file.parent.iterdir()) == [existing_file]


def test_files_are_distinguished_when_inodes_are_zero(existing_file, monkeypatch):
    def stat_without_inode(path, **options):
        mode, _, *rest = os.stat(path, **options)  # noqa: PTH116
        return os.stat_result((mode, 0, *rest))

    monkeypatch.setattr(Path, "stat", stat_without_inode)
    clip = existing_file.with_name("clip.mp4")
    clip.touch()
    validate_output_paths([existing_file], inputs=[clip], overwrite=True)
    with pytest.raises(OutputError, match="also an input"):
        validate_output_paths([clip], inputs=[clip], overwrite=True)


@pytest.mark.parametrize("is_supported", [True, False])
def test_macos_sync_flushes_drive_cache_where_supported(monkeypatch, is_supported):
    fcntl = pytest.importorskip("fcntl")
    calls = []

    def record_fcntl(descriptor, command):
        if not is_supported:
            raise OSError("Operation not supported")
        calls.append((descriptor, command))

    monkeypatch.setattr("sys.platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", record_fcntl)
    monkeypatch.setattr("os.fsync", calls.append)
    sync_descriptor(7)
    assert calls == [(7, 51) if is_supported else 7]
