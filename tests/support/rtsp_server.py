"""A minimal RTSP server for FFmpeg: H.264 interleaved over TCP, with Basic authentication."""

import base64
import socketserver
import struct
import threading
import time
from contextlib import contextmanager, suppress
from itertools import cycle

import av

_POLL_INTERVAL_SECONDS = 0.02
_FRAME_INTERVAL_SECONDS = 0.01
_RTP_CLOCK_HZ = 90_000
_RTP_VERSION_2 = 0x80
_RTP_MARKER_BIT = 0x80
_RTP_PAYLOAD_TYPE = 96
_RTP_SOURCE_ID = 1
_NAL_START_CODE = b"\0\0\1"
_SDP = (
    f"v=0\r\ns=test\r\nt=0 0\r\nm=video 0 RTP/AVP {_RTP_PAYLOAD_TYPE}\r\n"
    f"a=rtpmap:{_RTP_PAYLOAD_TYPE} H264/{_RTP_CLOCK_HZ}\r\n"
)
# The remaining headers and the body of a successful response, by request method.
_RESPONSE_TAILS = {
    "SETUP": "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n\r\n",
    "DESCRIBE": f"Content-Length: {len(_SDP)}\r\n\r\n{_SDP}",
}


@contextmanager
def serve_rtsp(h264_path, credentials):
    """Stream the raw H.264 file `h264_path` in a loop, to clients that send `credentials`.

    `credentials` is "username:password". Yields the server; clearing its `is_sending` disconnects
    the clients.
    """
    with av.open(h264_path) as container:
        frames = [bytes(packet) for packet in container.demux() if packet.size]
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _RequestHandler) as server:
        server.frames = frames
        server.is_sending = True
        server.authorization = f"Basic {base64.b64encode(credentials.encode()).decode()}"
        threading.Thread(target=server.serve_forever, args=(_POLL_INTERVAL_SECONDS,)).start()
        try:
            yield server
        finally:
            server.is_sending = False
            server.shutdown()


class _RequestHandler(socketserver.StreamRequestHandler):
    def handle(self):
        with suppress(OSError):
            while self.server.is_sending and (request_line := self.rfile.readline().decode()):
                method = request_line.split()[0]
                is_authorized = self.respond_to_request(method)
                if is_authorized and method == "PLAY":
                    self.send_frames()

    def respond_to_request(self, method):
        """Read the headers of a `method` request and respond. Return whether it is authorized."""
        header_lines = iter(lambda: self.rfile.readline().decode().strip(), "")
        headers = dict(line.split(": ", 1) for line in header_lines)
        is_authorized = headers.get("Authorization") == self.server.authorization
        if is_authorized:
            status = "200 OK"
            tail = _RESPONSE_TAILS.get(method, "\r\n")
        else:
            status = "401 Unauthorized"
            tail = 'WWW-Authenticate: Basic realm="a"\r\n\r\n'
        response = f"RTSP/1.0 {status}\r\nCSeq: {headers['CSeq']}\r\nSession: 1\r\n{tail}"
        self.wfile.write(response.encode())
        return is_authorized

    def send_frames(self):
        """Send one RTP packet for each NAL unit, until the server stops sending."""
        sequence_number = 0
        for frame_index, frame in enumerate(cycle(self.server.frames)):
            if not self.server.is_sending:
                return
            timestamp = round(frame_index * _FRAME_INTERVAL_SECONDS * _RTP_CLOCK_HZ)
            nal_units = frame.split(_NAL_START_CODE)[1:]
            for nal_unit in nal_units:
                sequence_number += 1
                marker = _RTP_MARKER_BIT if nal_unit is nal_units[-1] else 0
                header = struct.pack(
                    ">BBHII",
                    _RTP_VERSION_2,
                    marker | _RTP_PAYLOAD_TYPE,
                    sequence_number,
                    timestamp,
                    _RTP_SOURCE_ID,
                )
                packet = header + nal_unit
                # An interleaved packet starts with "$", its channel and its length.
                self.wfile.write(struct.pack(">cBH", b"$", 0, len(packet)) + packet)
            time.sleep(_FRAME_INTERVAL_SECONDS)
