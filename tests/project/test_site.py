"""Tests of the documentation site's configuration and of its check for remote resources."""

import re
import tomllib

import pytest

import foveate
from scripts.build_site import ROOT, find_remote_resources


def list_navigation_paths(entry):
    if isinstance(entry, str):
        return [entry]
    children = entry.values() if isinstance(entry, dict) else entry
    return [path for child in children for path in list_navigation_paths(child)]


def test_navigation_lists_every_page_and_no_missing_one():
    navigation = tomllib.loads((ROOT / "zensical.toml").read_text())["project"]["nav"]
    listed_paths = {ROOT / path for path in list_navigation_paths(navigation)}
    assert set((ROOT / "docs").rglob("*.md")) - listed_paths == set()
    assert [path for path in listed_paths if not path.is_file()] == []


def test_api_reference_covers_every_top_level_class_and_function():
    text = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "docs/api").glob("*.md"))
    documented_names = set(re.findall(r"^::: .*\.(\w+)$", text, re.MULTILINE))
    expected_names = {name for name in foveate.__all__ if callable(getattr(foveate, name))}
    assert expected_names - documented_names == set()


@pytest.mark.parametrize(
    ("html", "expected_urls"),
    [
        ('<img src="https://example.org/a.png">', ["https://example.org/a.png"]),
        ('<script src="//example.org/a.js"></script>', ["//example.org/a.js"]),
        ('<link rel="stylesheet" href="http://example.org/a">', ["http://example.org/a"]),
        ('<a href="https://example.org">a</a><img src="../images/a.png">', []),
    ],
)
def test_remote_resources_exclude_hyperlinks_and_local_files(html, expected_urls):
    assert find_remote_resources(html) == expected_urls
