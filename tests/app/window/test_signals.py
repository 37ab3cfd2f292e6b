"""Tests that SIGTERM and SIGINT end the window's process while a modal dialog is open."""

import os
import signal
import subprocess
import sys

import pytest

# Runs the application, triggers the command `argv[1]` with an unsaved region, and raises the
# signal `argv[2]` once a modal dialog is open.
PROGRAM = """
import signal, sys
from PyQt5.QtCore import QTimer
from PyQt5.QtWidgets import QApplication
from foveate import Attention
from foveate_app.window import application

def raise_signal():
    print(QApplication.activeModalWidget() is not None, flush=True)
    signal.raise_signal(int(sys.argv[2]))

class ScriptedWindow(application.MainWindow):
    def start(self, *arguments):
        super().start(*arguments)
        self.player.sources.source_changed.connect(lambda: QTimer.singleShot(0, self.open_dialog))

    def open_dialog(self):
        self.player.regions.add_region((40, 30, 70, 60))
        QTimer.singleShot(0, raise_signal)
        self.action_registry[sys.argv[1]].trigger()

application.MainWindow = ScriptedWindow
sys.exit(application.run_application(None, Attention(), None, None, None, None))
"""
TIMEOUT_SECONDS = 120


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CONFIG_HOME isolates the preferences")
@pytest.mark.parametrize(
    ("command_name", "signal_number"), [("quit", signal.SIGTERM), ("save regions", signal.SIGINT)]
)
def test_signal_closes_modal_dialog_and_exits_cleanly(tmp_path, command_name, signal_number):
    process = subprocess.run(
        [sys.executable, "-c", PROGRAM, command_name, str(signal_number.value)],
        env=os.environ | {"QT_QPA_PLATFORM": "offscreen", "XDG_CONFIG_HOME": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
        check=False,
    )
    assert (process.returncode, process.stdout) == (0, "True\n"), process.stderr
    assert "Traceback" not in process.stderr
