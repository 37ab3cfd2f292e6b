"""Tests of the lock file, the declared dependencies and scripts/setup.sh."""

import re
import subprocess
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.markers import require_posix

ROOT = Path(__file__).resolve().parents[2]
LOCK_LINES = (ROOT / "requirements.lock").read_text().splitlines()
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())

requires_bash = require_posix("bash")


def run_after_setup(commands):
    """Run the shell `commands` with the functions of scripts/setup.sh defined."""
    script = f'set -euo pipefail; source "$0"; {commands}'
    arguments = ["bash", "-c", script, ROOT / "scripts/setup.sh"]
    return subprocess.run(arguments, capture_output=True, text=True, check=False)


def select_requirements(lines, environment=None):
    """Return the specifier, by package name, of each of `lines` that applies to `environment`."""
    return {
        canonicalize_name(requirement.name): requirement.specifier
        for requirement in map(Requirement, lines)
        if not requirement.marker or requirement.marker.evaluate(environment)
    }


def test_lock_holds_only_names_and_versions():
    pattern = re.compile(r"[\w.-]+==[\w.]+( ; [^/]+)?")
    assert [line for line in LOCK_LINES if not pattern.fullmatch(line)] == []


def test_lock_satisfies_every_dependency():
    declared = PYPROJECT["project"]["dependencies"] + PYPROJECT["dependency-groups"]["dev"]
    locked_versions = {
        name: str(specifier).removeprefix("==")
        for name, specifier in select_requirements(LOCK_LINES).items()
    }
    unsatisfied = [
        name
        for name, specifier in select_requirements(declared).items()
        if name not in locked_versions or locked_versions[name] not in specifier
    ]
    assert unsatisfied == [], "run scripts/lock"


@requires_bash
def test_missing_libraries_and_programs_are_listed_by_package():
    ldconfig_stub = 'ldconfig() { echo "libGL.so.1 (libc6) => /lib/libGL.so.1"; }'
    process = run_after_setup(f"{ldconfig_stub}; list_missing_packages bash:bash absent-tool:tools")
    missing = set(process.stdout.split())
    assert {"libxcb-icccm4", "tools"} <= missing
    assert not {"libgl1", "bash"} & missing


@requires_bash
def test_install_packages_without_apt_logs_names_and_continues():
    process = run_after_setup("has_command() { false; }; install_packages libgl1 xvfb; echo next")
    assert (process.returncode, process.stdout) == (0, "next\n")
    assert "please install" in process.stderr
    assert "libgl1 xvfb" in process.stderr


@requires_bash
def test_venv_uses_the_python_version_that_the_project_requires(monkeypatch):
    monkeypatch.delenv("PYTHON", raising=False)
    arguments = run_after_setup("uv=echo; create_venv target").stdout.split()
    version = arguments[arguments.index("--python") + 1]
    assert PYPROJECT["project"]["requires-python"] == f">={version}"


@requires_bash
def test_python_variable_selects_the_interpreter(monkeypatch):
    monkeypatch.setenv("PYTHON", "/opt/custom/python")
    assert "--python /opt/custom/python" in run_after_setup("uv=echo; create_venv target").stdout


@pytest.mark.parametrize(
    ("system", "machine", "has_wheel"),
    [
        ("linux", "x86_64", True),
        ("linux", "aarch64", False),
        ("darwin", "arm64", True),
        ("win32", "AMD64", True),
    ],
)
def test_qt_is_required_wherever_it_has_a_wheel(system, machine, has_wheel):
    environment = {"sys_platform": system, "platform_machine": machine}
    for lines in (PYPROJECT["project"]["dependencies"], LOCK_LINES):
        names = select_requirements(lines, environment).keys()
        assert ({"pyqt5", "pyqt5-qt5"} <= names) == has_wheel
