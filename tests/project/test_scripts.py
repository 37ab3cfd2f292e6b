"""Tests of the command lines of the Python scripts."""

import runpy
import sys
from pathlib import Path

import pytest

from tests.support.markers import require_posix

SCRIPTS_DIRECTORY = Path(__file__).parents[2] / "scripts"
# Two scripts import torch, which the lock omits, and the third is only a child process.
EXCLUDED_NAMES = {"objects/train.py", "objects/tune.py", "benchmarks/comparison_worker.py"}
SCRIPT_NAMES = {
    path.relative_to(SCRIPTS_DIRECTORY).as_posix()
    for path in SCRIPTS_DIRECTORY.rglob("*.py")
    if '__name__ == "__main__"' in path.read_text(encoding="utf-8")
}


@require_posix("the modules resource and termios, which the benchmarks import")
@pytest.mark.parametrize("script_name", sorted(SCRIPT_NAMES - EXCLUDED_NAMES))
def test_script_prints_help_and_exits(script_name, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [script_name, "--help"])
    with pytest.raises(SystemExit) as raised:
        runpy.run_path(str(SCRIPTS_DIRECTORY / script_name), run_name="__main__")
    assert raised.value.code == 0
    assert capsys.readouterr().out.startswith("Usage:")
