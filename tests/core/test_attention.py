"""`Attention` and `Result`: input formats, validation, state, pickling, threads and imports."""

import copy
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import PIL.Image
import pytest

from foveate import Attention, FoveateError, Frame
from tests.support.synthetic_images import get_spot_positions, make_ellipse_image

IMAGE = make_ellipse_image((650, 370))
RGB_IMAGE = IMAGE[..., ::-1].copy()


def make_read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


EQUIVALENT_IMAGES = {
    "frame": Frame(IMAGE),
    "bgra": cv2.cvtColor(IMAGE, cv2.COLOR_BGR2BGRA),
    "uint16": IMAGE * np.uint16(257),
    "big-endian": (IMAGE * np.uint16(257)).astype(">u2"),
    "float16": (IMAGE / 255).astype(np.float16),
    "float32": IMAGE / np.float32(255),
    "float64": IMAGE / 255,
    "float with alpha in bytes": np.dstack([IMAGE / 255, np.full(IMAGE.shape[:2], 255)]),
    "read-only": make_read_only(IMAGE),
    "crop": np.pad(IMAGE, ((3, 3), (5, 5), (0, 0)))[3:-3, 5:-5],
    "every second pixel": IMAGE.repeat(2, 0).repeat(2, 1)[::2, ::2],
    "reversed channels": RGB_IMAGE[..., ::-1],
    "flipped": IMAGE[::-1, ::-1].copy()[::-1, ::-1],
    "rotated": np.rot90(np.rot90(IMAGE).copy(), -1),
    "fortran": np.asfortranarray(IMAGE),
    "channels first": IMAGE.transpose(2, 0, 1).copy().transpose(1, 2, 0),
    "pil": PIL.Image.fromarray(RGB_IMAGE),
    "pil rgba": PIL.Image.fromarray(RGB_IMAGE).convert("RGBA"),
}


def assert_results_close(result, expected):
    np.testing.assert_allclose(result.saliency, expected.saliency, atol=0.03 * expected.overall)
    np.testing.assert_allclose(
        get_spot_positions(result.spots[:2]), get_spot_positions(expected.spots[:2]), atol=1
    )


@pytest.mark.parametrize("image_format", EQUIVALENT_IMAGES)
def test_equivalent_image_formats_give_same_result(image_format):
    assert_results_close(
        Attention().process(EQUIVALENT_IMAGES[image_format]), Attention().process(IMAGE)
    )


def test_channel_order_applies_only_to_arrays():
    for image in (RGB_IMAGE, Frame(IMAGE), PIL.Image.fromarray(RGB_IMAGE)):
        assert_results_close(Attention(channel_order="rgb").look(image), Attention().look(IMAGE))


def test_greyscale_matches_three_equal_channels():
    grey = IMAGE[..., 1]
    expected = Attention().look(np.dstack([grey] * 3))
    for image in (grey, grey[..., None], np.broadcast_to(grey[..., None], IMAGE.shape)):
        assert_results_close(Attention().look(image), expected)


@pytest.mark.parametrize("normalization", ["long-term", "instantaneous"])
@pytest.mark.parametrize("profile", ["classic", "paper"])
@pytest.mark.parametrize(
    "shape", [(1, 1), (20, 4000), (4000, 20), (1, 9000), (9000, 1), (480, 640)]
)
def test_extreme_frame_shapes_give_finite_results(profile, normalization, shape):
    cues = "intensity,chromaticity,orientation,motion"
    attention = Attention(
        profile, normalization=normalization, adaptation="unsupervised", cues=cues
    )
    for colour in (0, 255, (30, 90, 200)):
        uniform_result = attention.process(np.full((*shape, 3), colour, np.uint8))
        assert uniform_result.spots == ()
        assert uniform_result.overall == 0
    for seed in range(2):
        result = attention.process(np.random.default_rng(seed).integers(0, 256, shape, np.uint8))
        assert np.isfinite(result.saliency).all()
        assert all(np.isfinite(values).all() for values in result.maps().values())
        assert np.isfinite(attention.weights.values).all()
        for spot in result.spots:
            assert 0 <= spot.x < shape[1]
            assert 0 <= spot.y < shape[0]
            assert result.mask(spot).any()


def make_image_with_value(value):
    """Return a float image whose last element is `value`."""
    image = IMAGE / np.float32(255)
    image[-1, -1, -1] = value
    return image


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (None, "imread"),
        ("photo.jpg", "str is not an image"),
        (np.zeros(10, np.uint8), r"shape \(10,\)"),
        (np.zeros((3, 40, 50), np.uint8), "shape"),
        (np.zeros((0, 50, 3), np.uint8), "shape"),
        (IMAGE.astype(np.int64), "int64"),
        (IMAGE.astype(np.float32), "divide by 255"),
        (make_image_with_value(np.nan), "NaN"),
        (make_image_with_value(np.inf), "infinite"),
    ],
)
def test_invalid_image_raises_without_changing_tracks(image, message):
    attention = Attention()
    first_result = attention.process(IMAGE)
    with pytest.raises(FoveateError, match=message):
        attention.process(image)
    assert attention.process(IMAGE).spots[0].track_id == first_result.spots[0].track_id


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"normalisation": "long-term"}, "did you mean 'normalization'"),
        ({"competition": "fierce"}, "competition"),
        ({"cues": ["smell"]}, "no cue 'smell'"),
        ({"cues": []}, "empty"),
        ({"top": 0}, "top=0"),
        ({"leak": float("nan")}, "leak"),
        ({"ignore": [(0, 0, -5, 5)]}, "ignore"),
        ({"ignore": "missing.png"}, "Cannot read the mask"),
        ({"channel_order": "grb"}, "channel_order"),
        ({"profile": "missing.json"}, "classic, live, paper, gaze"),
    ],
)
def test_invalid_setting_raises_without_changing_settings(options, message):
    attention = Attention(top=3)
    with pytest.raises(FoveateError, match=message):
        attention.configure(detail="low", **options)
    assert attention.settings == Attention(top=3).settings


def test_look_matches_process_without_changing_state():
    attention = Attention(adaptation="unsupervised")
    for seed in range(3):
        image = make_ellipse_image(seed=seed)
        weights = attention.weights
        expected_shares = [spot.shares for spot in attention.look(image).spots]
        assert attention.weights is weights
        result = attention.process(image)
        assert [spot.shares for spot in result.spots] == expected_shares
        assert result.index == seed
        assert result.time == pytest.approx(seed / 25)


def test_result_is_independent_of_later_frames_settings_and_input_array():
    attention = Attention(adaptation="unsupervised")
    image = IMAGE.copy()
    result = attention.process(image)
    expected_explanation = result.explain(100, 100)
    expected_trail = copy.deepcopy(result).tracks[1].trail

    image[:] = make_ellipse_image((650, 370), seed=1)
    attention.process(IMAGE)
    attention.configure(normalization="instantaneous")
    attention.process(image)

    assert result.explain(100, 100) == expected_explanation
    np.testing.assert_array_equal(result.tracks[1].trail, expected_trail)


def test_pickled_attention_and_result_behave_like_originals():
    attention = Attention(adaptation="robust", cues="chromaticity,motion", ignore=[(0, 0, 50, 50)])
    attention.teach([(IMAGE, [(300, 200)])])
    for shift in range(15):
        result = attention.process(np.roll(IMAGE, shift, 1))

    attention_copy, result_copy = pickle.loads(pickle.dumps((attention, result)))

    assert attention_copy.process(IMAGE).spots == attention.process(IMAGE).spots
    assert attention_copy.weights == attention.weights
    assert result_copy.explain(300, 200) == result.explain(300, 200)


def test_parallel_instances_match_serial_results():
    def collect_overall_values(seed):
        attention = Attention()
        image = make_ellipse_image(seed=seed)
        return {attention.process(image).overall for _ in range(30)}

    with ThreadPoolExecutor(4) as pool:
        parallel_values = list(pool.map(collect_overall_values, range(4)))
    assert parallel_values == list(map(collect_overall_values, range(4)))


def test_constructor_loads_no_numba_and_process_loads_no_optional_library():
    script = """
import sys, numpy, foveate
attention = foveate.Attention()
assert "numba" not in sys.modules
attention.process(numpy.eye(50))
print(*{"PyQt5", "av", "PIL", "safetensors", "huggingface_hub"} & sys.modules.keys())
"""
    process = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert not process.stdout.strip()


@pytest.mark.parametrize("frames", [None, 3, IMAGE])
def test_calibrate_rejects_non_sequence_of_frames(frames):
    with pytest.raises(FoveateError, match="several frames"):
        Attention().calibrate(frames)


def test_learn_rejects_flat_list_of_images():
    with pytest.raises(FoveateError, match="several frames"):
        Attention().learn([IMAGE, IMAGE])


def test_invalid_choice_error_lists_valid_choices():
    with pytest.raises(FoveateError, match="one of long-term, instantaneous, not 'long_term'"):
        Attention(normalization="long_term")


def test_ignore_accepts_single_rectangle():
    assert Attention(ignore=(0, 0, 9, 9)).settings == Attention(ignore=[(0, 0, 9, 9)]).settings


def test_profile_none_is_rejected():
    with pytest.raises(FoveateError, match="profile must be a name or a path, not None"):
        Attention(None)


def test_draw_rejects_scalar_size():
    with pytest.raises(FoveateError, match="width, height"):
        Attention().look(IMAGE).draw(IMAGE, size=500)


def test_channel_order_of_none_selects_bgr():
    assert Attention(channel_order=None).look(IMAGE).channel_order == "bgr"
