"""Checks and set-up that precede the import of Qt, which aborts the process on a failure."""

import ctypes
import importlib
import os
import sys
from importlib.util import find_spec
from pathlib import Path


def find_qt_plugin_directory() -> Path | None:
    """Return the plugin directory of PyQt5's wheel, or None if Qt is installed another way."""
    spec = find_spec("PyQt5")
    if spec is None or spec.origin is None:
        return None
    directory = Path(spec.origin).parent / "Qt5" / "plugins"
    return directory if directory.is_dir() else None


def select_linux_platform() -> str:
    """Return the name of the Qt platform plugin to use on Linux."""
    has_only_wayland = os.environ.get("WAYLAND_DISPLAY") and not os.environ.get("DISPLAY")
    return os.environ.get("QT_QPA_PLATFORM") or ("wayland" if has_only_wayland else "xcb")


def prepare_environment() -> None:
    """Prevent Numba's and OpenCV's conflicts with Qt. Call this before Qt is imported."""
    if sys.platform == "win32":
        # Qt brings an old C++ runtime, with which Numba's DLLs would fail to load.
        importlib.import_module("numba")
    # OpenCV points Qt at plugins of its own, which abort PyQt5.
    importlib.import_module("cv2")
    for name in ("QT_QPA_PLATFORM_PLUGIN_PATH", "QT_QPA_FONTDIR"):
        if "cv2" in os.environ.get(name, ""):
            del os.environ[name]
    if sys.platform == "linux":
        os.environ["QT_QPA_PLATFORM"] = select_linux_platform()
        # No widget uses OpenGL, and loading its driver can take over 50 MB.
        os.environ.setdefault("QT_XCB_GL_INTEGRATION", "none")


def get_display_error() -> str | None:
    """Return a sentence on why no window can open, or None if one can."""
    if find_spec("PyQt5") is None:
        return (
            'The window needs PyQt5, which is not installed: pip install "PyQt5<5.15.12" '
            "(there is no build for Linux on ARM)"
        )
    if sys.platform != "linux" or select_linux_platform() != "xcb":
        return None
    display = os.environ.get("DISPLAY")
    if not display:
        return "There is no display (DISPLAY is not set)"
    try:
        if plugin_directory := find_qt_plugin_directory():
            ctypes.CDLL(str(plugin_directory / "platforms" / "libqxcb.so"))
        xcb = ctypes.CDLL("libxcb.so.1")
    except OSError as error:
        return f"Qt lacks a system library, which scripts/run installs or names ({error})"
    xcb.xcb_connect.restype = ctypes.c_void_p
    connection = ctypes.c_void_p(xcb.xcb_connect(None, None))
    if xcb.xcb_connection_has_error(connection):
        return f"The display {display} does not answer"
    # The connection stays open: an X server resets when its last client disconnects, and could then
    # refuse Qt's connection.
    return None
