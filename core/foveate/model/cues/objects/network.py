"""Load the network's weights once per process, and run it on one input window.

The weights are those of the pretrained backbone, plus the adapters and the decoder that
scripts/objects trains and that ship in `objects.safetensors`.
"""

import threading
from functools import lru_cache

import cv2
import numpy as np
lazy from safetensors.numpy import load as load_safetensors

from foveate.io.assets import get_asset_path
from foveate.io.progress import ProgressCallback
from foveate.kernels.grid import Float32Array
from foveate.model.cues.objects.download import is_tensor_used, read_backbone
from foveate.optional_packages import explain_missing_package
lazy from foveate.kernels.nn.builder import NetworkBuilder
lazy from foveate.model.cues.objects.architecture import build_network

_load_lock = threading.Lock()
_tensors: dict[str, Float32Array] = {}


def load_network(progress: ProgressCallback | None = None) -> None:
    """Load the weights, unless they are loaded. A download reports bytes to `progress`.

    Raises:
        DownloadError: The backbone is unavailable.
        MissingPackageError: A library that downloads or reads it is not installed.
    """
    with _load_lock:
        if not _tensors:
            _tensors.update(_read_tensors(progress))


def predict_density(bgr_planes: Float32Array) -> list[Float32Array]:
    """Run the network. Any number of threads may call this at once.

    Args:
        bgr_planes: Values in 0..1, of shape (3, height, width). Both sides are multiples of 32.

    Returns:
        The fixation density, at a quarter of the input's size and with a mean of 1, and then the
        backbone's stages 1 to 4. Each has the shape (channels, rows, columns).
    """
    _, height, width = bgr_planes.shape
    *stages, decoder_output = _get_network(height, width).run(bgr_planes)
    # OpenCV's calls cost less than NumPy's when the CPU cache is cold.
    log_density = cv2.resize(decoder_output[0], None, fx=2, fy=2)
    _, max_log_density, _, _ = cv2.minMaxLoc(log_density)
    # A softmax, scaled to a mean of 1. Subtracting the maximum prevents overflow.
    density = cv2.exp(log_density - max_log_density)
    density = cv2.normalize(density, density, density.size, 0, cv2.NORM_L1)
    return [np.asarray(density)[None], *stages]


@lru_cache(maxsize=4)  # A network takes about 7 MB.
def _get_network(height: int, width: int) -> NetworkBuilder:
    """Return the network for inputs of `height` by `width` pixels, building it on first use."""
    load_network()
    return build_network(_tensors, height, width)


@explain_missing_package()
def _read_tensors(progress: ProgressCallback | None) -> dict[str, Float32Array]:
    """Return the tensors that the network uses, by name, with float16 converted to float32."""
    tensors = load_safetensors(read_backbone(progress))
    tensors |= load_safetensors(get_asset_path("objects.safetensors").read_bytes())
    return {
        name: tensor.astype(np.float32) if tensor.dtype == np.float16 else tensor
        for name, tensor in tensors.items()
        if is_tensor_used(name)
    }
