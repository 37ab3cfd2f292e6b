"""Pytest markers for tests that cannot run on every operating system."""

import os

import pytest


def require_posix(feature):
    """Return a marker that skips a test outside POSIX, and names the missing `feature`."""
    return pytest.mark.skipif(os.name != "posix", reason=f"needs POSIX: {feature}")
