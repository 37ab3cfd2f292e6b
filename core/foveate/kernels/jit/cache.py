"""A disk cache of compiled kernels, in which any damage costs only a recompilation.

It replaces Numba's `cache=True`, with which one truncated file makes every later run fail with an
`UnpicklingError`, and which misses a change to a callee in another source file.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numba
import platformdirs
from numba.core import caching, serialize, types
from numba.core.base import BaseContext
from numba.core.codegen import Codegen
from numba.core.compiler import CompileResult

# SHA-256 digests are truncated to this length.
_DIGEST_BYTES = 16


def _compute_digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:_DIGEST_BYTES]


def _compute_cache_directory() -> Path:
    """Return a directory named by a hash of the source, and of Python's and Numba's versions.

    All modules are hashed, because a kernel embeds the constants of any of them.
    """
    package_directory = Path(__file__).parents[2]
    sources = b"".join(path.read_bytes() for path in sorted(package_directory.rglob("*.py")))
    versions = f"{sys.version} {numba.__version__}".encode()
    root_directory = numba.config.CACHE_DIR or platformdirs.user_cache_dir("foveate")
    return Path(root_directory, _compute_digest(sources + versions).hex())


_CACHE_DIRECTORY = _compute_cache_directory()


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """The cached machine code of one `function`, through the interface of Numba's dispatcher.

    There is one file for each signature and processor. It starts with a digest of its payload.
    """

    def __init__(self, function: Callable[..., object]) -> None:
        self._qualified_name = f"{function.__module__}.{function.__name__}"

    def load_overload(
        self, signature: tuple[types.Type, ...], context: BaseContext
    ) -> CompileResult | None:
        """Load the code for `signature` into `context`. Return None if it is absent or corrupt.

        Kernels do not use Numba's runtime, so `context` is not refreshed. That would compile the
        runtime and import every implementation, which takes about 0.3 s and 40 MB.
        """
        with suppress(OSError):
            content = self._get_path(signature, context.codegen()).read_bytes()
            digest = content[:_DIGEST_BYTES]
            payload = content[_DIGEST_BYTES:]
            if digest == _compute_digest(payload):
                result = CompileResult._rebuild(context, *pickle.loads(payload))
                # This LLVM module is for linking into other compiled code, which calls no kernel.
                result.library._shared_module = None
                return result
        return None

    def save_overload(self, signature: tuple[types.Type, ...], result: CompileResult) -> None:
        """Store the compilation `result` for `signature`, unless the directory is not writable."""
        payload = serialize.dumps(result._reduce())
        with suppress(OSError):
            _CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
            path = self._get_path(signature, result.codegen)
            path.write_bytes(_compute_digest(payload) + payload)

    def _get_path(self, signature: tuple[types.Type, ...], codegen: Codegen) -> Path:
        key = _compute_digest(repr((signature, codegen.magic_tuple())).encode())
        return _CACHE_DIRECTORY / f"{self._qualified_name}-{key.hex()}"
