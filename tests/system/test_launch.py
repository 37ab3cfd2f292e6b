"""Start-up and shutdown of the real program, in a subprocess under Xvfb with Qt's xcb plugin."""

import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import ImageGrab

from foveate_app.window import get_display_error, qt_environment
from scripts.support.synthetic_scenes import draw_discs, make_uniform_image
from scripts.support.waiting import wait_until
from scripts.support.window_driver import DEFAULT_TIMEOUT_SECONDS, start_virtual_display
from scripts.support.xdotool import find_window, focus_window, run_xdotool
from tests.support.synthetic_video import write_video

pytestmark = pytest.mark.skipif(
    not (shutil.which("Xvfb") and shutil.which("xdotool")), reason="Xvfb or xdotool is absent"
)

TITLE_PATTERN = "foveate$"
# Fails if an interactive operation compiles a kernel that the warm-up did not.
WARM_UP_PROGRAM = """
import gc, numba
from foveate import Attention, open_source
from foveate.io.assets import get_asset_path
from foveate.overlay import VIEWS
from foveate_app.window.application import warm_up_kernels

def list_compiled_signatures():
    return {
        (kernel.__name__, str(signature))
        for kernel in gc.get_objects()
        if issubclass(type(kernel), numba.core.dispatcher.Dispatcher)
        for signature in kernel.signatures
    }

with open_source(get_asset_path("demo.mp4")) as source:
    first_frame, second_frame, *later_frames = source.frames(0, 30)
attention = Attention()
attention.process(first_frame)
warm_up_kernels()
expected = list_compiled_signatures()

attention.configure(adaptation="robust", normalization="instantaneous")
result = attention.process(second_frame)
for view in VIEWS:
    result.draw(second_frame.image, view)
for frame in later_frames:
    attention.process(frame)
result.maps()
result.explain(5, 5)
attention.teach([(second_frame, [(130, 190)], first_frame)])
actual = list_compiled_signatures()
assert expected and actual == expected, actual - expected
"""


@pytest.fixture(scope="module")
def display_environment():
    with start_virtual_display(1366, 768) as environment:
        yield environment


@pytest.fixture
def clip_path(tmp_path_factory):
    """Eight seconds of a red disc that drifts to the right."""
    background = make_uniform_image(110, (320, 180))
    red = (30, 30, 230)
    images = [draw_discs(background, [(60 + index % 100, 60, red)], 12) for index in range(200)]
    return write_video(tmp_path_factory.mktemp("clip") / "discs.mp4", images)


@contextmanager
def launch_foveate(environment, config_directory, *arguments):
    """Yield the program's process, once its window is visible."""
    environment = {**environment, "XDG_CONFIG_HOME": str(config_directory)}

    def is_window_visible():
        assert process.poll() is None, process.stderr.read()
        return bool(find_window(TITLE_PATTERN, environment))

    command = [sys.executable, "-m", "foveate_app", *arguments]
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until(is_window_visible, DEFAULT_TIMEOUT_SECONDS)
            yield process
        finally:
            process.kill()


def find_red_disc_x(environment):
    """Return the screen column of the clip's red disc, or None if it is not visible."""
    screen = np.asarray(ImageGrab.grab((0, 100, 800, 350), xdisplay=environment["DISPLAY"]), int)
    _, columns = np.nonzero((screen[..., 0] > 200) & (screen[..., 1] < 60))
    return np.median(columns) if len(columns) > 1000 else None


def wait_until_disc_moves(environment):
    """Wait until the red disc has been seen at two columns more than 20 pixels apart."""
    positions = []

    def has_disc_moved():
        x = find_red_disc_x(environment)
        if x is None:
            return False
        positions.append(x)
        return abs(x - positions[0]) > 20

    wait_until(has_disc_moved, DEFAULT_TIMEOUT_SECONDS)


def test_quit_during_playback_exits_cleanly(display_environment, clip_path, tmp_path):
    with launch_foveate(display_environment, tmp_path, str(clip_path)) as process:
        wait_until_disc_moves(display_environment)
        focus_window(TITLE_PATTERN, display_environment)
        run_xdotool("key", "ctrl+q", environment=display_environment)
        assert process.wait(DEFAULT_TIMEOUT_SECONDS) == 0
        assert "Traceback" not in process.stderr.read()
    assert "discs.mp4" in (tmp_path / "foveate" / "window.ini").read_text()


def test_interrupt_during_first_compile_exits_without_finishing_it(display_environment, tmp_path):
    cache_directory = tmp_path / "kernels"
    environment = {**display_environment, "NUMBA_CACHE_DIR": str(cache_directory)}
    with launch_foveate(environment, tmp_path) as process:
        wait_until(cache_directory.exists, DEFAULT_TIMEOUT_SECONDS)
        process.send_signal(signal.SIGINT)
        assert process.wait(DEFAULT_TIMEOUT_SECONDS) == 0
        assert "Traceback" not in process.stderr.read()
    assert (tmp_path / "foveate" / "window.ini").exists()
    assert not list(cache_directory.rglob("*find_spots*"))


def test_display_error_distinguishes_missing_from_unreachable(display_environment, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    assert "no display" in get_display_error()
    monkeypatch.setenv("DISPLAY", "not-a-display")
    assert "does not answer" in get_display_error()
    monkeypatch.setenv("DISPLAY", display_environment["DISPLAY"])
    assert get_display_error() is None


def test_importing_window_package_loads_neither_qt_nor_numpy():
    code = "import sys, foveate_app.window; sys.exit(len({'PyQt5', 'numpy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_prepare_environment_imports_numba_on_windows(monkeypatch):
    imported_names = []
    with monkeypatch.context() as patch:
        patch.setattr(qt_environment.os, "environ", {})
        patch.setattr(qt_environment.importlib, "import_module", imported_names.append)
        patch.setattr(qt_environment.sys, "platform", "win32")
        qt_environment.prepare_environment()
    assert "numba" in imported_names


def test_warm_up_compiles_every_interactive_kernel():
    command = [sys.executable, "-c", WARM_UP_PROGRAM]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
