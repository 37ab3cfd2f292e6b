"""Read the pretrained backbone from a user's directory, the hub's cache, or huggingface.co."""

import errno
import hashlib
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
lazy import ssl

lazy import httpx2
lazy import huggingface_hub
lazy from huggingface_hub import constants as hub_constants
lazy from huggingface_hub.errors import OfflineModeIsEnabled
lazy from tqdm import tqdm

from foveate.errors import DownloadError
from foveate.io.progress import ProgressCallback

REPOSITORY = "timm/mobilenetv3_small_100.lamb_in1k"
REVISION = "76b303ec28c466e9df37f4745dfb7aef20ab87ae"
FILE_NAME = "model.safetensors"
SHA256 = "46d2c063b18125884c48937afa4c49e18128869e52e8db96df48bf0a4d7ff697"
FILE_SIZE_BYTES = 10_241_912
# Names the file, or a directory that contains it, on a machine without network access.
DIRECTORY_ENV_VAR = "FOVEATE_BACKBONE"

_FILE_URL = f"https://huggingface.co/{REPOSITORY}/resolve/{REVISION}/{FILE_NAME}"
_CACHE_WRITE_ERRNOS = (errno.EACCES, errno.EROFS, errno.ENOSPC, errno.ENOTDIR)
# The hub's HTTP client passes its timeout to epoll, which takes at most 2**31 - 1 milliseconds.
_MAX_TIMEOUT_SECONDS = 2_000_000


class HubUnreachableError(DownloadError):
    """No connection to the hub could be opened, or its offline mode is enabled."""


def is_tensor_used(tensor_name: str) -> bool:
    """Return whether the network reads `tensor_name`. It omits the backbone's classifier."""
    unused_prefixes = ("blocks.5.", "conv_head.", "classifier.")
    if tensor_name.startswith(unused_prefixes):
        return False
    return not tensor_name.endswith("num_batches_tracked")


def read_backbone(progress: ProgressCallback | None = None) -> bytes:
    """Return the backbone's safetensors file, verified against `SHA256`.

    A valid copy in the hub's cache is read without network access.

    Args:
        progress: Called during a download with the received and the total byte count. It may
            raise an exception to cancel the download, and that exception propagates.

    Raises:
        HubUnreachableError: A download is needed, and the hub cannot be reached.
        DownloadError: The file is unavailable for any other reason, which the message names.
        ImportError: huggingface_hub is not installed, and `DIRECTORY_ENV_VAR` is unset.
    """
    if configured_path := os.environ.get(DIRECTORY_ENV_VAR):
        return _read_configured_file(Path(configured_path).expanduser())

    _configure_hub()
    # The second attempt replaces a corrupt file in the cache.
    for force_download in (False, True):
        content = _read_verified(_download_file(progress, force_download=force_download))
        if content is not None:
            return content
    raise DownloadError(_format_failure("the received file does not match its hash", "Try again"))


def needs_backbone_download() -> bool:
    """Return whether `read_backbone` would download the file. This check stays offline."""
    if os.environ.get(DIRECTORY_ENV_VAR):
        return False
    _configure_hub()
    cached_path = huggingface_hub.try_to_load_from_cache(REPOSITORY, FILE_NAME, revision=REVISION)
    return not isinstance(cached_path, str) or _read_verified(Path(cached_path)) is None


def _read_configured_file(path: Path) -> bytes:
    """Return the verified backbone at `path`, which is the file or its directory."""
    if not path.is_file():
        path = path / FILE_NAME
    content = _read_verified(path)
    if content is None:
        reason = "is damaged or is another model" if path.exists() else "does not exist"
        raise DownloadError(f"{path} (from {DIRECTORY_ENV_VAR}) {reason}. Save {_FILE_URL} there.")
    return content


def _read_verified(path: Path) -> bytes | None:
    """Return the content of `path`, or None if it is unreadable or its hash is not `SHA256`."""
    try:
        with path.open("rb") as file:
            content = file.read(FILE_SIZE_BYTES + 1)
    except OSError:
        return None
    return content if hashlib.sha256(content).hexdigest() == SHA256 else None


def _configure_hub() -> None:
    """Import huggingface_hub with telemetry disabled, and limit its timeouts to valid values."""
    # The hub reads this variable once, when it is imported by the next statement.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    # These constants come from the environment and override the arguments of `hf_hub_download`.
    hub_constants.HF_HUB_ETAG_TIMEOUT = min(hub_constants.HF_HUB_ETAG_TIMEOUT, _MAX_TIMEOUT_SECONDS)
    hub_constants.HF_HUB_DOWNLOAD_TIMEOUT = min(
        hub_constants.HF_HUB_DOWNLOAD_TIMEOUT, _MAX_TIMEOUT_SECONDS
    )


def _download_file(progress: ProgressCallback | None, *, force_download: bool) -> Path:
    """Return the backbone's path in the hub's cache, after downloading it if necessary."""
    callback_errors: list[Exception] = []
    progress_bar_class = _make_progress_bar_class(progress, callback_errors) if progress else None
    try:
        path = huggingface_hub.hf_hub_download(
            REPOSITORY,
            FILE_NAME,
            revision=REVISION,
            force_download=force_download,
            token=False,
            tqdm_class=progress_bar_class,
        )
    # The errors of the hub, its HTTP client and its Xet client have no common base class.
    except Exception as error:
        if callback_errors:
            raise callback_errors[0] from None
        raise _convert_error(error) from error
    return Path(path)


def _make_progress_bar_class(progress: ProgressCallback, callback_errors: list[Exception]) -> Any:
    """Return a silent tqdm class that calls `progress`. The hub reports only to such a class.

    An exception from `progress` is also appended to `callback_errors`, so that the caller can tell
    it from a failure of the download.
    """
    received_bytes = 0

    class CallbackProgressBar(tqdm):  # type: ignore[misc]
        def __init__(self, *, initial: int = 0, **display_options: object) -> None:
            super().__init__(
                total=FILE_SIZE_BYTES, initial=initial, file=io.StringIO(), disable=False
            )

        def update(self, n: float | None = 1) -> None:
            nonlocal received_bytes
            super().update(n)
            # A Xet download has two bars: one for the bytes received and one for those written.
            received_bytes = min(max(received_bytes, int(self.n)), FILE_SIZE_BYTES)
            try:
                progress(received_bytes, FILE_SIZE_BYTES)
            except Exception as error:
                callback_errors.append(error)
                raise

    return CallbackProgressBar


def _convert_error(error: Exception) -> DownloadError:
    """Return a DownloadError that names the cause of `error`, which `hf_hub_download` raised."""
    if isinstance(error, OSError) and error.errno in _CACHE_WRITE_ERRNOS:
        reason = f"{hub_constants.HF_HUB_CACHE}: {error.strerror}"
        advice = "Set HF_HOME to a writable directory and try again"
        return DownloadError(_format_failure(reason, advice))

    causes = list(_iterate_causes(error))
    if any(isinstance(cause, OfflineModeIsEnabled) for cause in causes):
        return HubUnreachableError(_format_failure("HF_HUB_OFFLINE is set", "Unset it for one run"))

    # The hub wraps most failures in a generic error, so the underlying one is reported.
    http_error = next((cause for cause in causes if isinstance(cause, httpx2.HTTPError)), None)
    reported_error = http_error or causes[-1]
    reason = " ".join(f"{type(reported_error).__name__}: {reported_error}".split())
    is_tls_failure = any(isinstance(cause, ssl.SSLError) for cause in causes)
    connection_errors = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)
    if isinstance(http_error, connection_errors) and not is_tls_failure:
        reason = f"the site cannot be reached; {reason}"
        return HubUnreachableError(_format_failure(reason, "Connect once and try again"))
    return DownloadError(_format_failure(reason, "Try again"))


def _iterate_causes(error: BaseException | None) -> Iterator[BaseException]:
    """Yield `error` and the exceptions that led to it, outermost first."""
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _format_failure(reason: str, advice: str) -> str:
    """Return the message for a download that failed for `reason`, with `advice` to the user."""
    return (
        "The objects cue needs a 10 MB file from huggingface.co, and the download failed "
        f"({reason}). {advice}, or save {_FILE_URL} in a directory and set {DIRECTORY_ENV_VAR} "
        "to that directory. The other cues work without it."
    )
