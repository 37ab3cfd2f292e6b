"""The application's configuration of the memory allocator."""

import os
import platform
import shutil
import subprocess
import sys

import pytest

from scripts.support.window_driver import start_virtual_display

pytestmark = pytest.mark.skipif(
    platform.libc_ver()[0] != "glibc", reason="malloc arenas are specific to glibc"
)

BYTES_PER_THREAD = 40e6
# Eight threads in turn allocate 40 MB, and keep only the last block, as a cache would.
# The program prints the growth of its resident memory, in bytes.
PROGRAM = """
import resource
from concurrent.futures import ThreadPoolExecutor
from foveate_app.window.application import create_application

def allocate_blocks():
    return [bytes(range(250)) * 400 for _ in range(400)][-1]

def read_resident_bytes():
    return int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize()

application = create_application()
executors = [ThreadPoolExecutor(1) for _ in range(8)]
initial_bytes = read_resident_bytes()
retained_blocks = [executor.submit(allocate_blocks).result() for executor in executors]
print(read_resident_bytes() - initial_bytes)
"""


def test_threads_share_one_malloc_arena():
    environment = {**os.environ, "QT_QPA_PLATFORM": "offscreen"}
    growth_bytes = int(subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment))
    assert growth_bytes < 3 * BYTES_PER_THREAD


@pytest.mark.skipif(not shutil.which("Xvfb"), reason="Xvfb is absent")
def test_threads_of_x11_platform_create_no_arena():
    program = (
        "import ctypes; from scripts.support.window_driver import get_application;"
        "get_application(); ctypes.CDLL(None).malloc_stats()"
    )
    with start_virtual_display(640, 480) as environment:
        process = subprocess.run(
            [sys.executable, "-c", program],
            env=environment,
            capture_output=True,
            text=True,
            check=True,
        )
    assert process.stderr.count("Arena ") == 1
