"""The kernel cache and the compiler's side effects, observed in new processes."""

import os
import subprocess
import sys

import pytest

# Prints whether a kernel's result is correct, and the number of cache hits.
KERNEL_SCRIPT = """
import numpy
from foveate.kernels.downsample import _pack_channels as kernel
cells = numpy.ones(2, numpy.uint64)
kernel(cells, cells + 1, cells + 2)
print(cells[0] == 1 + (2 << 16) + (3 << 32), sum(kernel._cache_hits.values()))
"""
CACHE_MISS_OUTPUT = ["True", "0"]
CACHE_HIT_OUTPUT = ["True", "1"]
CORRUPTIONS = {
    "empty": lambda content: b"",
    "truncated": lambda content: content[: len(content) // 2],
    "zeroed range": lambda content: content[:600] + bytes(400) + content[1000:],
}


def run_script(cache_directory, script=KERNEL_SCRIPT):
    """Run `script` with `cache_directory` as its cache, and return the words that it prints."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache_directory)}
    process = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert not process.stderr
    return process.stdout.decode().split()


@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_corrupt_cache_file_causes_one_recompilation(corruption, tmp_path):
    run_script(tmp_path)
    (path,) = tmp_path.glob("*/*")
    path.write_bytes(CORRUPTIONS[corruption](path.read_bytes()))

    assert run_script(tmp_path) == CACHE_MISS_OUTPUT
    assert run_script(tmp_path) == CACHE_HIT_OUTPUT


def test_unwritable_cache_causes_recompilation(tmp_path):
    run_script(tmp_path)
    (path,) = tmp_path.glob("*/*")
    path.unlink()
    path.mkdir()
    regular_file = tmp_path / "file"
    regular_file.touch()

    assert run_script(tmp_path) == CACHE_MISS_OUTPUT
    assert run_script(regular_file) == CACHE_MISS_OUTPUT


def test_compilation_leaves_garbage_collector_and_numba_builtins_unchanged(tmp_path):
    script = KERNEL_SCRIPT + (
        "import gc, numba\nprint(gc.isenabled(), numba.njit(lambda: max((3, 9, 4)))())"
    )
    assert run_script(tmp_path, script) == [*CACHE_MISS_OUTPUT, "True", "9"]


def test_cached_kernels_load_without_numba_runtime(tmp_path):
    script = KERNEL_SCRIPT + "import numba; print(numba.core.runtime.rtsys._init)"
    assert run_script(tmp_path, script) == [*CACHE_MISS_OUTPUT, "True"]
    assert run_script(tmp_path, script) == [*CACHE_HIT_OUTPUT, "False"]
