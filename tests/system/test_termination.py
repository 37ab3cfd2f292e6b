"""Live recordings survive an abnormal termination of the real program."""

import shutil
import sys

import pytest

if sys.platform != "linux":
    pytest.skip("the termination modes use Linux system calls", allow_module_level=True)

from scripts.benchmarks.endings import STREAM_FRAME_RATE, TERMINATION_MODES, record_and_terminate


@pytest.mark.parametrize(
    ("program", "termination_mode"),
    [(program, mode) for program, modes in TERMINATION_MODES.items() for mode in modes],
)
def test_termination_loses_two_seconds_of_recording_or_less(tmp_path, program, termination_mode):
    if program == "window" and not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("Xvfb or xdotool is absent")
    outcome = record_and_terminate(program, termination_mode, tmp_path, seconds=2.5)
    assert outcome.lost_frame_count <= 2 * STREAM_FRAME_RATE
    if program == "analyze":
        assert outcome.row_count >= outcome.frame_count - STREAM_FRAME_RATE
    assert not list(tmp_path.glob(".*")), "a temporary file remains"
