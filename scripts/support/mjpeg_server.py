"""An MJPEG server on the loopback interface, which simulates an IP camera."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle
from typing import Self

import cv2

from foveate.frame import Image

_SHUTDOWN_POLL_INTERVAL_SECONDS = 0.02


class MjpegServer:
    """Streams `images` in a loop, at `frame_rate` frames per second, inside a `with` block.

    Attributes:
        url: The address of the stream.
        jpeg_frames: The encoded images. Each connection starts at the first.
        connection_count: The number of requests that have been served a stream.
    """

    def __init__(self, images: Sequence[Image], frame_rate: float = 30) -> None:
        self.jpeg_frames = [cv2.imencode(".jpg", image)[1].tobytes() for image in images]
        self.frame_rate = frame_rate
        self.is_stalled = False
        self.is_dropping_connections = False
        self.connection_count = 0
        self._http_server = _HttpServer(("127.0.0.1", 0), _StreamHandler)
        self._http_server.camera = self
        self.url = f"http://127.0.0.1:{self._http_server.server_port}/video"
        self._thread = threading.Thread(
            target=self._http_server.serve_forever, args=(_SHUTDOWN_POLL_INTERVAL_SECONDS,)
        )

    def stall(self) -> None:
        """Keep connections open, but send no frames until `resume`."""
        self.is_stalled = True

    def drop(self) -> None:
        """Close every connection, including new ones, until `resume`."""
        self.is_dropping_connections = True

    def resume(self) -> None:
        """Undo `stall` and `drop`."""
        self.is_stalled = False
        self.is_dropping_connections = False

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.drop()
        self._http_server.shutdown()
        self._http_server.server_close()
        self._thread.join()


class _HttpServer(ThreadingHTTPServer):
    daemon_threads = False  # Makes `server_close` join the handler threads.
    camera: MjpegServer


class _StreamHandler(BaseHTTPRequestHandler):
    server: _HttpServer
    timeout = 2  # seconds
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        """Send frames until the client disconnects or the server drops the connection."""
        camera = self.server.camera
        if camera.is_dropping_connections:
            return
        camera.connection_count += 1
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        next_frame_time = time.perf_counter()
        with suppress(OSError):
            for jpeg in cycle(camera.jpeg_frames):
                if camera.is_dropping_connections:
                    return
                if not camera.is_stalled:
                    header = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}"
                    self.wfile.write(header.encode() + b"\r\n\r\n" + jpeg + b"\r\n")
                next_frame_time = max(next_frame_time + 1 / camera.frame_rate, time.perf_counter())
                time.sleep(max(next_frame_time - time.perf_counter(), 0))

    def log_message(self, format: str, *arguments: object) -> None:
        """Discard the request log: `format` and its `arguments`."""
