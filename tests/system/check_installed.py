"""Check an installed foveate as a new user would use it: analyse the demo, and open the window.

scripts/check-install runs this on a virtual display, in an empty directory, and in isolated mode.
So it cannot import anything from the checkout.
"""

import csv
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from PIL import ImageGrab

from foveate import CUES
from foveate.io.assets import get_asset_path

PROGRAM_PATH = Path(sys.executable).with_name("foveate")
DEMO_FRAME_COUNT = 300
MIN_OVERLAY_BYTES = 100_000
TIMEOUT_SECONDS = 120


def require_condition(condition: object, error_message: str) -> None:
    """Exit with `error_message` unless `condition` is true."""
    if not condition:
        sys.exit(f"The installed foveate fails: {error_message}")


def check_analyze() -> None:
    """Run `analyze` on the installed demo clip, and check each of its outputs."""
    demo_path = get_asset_path("demo.mp4")
    require_condition(
        demo_path.resolve().is_relative_to(Path(sys.prefix).resolve()),
        f"the demo is at {demo_path}, outside sys.prefix={sys.prefix}",
    )
    command = [str(PROGRAM_PATH), "analyze", str(demo_path), "--json"]
    command += ["--spots", "spots.csv", "--overlay", "overlay.mp4", "--report", "report.html"]
    summary = json.loads(subprocess.check_output(command))
    require_condition(
        summary["frames"] == DEMO_FRAME_COUNT,
        f"analyze read {summary['frames']} frames; expected {DEMO_FRAME_COUNT}",
    )
    with Path("spots.csv").open(newline="") as file:
        frame_indices = {row["frame"] for row in csv.DictReader(file)}
    require_condition(
        len(frame_indices) == DEMO_FRAME_COUNT,
        f"spots.csv has {len(frame_indices)} frames; expected {DEMO_FRAME_COUNT}",
    )
    overlay_bytes = Path("overlay.mp4").stat().st_size
    require_condition(
        overlay_bytes > MIN_OVERLAY_BYTES,
        f"overlay.mp4 has {overlay_bytes} bytes; expected more than {MIN_OVERLAY_BYTES}",
    )
    report = Path("report.html").read_text("utf-8")
    require_condition("Table 3" in report, "report.html lacks Table 3")


def is_demo_overlay_visible() -> bool:
    """Return whether the screen shows the demo's lawn, with chromaticity's colour on it."""
    screen = np.asarray(ImageGrab.grab().convert("RGB")).astype(int)
    red, green, blue = screen.transpose(2, 0, 1)
    lawn_mask = (green > red + 10) & (green > blue + 40)
    # The panels beside the video use the cue's colour too, so only the lawn's columns count.
    video_columns = screen[:, lawn_mask.mean(axis=0) > 0.1]
    cue_pixel_count = (video_columns == CUES["chromaticity"].rgb).all(axis=2).sum()
    return bool(lawn_mask.mean() > 0.03 and cue_pixel_count > 300)


def check_window() -> None:
    """Start the window, wait for the demo's overlay, and check that SIGTERM ends it cleanly."""
    environment = os.environ | {"QT_QPA_PLATFORM": "xcb", "XDG_CONFIG_HOME": str(Path.cwd())}
    process = subprocess.Popen([PROGRAM_PATH], env=environment, stderr=subprocess.PIPE, text=True)
    try:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        is_visible = False
        while not is_visible and process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.5)
            is_visible = is_demo_overlay_visible()
        process.terminate()
        _, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
    finally:
        process.kill()
    require_condition(is_visible, f"the window never showed the demo's overlay\n{stderr}")
    require_condition(
        process.returncode == 0 and "Traceback" not in stderr,
        f"the window exited with status {process.returncode}\n{stderr}",
    )


if __name__ == "__main__":
    check_analyze()
    check_window()
    print(f"Installed on Python {sys.version.split()[0]}, foveate analyses and shows the demo.")
