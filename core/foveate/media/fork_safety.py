"""Keeps a forked process from releasing the resources that it inherited from its parent."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Callable
from functools import partial
from pathlib import Path
lazy import ctypes


def bind_to_process(cleanup: Callable[[], object]) -> Callable[[], None]:
    """Return a function that calls `cleanup`, but only in the current process.

    In a forked child, it leaks what `cleanup` refers to instead. Freeing a decoder there would wait
    for threads that exist only in the parent.
    """
    process_id = os.getpid()

    def run_cleanup() -> None:
        if os.getpid() == process_id:
            cleanup()
        else:
            # Unlike a global variable, this reference outlasts the interpreter's shutdown.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(cleanup))

    return run_cleanup


class ProcessTemporaryDirectory:
    """A temporary directory that only the process that created it deletes.

    Attributes:
        path: The directory.
        close: Deletes the directory. Garbage collection and the interpreter's exit call it too.
    """

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="foveate-"))
        delete_directory = partial(shutil.rmtree, self.path, ignore_errors=True)
        self.close = weakref.finalize(self, bind_to_process(delete_directory))
