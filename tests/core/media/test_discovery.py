"""Expanding paths, directories and globs into sources, and redacting source names."""

import random

import cv2
import numpy as np
import pytest

from foveate import open_source
from foveate.errors import ImageError, SourceError
from foveate.media import ArraySource, find_sources, format_source_name, scaled_image
from scripts.support.mjpeg_server import MjpegServer
from tests.support.markers import require_posix
from tests.support.synthetic_video import (
    make_scene_image,
    make_scene_images,
    write_image_sequence,
    write_video,
)

UNRELATED_IMAGES = [make_scene_image(9 * seed, seed=seed) for seed in range(6)]


@pytest.fixture
def frame_directory(tmp_path):
    directory = tmp_path / "frames [1]"
    write_image_sequence(directory, make_scene_images(12), "frame{}.PNG")
    for name in ("Thumbs.db", "notes.txt", "._frame1.PNG"):
        (directory / name).write_text("not an image")
    return directory


def test_numbered_images_form_one_sequence_in_natural_order(frame_directory):
    discovered = find_sources([frame_directory])
    assert discovered.notes == [
        f"{frame_directory}: 12 images, read as one sequence",
        f"{frame_directory}: left out what is no readable video or image: Thumbs.db, notes.txt",
    ]
    (descriptor,) = discovered.inputs
    with descriptor.open(rate=10) as source:
        assert np.array_equal([frame.image for frame in source], make_scene_images(12))
        assert (source.frame_at(11).time, source.duration) == pytest.approx((1.1, 1.2))


def test_glob_is_expanded_like_directory(frame_directory, monkeypatch):
    monkeypatch.chdir(frame_directory)
    assert open_source("frame1*").frame_count == 3
    assert open_source("frame0*").still
    assert len(find_sources(["*.PNG"]).inputs) == 1


@pytest.mark.parametrize(
    ("images", "extra_name", "reason"),
    [
        (UNRELATED_IMAGES, None, "neighbours do not look alike"),
        ([*make_scene_images(5), make_scene_image(5, (100, 64))], None, "their sizes differ"),
        (make_scene_images(5), "cover.png", "they are not numbered alike"),
    ],
)
def test_non_sequence_directory_gives_separate_sources(tmp_path, images, extra_name, reason):
    write_image_sequence(tmp_path, images)
    if extra_name:
        write_image_sequence(tmp_path, [make_scene_image()], extra_name)
    discovered = find_sources([tmp_path])
    assert discovered.notes == [f"{tmp_path}: read as 6 separate sources, since {reason}"]
    assert [descriptor.open().still for descriptor in discovered.inputs] == [True] * 6
    assert len(find_sources([tmp_path], "sequence").inputs) == 1


def test_video_is_separate_from_sequence_in_same_directory(frame_directory):
    write_video(frame_directory / "clip.mp4", make_scene_images(3))
    assert [len(descriptor.paths) for descriptor in find_sources([frame_directory]).inputs] == [
        12,
        1,
    ]
    assert len(find_sources([frame_directory], "separate").inputs) == 13


def test_sequence_detection_distinguishes_photographs_from_video_frames(shared_data, tmp_path):
    assert len(find_sources([shared_data / "gaze/osie-test/stimuli"]).inputs) == 175
    with open_source(shared_data / "video/cuts_bikes.mp4") as source:
        write_image_sequence(tmp_path, [frame.image for frame in source.frames(every=2)], "{}.jpg")
    assert len(find_sources([tmp_path]).inputs) == 1


def test_unreadable_image_in_sequence_is_reported_and_skipped(frame_directory):
    (frame_directory / "frame0.PNG").write_text("junk")
    with find_sources([frame_directory]).inputs[0].open() as source:
        assert [frame.index for frame in source] == list(range(1, 12))
    assert "frame0.PNG" in source.problem


def test_directory_with_numeric_name_is_not_opened_as_camera(tmp_path, monkeypatch):
    write_image_sequence(tmp_path / "0", make_scene_images(2))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        "foveate.media.live.camera.CameraSource", lambda *_: pytest.fail("A camera was opened")
    )
    assert open_source("0").frame_count == 2


def test_file_url_opens_local_path(frame_directory):
    assert open_source((frame_directory / "frame3.PNG").as_uri()).still


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("absent.mp4", "no file or directory absent.mp4"),
        ("*.mp4", "matches no videos"),
        (".", "has no videos"),
        ("", "empty"),
        pytest.param("x" * 300, "too long", marks=require_posix("its error codes")),
    ],
)
def test_missing_source_raises_descriptive_error(tmp_path, monkeypatch, spec, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SourceError, match=message):
        find_sources([spec]).inputs[0].open()


def test_unsupported_url_scheme_is_rejected():
    with MjpegServer(make_scene_images(1)) as server:
        url = server.url.replace("http://", "gopher://me:secret@")
        with pytest.raises(SourceError, match="must start with"):
            find_sources([url]).inputs[0].open()


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("rtsp://admin:s3cret@cam:554/a", "rtsp://cam:554/..."),
        ("rtsp://admin:p@s/s#1@cam/a", "rtsp://..."),
        ("rtsp://admin:1234/5@cam/a", "rtsp://..."),
        ("rtsp://admin:s3cret", "rtsp://..."),
        ("https://token@cam", "https://cam"),
        ("http://[::1]:80/v.cgi?user=a&pwd=s3cret&n=1", "http://[::1]:80/..."),
        ("https://site/a.mp4?jwt=s3cret#s3cret", "https://site/a.mp4"),
        ("https://site/s3cret/a.mp4", "https://site/.../a.mp4"),
        ("https://site/hls/s3cret.m3u8", "https://site/..."),
        ("https://site/live/s3cret.flv", "https://site/..."),
        ("rtmp://site/live/s3cret", "rtmp://site/..."),
        ("rtsp://cam/user=a_password=s3cret", "rtsp://cam/..."),
        ("http://site:8000/clips/a@2x.mp4", "http://site:8000/.../a@2x.mp4"),
        ("http://me:s3cret@site/a@2x.mp4", "http://site/a@2x.mp4"),
        ("file:///c:/clips/a@2x.mp4", "file:///c:/clips/a@2x.mp4"),
        ("clips/a@2x.mp4", "clips/a@2x.mp4"),
        ("me:you@home.mp4", "me:you@home.mp4"),
    ],
)
def test_source_name_redacts_credentials_path_and_query(spec, expected):
    assert format_source_name(spec) == expected
    assert format_source_name(expected) == expected


def test_source_name_redacts_random_secrets():
    rng = random.Random(1)
    url_templates = [
        "me:{}@cam/v",
        "cam/{}/v.mp4",
        "cam/v.mp4?{}",
        "cam:1/v?a={}&b",
        "cam/live/{}",
        "cam#{}",
    ]
    for _ in range(3000):
        secret = "QQ".join(["", *rng.choices("@/?#:&= %.", k=rng.randrange(3)), ""])
        url = f"{rng.choice(['https', 'rtmp'])}://{rng.choice(url_templates).format(secret)}"
        assert "QQ" not in format_source_name(url), url


def test_urls_with_equal_redacted_names_are_numbered():
    discovered = find_sources(["rtsp://cam/1", "rtsp://cam/2"])
    assert [descriptor.name for descriptor in discovered.inputs] == [
        "rtsp://cam/...",
        "rtsp://cam/... (2)",
    ]


def test_directory_listing_detects_content_and_reports_skipped_files(tmp_path):
    write_video(tmp_path / "a.mp4", make_scene_images(3)).rename(tmp_path / "a.dav")
    write_video(tmp_path / "b.m3u8", make_scene_images(3))
    write_image_sequence(tmp_path, [make_scene_image()], "c.jpg")[0].rename(tmp_path / "c")
    (tmp_path / "d.pdf").write_bytes(b"%PDF-1.4" + (tmp_path / "c").read_bytes())
    for index in range(20):
        np.save(tmp_path / f"e{index}.npy", make_scene_image(index))
    discovered = find_sources([tmp_path])
    assert [path.name for path in discovered.paths] == ["a.dav", "b0.ts", "c"]
    assert discovered.notes[-1].endswith("b.m3u8, d.pdf, e0.npy and 19 more")


def test_sequence_frames_have_their_file_paths(frame_directory):
    with open_source(frame_directory) as source:
        assert [frame.path.name for frame in source] == [f"frame{index}.PNG" for index in range(12)]


def test_numbered_tiff_stacks_remain_separate_sources(tmp_path):
    for index in range(3):
        cv2.imwritemulti(str(tmp_path / f"stack{index}.tif"), make_scene_images(4))
    assert [descriptor.open().frame_count for descriptor in find_sources([tmp_path]).inputs] == [
        4
    ] * 3


def test_array_source_has_frame_times_and_size():
    with ArraySource(make_scene_images(5), rate=10) as source:
        assert [frame.time for frame in source.between(0.1, every=2)] == [0.1, 0.3]
        assert (source.size, source.seekable, source.still) == ((96, 64), True, False)


@pytest.mark.parametrize("size", [(0, 0), (10.5, 10), (-4, 4), (30_000, 30_000)])
def test_scaled_image_rejects_invalid_size(size):
    with pytest.raises(ImageError, match="A size"):
        scaled_image(ArraySource(make_scene_images(1)).frame_at(0), size)
