"""Custom cues (`MapCue`), with a synthetic temperature map."""

import copy
import csv
import pickle

import cv2
import numpy as np
import pytest

from foveate import Attention, FoveateError, Frame, MapCue, Settings
from foveate.export import Export, Outputs
from scripts.support.synthetic_scenes import draw_discs, make_uniform_image
from tests.support.synthetic_images import find_spots_near

IMAGE = draw_discs(make_uniform_image(), [(100, 100, (136, 136, 136))])
CUE_RGB = (120, 250, 10)


def make_warmth_map(_image=None, size=(64, 36), low=20.0, high=30.0):
    """Return a map of `low`, with a disc of `high` that lies at (400, 200) of IMAGE."""
    width, height = size
    centre = (width * 400 // 640, height * 200 // 360)
    return cv2.circle(np.full((height, width), float(low)), centre, width // 20, high, cv2.FILLED)


def make_calibrated_attention():
    """Return the default model plus a warmth cue. Only that cue's calibration is changed."""
    attention = Attention(cues=[*Settings().cues, MapCue("warmth", make_warmth_map, rgb=CUE_RGB)])
    attention.calibrate([IMAGE])
    attention.calibration = {"warmth": attention.calibration["warmth"]}
    return attention


def calibrate_map_function(function):
    Attention(cues=[MapCue("hot", function)]).calibrate([IMAGE])


def test_function_cue_has_share_map_colour_and_weight():
    attention = make_calibrated_attention()
    result = attention.process(IMAGE)
    assert find_spots_near(result.spots[:1], 400, 200)
    assert result.spots[0].shares["warmth"] > 0.95
    assert result.maps()["warmth"].max() == pytest.approx(result.overall, rel=0.05)
    assert (result.draw(IMAGE, legend=False) == CUE_RGB[::-1]).all(axis=2).sum() > 50
    attention.set_weights(cues={"warmth": 0})
    assert find_spots_near(attention.process(IMAGE).spots[:1], 100, 100)


@pytest.mark.parametrize("size", [(64, 36), (100, 100), (1920, 1080)])
@pytest.mark.parametrize(("low", "high"), [(0, 1e-6), (-40.0, 5.0), (29_000, 31_000)])
def test_calibrated_saliency_is_linear_for_any_map_size_and_unit(size, low, high):
    full_inputs = {"warmth": make_warmth_map(None, size, low, high)}
    half_inputs = {"warmth": make_warmth_map(None, size, low, (low + high) / 2)}
    attention = Attention(cues=[MapCue("warmth")])
    attention.calibrate([Frame(IMAGE, inputs=full_inputs)])

    full_result = attention.look(IMAGE, inputs=full_inputs)
    half_result = attention.look(IMAGE, inputs=half_inputs)

    assert find_spots_near(full_result.spots[:1], 400, 200)
    assert 0.3 < full_result.overall < 1.01
    assert half_result.overall == pytest.approx(full_result.overall / 2, rel=0.01)


def test_missing_and_ignored_values_give_no_spots():
    values = make_warmth_map()
    values[:10, :20] = np.nan
    values[28:33, 10:15] = 90
    attention = Attention(
        cues=[MapCue("warmth")], normalization="instantaneous", ignore=[(80, 260, 90, 90)]
    )
    spots = attention.look(IMAGE, inputs={"warmth": values}).spots
    assert find_spots_near(spots[:1], 400, 200)
    assert sum(spot.saliency for spot in spots[1:]) < 0.1 * spots[0].saliency


def test_masked_array_entries_are_missing_values():
    values = make_warmth_map()
    values[5:10, 5:10] = 900
    attention = Attention(cues=[MapCue("warmth")], normalization="instantaneous")
    result = attention.look(IMAGE, inputs={"warmth": np.ma.masked_greater(values, 100)})
    assert find_spots_near(result.spots[:1], 400, 200)


def test_uncalibrated_cue_raises_error():
    with pytest.raises(FoveateError, match=r"warmth has no average of maxima.*calibrate"):
        Attention(cues=[MapCue("warmth", make_warmth_map)]).process(IMAGE)


def test_cue_persists_through_reconfiguration_copy_and_profile(tmp_path):
    attention = make_calibrated_attention()
    expected_saliency = attention.look(IMAGE).spots[0].saliency
    attention.save_profile(tmp_path / "enabled.json")
    attention.configure(cues="intensity")
    attention.save_profile(tmp_path / "disabled.json")
    attention.configure(cues=[*Settings().cues, "warmth"])

    copies = (
        copy.deepcopy(attention),
        pickle.loads(pickle.dumps(attention)),
        Attention(tmp_path / "enabled.json", cues=attention.cues),
    )
    for attention_copy in copies:
        assert attention_copy.look(IMAGE).spots[0].saliency == pytest.approx(expected_saliency)
    assert Attention(tmp_path / "disabled.json").settings.cues == ("intensity",)
    with pytest.raises(FoveateError, match=r"no cue 'warmth'.*MapCue"):
        Attention(tmp_path / "enabled.json")


def test_export_writes_column_map_and_colour_of_cue(tmp_path):
    attention = make_calibrated_attention()
    outputs = Outputs(spots=tmp_path / "s.csv", maps=tmp_path / "maps", report=tmp_path / "r.html")
    with Export(outputs, ["clip"], attention) as export, export.source(0) as writer:
        for index in range(3):
            frame = Frame(IMAGE, index, index / 25)
            writer.write(frame, attention.process(frame))
    with outputs.spots.open(encoding="utf-8") as table:
        assert float(next(csv.DictReader(table))["warmth"]) > 0.95
    assert (outputs.maps / "warmth").is_dir()
    assert "#78fa0a" in outputs.report.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda: MapCue("../up"), "short word"),
        (lambda: MapCue("hot", rgb=(1, 2)), "three numbers"),
        (lambda: MapCue("hot", rgb=(1, 2, np.nan)), "three numbers"),
        (lambda: Attention(cues=[MapCue("red")]), "'red' is reserved"),
        (lambda: Attention(cues=[MapCue(f"c{index}") for index in range(9)]), "at most 8"),
        (lambda: calibrate_map_function(np.copy), "2-D array"),
        (lambda: calibrate_map_function(lambda _: np.ones((9, 9))), "flat"),
    ],
)
def test_invalid_cue_raises_error_with_cause(invalid_call, message):
    with pytest.raises(FoveateError, match=message):
        invalid_call()


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda: MapCue("warmth", make_warmth_map()), "takes a function"),
        (lambda: Attention().process(IMAGE, inputs=make_warmth_map()), "by the name of its cue"),
        (lambda: Attention().calibrate(IMAGE), "in a list"),
        (lambda: Attention().learn(None), "in a list"),
    ],
)
def test_wrong_argument_type_raises_error_with_advice(invalid_call, message):
    with pytest.raises(FoveateError, match=message):
        invalid_call()
