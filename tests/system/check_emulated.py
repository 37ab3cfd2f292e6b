"""Check foveate on an emulated system, which scripts/emulate has set up.

This runs on the host, on a virtual display, and starts the emulated Python as a subprocess.

Usage: python -m tests.system.check_emulated windows|arm SYSTEM_DIRECTORY
"""

import csv
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ImageGrab

from foveate import open_source
from foveate.io.assets import get_asset_path
from scripts.support.waiting import wait_until
from scripts.support.xdotool import find_window, focus_window, run_xdotool
from tests import webcam
from tests.support.synthetic_video import make_scene_image
from tests.system.check_installed import is_demo_overlay_visible, require_condition

# Emulation is slow, and the first run compiles the kernels.
TIMEOUT_SECONDS = 900
POSITION_TOLERANCE = 0.1  # pixels
SPOT_COLUMNS = ("frame", "rank", "track_id", "x", "y")
# The program, which opens the camera dialog at start-up. The command is triggered by name, since
# its position in the menu is not fixed.
CHOOSE_CAMERA_PROGRAM = """
from foveate_app.cli import main
from foveate_app.window.qt_environment import prepare_environment

prepare_environment()
from foveate_app.window.main_window import MainWindow

original_start = MainWindow.start

def start_and_choose_camera(window, source_factory):
    original_start(window, source_factory)
    window.action_registry["choose camera"].trigger()

MainWindow.start = start_and_choose_camera
main()
"""


def analyze_demo(python_path: Path, table_path: Path) -> NDArray[np.float64]:
    """Write the demo's spots to `table_path` with `python_path`, and return `SPOT_COLUMNS`."""
    command = [str(python_path), "-m", "foveate_app", "analyze", str(get_asset_path("demo.mp4"))]
    subprocess.run([*command, "--spots", str(table_path)], stdout=subprocess.DEVNULL, check=True)
    with table_path.open(newline="", encoding="utf-8") as file:
        rows = csv.DictReader(file)
        return np.array([[float(row[name]) for name in SPOT_COLUMNS] for row in rows])


def check_spots_match_host(python_path: Path, directory: Path) -> None:
    """Compare the spots of the emulated `python_path` with the host's, working in `directory`."""
    expected = analyze_demo(Path(sys.executable), directory / "host.csv")
    actual = analyze_demo(python_path, directory / "emulated.csv")
    require_condition(
        actual.shape == expected.shape,
        f"analyze found {len(actual)} spots; expected {len(expected)}",
    )
    differences = np.abs(actual - expected).max(axis=1)
    mismatch_count = np.count_nonzero(differences > POSITION_TOLERANCE)
    require_condition(
        mismatch_count == 0,
        f"{mismatch_count} of {len(expected)} spots differ by more than {POSITION_TOLERANCE} px",
    )
    print(
        f"analyze finds the same {len(expected)} spots and tracks,"
        f" within {differences.max():.2f} px."
    )


def check_missing_qt_message(python_path: Path, image_path: Path) -> None:
    """Check that `foveate image_path`, under `python_path`, explains why there is no window."""
    command = [str(python_path), "-m", "foveate_app", str(image_path)]
    process = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    require_condition(
        process.returncode == 0,
        f"without Qt it exited with status {process.returncode}\n{process.stderr}",
    )
    require_condition(
        "needs PyQt5" in process.stderr and "ARM" in process.stderr,
        f"without Qt it does not say what the window needs\n{process.stderr}",
    )
    require_condition(process.stdout.strip(), "without Qt it prints no summary")
    print(f"Without Qt, foveate prints a summary and says:\n{process.stderr.strip()}")


def check_camera_window(python_path: Path, image_path: Path, screenshot_path: Path) -> None:
    """Select 720p in the camera dialog under Wine, on a stand-in camera that shows the demo.

    Args:
        python_path: The emulated Python.
        image_path: The window's initial source. The camera's files are created beside it.
        screenshot_path: Where to save the screen while the camera plays.
    """
    directory = image_path.parent
    library_path = webcam.build_device_library(directory)
    environment = os.environ | webcam.prepare_device_environment(library_path, directory)
    environment["LD_LIBRARY_PATH"] = str(directory)
    environment["XDG_CONFIG_HOME"] = str(directory)
    camera = webcam.Webcam(modes=webcam.WINE_WEBCAM_MODES, directory=directory)
    with open_source(get_asset_path("demo.mp4")) as demo:
        camera.set_image(demo.frame_at(0).image)

    def wait_while_running(condition: Callable[[], object], description: str) -> None:
        try:
            wait_until(
                lambda: process.poll() is not None or condition(), TIMEOUT_SECONDS, poll_interval=1
            )
        except TimeoutError:
            require_condition(False, f"{description} did not appear within {TIMEOUT_SECONDS} s")
        require_condition(process.poll() is None, f"it exited before {description} appeared")

    def press_keys(title: str, *keys: str) -> None:
        wait_while_running(lambda: find_window(title), f"the window {title!r}")
        focus_window(title)
        for key in keys:
            time.sleep(1)
            run_xdotool("key", key)

    command = [str(python_path), "-c", CHOOSE_CAMERA_PROGRAM, str(image_path)]
    process = subprocess.Popen(command, env=environment)
    try:
        press_keys("Choose a camera", "Tab", "Down", "Down", "Return")
        wait_while_running(is_demo_overlay_visible, "the camera's image with its overlay")
        time.sleep(5)  # Let the plots fill before the screenshot.
        ImageGrab.grab().save(screenshot_path)
        require_condition(
            "1280x720 30" in camera.streamed_modes[-1],
            f"the camera streamed in the modes {camera.streamed_modes}; expected 1280x720 30 last",
        )
        press_keys("Desk camera", "ctrl+q")
        exit_status = process.wait(TIMEOUT_SECONDS)
        require_condition(exit_status == 0, f"the window exited with status {exit_status}")
    finally:
        process.kill()
    print(f"The window shows the camera at 1280x720: {screenshot_path}")


def main(system: str, system_directory: str) -> None:
    """Run the checks for `system`, whose Python launcher is in `system_directory`."""
    python_path = Path(system_directory, "python")
    with TemporaryDirectory() as directory:
        check_spots_match_host(python_path, Path(directory))
        image_path = Path(directory, "grey.png")
        cv2.imwrite(str(image_path), make_scene_image()[..., 0])
        if system == "windows":
            check_camera_window(python_path, image_path, Path(system_directory, "window.png"))
        else:
            check_missing_qt_message(python_path, image_path)


if __name__ == "__main__":
    main(*sys.argv[1:])
