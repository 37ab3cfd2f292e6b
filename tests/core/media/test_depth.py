"""Pairing colour frames with depth maps. Both encode their index, so a mismatch is visible."""

import pickle
import random
from pathlib import Path

import numpy as np
import pytest

from foveate import open_source
from foveate.errors import SourceError
from foveate.media import attach_depth_sources, find_sources, with_depth, write_image
from scripts.support.mjpeg_server import MjpegServer
from tests.support.depth_clips import write_depth_video
from tests.support.synthetic_video import write_video

FRAME_INDICES = range(12)


def make_colour_image(index):
    return np.full((48, 64, 3), 10 * index, np.uint8)


def make_depth_map(index):
    return np.arange(24 * 32, dtype=np.uint16).reshape(24, 32) + 1000 + index


def write_images(pattern, make_image, keys=FRAME_INDICES):
    for key in keys:
        path = Path(pattern.format(key))
        path.parent.mkdir(exist_ok=True, parents=True)
        write_image(path, make_image(key))


def assert_frames_paired(frames, expected_indices):
    """Assert that the colour and the depth of `frames` both encode `expected_indices`."""
    indices = [
        (round(frame.image.mean() / 10), int(frame.inputs["depth"][0, 0]) - 1000)
        for frame in frames
    ]
    assert indices == [(index, index) for index in expected_indices]


@pytest.fixture(autouse=True)
def colour_and_depth_directories(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_images("rgb/{}.png", make_colour_image)
    write_images("d/depth_{:03}.png", make_depth_map)


@pytest.mark.parametrize("colour_spec", ["rgb", "rgb.mp4"])
@pytest.mark.parametrize("depth_spec", ["d", "d/*.png", "tiffs", "d.mkv"])
def test_iteration_and_seeking_pair_frames_by_index(colour_spec, depth_spec, caplog):
    write_video(Path("rgb.mp4"), list(map(make_colour_image, FRAME_INDICES)))
    write_depth_video("d.mkv", list(map(make_depth_map, FRAME_INDICES)))
    write_images("tiffs/{}.tif", lambda index: make_depth_map(index).astype(np.float32))
    rng = random.Random(1)
    with with_depth(open_source(colour_spec), depth_spec) as source:
        for _ in range(8):
            start = rng.randrange(6)
            stop = rng.randrange(6, 15)
            step = rng.randrange(1, 4)
            assert_frames_paired(source.frames(start, stop, step), FRAME_INDICES[start:stop:step])
            index = rng.randrange(len(FRAME_INDICES))
            unpickled = pickle.loads(pickle.dumps(source.frame_at(index)))
            assert np.array_equal(unpickled.inputs["depth"], make_depth_map(index))
        assert source.problem is None
    assert not caplog.records


def test_corrupt_file_in_either_source_does_not_shift_other_frames():
    Path("rgb/2.png").write_bytes(b"damaged")
    Path("d/depth_005.png").write_bytes(b"damaged")
    with with_depth(open_source("rgb"), "d") as source:
        with pytest.raises(SourceError, match="depth_005"):
            source.frame_at(5)
        assert_frames_paired(source.frames(3, 7), [3, 4, 6])
        assert "depth_005.png" in source.problem
        assert_frames_paired(source, [index for index in FRAME_INDICES if index not in (2, 5)])


@pytest.mark.parametrize(
    ("make_image", "indices", "message"),
    [
        (make_depth_map, range(11), "rgb has 12 frames, and its depth other has 11"),
        (make_depth_map, range(13), "rgb has 12 frames, and its depth other has 13"),
        (make_depth_map, [0], "has 1;"),
        (make_depth_map, range(1, 13), "numbered differently"),
        (make_depth_map, [*range(4), *range(5, 13)], "a file is missing"),
        (make_colour_image, FRAME_INDICES, "8-bit or in colour"),
        (lambda index: make_colour_image(index)[..., 0], FRAME_INDICES, "8-bit or in colour"),
        (lambda index: make_depth_map(index).T, FRAME_INDICES, "the same way up"),
    ],
)
def test_mismatched_depth_is_rejected_on_opening(make_image, indices, message):
    write_images("other/{}.png", make_image, indices)
    colour_source = open_source("rgb")
    with pytest.raises(SourceError, match=message):
        with_depth(colour_source, "other")
    assert colour_source.closed


def test_8_bit_file_in_depth_sequence_is_named_in_error():
    write_images("d/depth_{:03}.png", make_colour_image, [7])
    source = with_depth(open_source("rgb"), "d")
    with source, pytest.raises(SourceError, match=r"depth_007\.png is 8-bit"):
        list(source)


def test_different_naming_schemes_are_paired_by_order():
    write_images("stamps/1305031102.{:02}7.png", make_depth_map)
    with with_depth(open_source("rgb"), "stamps") as source:
        assert_frames_paired(source, FRAME_INDICES)


def test_live_source_is_rejected_without_opening_camera(monkeypatch):
    monkeypatch.setattr(
        "foveate.media.live.camera.CameraSource", lambda *_: pytest.fail("A camera was opened")
    )
    with MjpegServer([make_colour_image(0)]) as server:
        for colour_spec, depth_spec in (server.url, "d"), ("rgb", server.url), ("rgb", "0"):
            with pytest.raises(SourceError, match="is live"):
                with_depth(open_source(colour_spec), depth_spec)
    with pytest.raises(SourceError, match="is live"):
        attach_depth_sources(find_sources(["0"]), "d")


@pytest.mark.parametrize(
    ("colour_pattern", "depth_pattern", "names"),
    [
        ("a/{}.png", "b/depth_{:0>3}.png", ["1", "10", "2"]),
        ("a/{}.png", "b/{}_depth.png", ["cat", "cat_big", "Dog"]),
        ("a/{}/rgb.png", "a/{}/depth.png", ["yard", "hall", "attic"]),
    ],
)
def test_separate_sources_are_paired_by_name(colour_pattern, depth_pattern, names):
    write_images(colour_pattern, lambda name: make_colour_image(names.index(name)), names)
    write_images(depth_pattern, lambda name: make_depth_map(names.index(name)), names)
    depth_glob = depth_pattern.replace("{:0>3}", "{}").format("*")
    discovered = attach_depth_sources(find_sources(map(colour_pattern.format, names)), depth_glob)
    assert_frames_paired([source.open().frame_at(0) for source in discovered.inputs], range(3))
    assert {Path(depth_pattern.format(name)) for name in names} < set(discovered.paths)


@pytest.mark.parametrize(
    ("depth_spec", "message"),
    [
        ("d", "2 separate sources need a depth file each, and d has 12"),
        ("d/depth_00[13].png", r"is named like rgb.2\.png"),
    ],
)
def test_separate_sources_without_matching_depth_files_are_rejected(depth_spec, message):
    with pytest.raises(SourceError, match=message):
        attach_depth_sources(find_sources(["rgb/1.png", "rgb/2.png"]), depth_spec)


@pytest.mark.parametrize("colour_spec", ["rgb", Path("rgb")])
def test_with_depth_accepts_path_as_colour_source(colour_spec):
    write_images("far/{}.png", make_depth_map)
    with with_depth(colour_spec, "far") as source:
        assert_frames_paired(source, FRAME_INDICES)
