"""An HTTP or HTTPS server on the loopback interface that serves one directory."""

import base64
import hashlib
import http.server
import os
import re
import shutil
import ssl
import subprocess
import threading
import time
from collections import Counter, defaultdict
from contextlib import contextmanager, suppress
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import pytest

POLL_INTERVAL_SECONDS = 0.02
CHUNK_BYTES = 1000
REALM = "camera"
DIGEST_NONCE = "0123456789abcdef"


class Fault(NamedTuple):
    """Changes one response.

    Attributes:
        status: An error status to send instead of the file, with `headers`.
        headers: Additional response headers.
        body: The content to send instead of that of the file.
        max_bytes: The number of body bytes after which the connection closes.
    """

    status: int | None = None
    headers: dict | None = None
    body: bytes | None = None
    max_bytes: int | None = None


class FileServer(http.server.ThreadingHTTPServer):
    """Serves `directory`, over TLS if there is a `tls_context`. Tests set its attributes.

    Attributes:
        url: The base URL, without a trailing slash.
        credentials: The required (username, password), or None.
        auth_scheme: "Basic" or "Digest".
        redirects: The target URL of each file name that is redirected.
        supports_ranges: Whether a Range header is applied.
        sends_content_length: Whether responses declare their length.
        chunk_interval: If not None, bodies use the chunked coding, with these seconds between
            chunks.
        etag_format: Formats the hash of a file as its ETag; None sends no ETag.
        faults: For each file name, a list with a `Fault` for each of the next responses.
        request_times: For each file name, the `time.monotonic` of each request.
        max_response_bytes: The number of body bytes after which the connection closes, or None.
        sent_bytes: The number of body bytes sent, by file name.
        authorization_headers: The Authorization header of each request; None if it had none.
    """

    def __init__(self, directory, tls_context=None):
        super().__init__(("127.0.0.1", 0), _RequestHandler)
        if tls_context:
            self.socket = tls_context.wrap_socket(self.socket, server_side=True)
        self.directory = directory
        self.url = f"{'https' if tls_context else 'http'}://127.0.0.1:{self.server_port}"
        self.credentials = None
        self.auth_scheme = "Basic"
        self.redirects = {}
        self.supports_ranges = True
        self.sends_content_length = True
        self.chunk_interval = None
        self.etag_format = None
        self.faults = defaultdict(list)
        self.request_times = defaultdict(list)
        self.max_response_bytes = None
        self.sent_bytes = Counter()
        self.authorization_headers = []


class _RequestHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        name = unquote(urlsplit(self.path).path)[1:]
        server.authorization_headers.append(self.headers["Authorization"])
        server.request_times[name].append(time.monotonic())
        fault = server.faults[name].pop(0) if server.faults[name] else Fault()
        if fault.status:
            self.send_status(fault.status, fault.headers or {})
        elif server.credentials and not self.is_authorized():
            challenge = f'{server.auth_scheme} realm="{REALM}", nonce="{DIGEST_NONCE}"'
            self.send_status(401, {"WWW-Authenticate": challenge})
        elif name in server.redirects:
            self.send_status(302, {"Location": server.redirects[name]})
        elif (server.directory / name).is_file():
            self.send_file(name, fault)
        else:
            self.send_status(404, {})

    def is_authorized(self):
        username, password = self.server.credentials
        header = self.headers["Authorization"] or ""
        if self.server.auth_scheme == "Basic":
            return header == "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()
        user_hash = compute_md5(username, REALM, password)
        expected = compute_md5(user_hash, DIGEST_NONCE, compute_md5("GET", self.path))
        return f'response="{expected}"' in header

    def send_file(self, name, fault):
        server = self.server
        data = (server.directory / name).read_bytes() if fault.body is None else fault.body
        status = 200
        headers = dict(fault.headers or {})
        if server.etag_format:
            headers["ETag"] = server.etag_format.format(hashlib.md5(data).hexdigest())
        byte_range = re.match(r"bytes=(\d+)-(\d*)", self.headers["Range"] or "")
        is_current = self.headers["If-Range"] in (None, headers.get("ETag"))
        if byte_range and server.supports_ranges and is_current:
            start = int(byte_range[1])
            stop = min(int(byte_range[2] or len(data)) + 1, len(data))
            headers["Content-Range"] = f"bytes {start}-{stop - 1}/{len(data)}"
            data = data[start:stop]
            status = 206
        if server.chunk_interval is not None:
            self.protocol_version = "HTTP/1.1"
            headers |= {"Transfer-Encoding": "chunked", "Connection": "close"}
        elif server.sends_content_length:
            headers["Content-Length"] = len(data)
        self.send_status(status, headers)
        sent_data = data[: server.max_response_bytes][: fault.max_bytes]
        server.sent_bytes[name] += len(sent_data)
        with suppress(OSError):
            if server.chunk_interval is None:
                self.wfile.write(sent_data)
            else:
                self.send_chunks(sent_data, is_complete=sent_data == data)

    def send_chunks(self, data, is_complete):
        for start in range(0, len(data), CHUNK_BYTES):
            chunk = data[start : start + CHUNK_BYTES]
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            time.sleep(self.server.chunk_interval)
        if is_complete:
            self.wfile.write(b"0\r\n\r\n")

    def send_status(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


def compute_md5(*fields):
    """Return the hash of `fields` as Digest authentication joins them."""
    return hashlib.md5(":".join(fields).encode()).hexdigest()


@contextmanager
def serve_directory(directory, tls_context=None):
    """Run a `FileServer` for `directory` and `tls_context` on a thread, and yield it."""
    with FileServer(directory, tls_context) as server:
        threading.Thread(target=server.serve_forever, args=(POLL_INTERVAL_SECONDS,)).start()
        try:
            yield server
        finally:
            server.shutdown()


def create_tls_context(directory, name):
    """Return a server context for a new self-signed certificate in `directory`/`name`.pem."""
    if os.name != "posix" and not shutil.which("openssl"):
        pytest.skip("needs the openssl program")
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}"]
    command += ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1"]
    # Python verifies strictly, and rejects a CA certificate that has no key usage.
    command += ["-addext", "keyUsage=critical,digitalSignature,keyCertSign"]
    subprocess.run(command, cwd=directory, check=True, capture_output=True)
    tls_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls_context.load_cert_chain(directory / f"{name}.pem", directory / f"{name}.key")
    return tls_context
