"""The taught target: `in_view`, negative examples, its box, and incremental teaching."""

import base64
import json
import pickle

import cv2
import numpy as np
import pytest

from foveate import Attention, FoveateError, NotThis
from foveate.adaptation import teaching
from foveate.adaptation.exemplars import MAX_EXEMPLAR_COUNTS
from foveate.model.cues.likeness.descriptor import DESCRIPTOR_LENGTH
from scripts.support.synthetic_scenes import add_noise, make_uniform_image
from scripts.trials import in_view, targets
from tests.support.synthetic_images import make_ellipse_image

BACKGROUND = make_ellipse_image(seed=3)
ORANGE = (30, 130, 240)


def draw_vehicle(box, background=BACKGROUND, window_colour=(60, 40, 30)):
    """Return `background` with an orange rectangle at `box`, which has two windows."""
    left, top, width, height = box
    image = cv2.rectangle(background.copy(), box, ORANGE, cv2.FILLED)
    for offset in (0.12, 0.56):
        window = np.rint([left + offset * width, top + 0.15 * height, 0.32 * width, 0.35 * height])
        cv2.rectangle(image, window.astype(int).tolist(), window_colour, cv2.FILLED)
    return image


def make_box_examples(count):
    boxes = [(60 + 83 * index % 440, 40 + 47 * index % 230, 84, 48) for index in range(count)]
    return [(draw_vehicle(box), [box]) for box in boxes]


@pytest.fixture
def taught():
    attention = Attention()
    attention.teach(make_box_examples(3))
    return attention


@pytest.fixture
def prepared_examples(monkeypatch):
    """The list of the examples that teaching preprocesses from now on."""
    examples = []
    prepare_example = teaching._prepare_example

    def record_example(example, *arguments):
        examples.append(example)
        return prepare_example(example, *arguments)

    monkeypatch.setattr(teaching, "_prepare_example", record_example)
    return examples


@pytest.mark.parametrize("level", [15, 240], ids=["dark", "light"])
def test_grey_target_is_not_in_view_in_noise(level):
    def draw_target(x):
        return cv2.rectangle(make_uniform_image(128), (x, 160, 36, 22), (level,) * 3, cv2.FILLED)

    attention = Attention()
    attention.teach([(draw_target(x), [(x + 18, 171)]) for x in (90, 260, 470)])
    assert attention.look(draw_target(350)).in_view
    noise_images = in_view.make_noise_images(np.random.default_rng(7))
    assert not any(attention.look(image).in_view for image in noise_images)


def test_target_is_rarely_in_view_in_unrelated_photographs(shared_data, taught):
    images = [cv2.imread(str(path)) for path in sorted((shared_data / "corpus").iterdir())[::6]]
    assert in_view.measure_in_view_rate(taught, images) <= 0.02


def test_result_has_no_target_while_it_is_absent(taught):
    present = taught.look(draw_vehicle((300, 200, 84, 48)))
    assert present.target == present.spots[0]
    for absent in (taught.look(BACKGROUND), Attention().look(BACKGROUND)):
        assert absent.spots
        assert (absent.in_view, absent.target) == (False, None)


def test_in_view_bridges_one_frame_and_follows_exit_and_return(taught):
    visibility = [True] * 10 + [False] + [True] * 9 + [False] * 15 + [True] * 15
    decisions = []
    for index, is_visible in enumerate(visibility):
        image = draw_vehicle((100 + 3 * index, 150, 84, 48)) if is_visible else BACKGROUND
        decisions.append(taught.process(add_noise(image, 3, index), index / 25).in_view)
    assert decisions[0]
    (exit_index, return_index) = np.flatnonzero(np.diff(decisions)) + 1
    assert 20 <= exit_index <= 26
    assert 35 <= return_index <= 41


def test_restart_discards_earlier_presence(taught):
    for _ in range(5):
        assert taught.process(draw_vehicle((300, 200, 84, 48))).in_view
    taught.restart()
    assert not taught.process(BACKGROUND).in_view


def test_overlay_labels_only_absent_target(taught):
    def has_label(result, **options):
        pixels = result.draw(make_uniform_image(255), legend=False, **options)
        return bool((pixels[:70, 250:390].max(axis=2) < 100).mean() > 0.1)

    absent = taught.look(make_uniform_image())
    assert has_label(absent)
    assert not has_label(absent, clean=True)
    assert not has_label(taught.look(draw_vehicle((60, 280, 84, 48), make_uniform_image())))
    assert not has_label(Attention().look(make_uniform_image()))


@pytest.mark.parametrize("is_negative_first", [False, True])
def test_negative_example_rejects_similar_object(taught, is_negative_first, tmp_path):
    def draw_similar(x):
        return draw_vehicle((x, 120, 84, 48), window_colour=(40, 100, 170))

    assert taught.look(draw_similar(380)).in_view
    steps = [make_box_examples(3), [(draw_similar(200), [])]]
    attention = Attention()
    for examples in reversed(steps) if is_negative_first else steps:
        attention.teach(examples)
    attention.save_profile(tmp_path / "p.json")
    assert (attention.mark_count, attention.example_count) == (3, 4)
    for model in (attention, Attention(tmp_path / "p.json")):
        assert not model.look(draw_similar(380)).in_view
        assert model.look(draw_vehicle((380, 120, 84, 48))).in_view


def test_negative_example_alone_teaches_no_target():
    attention = Attention()
    attention.teach([(BACKGROUND, [])])
    assert attention.look(BACKGROUND).likeness is None
    assert attention.weights == Attention().weights


@pytest.mark.parametrize("size", [(84, 48), (56, 32), (126, 72), (120, 44), (64, 60)])
def test_box_follows_scale_and_aspect_ratio(taught, size):
    box = (330, 170, *size)
    result = taught.look(draw_vehicle(box))
    assert targets.compute_max_iou(result.box(result.target), np.array([box], float)) > 0.7


def test_further_mark_processes_only_its_frame(prepared_examples):
    *earlier_examples, last_example = make_box_examples(6)
    attention = Attention()
    attention.teach(earlier_examples)
    attention.configure(top=2)
    prepared_examples.clear()
    outcome = attention.teach([last_example])
    assert len(prepared_examples) == 1
    assert pickle.loads(pickle.dumps(outcome)).hits_after == 1


def test_new_cue_retrains_earlier_marks(taught):
    taught.configure(cues="intensity,orientation")
    taught.teach(make_box_examples(4)[3:])
    expected = Attention(cues="intensity,orientation")
    expected.teach(make_box_examples(4))
    assert taught.weights.values == pytest.approx(expected.weights.values)


@pytest.mark.parametrize("marks", [[], [(300, 200)], [NotThis(300, 200)], [(280, 180, 50, 50)]])
def test_undo_restores_profile_exactly(taught, marks, tmp_path):
    def read_profile():
        taught.save_profile(tmp_path / "p.json")
        return (tmp_path / "p.json").read_text()

    original = read_profile()
    taught.teach([(BACKGROUND, marks)])
    assert read_profile() != original
    taught.undo_teaching()
    assert read_profile() == original


def test_profile_size_is_bounded_after_many_marks(tmp_path):
    attention = Attention()
    for index, example in enumerate(make_box_examples(20)):
        attention.teach([example, (make_ellipse_image(seed=index), [])])
    path = tmp_path / "p.json"
    attention.save_profile(path)
    for name, text in json.loads(path.read_text())["exemplars"].items():
        assert len(base64.b64decode(text)) == 2 * DESCRIPTOR_LENGTH * MAX_EXEMPLAR_COUNTS[name]
    assert path.stat().st_size < 500_000
    assert Attention(path).look(draw_vehicle((300, 200, 84, 48))).in_view


@pytest.mark.parametrize(
    "exemplars",
    [
        {"smell": b""},
        {"positives": bytes(6)},
        {"positives": np.full(DESCRIPTOR_LENGTH, np.nan, "<f2").tobytes()},
        {"background": np.full(DESCRIPTOR_LENGTH, 900, "<f2").tobytes()},
    ],
)
def test_damaged_exemplars_raise_error(taught, exemplars, tmp_path):
    path = tmp_path / "p.json"
    taught.save_profile(path)
    document = json.loads(path.read_text())
    for name, content in exemplars.items():
        document["exemplars"][name] = base64.b64encode(content).decode()
    path.write_text(json.dumps(document))
    with pytest.raises(FoveateError, match="exemplars is damaged"):
        Attention(path)
