"""The backbone download, against a mock hub on the loopback interface."""

import os
import ssl
import subprocess
import sys
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx2
import huggingface_hub
import pytest
from huggingface_hub.errors import LocalEntryNotFoundError

from foveate import Attention
from foveate.errors import DownloadError
from foveate.model.cues.objects import download
from tests.support.markers import require_posix

ERROR_EXIT_STATUS = 3
LOAD_NETWORK_SCRIPT = f"""
import sys
from foveate import FoveateError
from foveate.model.cues.objects import network
try:
    network.load_network(lambda received, total: print(received, total))
except FoveateError as error:
    print(type(error).__name__, error)
    sys.exit({ERROR_EXIT_STATUS})
"""


class MockHubHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.request_count += 1
        self.send_response(self.server.status)
        self.send_header("X-Repo-Commit", download.REVISION)
        self.send_header("ETag", f'"{download.SHA256}"')
        self.send_header("Content-Length", str(len(self.server.content)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.content)

    def log_message(self, *arguments):
        pass


class MockHub(HTTPServer):
    """Answers every request with `status` and `content`."""

    def __init__(self, cache_directory):
        super().__init__(("127.0.0.1", 0), MockHubHandler)
        self.cache_directory = cache_directory
        self.request_count = 0
        self.status = HTTPStatus.OK
        self.content = b""

    def run_client(self, **extra_variables):
        """Load the network in a new process, since the hub reads its environment on import."""
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("HF_", "FOVEATE_"))
        }
        environment |= {
            "HF_HOME": str(self.cache_directory),
            "HF_ENDPOINT": f"http://127.0.0.1:{self.server_port}",
            "no_proxy": "*",
        }
        return subprocess.run(
            [sys.executable, "-c", LOAD_NETWORK_SCRIPT],
            env=environment | extra_variables,
            capture_output=True,
            text=True,
            timeout=120,
        )


@pytest.fixture
def hub(tmp_path):
    with MockHub(tmp_path) as server:
        thread = threading.Thread(target=server.serve_forever)
        thread.start()
        yield server
        server.shutdown()
        thread.join()


@pytest.mark.usefixtures("objects_network")
def test_valid_download_replaces_corrupt_one_in_cache(hub):
    hub.content = b"a captive portal's page"
    assert "does not match its hash" in hub.run_client().stdout

    hub.content = download.read_backbone()
    client = hub.run_client()
    assert client.returncode == 0
    assert client.stdout.split()[-2:] == [str(download.FILE_SIZE_BYTES)] * 2

    hub.request_count = 0
    assert hub.run_client().returncode == 0
    assert hub.request_count == 0


@pytest.mark.usefixtures("objects_network")
def test_download_succeeds_with_very_large_timeouts(hub):
    hub.content = download.read_backbone()
    client = hub.run_client(HF_HUB_ETAG_TIMEOUT="1500000000", HF_HUB_DOWNLOAD_TIMEOUT="1500000000")
    assert client.returncode == 0, client.stdout


@pytest.mark.usefixtures("objects_network")
def test_model_needs_download_only_if_backbone_is_not_on_machine(monkeypatch, tmp_path):
    assert not Attention("gaze").needs_download()
    monkeypatch.delenv(download.DIRECTORY_ENV_VAR, raising=False)
    monkeypatch.setattr(download.hub_constants, "HF_HUB_CACHE", str(tmp_path))
    assert Attention("gaze").needs_download()
    assert not Attention("live").needs_download()


def test_offline_mode_error_gives_advice(hub):
    client = hub.run_client(HF_HUB_OFFLINE="1")
    assert client.returncode == ERROR_EXIT_STATUS
    assert hub.request_count == 0
    assert client.stdout.startswith("HubUnreachableError")
    assert "HF_HUB_OFFLINE is set" in client.stdout
    assert "set FOVEATE_BACKBONE to that directory" in client.stdout


@pytest.mark.parametrize("status", [HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND])
def test_http_error_names_status_code(hub, status):
    hub.status = status
    client = hub.run_client()
    assert client.stdout.startswith("DownloadError")
    assert f"{status.value} " in client.stdout
    assert "cannot be reached" not in client.stdout


def make_certificate_error():
    error = httpx2.ConnectError("certificate verify failed")
    error.__cause__ = ssl.SSLCertVerificationError("certificate verify failed")
    return error


@pytest.mark.parametrize(
    ("cause", "expected_type"),
    [
        (httpx2.ConnectError("Name or service not known"), download.HubUnreachableError),
        (httpx2.ConnectTimeout("timed out"), download.HubUnreachableError),
        (make_certificate_error(), DownloadError),
        (OverflowError("timeout is too large"), DownloadError),
    ],
    ids=["dns", "timeout", "certificate", "overflow"],
)
def test_only_connection_failures_count_as_unreachable(monkeypatch, cause, expected_type):
    def raise_wrapped_error(*arguments, **options):
        raise LocalEntryNotFoundError("Please check your connection") from cause

    monkeypatch.delenv("FOVEATE_BACKBONE", raising=False)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", raise_wrapped_error)
    with pytest.raises(DownloadError, match=str(cause)) as raised:
        download.read_backbone()
    assert raised.type is expected_type


def test_exception_from_progress_callback_propagates(monkeypatch):
    class CancelledError(Exception):
        pass

    def cancel_download(received_bytes, total_bytes):
        raise CancelledError

    def report_first_chunk(*arguments, tqdm_class, **options):
        tqdm_class().update(1024)

    monkeypatch.delenv("FOVEATE_BACKBONE", raising=False)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", report_first_chunk)
    with pytest.raises(CancelledError):
        download.read_backbone(cancel_download)


@require_posix("its error codes")
def test_unwritable_cache_error_names_directory(hub, tmp_path):
    hub.content = b"anything"
    regular_file = tmp_path / "a file"
    regular_file.touch()
    client = hub.run_client(HF_HOME=str(regular_file))
    assert client.returncode == ERROR_EXIT_STATUS
    assert str(regular_file) in client.stdout
    assert "Set HF_HOME" in client.stdout


def test_telemetry_is_disabled_before_hub_import(hub, tmp_path):
    (tmp_path / "huggingface_hub.py").write_text(
        "import os\nprint(os.environ.get('HF_HUB_DISABLE_TELEMETRY'))"
    )
    search_path = os.pathsep.join([str(tmp_path), *sys.path])
    assert hub.run_client(PYTHONPATH=search_path).stdout.startswith("1\n")


@pytest.mark.usefixtures("objects_network")
def test_backbone_is_read_from_configured_directory(tmp_path, monkeypatch):
    content = download.read_backbone()
    monkeypatch.setenv("FOVEATE_BACKBONE", str(tmp_path))
    with pytest.raises(DownloadError, match="does not exist"):
        download.read_backbone()
    (tmp_path / "model.safetensors").write_bytes(content[:-1] + b"?")
    with pytest.raises(DownloadError, match="is damaged"):
        download.read_backbone()
    (tmp_path / "model.safetensors").write_bytes(content)
    assert download.read_backbone() == content
