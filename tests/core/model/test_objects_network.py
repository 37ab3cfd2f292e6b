"""The network of the objects cue: its outputs, its window layout and its effect on `gaze`."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from safetensors.numpy import load_file

from foveate import Attention, open_source
from foveate.io.assets import get_asset_path
from foveate.model.cues.objects import inference, network, tiling
from scripts.trials import pages
from tests.support.synthetic_video import make_scene_images, write_video


def run_on_image(image):
    height, width = image.shape[:2]
    return inference.run_network(image, (width, height), rgb=False)


@pytest.mark.usefixtures("objects_network")
def test_density_matches_stored_pytorch_output():
    tensors = load_file(get_asset_path("objects.safetensors"))
    density = network.predict_density(tensors["probe.bgr"] / np.float32(255))[0]
    expected = np.exp(tensors["probe.log_density"])
    assert expected.max() > 2 * expected.min()
    np.testing.assert_allclose(density, expected / expected.mean(), rtol=1e-3)


@pytest.mark.usefixtures("objects_network")
def test_concurrent_runs_match_sequential_runs():
    sizes = [(320, 180), (200, 300), (90, 400)]
    images = [image for size in sizes for image in make_scene_images(2, size)]
    images += [np.zeros_like(images[0]), np.full_like(images[0], 255)]
    with ThreadPoolExecutor(4) as pool:
        outputs = list(pool.map(run_on_image, images))
    for output, image in zip(outputs, images, strict=True):
        np.testing.assert_array_equal(output.density, run_on_image(image).density)
        assert output.density.mean() == pytest.approx(1, rel=1e-5)


@pytest.mark.parametrize("seed", range(20))
def test_blend_windows_inverts_extract_windows(seed):
    rng = np.random.default_rng(seed)
    frame_size = tuple(np.exp(rng.uniform(3, 8, 2)).astype(int).tolist())
    layout = tiling.compute_window_layout(frame_size)
    planes = rng.random((2, *layout.scaled_size[::-1]), np.float32)
    windows = layout.extract_windows(planes)
    assert {(window.shape[2], window.shape[1]) for window in windows} == {layout.window_size}
    for stride in (4, 32):
        blended = layout.blend_windows([window[:, ::stride, ::stride] for window in windows])
        np.testing.assert_allclose(blended, planes[:, ::stride, ::stride], atol=1e-6)


@pytest.mark.parametrize("size", [(640, 480), (1920, 1080), (2560, 1080), (1080, 2400), (9, 9)])
def test_ordinary_frame_uses_one_window_of_similar_aspect_ratio(size):
    layout = tiling.compute_window_layout(size)
    scaled_width, scaled_height = layout.scaled_size
    assert layout.window_count == 1
    assert scaled_width / scaled_height == pytest.approx(size[0] / size[1], rel=0.1)


@pytest.mark.usefixtures("objects_network")
@pytest.mark.parametrize("shape", [(1, 9000), (9000, 1), (1, 1)])
def test_extreme_shape_has_bounded_window_count(shape):
    assert tiling.compute_window_layout(shape[::-1]).window_count <= 48
    image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    assert np.isfinite(Attention("gaze").look(image).saliency).all()


@pytest.mark.usefixtures("objects_network")
@pytest.mark.parametrize("size", [(640, 360), (400, 2400), (3000, 300)])
def test_stage_response_is_centred_on_stimulus(size):
    background = np.full((*size[::-1], 3), 128, np.uint8)
    baseline_stages = run_on_image(background).stages
    assert [len(stage.values) for stage in baseline_stages] == [24, 40, 48, 96]
    errors = []
    for point in (np.random.default_rng(0).uniform(0.2, 0.8, (12, 2)) * size).astype(int):
        image = cv2.circle(background.copy(), point.tolist(), 8, (0, 0, 255), cv2.FILLED)
        stage = run_on_image(image).stages[0]
        response = np.square(stage.values - baseline_stages[0].values).sum(axis=0) ** 2
        xs, ys = stage.compute_cell_coordinates()
        centroid = np.array([response.sum(axis=0) @ xs, response.sum(axis=1) @ ys]) / response.sum()
        errors.append((centroid - point) / stage.spacing)
    # The bound is loose because learned filters are asymmetric. The next test is exact.
    assert np.abs(np.mean(errors, axis=0)).max() < 0.5


@pytest.mark.usefixtures("objects_network")
def test_stage_cell_lies_on_first_input_pixel_of_its_block():
    # An input pixel covers three frame pixels, so the first one is centred on frame pixel 1.
    stages = run_on_image(np.zeros((3 * 192, 3 * 352), np.uint8)).stages
    for stage, stride in zip(stages, (8, 16, 16, 32), strict=True):
        xs, ys = stage.compute_cell_coordinates()
        np.testing.assert_allclose(xs, np.arange(1, 1056, 3 * stride))
        np.testing.assert_allclose(ys, np.arange(1, 576, 3 * stride))


@pytest.mark.usefixtures("objects_network")
@pytest.mark.parametrize("size", [(1280, 720), (1920, 1080)])
def test_row_subsampling_matches_full_area_average(tmp_path, size):
    images = make_scene_images(2, size)
    for image in images:
        cv2.putText(image, "EXIT", (800, 500), cv2.FONT_HERSHEY_SIMPLEX, 2, (0, 0, 0), 3)
    with open_source(write_video(tmp_path / "clip.mp4", images)) as source:
        frame = next(iter(source))
    expected = run_on_image(cv2.resize(frame.image, (352, 192), interpolation=cv2.INTER_AREA))
    yuv_output = inference.run_network(frame.pixels, frame.size, rgb=False)
    bgr_output = run_on_image(frame.image)
    for output in (yuv_output, bgr_output):
        assert np.corrcoef(output.density.ravel(), expected.density.ravel())[0, 1] > 0.98


@pytest.mark.usefixtures("objects_network")
@pytest.mark.parametrize("axis", pages.CONCATENATION_AXES.values(), ids=pages.CONCATENATION_AXES)
def test_concatenated_photographs_match_individual_maps(shared_data, axis):
    paths = sorted((shared_data / "corpus").iterdir())
    assert pages.measure_map_correlation(paths, axis, page_count=3) > 0.8


@pytest.mark.usefixtures("objects_network")
def test_gaze_ranks_text_above_brighter_blob_through_objects_cue():
    image = np.full((360, 640, 3), 90, np.uint8)
    cv2.ellipse(image, (170, 180), (50, 30), 20, 0, 360, (40, 220, 220), cv2.FILLED)
    cv2.putText(image, "EXIT", (420, 195), cv2.FONT_HERSHEY_DUPLEX, 1.3, (200, 200, 200), 3)
    assert Attention().look(image).spots[0].x < 320
    spot = Attention("gaze").look(image).spots[0]
    assert (spot.x, spot.y) == pytest.approx((460, 180), abs=30)
    assert max(spot.shares, key=spot.shares.get) == "objects"


def test_classic_imports_neither_safetensors_nor_hub():
    script = (
        "import sys, numpy, foveate; foveate.Attention().process(numpy.eye(64));"
        "sys.exit(bool({'safetensors', 'huggingface_hub'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
