"""Live MJPEG and RTSP streams from servers on the loopback interface."""

import gc
import socket
import threading
import traceback

import pytest
from av import VideoCodecContext

from foveate import open_source
from foveate.errors import SourceError
from foveate.media.live import base
from foveate.media.video import container
from scripts.support.mjpeg_server import MjpegServer
from scripts.support.waiting import wait_until
from tests.support.rtsp_server import serve_rtsp
from tests.support.synthetic_video import (
    compute_mean_absolute_error,
    make_scene_image,
    write_video,
)


@pytest.fixture(autouse=True)
def short_timeouts(monkeypatch):
    monkeypatch.setattr(base, "STALL_TIMEOUT_SECONDS", 0.3)
    monkeypatch.setattr(base, "RETRY_INTERVAL_SECONDS", 0.05)


@pytest.fixture
def server():
    with MjpegServer([make_scene_image()], frame_rate=100) as server:
        yield server


def test_stream_recovers_from_stall_and_disconnect(server, caplog, monkeypatch):
    # With the default timeout, the stall would soon count as a lost connection.
    monkeypatch.setattr(container, "READ_TIMEOUT_SECONDS", 60)
    frames = []
    with open_source(server.url.replace("://", "://me:s3cret@")) as source:
        reader = threading.Thread(target=lambda: frames.extend(source))
        reader.start()
        for inject_fault, expected_status in ((server.stall, "stalled"), (server.drop, "retrying")):
            wait_until(lambda: frames)
            inject_fault()
            wait_until(
                lambda expected_status=expected_status: expected_status in (source.status or "")
            )
            frames.clear()
            server.resume()
            wait_until(lambda: len(frames) > 3 and source.status is None)
    reader.join(10)
    assert not reader.is_alive()
    assert compute_mean_absolute_error(frames[-1].image, make_scene_image()) < 4
    assert f"{source.name} has recovered" in caplog.text
    assert "s3cret" not in caplog.text + source.name


@pytest.mark.parametrize("fault_name", ["drop", "stall"])
def test_lost_connection_frees_decoder_without_garbage_collection(server, monkeypatch, fault_name):
    monkeypatch.setattr(container, "READ_TIMEOUT_SECONDS", 0.5)

    def count_decoders():
        return sum(type(instance) is VideoCodecContext for instance in gc.get_objects())

    gc.collect()
    initial_count = count_decoders()
    gc.disable()
    try:
        with open_source(server.url) as source:
            getattr(server, fault_name)()
            wait_until(lambda: "retrying" in (source.status or ""))
        wait_until(lambda: count_decoders() == initial_count, timeout=10)
    finally:
        gc.enable()


def test_long_stall_causes_reconnect(server):
    with open_source(server.url):
        server.stall()
        wait_until(lambda: server.connection_count > 1)


def test_between_ends_on_time_after_disconnect(server):
    with open_source(server.url) as source:
        server.drop()
        assert max(frame.time for frame in source.between(end=3)) < 3


def test_unresponsive_server_times_out_without_password_in_traceback(monkeypatch):
    monkeypatch.setattr(container, "OPEN_TIMEOUT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as unresponsive_server:
        url = f"http://me:s3cret@127.0.0.1:{unresponsive_server.getsockname()[1]}/?token=s3cret"
        with pytest.raises(SourceError, match="did not answer in time") as error_info:
            open_source(url)
    assert "s3cret" not in "".join(traceback.format_exception(error_info.value))


def test_rtsp_authenticates_and_reconnects(tmp_path):
    clip = write_video(tmp_path / "a.h264", [make_scene_image()] * 8, options={"bf": "0"})
    with serve_rtsp(clip, "me:p@ss") as server:
        address = f"127.0.0.1:{server.server_address[1]}/live"
        with pytest.raises(SourceError, match=r"Cannot read rtsp://127\.0\.0\.1:.*401"):
            open_source(f"rtsp://me:wrong@{address}")
        with open_source(f"rtsp://me:p%40ss@{address}") as source:
            server.is_sending = False
            wait_until(lambda: source.status)
            server.is_sending = True
            wait_until(lambda: source.status is None)
            assert source.live
            assert compute_mean_absolute_error(next(iter(source)).image, make_scene_image()) < 4
