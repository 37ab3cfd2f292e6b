"""Running predictors over a data set: scores, sample tables, saved maps and drawings."""

import csv
import tracemalloc
from contextlib import contextmanager

import cv2
import numpy as np
import pytest

from foveate import Attention, open_source
from foveate.errors import SourceError
from foveate.evaluation import (
    Centre,
    Model,
    Prediction,
    Predictor,
    SavedMaps,
    evaluate,
    read_dataset,
    scoring_map,
)
from tests.support.gaze_datasets import write_gaze_dataset
from tests.support.synthetic_video import make_scene_images, write_image_sequence, write_video

VIDEO_FIXATIONS_CSV = (
    "video,subject,x,y,t_ms,duration_ms\nclip.mp4,ann,20,15,0,800\nclip.mp4,bo,70,40,210,50\n"
)


@pytest.fixture
def video_dataset(tmp_path):
    return read_dataset(write_gaze_dataset(tmp_path / "set", VIDEO_FIXATIONS_CSV, with_clip=True))


def test_saved_map_scores_match_hand_computed_values(tmp_path):
    # The map is 1 on the left quarter: mean 1/4, deviation sqrt(3) / 4.
    rows = ["a,ann,10,10"] + ["a,ann,150,10"] * 5 + ["b,ann,150,50"]
    dataset = read_dataset(write_gaze_dataset(tmp_path, "\n".join(["image,subject,x,y", *rows])))
    left = np.tile(np.arange(160) < 40, (80, 1))
    np.save(tmp_path / "a.npy", left)
    cv2.imwrite(str(tmp_path / "a.png"), ~left * np.uint8(255))
    cv2.imwrite(str(tmp_path / "b.png"), left + np.uint16(1000))
    values = evaluate(dataset, {"left": SavedMaps(tmp_path)}).values["left"]
    first_stimulus_scores = {key: values[key][0] for key in ("s1", "s3", "s5", "s")}
    assert first_stimulus_scores == pytest.approx(
        {"s1": 3 / 4, "s3": 1 / 12, "s5": -1 / 20, "s": -1 / 12}
    )
    assert values["nss"] == pytest.approx(np.array([-1 / 12, -1 / 4]) / (3**0.5 / 4))
    assert values["sauc"] == pytest.approx([(1 + 5 / 2) / 6, (5 / 2) / 6])


@pytest.mark.parametrize("adaptation", ["off", "unsupervised"])
@pytest.mark.parametrize("rate", [25, 60])
def test_model_predictions_equal_process_results(tmp_path, rate, adaptation):
    path = write_gaze_dataset(tmp_path, VIDEO_FIXATIONS_CSV) / "stimuli" / "clip.mp4"
    write_video(path, make_scene_images(20), times=np.arange(20) / rate)
    (stimulus,) = read_dataset(tmp_path).stimuli
    attention = Attention(cues="intensity,motion", adaptation=adaptation)
    with Model(attention).watching(stimulus) as predict:
        predictions = map(predict, stimulus.iter_frame_samples())
        predicted = [prediction.saliency for prediction in predictions if prediction]
    with open_source(path) as source:
        expected = [scoring_map(attention.process(frame).saliency, frame.size) for frame in source]
    np.testing.assert_allclose(predicted, expected[::5], atol=1e-6)


def test_sample_table_cue_columns_sum_to_saliency(video_dataset, tmp_path):
    predictors = {"=ours": Model(Attention(), blur=2), "centre": Centre()}
    evaluate(video_dataset, predictors, every=5, samples=tmp_path / "rows.csv")
    ann, bo, centre, _ = csv.DictReader((tmp_path / "rows.csv").read_text().splitlines())
    assert list(ann.values())[:10] == "'=ours clip.mp4 2 ann 0 0.0 0.8 20.0 15.0 5".split()  # noqa: SIM905
    cue_sum = sum(float(ann[cue]) for cue in Attention().settings.cues)
    assert cue_sum == pytest.approx(float(ann["saliency"]), rel=1e-3)
    assert (bo["frames"], centre["intensity"]) == ("1", "")


def test_single_fixation_z_score_equals_nss(tmp_path):
    dataset = read_dataset(
        write_gaze_dataset(tmp_path, VIDEO_FIXATIONS_CSV.rsplit("clip", 1)[0], with_clip=True)
    )
    scores = evaluate(dataset, {"model": Model(Attention())}, samples=tmp_path / "rows.csv")
    (ann,) = csv.DictReader((tmp_path / "rows.csv").read_text().splitlines())
    assert float(ann["z_score"]) == pytest.approx(scores.mean("model", "nss").value, rel=1e-4)


def test_video_maps_score_equally_in_every_storage_format(video_dataset, tmp_path):
    maps = [np.repeat(image[..., :1], 3, axis=2) for image in make_scene_images(20)]
    directories = [tmp_path / name for name in ("from 0", "from 1", "video")]
    for directory in directories:
        directory.mkdir()
    write_image_sequence(directories[0] / "clip", maps, "{:06d}.png")
    write_image_sequence(directories[1] / "clip", maps[:1] + maps, "map{}.png")[0].unlink()
    write_video(directories[2] / "clip.mp4", maps, options={"qp": "0"})
    values = evaluate(video_dataset, {path.name: SavedMaps(path) for path in directories}).values
    assert values["from 1"]["nss"] == values["from 0"]["nss"]
    assert values["video"]["nss"] == pytest.approx(values["from 0"]["nss"], abs=0.02)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("other.npy", np.ones((4, 4)), "lacks the map a.npy or a.png"),
        ("a.npy", np.full((4, 4), np.nan), "finite numbers"),
        ("a.npy", np.ones((4, 4, 3)), "2-D"),
        ("a.npy", b"damaged", "Cannot read the map"),
        ("a.png", b"", "Cannot read the map"),
        ("a.png", cv2.imencode(".png", make_scene_images(1)[0])[1].tobytes(), "is in colour"),
    ],
    ids=range(6),
)
def test_invalid_map_raises_error_without_leaving_sample_table(tmp_path, name, content, message):
    dataset = read_dataset(write_gaze_dataset(tmp_path))
    if isinstance(content, bytes):
        (tmp_path / name).write_bytes(content)
    else:
        np.save(tmp_path / name, content)
    with pytest.raises(SourceError, match=message):
        evaluate(dataset, {"maps": SavedMaps(tmp_path)}, samples=tmp_path / "rows.csv")
    assert not (tmp_path / "rows.csv").exists()


class FrameIndexPredictor(Predictor):
    """Fills each map with its frame index, so a sampled value shows which frames were used."""

    @contextmanager
    def watching(self, stimulus):
        yield lambda sample: Prediction(np.full((4, 4), float(sample.frame.index)))


@pytest.mark.parametrize("every", [1, 5, 1000])
def test_fixations_are_scored_only_on_frames_they_overlap(tmp_path, every):
    rng = np.random.default_rng(every)
    times = np.cumsum([0, *rng.choice([0.01, 0.04, 0.04, 1.5], 19)])
    starts = rng.integers(0, 1000 * times[-1], 60) + 0.5
    durations = rng.choice([0, 8, 90, 400], 60)
    rows = "".join(f"clip,{row},9,9,{starts[row]},{durations[row]}\n" for row in range(60))
    write_gaze_dataset(tmp_path, f"video,subject,x,y,t_ms,duration_ms\n{rows}")
    write_video(tmp_path / "stimuli" / "clip.mp4", make_scene_images(20), times=times)
    path = tmp_path / "rows.csv"
    evaluate(read_dataset(tmp_path), {"indices": FrameIndexPredictor()}, every=every, samples=path)
    frames = [float(row["saliency"]) for row in csv.DictReader(path.read_text().splitlines())]
    first, last = np.searchsorted(1000 * times, [starts, starts + durations]) - 1
    assert ((first <= frames) & (frames <= last)).all()


@pytest.mark.parametrize("every", [1, 5])
def test_held_frame_scores_like_repeated_frame(tmp_path, every):
    rows = "".join(f"clip,ann,{9 + 7 * row},30,{330 * row},{100 + 20 * row}\n" for row in range(11))
    table = f"video,subject,x,y,t_ms,duration_ms\n{rows}clip,bo,48,32,100,900\n"
    change_indices = np.array([0, 1, 2, 3, 80, 81, 99])
    scores = []
    for frame_indices in (change_indices, np.arange(100)):
        directory = write_gaze_dataset(tmp_path / str(len(frame_indices)), table)
        write_video(
            directory / "stimuli" / "clip.mp4",
            make_scene_images(len(frame_indices)),
            times=frame_indices / 25,
        )
        (directory / "maps" / "clip").mkdir(parents=True)
        for index, seed in enumerate(np.searchsorted(change_indices, frame_indices, "right")):
            np.save(
                directory / f"maps/clip/{index}.npy", np.random.default_rng(seed).random((6, 9))
            )
        predictors = {"maps": SavedMaps(directory / "maps")}
        values = evaluate(read_dataset(directory), predictors, every=every).values["maps"]
        scores.append(np.ravel(list(values.values())))
    np.testing.assert_allclose(*scores, rtol=1e-6)


@pytest.mark.parametrize(("viewer_count", "expected_step"), [(3, 1), (2001, 5)])
def test_default_frame_step_depends_on_fixation_count(tmp_path, viewer_count, expected_step):
    rows = "".join(f"clip,{row},9,9,50,500\n" for row in range(viewer_count))
    write_gaze_dataset(tmp_path, f"video,subject,x,y,t_ms,duration_ms\n{rows}")
    write_video(tmp_path / "stimuli" / "clip.mp4", make_scene_images(20))
    tables = {step: tmp_path / f"{step}.csv" for step in (None, 1, 5)}
    for step, path in tables.items():
        evaluate(
            read_dataset(tmp_path), {"indices": FrameIndexPredictor()}, every=step, samples=path
        )
    matching_steps = [
        step for step in (1, 5) if tables[step].read_text() == tables[None].read_text()
    ]
    assert matching_steps == [expected_step]


def test_peak_memory_is_under_400_bytes_per_row(tmp_path):
    row_count = 50_000
    points = np.random.default_rng(0).uniform(2, 99, (row_count, 2))
    rows = (f"a.png,{row // 9},{row % 9},{x:.2f},{y:.2f}" for row, (x, y) in enumerate(points))
    write_gaze_dataset(tmp_path, "\n".join(["image,subject,index,x,y", *rows]))
    tracemalloc.start()
    try:
        evaluate(read_dataset(tmp_path), {"centre": Centre()})
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 400 * row_count


def test_video_drawing_contains_scored_frames(video_dataset, tmp_path):
    evaluate(video_dataset, {"model": Model(Attention())}, every=5, draw=tmp_path / "drawn")
    with open_source(tmp_path / "drawn" / "clip.mp4") as source:
        assert source.times == pytest.approx([0, 0.2, 0.24, 0.4, 0.6])


def test_stimuli_with_same_stem_use_separate_saved_maps(tmp_path):
    write_gaze_dataset(tmp_path, "image,x,y\nart/0.png,5,5\nD:\\study\\Maps\\0,5,5\n")
    left = np.tile(np.arange(160) < 80, (80, 1))
    for directory_name in ("art", "maps"):
        write_image_sequence(tmp_path / "stimuli" / directory_name, make_scene_images(1), "{}.png")
    np.save(tmp_path / "0.npy", left)
    dataset = read_dataset(tmp_path)
    with pytest.raises(SourceError, match=r"lacks the map art/0\.npy"):
        evaluate(dataset, {"saved": SavedMaps(tmp_path)})

    for directory_name, values in (("art", left), ("maps", ~left)):
        (tmp_path / directory_name).mkdir()
        np.save(tmp_path / directory_name / "0.npy", values)
    scores = evaluate(dataset, {"saved": SavedMaps(tmp_path)})
    assert scores.stimulus_names == ["art/0.png", "maps/0.png"]
    assert scores.values["saved"]["nss"] == pytest.approx([1, -1])


def test_ceiling_excludes_held_out_viewer(tmp_path):
    together = "a,ann,20,20\na,bo,20,20\n"
    apart = "b,ann,20,20\nb,Ann,21,21\nb,bo,180,80\n"
    dataset = read_dataset(write_gaze_dataset(tmp_path, f"image,subject,x,y\n{together}{apart}"))
    values = evaluate(dataset, {"centre": Centre()}, ceiling=True).values
    ceiling = values["other viewers"]
    assert ceiling["nss"][0] > 10 > 0 > ceiling["nss"][1]
    # Far from the others, only the centre baseline remains, with its weight of 0.1.
    assert ceiling["ig"][1] == pytest.approx(np.log2(0.1))
    assert np.isnan(ceiling["cc"]).all()
    assert values["centre"]["ig"].tolist() == [0, 0]
