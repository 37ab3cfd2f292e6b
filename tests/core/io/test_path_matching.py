"""Matching names in tables to files, and shortening paths."""

from pathlib import Path

import pytest

from foveate.io.path_matching import AmbiguousNameError, FileLookup, shorten_source_names

FILE_NAMES = ["clip.mp4", "day1/clip.mp4", "day2/clip.mp4", "cafe\u0301.png", "a.jpg", "a.png"]


@pytest.fixture
def lookup():
    return FileLookup(map(Path, FILE_NAMES))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("clip.mp4", ["clip.mp4"]),
        (r"D:\study\Day2\CLIP.MP4", ["day2/clip.mp4"]),
        ("day1/clip", ["day1/clip.mp4"]),
        ("caf\u00e9.png", ["cafe\u0301.png"]),
        ("a", ["a.jpg", "a.png"]),
        ("a.bmp", []),
        ("", []),
    ],
)
def test_find_matches_returns_best_matching_files(lookup, name, expected):
    assert lookup.find_matches(name) == list(map(Path, expected))


def test_resolve_rejects_ambiguous_name(lookup):
    with pytest.raises(AmbiguousNameError, match=r"'a' may be a\.jpg or a\.png"):
        lookup.resolve("a")


def test_resolve_rejects_other_directory_only_on_request(lookup):
    assert lookup.resolve("other/a.png") == Path("a.png")
    assert lookup.resolve("other/a.png", match_directories=True) is None


def test_shorten_source_names_keeps_only_distinguishing_directories():
    names = ["x/day1/a.mp4", "x/day2/a.mp4", "x/day2/b.mp4", "https://site/b.mp4", "c", "./c"]
    expected = ["day1/a.mp4", "day2/a.mp4", "b.mp4", "https://site/b.mp4", "c", "./c"]
    assert shorten_source_names(names) == expected
