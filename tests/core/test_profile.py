"""Saving, loading and validating profiles, and their calibration and masks."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

from foveate import Attention, FoveateError
from foveate.errors import OutputError, ProfileError
from tests.support.fault_injection import generate_mutations
from tests.support.synthetic_images import make_ellipse_image


@pytest.fixture
def trained_model():
    attention = Attention("paper", competition="relative", top=4, ignore=[(1, 2, 30, 40)])
    attention.calibrate([make_ellipse_image(seed=1)])
    attention.teach([(make_ellipse_image(), [(200, 100)])])
    return attention


@pytest.fixture
def profile_path(trained_model, tmp_path):
    trained_model.save_profile(tmp_path / "pitch.json")
    return tmp_path / "pitch.json"


def test_saved_profile_restores_model(trained_model, profile_path):
    restored = Attention(profile_path)
    assert restored.settings == trained_model.settings
    assert restored.weights == trained_model.weights
    np.testing.assert_allclose(
        restored.look(make_ellipse_image()).saliency,
        trained_model.look(make_ellipse_image()).saliency,
        rtol=1e-5,
    )


def test_keywords_override_profile(profile_path):
    assert Attention(profile_path, top=9, cues="intensity").settings.top == 9


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_profile_loads_with_windows_encodings(trained_model, profile_path, encoding):
    profile_path.write_text(profile_path.read_text(), encoding=encoding, newline="\r\n")
    assert Attention(profile_path).weights == trained_model.weights


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"version": 4}, "format version 4.*upgrade"),
        ({"base": "Classic"}, "base must be classic or paper, not 'Classic'"),
        ({"format": "other"}, "not a profile"),
        ({"settings": {"top": "six"}}, "top"),
        ({"settings": {"Top": 6}}, "did you mean 'top'"),
        ({"weights": {"cues": {"intensity": -1}}}, "weights.cues"),
        ({"weights": {"scales": {"red-green": [1, 2]}}}, "6 scale weights"),
        ({"calibration": {"smell": 1}}, "smell"),
        ({"wieghts": {}}, "wieghts"),
    ],
)
def test_invalid_profile_error_names_cause(profile_path, overrides, message):
    profile_path.write_text(json.dumps(json.loads(profile_path.read_text()) | overrides))
    with pytest.raises(ProfileError, match=message):
        Attention(profile_path)


def test_mutated_profile_gives_finite_saliency_or_foveate_error(profile_path):
    image = make_ellipse_image((128, 72))
    rejected_count = 0
    for content in generate_mutations(json.dumps(json.loads(profile_path.read_text())), 2000):
        profile_path.write_bytes(content)
        try:
            assert np.isfinite(Attention(profile_path).look(image).saliency).all()
        except FoveateError:
            rejected_count += 1
    assert 1000 < rejected_count < 2000


def test_failed_save_keeps_previous_file(trained_model, profile_path, monkeypatch):
    def write_to_full_disk(path, content):
        path.write_text("{")
        raise OSError(28, "No space left on device")

    original_content = profile_path.read_bytes()
    monkeypatch.setattr(Path, "write_bytes", write_to_full_disk)
    with pytest.raises(OutputError):
        trained_model.save_profile(profile_path)
    assert [path.read_bytes() for path in profile_path.parent.iterdir()] == [original_content]


@pytest.mark.parametrize("competition", ["relative", "absolute"])
def test_calibration_compensates_low_contrast_under_later_settings(competition):
    images = [make_ellipse_image(seed=seed)[..., 0] / 255 for seed in range(4)]
    hazy_images = [0.5 + (image - 0.5) / 2 for image in images]
    reference_model = Attention(competition=competition)
    reference_model.calibrate(images)
    hazy_model = Attention(competition=competition)
    hazy_model.calibrate(hazy_images)

    for later_competition in ("relative", "absolute", "none"):
        reference_model.configure(competition=later_competition, detail="low")
        hazy_model.configure(competition=later_competition, detail="low")
        expected = reference_model.look(images[0]).overall
        assert hazy_model.look(hazy_images[0]).overall == pytest.approx(expected, rel=0.2)


@pytest.mark.parametrize("mask", ["job/logo.png", "job/masks/logo.png", "logo.png"])
@pytest.mark.parametrize("relocation", ["moved together", "copied together", "moved alone"])
def test_relocated_profile_finds_mask(relocation, mask, tmp_path):
    old_root = tmp_path / "old"
    new_root = tmp_path / "new"
    (old_root / "job" / "masks").mkdir(parents=True)
    cv2.imwrite(str(old_root / mask), np.eye(40, dtype=np.uint8) * 255)
    attention = Attention(ignore=old_root / mask)
    attention.save_profile(old_root / "job" / "p.json")
    expected_saliency = attention.look(make_ellipse_image()).saliency
    shutil.copytree(old_root, new_root)
    if relocation == "moved together":
        shutil.rmtree(old_root)
    elif relocation == "moved alone":
        (new_root / mask).unlink()
    restored = Attention(new_root / "job" / "p.json")
    assert restored.settings.ignore == (str(new_root / mask),)
    assert np.array_equal(restored.look(make_ellipse_image()).saliency, expected_saliency)


@pytest.mark.parametrize("stored_path", ["/gone/job/masks/logo.png", r"C:\Gone\job\masks\logo.png"])
def test_format_1_profile_finds_mask_moved_with_it(stored_path, tmp_path):
    mask = tmp_path / "masks" / "logo.png"
    mask.parent.mkdir()
    cv2.imwrite(str(mask), np.eye(40, dtype=np.uint8) * 255)
    document = {"format": "foveate-profile", "version": 1, "settings": {"ignore": [stored_path]}}
    (tmp_path / "p.json").write_text(json.dumps(document))
    assert Attention(tmp_path / "p.json").settings.ignore == (str(mask),)


@pytest.mark.parametrize("version", [1, 2])
def test_stored_paper_profile_without_competition_is_absolute(version, tmp_path):
    path = tmp_path / "profile.json"
    path.write_text(json.dumps({"format": "foveate-profile", "version": version, "base": "paper"}))
    assert Attention(path).settings == Attention("paper", competition="absolute").settings


def test_saved_paper_profile_is_relative(tmp_path):
    Attention("paper").save_profile(tmp_path / "profile.json")
    assert Attention(tmp_path / "profile.json").settings.competition == "relative"


@pytest.mark.parametrize(
    ("document", "expected_message"),
    [
        ({"settings": {"rivals": "peaks"}}, "rivals must be one of objects, maxima"),
        ({"settings": {"top": 0}}, "top=0.*from 1 to 100"),
        ({"settings": {"persistence": 0}}, "persistence=0.*above 0 and at most 3600"),
        ({"settings": {"xyz": 1}}, "choose from normalization, competition, "),
        ({"version": 0}, "version must be 1 or 2 or 3, not 0"),
    ],
)
def test_invalid_value_error_names_valid_ones(tmp_path, document, expected_message):
    path = tmp_path / "profile.json"
    path.write_text(json.dumps({"format": "foveate-profile", "version": 3} | document))
    with pytest.raises(ProfileError, match=expected_message):
        Attention(path)
