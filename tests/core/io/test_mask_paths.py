"""Profiles and reports hold their masks without absolute paths."""

import json
from pathlib import Path

import numpy as np
import pytest

from foveate import Attention, FoveateError
from foveate.media import write_image
from tests.support.cli_runner import run_analyze
from tests.support.synthetic_images import make_ellipse_image


@pytest.fixture
def mask_path(tmp_path, monkeypatch):
    home = tmp_path / "users" / "alice"
    monkeypatch.setattr(Path, "home", lambda: home)
    (home / "client").mkdir(parents=True)
    write_image(home / "client" / "logo.png", np.tri(40, dtype=np.uint8) * 255)
    return home / "client" / "logo.png"


@pytest.mark.parametrize(
    ("directory", "expected_path"),
    [
        ("users/alice", "client/logo.png"),
        ("users/alice/profiles", "../client/logo.png"),
        ("users/bob", "embedded-0/logo.png"),
    ],
)
def test_profile_restores_mask_without_absolute_path(mask_path, tmp_path, directory, expected_path):
    profile_path = tmp_path / directory / "profile.json"
    profile_path.parent.mkdir(exist_ok=True)
    attention = Attention(ignore=mask_path)
    attention.save_profile(profile_path)
    assert "alice" not in profile_path.read_text()
    assert json.loads(profile_path.read_text())["settings"]["ignore"] == [expected_path]
    image = make_ellipse_image()
    restored_saliency = Attention(profile_path).look(image).saliency
    assert np.array_equal(restored_saliency, attention.look(image).saliency)


def test_damaged_embedded_mask_error_names_mask(mask_path, tmp_path):
    document = json.loads(Attention(ignore=mask_path).serialize_profile())
    document["masks"]["embedded-0/logo.png"] = "AAAA"
    (tmp_path / "profile.json").write_text(json.dumps(document))
    with pytest.raises(FoveateError, match=r"logo\.png is missing.*damaged"):
        Attention(tmp_path / "profile.json")


def test_format_2_profile_finds_mask_by_saved_directory(mask_path):
    profile_path = mask_path.parent.parent / "profiles" / "profile.json"
    profile_path.parent.mkdir()
    document = {
        "format": "foveate-profile",
        "version": 2,
        "settings": {"ignore": ["/old/client/logo.png"]},
        "folder": "/old/profiles",
    }
    profile_path.write_text(json.dumps(document))
    assert Attention(profile_path).settings.ignore == (str(mask_path),)


def test_report_omits_mask_directories(mask_path, tmp_path):
    write_image(tmp_path / "a.png", make_ellipse_image())
    options = ["--ignore", mask_path, f"--ignore={mask_path}", "--report", tmp_path / "a.html"]
    run_analyze(tmp_path / "a.png", *options)
    page = (tmp_path / "a.html").read_text("utf-8")
    assert "logo.png" in page
    assert "alice" not in page


def create_attention_with_noise_masks(directory, mask_count):
    """Return an Attention that ignores `mask_count` incompressible masks."""
    rng = np.random.default_rng(0)
    paths = [directory / f"{index}.png" for index in range(mask_count)]
    for path in paths:
        write_image(path, rng.integers(0, 2, (768, 768), np.uint8) * 255)
    return Attention(ignore=[str(path) for path in paths])


def test_profile_with_many_detailed_masks_loads(tmp_path):
    create_attention_with_noise_masks(tmp_path, 15).save_profile(tmp_path / "profile.json")
    assert len(Attention(tmp_path / "profile.json").settings.ignore) == 15


def test_profile_too_large_to_load_is_not_saved(tmp_path):
    attention = create_attention_with_noise_masks(tmp_path, 64)
    with pytest.raises(FoveateError, match="the limit is 6 MB"):
        attention.save_profile(tmp_path / "profile.json")
    assert not (tmp_path / "profile.json").exists()
